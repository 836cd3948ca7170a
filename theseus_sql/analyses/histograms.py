"""Fetching histograms, and making them finer until they can answer a question exactly."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import ibis.expr.types as ir
import numpy as np
import pyarrow as pa

from theseus_sql.analyses.scans import Request
from theseus_sql.analyses.tally import Cells, Tally
from theseus_sql.sources.execute import fetch
from theseus_sql.sql import cells, keys
from theseus_sql.sql.guards import with_nan
from theseus_sql.stats.histogram import Histogram, first_grid
from theseus_sql.summaries import Array, Grid, Spread, Sums

Answer = TypeVar("Answer")
Column = Sequence[ir.Value]  # as each part of a study has it
Decide = Callable[[Histogram, Sums], Answer]  # from a histogram and the sums of NULL


def ordinals(column: Column) -> list[ir.Value]:
    """A numeric column as whole numbers in every part, or as floats in every part."""
    whole = all(value.type().is_integer() for value in column)
    return [value if whole else value.cast("float64") for value in map(keys.ordinal, column)]


def spread_of(profile: Mapping[str, Any], name: str) -> Spread:
    return Spread(*(profile.get(field.name + name) for field in fields(Spread)))


def first_request(tally: Tally, column: Column, seen: Spread | None = None) -> Request:
    """The request for a first histogram, planned from what some of the rows hold."""
    if seen is None:
        sample = cells.first_rows(tally.study.parts[0], cells.SPREAD_ROWS, v=ordinals(column)[0])
        seen = spread_of(fetch(cells.profile(sample, count_values=False)).to_pylist()[0], "v")
    size = min(seen.high - seen.low + 3, 10_000) if isinstance(seen.low, int) else 10_000
    return _request(column, first_grid(seen), size)


def answer(tally: Tally, column: Column, decide: Decide[Answer]) -> Answer:
    (first,) = tally.cells([first_request(tally, column)])
    assert first is not None
    return answers(tally, [(column, first, decide)])[0]


def answers(tally: Tally, asked: Sequence[tuple[Column, Cells, Decide[Answer]]]) -> list[Answer]:
    """Each question's answer, from its first cells and as many finer ones as it needs."""
    histograms, nulls = [], []
    for column, first, _ in asked:
        single = all(value.type().is_float32() for value in column)
        histograms.append(Histogram(*_extents(first), single))
        nulls.append(first.sums[len(histograms[-1]) :].total())
    found: dict[int, Answer] = {}
    unsure = [*range(len(asked))]
    while unsure:
        found |= {i: asked[i][2](histograms[i], nulls[i]) for i in unsure}
        unsure = [i for i in unsure if histograms[i].unsure]
        requests = [_request(asked[i][0], histograms[i].finer_grid()) for i in unsure]
        for i, finer in zip(unsure, tally.cells(requests), strict=True):
            assert finer is not None
            histograms[i] = histograms[i].refined(*_extents(finer))
    return [found[i] for i in range(len(asked))]


def _request(column: Column, grid: Grid, size: int | None = None) -> Request:
    groupings = []
    for value in ordinals(column):
        key = keys.cell_number(value, grid)
        wanted = key.notnull() if None in grid.pieces else None
        groupings.append(cells.Grouping([key], with_nan(value), wanted))
    return Request(groupings, None if size is None else [size])


def _extents(found: Cells) -> tuple[Array, Array, Sums]:
    """The lowest value, the highest and the sums of each cell but that of NULL."""
    size = len(found.sums) - found.keys[0].null_count
    known = found.position < size
    ends = []
    for name, pick in (("low", np.minimum), ("high", np.maximum)):
        values = found.fetched[name].filter(pa.array(known)).to_numpy()
        ends.append(np.zeros(size, values.dtype))
        ends[-1][found.position[known]] = values
        pick.at(ends[-1], found.position[known], values)
    return ends[0], ends[1], found.sums[:size]
