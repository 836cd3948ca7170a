"""The small tables that pass between SQL and statistics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Array = NDArray[Any]

SUMS = ("rows", "x", "n", "xx", "xn", "nn")


@dataclass(frozen=True)
class Sums:
    """Sums over rows of a numerator x, a denominator n and their products.

    `values` has the shape (cell, group, SUMS). In it x is held as x - centre * n, which keeps
    the digits of a metric with a large offset. Every property has the shape (cell, group).
    Many cells are best held in Fortran's order: NumPy is slow along a short innermost axis.
    """

    values: Floats
    centre: float = 0.0

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, cells: Any) -> Sums:
        return Sums(self.values[cells], self.centre)

    @property
    def rows(self) -> Floats:
        return self.values[..., 0]

    @property
    def centred(self) -> Floats:
        return self.values[..., 1]

    @property
    def x(self) -> Floats:
        return self.centred + self.centre * self.n

    @property
    def n(self) -> Floats:
        return self.values[..., 2]

    @property
    def rate(self) -> Floats:
        return divide(self.centred, self.n) + self.centre

    @property
    def products(self) -> Floats:
        """The 2 by 2 matrix of products of (x, n) for each cell and group."""
        return self.values[..., [[3, 4], [4, 5]]]

    def pool(self, index: Array, size: int) -> Sums:
        """Add each cell into the one that `index` names, of `size` new cells."""
        others = self.values.T.shape[:-1]
        flat = self.values.T.reshape(int(np.prod(others)), len(self))
        pooled = np.array([np.bincount(index, column, size) for column in flat], float)
        return Sums(pooled.reshape(*others, size).T, self.centre)

    def as_trials(self) -> Sums:
        """The sums of a proportion as they would be with one row for each trial."""
        return Sums(np.stack([self.n, self.x, self.n, self.x, self.x, self.n], axis=-1))

    def total(self) -> Sums:
        return Sums(self.values.sum(axis=0, keepdims=True), self.centre)

    def moments(self) -> Moments:
        """The totals, with each row as a unit."""
        total = self.total()
        return Moments(
            units=total.rows[0],
            sums=total.values[0, :, 1:3],
            products=total.products[0],
            shared=np.zeros_like(total.rows[0]),
            cross=np.zeros_like(total.products[0]),
            centres=(self.centre,),
        )


@dataclass(frozen=True)
class Moments:
    """Sums over units of z = (x, n), or (x, n, covariate x, covariate n), for each group.

    Group 0 is the control. Each x is held as x - centre * n, with one centre for each pair.
    """

    units: Floats  # (group,)
    sums: Floats  # (group, z)
    products: Floats  # (group, z, z)
    shared: Floats  # (group,): its units that are in the control too
    cross: Floats  # (group, z, z): the control's z times the group's z, over those units
    centres: tuple[float, ...]


@dataclass(frozen=True)
class SubgroupMoments:
    """Sums over units, for each subgroup, of products of z = (x1, n1, x2, n2)."""

    units: Floats  # (subgroup, group)
    own: Floats  # (subgroup, z, z): a unit's z in the subgroup, times itself
    cross: Floats  # (subgroup, z, z): a unit's z in the subgroup, times its z over all subgroups


@dataclass(frozen=True)
class Spread:
    """The finite values among some rows: their ends, and the mean of ln |value| and its square."""

    low: Any = None
    high: Any = None
    log: float | None = None
    square: float | None = None


@dataclass(frozen=True)
class Cut:
    """A boundary. A value lies below it if it is less than `at`, or equal and `inclusive`."""

    at: Any
    inclusive: bool = True


@dataclass(frozen=True)
class Piece:
    """Numbers the cells of one stretch of a grid: first + ceil((value - origin) * scale)."""

    first: int
    origin: int | float = 0
    scale: float = 0.0


@dataclass(frozen=True)
class Grid:
    """Cells for a histogram: one piece for each stretch between cuts, None to skip a stretch."""

    cuts: tuple[Cut, ...]
    pieces: tuple[Piece | None, ...]


def divide(top: Array, bottom: Array, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, and `otherwise` where the bottom is 0."""
    zero = np.equal(bottom, 0)
    if not np.count_nonzero(zero):
        return np.asarray(np.divide(top, bottom), float)
    quotient = np.asarray(np.divide(top, bottom + zero), float)
    np.copyto(quotient, otherwise, where=zero)
    return quotient
