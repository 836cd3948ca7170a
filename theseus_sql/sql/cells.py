"""Statements that add rows up into cells: one for each group, status and value of some keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import ibis
import ibis.expr.datatypes as dtypes
import ibis.expr.operations as ops
import ibis.expr.types as ir

from theseus_sql.sql.coercion import real
from theseus_sql.sql.metric import Metric
from theseus_sql.sql.rows import (
    LARGEST,
    Rows,
    Status,
    any_of,
    count_if,
    day_of,
    numbered,
    only,
    status_of,
)

_PILOT_ROWS = 50_000
SPREAD_ROWS = 10_000  # enough to see where numbers lie, though not to count their values
_REFUSED = (Status.NEGATIVE, Status.NOT_BINOMIAL)  # one such row stops the analysis


def is_binary(metric: Metric) -> bool:
    return metric.denominator is None and metric.numerator.type().is_boolean()


@dataclass(frozen=True, eq=False)
class Grouping:
    """Keys to add rows up by. `extent` is a value whose `low` and `high` each cell should have."""

    keys: Sequence[ir.Value]
    extent: ir.Value | None = None
    wanted: ir.Value | None = None  # the other rows may be left out, to save work


def cells(rows: Rows, grouping: Grouping, centre: float) -> ir.Table:
    """Sums by g, status and the keys, which are named k0, k1...

    A status of 0 may be left implied. `seen`, if present, is `rows` plus those whose x is NULL.
    """
    keys = numbered("k", grouping.keys)
    extents = {} if grouping.extent is None else {"v": grouping.extent}
    table = _selected(rows, [grouping], centre, keys | extents)
    return _summed(rows, table, [*keys], [*extents])


def stacked_cells(
    rows: Rows, groupings: Sequence[Grouping], centre: float
) -> tuple[ir.Table, list[dict[str, str]]]:
    """Many groupings from one scan, numbered in `part`; and each one's columns' names in `cells`.

    Each row is paired with each number, and takes that grouping's keys. Unlike GROUPING SETS
    this runs on every engine, and computes only a grouping's own extent.
    """
    inputs: dict[ops.Value, str] = {}
    slots: dict[str, dict[int, str]] = defaultdict(dict)  # the input that each grouping puts there
    layouts: list[dict[str, str]] = []
    families: list[dtypes.DataType] = []
    for part, grouping in enumerate(groupings):
        layouts.append({})
        wanted = numbered("k", grouping.keys)
        for name, value in (
            wanted | ({} if grouping.extent is None else {"v": grouping.extent})
        ).items():
            op = _widened(value)
            families += [op.dtype] * (op.dtype not in families)
            names = (f"{name[0]}{families.index(op.dtype)}_{i}" for i in count())
            slot = next(slot for slot in names if part not in slots[slot])
            slots[slot][part] = inputs.setdefault(op, f"c{len(inputs)}")
            ends = {f"low{slot[1:]}": "low", f"high{slot[1:]}": "high"}
            layouts[-1] |= ends if name == "v" else {slot: name}

    table = _selected(rows, groupings, centre, {name: op.to_expr() for op, name in inputs.items()})
    numbers = [ibis.literal(i, "int32").name("part").as_table() for i in range(len(groupings))]
    table = table.cross_join(ibis.union(*numbers, distinct=False))
    chosen = {
        slot: ibis.cases(*((table.part == part, table[name]) for part, name in sources.items()))
        for slot, sources in slots.items()
    }
    table = table.select(*(c for c in table.columns if c not in inputs.values()), **chosen)
    keys, extents = ([slot for slot in slots if slot[0] == kind] for kind in "kv")
    return _summed(rows, table, ["part", *keys], extents), layouts


def _widened(value: ir.Value) -> ops.Value:
    """`value` in a type that others can share. The cast is forced, for PostgreSQL's enums."""
    dtype = value.type()
    if dtype.is_string():
        return ops.Cast(value, dtypes.string)
    return (value.cast("int64") if dtype.is_signed_integer() else value).op()


