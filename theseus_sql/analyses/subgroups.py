"""Cutting a study into subgroups: by category, by bin, by period, or by several crossed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import ibis
import ibis.expr.types as ir
import numpy as np
import pyarrow as pa

from theseus_sql.analyses import histograms
from theseus_sql.analyses.study import Study, as_list, group_column
from theseus_sql.errors import InputError, check_choice, check_count
from theseus_sql.formatting import MISSING, value_text
from theseus_sql.limits import MAX_BINS, MAX_CROSSED_COLUMNS
from theseus_sql.sources import category_order
from theseus_sql.sources.execute import fetch
from theseus_sql.sql import cells, keys
from theseus_sql.sql.names import match_column, shown
from theseus_sql.sql.parse import Spec, describe
from theseus_sql.sql.rows import only
from theseus_sql.stats.bins import Binning, Bins
from theseus_sql.stats.periods import GRAINS
from theseus_sql.summaries import Array, Sums

Continuous = Binning | Literal[False] | None


def continuous_config(
    n: int = 10,
    pretty: bool = True,
    split: str = "count",
    breaks: Iterable[float] | None = None,
    grain: str | None = None,
) -> Binning:
    """How to cut a number into bins, or a date into periods.

    `split` gives bins of equal `count`, of equal `width`, or of different `rate`. `pretty` rounds
    their edges. `breaks` gives the edges instead, and `grain` a date's calendar period.
    """
    check_count("n", n, 1, MAX_BINS)
    check_choice("pretty", pretty, (True, False))
    check_choice("split", split, ("count", "width", "rate"))
    check_choice("grain", grain, (None, *GRAINS))
    return Binning(int(n), pretty, split, None if breaks is None else _edges(breaks), grain)


def _edges(breaks: Iterable[float]) -> tuple[Decimal, ...]:
    try:
        edges = tuple(Decimal(str(edge)) for edge in breaks)
        rising = all(low < high for low, high in pairwise(edges))
    except (InvalidOperation, TypeError):
        edges, rising = (), False
    if not (rising and any(edge.is_finite() for edge in edges) and len(edges) <= MAX_BINS + 1):
        raise InputError(
            f"breaks={shown(breaks)} must be up to {MAX_BINS + 1:,} numbers in rising order, "
            "such as [0, 10, 100]."
        )
    # One edge alone separates what is up to it from what is above.
    return edges if len(edges) > 1 else (Decimal("-Infinity"), *edges)


@dataclass(frozen=True, eq=False)
class Axis:
    """One column, as each part of the study has it, and the bins that it is cut into if any."""

    name: str
    columns: tuple[ir.Column, ...]
    binning: Binning | None
    bins: Bins | None = None

    @property
    def identity(self) -> tuple[Any, ...]:
        return self.columns[0].op(), self.binning

    @property
    def kind(self) -> str | None:
        return keys.kind_of(self.columns[0])

    @property
    def ordered(self) -> bool:
        unordered = self.binning is None and not self.columns[0].type().is_boolean()
        return not unordered or category_order(self.columns[0]) is not None

    def key(self, part: int) -> ir.Value:
        """What the rows of one subgroup have in common: a value, or the number of a bin."""
        if self.bins is None:
            return keys.category(self.columns[part])
        return self._bin_numbers[part]

    @cached_property
    def _bin_numbers(self) -> list[ir.Value]:
        assert self.bins is not None
        return [keys.bin_number(self.ordinal(i), self.bins.cuts) for i in range(len(self.columns))]

    def readable(self, part: int) -> ir.Value:
        """As `key`, with a bin's label in place of its number."""
        if self.bins is None or not self.bins.labels:
            return self.columns[part]
        labels = [*map(keys.constant, self.bins.labels)]
        return keys.choose(self.ordinal(part), self.bins.cuts, labels, flat=30)

    def ordinal(self, part: int) -> ir.Value:
        if self.kind == "date":
            return keys.ordinal(self.columns[part])
        return histograms.ordinals(self.columns)[part]

    def labels(self, values: pa.Array) -> list[str]:
        listed = values.to_pylist()
        if self.bins is not None:
            return [MISSING if number is None else self.bins.labels[number] for number in listed]
        dtype = self.columns[0].type()
        if dtype.is_boolean() or dtype.is_float32():
            convert = bool if dtype.is_boolean() else lambda v: float(str(np.float32(v)))
            listed = [None if value is None else convert(value) for value in listed]
        elif dtype.is_string():
            # Text that could be taken for NULL, or for no label, is shown in quotes.
            odd = {MISSING, ""}
            return [
                MISSING if v is None else f'"{v}"' if v.strip('" ') in odd else v for v in listed
            ]
        return [MISSING if value is None else value_text(value) for value in listed]

    def ranks(self, values: pa.Array) -> Array:
        """Where each value stands in the column's own order, NULL last."""
        order = category_order(self.columns[0]) if self.bins is None else None
        places = {value: place for place, value in enumerate(order or ())}
        listed = values.to_pylist()
        return np.array([np.inf if v is None else places.get(v, 0 if order else v) for v in listed])


