"""The rows that an analysis reads: their group, their unit, and whether each can be used."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir

from theseus_sql.sql.coercion import real
from theseus_sql.sql.functions import balanced
from theseus_sql.sql.metric import Metric
from theseus_sql.sql.parse import columns_of

# A group is the rows whose `by` passes every comparison: one for a value, two for a range.
Group = tuple[tuple[Callable[[ir.Value, ir.Value], ir.Value], ir.Value], ...]
LARGEST = 1.7976931348623157e308


class Status(IntEnum):
    USED = 0
    NO_UNIT = 1
    NO_METRIC = 2
    ONE_SIDED = 3
    NEGATIVE = 4
    NOT_BINOMIAL = 5


@dataclass(frozen=True, eq=False)
class Rows:
    """One table's rows. With no `groups`, they all belong to the group numbered `by`."""

    table: ir.Table
    by: ir.Value
    groups: tuple[Group, ...]
    metrics: tuple[Metric, ...]
    units: tuple[ir.Column, ...] = ()
    where: tuple[ir.BooleanColumn, ...] = ()
    missing: str | None = None
    binomial: bool = False
    # What a first statement has learned, which spares later ones work on each row.
    all_usable: bool = False  # the others are counted already, and can be skipped
    zero_one: bool = False

    def select(self, **values: ir.Value) -> ir.Table:
        """`values` for the rows of the groups, and for those with no group, which are reported."""
        conditions = list(self.where)
        if self.groups:
            conditions.append(any_of([*self._tests(self.by), self.by.isnull()]))
        return narrowed(self.table, conditions, values)

    def group(self, by: ir.Value | None = None) -> ir.Value:
        """The number of each row's group, from its own `by` or from a later copy of that."""
        by = self.by if by is None else by
        if not self.groups:
            return by
        return ibis.cases(*((test, number) for number, test in enumerate(self._tests(by))))

    def label(self, labels: Sequence[str]) -> ir.Value:
        if not self.groups:
            return ibis.literal(labels[self.by.op().value])
        return ibis.cases(*zip(self._tests(self.by), labels, strict=True))

    def groups_by_text(self) -> bool:
        """Whether `by` can be a key itself, which spares a comparison of texts on each row."""
        return self.by.type().is_string() and all(len(group) == 1 for group in self.groups)

    def _tests(self, by: ir.Value) -> list[ir.Value]:
        return [all_of([test(by, value) for test, value in group]) for group in self.groups]

    def values(self, metric: Metric) -> tuple[ir.Value, ir.Value | None]:
        """A row's x and n as floats, both NULL if it is left out. A mean has no n."""
        x = real(metric.numerator)
        n = None if metric.denominator is None else real(metric.denominator)
        if self.missing == "zero":
            n = None if n is None else n.fill_null(0)
            return x.fill_null(n * metric.offset if metric.offset and n is not None else 0), n
        if self.missing == "drop" and n is not None:
            return only(n.notnull(), x), only(x.notnull(), n)
        return x, n

    def faults(self, metric: Metric) -> list[tuple[ir.Value, Status]]:
        """The reasons why a row cannot be used. The first that holds counts."""
        x, n = metric.numerator, metric.denominator
        faults = [(self.no_unit(), Status.NO_UNIT)] if self.units else []
        if self.missing != "zero" and n is None:
            faults.append((x.isnull(), Status.NO_METRIC))
        elif self.missing != "zero" and n is not None:
            faults.append((x.isnull() & n.isnull(), Status.NO_METRIC))
            faults.append((x.isnull() | n.isnull(), Status.ONE_SIDED))
        if n is not None:
            faults.append((n < 0, Status.NEGATIVE))
        if self.binomial:
            successes, trials = self.values(metric)
            outside = (successes < 0) | (successes > (1 if trials is None else trials))
            faults.append((outside, Status.NOT_BINOMIAL))
        return faults

    def no_unit(self) -> ir.Value:
        return any_of([unit.isnull() for unit in self.units])


def narrowed(
    table: ir.Table, conditions: Sequence[ir.Value], values: dict[str, ir.Value]
) -> ir.Table:
    """`table.filter(conditions).select(values)`, in a time that does not grow with its width.

    The names should be generated, so that none can be taken for a user's in another letter case.
    """
    read = frozenset().union(*map(columns_of, [*conditions, *values.values()]))
    fields = [ops.Field(table, name) for name in sorted(read)]

    def moved(listed: Iterable[ir.Value], to: ops.Relation) -> list[ops.Value]:
        places = {field: ops.Field(to, field.name) for field in fields}
        return [value.op().replace(places, filter=ops.Value) for value in listed]

    if not conditions:
        return ops.Project(table, {name: value.op() for name, value in values.items()}).to_expr()
    needed = ops.Project(table, {field.name: field for field in fields})
    kept = ops.Filter(needed, moved(conditions, needed))
    return ops.Project(kept, dict(zip(values, moved(values.values(), kept), strict=True))).to_expr()


def status_of(faults: Sequence[tuple[ir.Value, Status]]) -> ir.Value:
    tests = [(test, int(status)) for test, status in faults]
    return ibis.cases(*tests, else_=0) if tests else ibis.literal(0)


def any_of(conditions: Sequence[ir.Value]) -> ir.Value:
    return balanced(operator.or_, conditions)


def all_of(conditions: Sequence[ir.Value]) -> ir.Value:
    return reduce(operator.and_, conditions)


def numbered(prefix: str, values: Sequence[ir.Value]) -> dict[str, ir.Value]:
    return {f"{prefix}{i}": value for i, value in enumerate(values)}


def only(condition: ir.Value | None, value: ir.Value) -> ir.Value:
    """`value` where the condition holds, else NULL. ClickHouse's filtered sums give 0 instead."""
    return value if condition is None else condition.ifelse(value, ibis.null())


def count_if(condition: ir.Value) -> ir.Value:
    return condition.ifelse(1, 0).sum()


def day_of(value: ir.Value) -> ir.Value:
    return value if value.type().is_date() else value.date()
