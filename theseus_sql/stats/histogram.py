"""Exact quantiles and counts from a histogram that is made finer only where it must be.

Each cell knows its smallest and largest value. A question that a cell is too coarse for gets a
guess, and the cell is noted in `unsure`. Once nothing is unsure, every answer is that of the raw
rows, whatever grid the cells came from.
"""

from __future__ import annotations

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

import numpy as np

from theseus_sql.summaries import Array, Cut, Grid, Piece, Spread, Sums

Number = int | float
_LARGEST = sys.float_info.max
_EXACT = 2**53  # whole numbers past this do not survive a cast to float
_FEW_ROWS, _FINEST = 50_000, 10**7


class Histogram:
    """Cells in ascending order that do not overlap."""

    def __init__(self, low: Array, high: Array, sums: Sums, single: bool = False) -> None:
        order = np.argsort(low)
        self._low, self._high, self.sums = low[order], high[order], sums[order]
        self.low: list[Number] = self._low.tolist()
        self.high: list[Number] = self._high.tolist()
        self.integer = low.dtype.kind in "iu"
        self.single = single  # the column holds 32-bit floats
        self.rows = np.maximum(np.rint(self.sums.rows.sum(axis=1)), 1).astype(np.int64)
        self.before: list[int] = [0, *np.cumsum(self.rows).tolist()]
        self.unsure: set[int] = set()

    def __len__(self) -> int:
        return len(self.low)

    def decimal(self, value: Number) -> Decimal:
        """A value as its owner would write it."""
        return Decimal(str(np.float32(value) if self.single else value))

    def cut(self, edge: Decimal, inclusive: bool = True) -> Cut:
        """An edge in the column's own type."""
        if self.integer and edge.is_finite():
            return Cut(math.floor(edge) if inclusive else math.ceil(edge), inclusive)
        return Cut(float(np.float32(float(edge))) if self.single else float(edge), inclusive)

    def value(self, cell: int) -> Decimal:
        """The one value in a cell."""
        if self.low[cell] != self.high[cell]:
            self.unsure.add(cell)
        return self.decimal(self.low[cell])

    def finite(self) -> range:
        """The cells that hold the finite values."""
        first = int(self.low[0] == -math.inf)
        last = len(self) - int(self.high[-1] == math.inf)
        for infinite in (*range(first), *range(last, len(self))):
            self.value(infinite)
        return range(first, last)

    def cells_below(self, cut: Cut) -> int:
        count = (bisect_right if cut.inclusive else bisect_left)(self.low, cut.at)
        if count:
            last = self.high[count - 1]
            if last > cut.at or (last == cut.at and not cut.inclusive):
                self.unsure.add(count - 1)
        return count

    def quantile(
        self, cells: range, p: Fraction, rounded: Callable[[Decimal], Decimal]
    ) -> tuple[Decimal, int]:
        """A rounded quantile (R's type 7) of `cells`, and how many rows should lie up to it."""
        start = self.before[cells.start]
        rank, part = divmod(start + p * (self.before[cells.stop] - start - 1), 1)
        ends = [self._bracket(rank), self._bracket(rank + bool(part))]
        share = Decimal(part.numerator) / part.denominator
        least, most = (rounded(ends[0][i] + share * (ends[1][i] - ends[0][i])) for i in (1, 2))
        if least != most:
            self.unsure.update(cell for cell, low, high in ends if low != high)
        return least, rank + 1

    def _bracket(self, rank: int) -> tuple[int, Decimal, Decimal]:
        cell = bisect_right(self.before, rank) - 1
        low, high = self.decimal(self.low[cell]), self.decimal(self.high[cell])
        if rank == self.before[cell]:
            return cell, low, low
        return cell, high if rank == self.before[cell + 1] - 1 else low, high

    def finer_grid(self) -> Grid:
        """A grid that splits the unsure cells, and skips all other values."""
        if grid := self._single_piece():
            return grid
        cuts: list[Cut] = []
        pieces: list[Piece | None] = [None]
        cells = max(10, min(500, 2000 // len(self.unsure)))
        for cell in sorted(self.unsure):
            low, high = self.low[cell], self.high[cell]
            first = 100 * cells * len(pieces)
            if math.isinf(low) or math.isinf(high):
                # Set the infinite values apart, to learn how far the finite ones reach.
                low, high, piece = max(low, -_LARGEST), min(high, _LARGEST), Piece(first)
            else:
                piece = _piece(low, high, cells, first)
            cuts += [Cut(low, inclusive=False), Cut(high)]
            pieces += [piece, None]
        if self.low[min(self.unsure)] == -math.inf:
            pieces[0] = Piece(-1)
        if self.high[max(self.unsure)] == math.inf:
            pieces[-1] = Piece(-2)
        return Grid(tuple(cuts), tuple(pieces))

    def _single_piece(self) -> Grid | None:
        """One very fine piece across the unsure cells, if its rows are too few to fill it.

        Its SQL is far shorter than that of a piece for each. The cells between become unsure too.
        """
        first, last = min(self.unsure), max(self.unsure)
        low, high = self.low[first], self.high[last]
        narrowest = min(self.high[cell] - self.low[cell] for cell in self.unsure)
        few = self.before[last + 1] - self.before[first] <= _FEW_ROWS
        if not (few and first < last and high - low < narrowest * _FINEST / 100 < math.inf):
            return None
        self.unsure.update(range(first, last))
        piece = _piece(low, high, _FINEST, 0)
        return Grid((Cut(low, inclusive=False), Cut(high)), (None, piece, None))

    def refined(self, low: Array, high: Array, sums: Sums) -> Histogram:
        """This histogram with the cells of `finer_grid` in place of the unsure ones."""
        kept = np.setdiff1d(np.arange(len(self)), list(self.unsure))
        return Histogram(
            np.concatenate([self._low[kept], low]),
            np.concatenate([self._high[kept], high]),
            Sums(np.concatenate([self.sums.values[kept], sums.values]), sums.centre),
            self.single,
        )


def first_grid(seen: Spread) -> Grid:
    """A grid that is fine where most of the values seen lie. It holds any value."""
    low, high = (-1, 1) if seen.low is None else (seen.low, seen.high)
    if seen.log is not None and seen.square is not None:
        # A long tail gets one cell, where it would otherwise leave only one for all the rest.
        deviation = math.sqrt(max(seen.square - seen.log**2, 0))
        bulk = 2 * math.exp(min(seen.log + 2 * deviation, 700))
        bulk = math.ceil(bulk) if isinstance(low, int) else bulk
        if low < bulk and -bulk < high:
            low, high = max(low, -bulk), min(high, bulk)
    margin = (high - low) or abs(high) or 1
    if not max(abs(low), abs(high)) + 2 * margin < (2**62 if isinstance(low, int) else 1e300):
        return Grid((), (Piece(0),))
    low, high = low - margin, high + 2 * margin
    return Grid((Cut(low), Cut(high)), (Piece(-1), _piece(low, high, 4000, 0), Piece(10**6)))


def _piece(low: Number, high: Number, cells: int, first: int) -> Piece:
    """From `cells` to ten times as many cells, whose edges are round decimal numbers."""
    width = Decimal(high) - Decimal(low)
    exponent = max((width / cells).adjusted(), -300)
    origin: Number = 0
    if isinstance(low, int):
        exponent = max(exponent, 0)
        if max(abs(low), abs(high)) > _EXACT and width < 2**62:
            origin = low
    elif abs(Decimal(low)) > width * 10**5:
        origin = float(Decimal(math.floor(Decimal(low).scaleb(-exponent))).scaleb(exponent))
    scale = float(Decimal(1).scaleb(-exponent))
    return Piece(first - math.floor((low - origin) * scale) + 1, origin, scale)