def _selected(
    rows: Rows, groupings: Sequence[Grouping], centre: float, values: dict[str, ir.Value]
) -> ir.Table:
    """`values`, with each row's g, status, x and n. x is held as x - centre * n."""
    extents = any(grouping.extent is not None for grouping in groupings)
    faults = rows.faults(rows.metrics[0])
    if _counts_nulls(rows, extents):
        faults = [fault for fault in faults if fault[1] != Status.NO_METRIC]
    where = [*rows.where]
    if rows.all_usable:
        # Not `status = 0`: PostgreSQL would guess that few rows pass, and plan a sort.
        where += [~test for test, status in faults if status not in _REFUSED]
    elif faults:
        values = {"status": status_of(faults)} | values
    wanted = {g.wanted.op(): g.wanted for g in groupings if g.wanted is not None}
    if all(grouping.wanted is not None for grouping in groupings):
        where.append(any_of([*wanted.values()]))

    x, n = rows.values(rows.metrics[0])
    if centre:
        x = x - (centre if n is None else n * centre)
    group = rows.by if rows.groups_by_text() else rows.group()
    sides = {"x": x} if n is None else {"x": x, "n": n}
    return replace(rows, where=tuple(where)).select(g=group, **sides, **values)


def _counts_nulls(rows: Rows, extents: bool) -> bool:
    """Whether a NULL x needs no key or filter, since the sums skip it; an extent would not."""
    return not extents and rows.metrics[0].denominator is None and rows.missing != "zero"


def _summed(rows: Rows, table: ir.Table, keys: list[str], extents: list[str]) -> ir.Table:
    """The sums of `summaries.SUMS`, without those that others imply."""
    counted, present = _counts_nulls(rows, bool(extents)), table.columns
    sums = {"rows": table.x.count() if counted else table.count()}
    if counted and not rows.all_usable:
        sums["seen"] = table.count()
    sums |= {name: table[name].sum() for name in "xn" if name in present}
    if not (rows.binomial or rows.zero_one or is_binary(rows.metrics[0])):
        sums |= {a + b: (table[a] * table[b]).sum() for a, b in ("xx", "xn", "nn") if b in present}
    for name in extents:
        sums |= {f"low{name[1:]}": table[name].min(), f"high{name[1:]}": table[name].max()}
    summed = table.aggregate(sums, by=["g", *["status"] * ("status" in present), *keys])
    return summed.mutate(g=rows.group(summed.g)) if rows.groups_by_text() else summed


def first_rows(rows: Rows, most: int = _PILOT_ROWS, /, **values: ir.Value) -> ir.Table:
    """A few rows, to plan a statement by. No result may depend on which they are."""
    return rows.select(**values).limit(most)


def profile(table: ir.Table, count_values: bool) -> ir.Table:
    """Of each column, as `<what><name>`: what `summaries.Spread` holds, and how many values."""
    found: dict[str, ir.Value] = {}
    for name in table.columns:
        value = table[name]
        if value.type().is_numeric():
            size = real(value).abs()
            finite = None if value.type().is_integer() else size <= LARGEST
            log = only(size > 0 if finite is None else finite & (size > 0), size).ln()
            kept = only(finite, value)
            found |= {f"low{name}": kept.min(), f"high{name}": kept.max()}
            found |= {f"log{name}": log.mean(), f"square{name}": (log * log).mean()}
        if count_values and not value.type().is_floating():
            found |= {f"rows{name}": value.count(), f"values{name}": value.nunique()}
    return table.aggregate(found)


def distinct_groups(table: ir.Table, by: ir.Value, most: int) -> ir.Table:
    values = table.select(k0=by)
    return values.filter(values.k0.notnull()).distinct().limit(most)


def day_spans(rows: Rows) -> ir.Table:
    table = rows.select(g=rows.group(), day=day_of(rows.by))
    return table.aggregate(by="g", low=table.day.min(), high=table.day.max())


def infinite_rows(rows: Rows, metric: Metric) -> ir.Table:
    """How many rows have an infinite x, and how many an infinite n."""
    sides = [side for side in (metric.numerator, metric.denominator) if side is not None]
    table = rows.select(**numbered("v", [real(side) for side in sides]))
    return table.aggregate({name: count_if(table[name].abs() > LARGEST) for name in table.columns})