@dataclass(frozen=True, eq=False)
class Subgroups:
    """The subgroups that have rows, with one array of keys for each axis."""

    axes: tuple[Axis, ...]
    keys: list[pa.Array]
    sums: Sums

    @property
    def name(self) -> str:
        return " and ".join(axis.name for axis in self.axes)

    @property
    def ordered(self) -> bool:
        return all(axis.ordered for axis in self.axes)

    def labels(self, which: Array) -> list[list[str]]:
        """For each axis, the labels of the subgroups at these positions."""
        return [axis.labels(k.take(which)) for axis, k in zip(self.axes, self.keys, strict=True)]

    def own_order(self) -> Array:
        return np.lexsort([a.ranks(k) for a, k in zip(self.axes, self.keys, strict=True)][::-1])


def axes_of(study: Study, column: Spec | Sequence[Spec], continuous: Continuous) -> list[Axis]:
    if not (continuous is None or continuous is False or isinstance(continuous, Binning)):
        raise InputError(
            f"continuous={shown(continuous)} must come from continuous_config(), or be False."
        )
    specs = as_list(column)
    if not 0 < len(specs) <= MAX_CROSSED_COLUMNS:
        raise InputError(f"column has {len(specs)} names; give 1 to {MAX_CROSSED_COLUMNS}.")
    axes = {(axis := axis_of(study, spec, continuous)).identity: axis for spec in specs}
    return [*axes.values()]


def axis_of(
    study: Study, spec: Spec, continuous: Continuous = None, argument: str = "column"
) -> Axis:
    columns = _in_each_part(study, spec, argument)
    named = isinstance(spec, str) and match_column(study.parts[0].table, spec)
    name = named or describe(spec)
    kind = keys.kind_of(columns[0])
    if kind is None:
        raise InputError(f"column={name!r} holds bytes, which have no label; cast it to text.")
    if kind == "category" or continuous is False or category_order(columns[0]):
        return Axis(name, columns, None)
    binning = continuous or Binning()
    if kind == "date" and binning.breaks:
        raise InputError(f"breaks are numbers, and {name!r} is a date; use grain= instead.")
    return Axis(name, columns, binning)


def _in_each_part(study: Study, spec: Spec, argument: str) -> tuple[ir.Column, ...]:
    columns = []
    for number, rows in enumerate(study.parts, 1):
        try:
            columns.append(group_column(rows.table, spec, argument))
        except InputError as error:
            raise (
                InputError(f"In data{number}, {error}") if len(study.parts) > 1 else error
            ) from None
    if len({(keys.kind_of(c), c.type().is_boolean()) for c in columns}) == 1:
        return tuple(columns)
    # A column with no values at all has whatever type its reader guessed.
    for part, (column, other) in enumerate([columns, columns[::-1]]):
        if not len(fetch(cells.distinct_groups(study.parts[part].table, keys.category(column), 1))):
            columns[part] = only(column.notnull(), ibis.null(other.type()))
            return tuple(columns)
    types = " and ".join(str(column.type()) for column in columns)
    raise InputError(
        f"{argument}={describe(spec)!r} has the types {types}; cast it to one type in both."
    )
