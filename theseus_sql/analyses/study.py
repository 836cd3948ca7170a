"""What every comparison starts from: rows in labelled groups, with their metrics and unit."""

from __future__ import annotations

import datetime as dt
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import ibis
import ibis.expr.types as ir

from theseus_sql import sources
from theseus_sql.analyses import groups as grouping
from theseus_sql.errors import InputError, check_choice
from theseus_sql.sources.execute import fetch
from theseus_sql.sql import cells, keys
from theseus_sql.sql.metric import Metric, parse_metric
from theseus_sql.sql.names import shown
from theseus_sql.sql.parse import Spec, describe, resolve, resolve_condition
from theseus_sql.sql.rows import Group, Rows, day_of

Unit = Spec | Sequence[Spec] | Literal[False] | None
_WEEK = 7


@dataclass(frozen=True, eq=False)
class Study:
    """`parts` holds one table with every group, or a table for each of two groups."""

    parts: tuple[Rows, ...]
    labels: tuple[str, ...]
    titles: tuple[str, ...]  # labels that stand alone: `month 11` for `11`
    by: str = ""
    unit: str | None = None  # None where each row is a unit
    dated: bool = False  # the groups are periods, and the unit is ours to choose
    filters: tuple[str, ...] = ()

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.parts[0].metrics

    def is_binary(self, metric: int) -> bool:
        """Whether the metric of that number is a condition, in every part."""
        return all(cells.is_binary(rows.metrics[metric]) for rows in self.parts)

    def filter(self, condition: Spec) -> Study:
        parts = tuple(
            replace(p, where=(*p.where, resolve_condition(p.table, condition, "condition")))
            for p in self.parts
        )
        return replace(self, parts=parts, filters=(*self.filters, describe(condition)))

    @cached_property
    def settled(self) -> Study:
        """The study with its unit chosen: the day, if each period spans a week of data."""
        if not self.dated:
            return self
        (rows,) = self.parts
        if any(_days(group) < _WEEK for group in rows.groups):
            return self
        spans = [span for span in fetch(cells.day_spans(rows)).to_pylist() if span["low"]]
        if any((span["high"] - span["low"]).days + 1 < _WEEK for span in spans):
            return self
        by_day = replace(rows, units=(day_of(rows.by),))
        return replace(self, parts=(by_day,), unit="day", dated=False)


def _days(group: Group) -> int:
    """The most days that a period can touch."""
    first, last = (
        dt.date.fromisoformat(str(end.op().value)[:10]) for _, end in (group[0], group[-1])
    )
    return (last - first).days + (group[-1][0] is not operator.lt)


def one_table(
    table: ir.Table,
    metrics: Sequence[Metric],
    by: Spec,
    groups: Sequence[Any] | None,
    unit: Unit,
    missing: str | None,
    binomial: bool = False,
) -> Study:
    """Groups picked from one table by the values of `by`; found in the data if not given."""
    column, name = group_column(table, by), describe(by)
    rows = _rows(table, column, metrics, unit, missing, binomial)
    given = grouping.find_groups(table, column, name) if groups is None else groups
    tests, labels = grouping.read_groups(column, given)
    dtype, titles = column.type(), labels
    if dtype.is_numeric() or dtype.is_boolean():
        joint = " " if dtype.is_numeric() and name.isidentifier() else ": "
        titles = tuple(f"{name}{joint}{label}" for label in labels)
    dated = unit is None and keys.kind_of(column) == "date"
    return Study((replace(rows, groups=tests),), labels, titles, name, unit_name(unit), dated)


def two_tables(
    tables: Sequence[ir.Table], y: Spec, unit: Unit, missing: str | None, binomial: bool
) -> Study:
    parts = [
        _rows(table, ibis.literal(side), [read_metric(table, y, "y")], unit, missing, binomial)
        for side, table in enumerate(tables)
    ]
    labels = ("Baseline", "Comparison")
    return Study(tuple(parts), labels, labels, unit=unit_name(unit))


def one_group(table: ir.Table, metric: Metric, unit: Unit, missing: str | None) -> Study:
    rows = _rows(table, ibis.literal(0), [metric], unit, missing, False)
    return Study((rows,), ("the data",), ("the data",), unit=unit_name(unit))


def read_metric(table: ir.Table, spec: Spec, argument: str) -> Metric:
    """A metric as typed, or as the table's dbt project defines it under that name."""
    if isinstance(spec, str) and (defined := sources.named_metric(table, spec)):
        return replace(parse_metric(table, defined, argument), name=spec)
    return parse_metric(table, spec, argument)


def group_column(table: ir.Table, spec: Spec, argument: str = "by") -> ir.Column:
    """A column whose values can be told apart."""
    column = resolve(table, spec, argument)
    if keys.kind_of(column) is None and not column.type().is_binary():
        raise InputError(
            f"{argument}={shown(describe(spec))} has the type {column.type()}, which cannot form "
            "groups; use text, a number, a date or a condition."
        )
    return column


def as_list(specs: Any) -> list[Spec]:
    single = isinstance(specs, Spec) or not hasattr(specs, "__iter__")
    return [specs] if single else [*specs]


def unit_name(unit: Unit) -> str | None:
    return " and ".join(map(describe, unit_specs(unit))) or None


def unit_specs(unit: Unit) -> list[Spec]:
    return [] if unit is None or unit is False else as_list(unit)


def _rows(
    table: ir.Table,
    by: ir.Value,
    metrics: Sequence[Metric],
    unit: Unit,
    missing: str | None,
    binomial: bool,
) -> Rows:
    check_choice("missing", missing, (None, "drop", "zero"))
    check_choice("binomial", binomial, (False, True))
    units = tuple(group_column(table, spec, "unit") for spec in unit_specs(unit))
    return Rows(table, by, (), tuple(metrics), units, (), missing, binomial)
