"""A model's rows as they would be if a variable had other values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir

from theseus_sql.sql import coercion as to
from theseus_sql.sql.engines import computed_once
from theseus_sql.sql.models.design import Column, Design
from theseus_sql.sql.models.linear import constant, double
from theseus_sql.sql.models.links import bounded, with_curve
from theseus_sql.sql.models.model import Factor, Model, can_predict, in_plain_type
from theseus_sql.sql.models.passes import at
from theseus_sql.sql.parse import resolve
from theseus_sql.summaries import Floats

# These stand beside the user's own column names.
TRIALS, ROWS, _SCENARIO, _VALUE = (f"theseus_{n}" for n in ("trials", "rows", "scenario", "value"))
_EDGE = 200


@dataclass(frozen=True)
class Change:
    """Give each of `values` in turn to a column of the table, or else to the factor `key`."""

    values: Sequence[Any]
    column: str | None = None
    key: str | None = None

    @property
    def indicators(self) -> list[Column]:
        return [Column((("scenario", index),)) for index in range(len(self.values))]

    def moved(self, model: Model) -> set[str]:
        """The keys of the factors that it changes."""
        factors = model.factors.items()
        return {key for key, f in factors if key == self.key or self.column in f.variables}


def population(model: Model, grouped: bool) -> ir.Table:
    """The variables of a model's rows, with the trials and rows that each stands for."""
    trials = double(1) if model.trials is None else to.real(model.trials)
    rows = model.table.select(*model.variables, **{TRIALS: trials})
    if not grouped:
        return rows.mutate(**{ROWS: ibis.literal(1, "int64")})
    return rows.aggregate(by=model.variables, **{TRIALS: rows[TRIALS].sum(), ROWS: rows.count()})


def moments(people: ir.Table, names: Sequence[str]) -> ir.Table:
    """The total of trials, and each variable's sum over them."""
    values = [to.real(resolve(people, name, "column")) for name in names]
    sums = {}
    for index, value in enumerate(values):
        sums[f"sum{index}"] = (people[TRIALS] * value).sum()
        sums[f"trials{index}"] = people[TRIALS].sum(where=value.notnull())
    return people.aggregate(**sums)


def extent(people: ir.Table, name: str, centre: float) -> ir.Table:
    """A variable's range, and its sums about `centre`."""
    rows = people.select(TRIALS, value=to.real(resolve(people, name, "column")))
    offset = rows.value - double(centre)
    return rows.aggregate(
        low=rows.value.min(),
        high=rows.value.max(),
        trials=(rows[TRIALS] * to.real(rows.value.notnull())).sum(),
        sum=(rows[TRIALS] * offset).sum(),
        squares=(rows[TRIALS] * offset * offset).sum(),
    )


def distinct_values(people: ir.Table, name: str, limit: int) -> ir.Table:
    value = resolve(people, name, "column")
    rows = people.select(value=in_plain_type(value))
    return rows.filter(rows.value.notnull()).distinct().limit(limit)


def imagine(
    model: Model, people: ir.Table, change: Change | None, means: Mapping[str, float]
) -> tuple[ir.Table, dict[str, Factor], dict[str, ir.Value]]:
    """The rows of every scenario, their factors, and the values to select from them.

    Numbers read the `means` instead of their columns. Categories keep each row's own level.
    """
    table, extra, same = people, {}, {}
    if change is not None:
        if not means:
            # What the change leaves alone is computed once for a row, not for each scenario.
            moved = change.moved(model)
            same = {key: f for key, f in model.own_factors(table).items() if key not in moved}
            table = computed_once(table.mutate(**{_own(k): f.stored() for k, f in same.items()}))
        like = people[change.column] if change.column else model.factors[str(change.key)].stored()
        table = table.cross_join(_grid(change.values, like))
        if change.column:
            table = table.mutate(**{change.column: table[_VALUE]})
    factors = model.keeping(key for key in model.factors if key not in same).own_factors(table)
    factors |= {
        key: replace(f, value=table[_own(key)], column=_own(key)) for key, f in same.items()
    }
    if change is not None and change.key:
        factors[change.key] = factors[change.key].with_value(table[_VALUE])
    if means:
        kept = {key: factor for key, factor in factors.items() if factor.is_category}
        frozen = {_own(key): factor.value for key, factor in kept.items()}
        table = table.mutate(**frozen, **{name: double(mean) for name, mean in means.items()})
        factors |= model.keeping(factors.keys() - kept.keys()).own_factors(table)
        factors |= {key: f.with_value(table[_own(key)]) for key, f in kept.items()}
    if change is not None:
        extra["scenario"] = table[_SCENARIO]
    values = {key: factor.usable() for key, factor in factors.items()}
    return table, factors, {**values, **extra, "trials": table[TRIALS]}


def _own(key: str) -> str:
    return f"theseus_{key}"


def defined(table: ir.Table, factors: Mapping[str, Factor], design: Design) -> ir.Table:
    """Without the rows where a changed value has left an expression undefined."""
    derived = {key: factor for key, factor in factors.items() if factor.column is None}
    return table.filter(can_predict(derived, design)) if derived else table


def with_response(rows: ir.Table, link: str, design: Design, coefficients: Floats) -> ir.Table:
    """`rows` with `p`, `slope` and `bend`, each summed over the row's trials."""
    rows = with_curve(at(rows, design.columns, coefficients), link)
    return rows.mutate(**{name: rows[name] * rows.trials for name in ("p", "slope", "bend")})


def in_bands(
    rows: ir.Table, columns: Sequence[Column], coefficients: Floats, per_unit: int
) -> ir.Table:
    """`rows` with the `band` of their linear predictor, and its `offset` from the middle."""
    rows = at(rows, columns, coefficients)
    rows = computed_once(rows.mutate(place=bounded(rows.eta, _EDGE) * per_unit))
    rows = computed_once(rows.mutate(band=(rows.place + double(0.5)).floor()))
    return computed_once(rows.mutate(offset=rows.place - to.real(rows.band)))


def _grid(values: Sequence[Any], like: ir.Value) -> ir.Table:
    """A table of constants, which needs no right to upload one."""
    dtype = like.type()
    if dtype.is_decimal() or any(isinstance(value, float) for value in values):
        like = double(0)
    elif dtype.is_integer():  # a value may not fit the column's own width
        like = ibis.literal(0, "int64")
    lines = [
        {
            _SCENARIO: ibis.literal(index, "int32").op(),
            _VALUE: constant(bool(value) if dtype.is_boolean() else value, like).op(),
        }
        for index, value in enumerate(values)
    ]
    first, *others = (ops.DummyTable(line).to_expr() for line in lines)
    return ibis.union(first, *others) if others else first
