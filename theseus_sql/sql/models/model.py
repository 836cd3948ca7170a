"""A formula bound to a table: its values in each row, and which rows can be used."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import ibis
import ibis.expr.types as ir

from theseus_sql.errors import InputError
from theseus_sql.sql import coercion as to
from theseus_sql.sql.engines import order_keeping
from theseus_sql.sql.guards import is_missing, lean, needed
from theseus_sql.sql.keys import category
from theseus_sql.sql.metric import parse_metric
from theseus_sql.sql.models.design import Design, Term
from theseus_sql.sql.models.formula import Piece, parse_formula
from theseus_sql.sql.models.linear import constant, double
from theseus_sql.sql.names import shown
from theseus_sql.sql.parse import Spec, bind, columns_of, describe, refusing, resolve
from theseus_sql.sql.rows import any_of
from theseus_sql.sql.syntax import Refusal

# The square of a larger value, summed over a table, is near the end of a float's range.
LARGEST = 1e100


def in_plain_type(value: ir.Value) -> ir.Value:
    """`value` in a type that every engine can group by, return, and compare with a constant."""
    dtype = value.type()
    return to.real(value) if dtype.is_decimal() or dtype.is_floating() else category(value)


@dataclass(frozen=True, eq=False)
class Factor:
    """One number or category of a formula.

    `column` names the table's column if the factor is no more than that.
    """

    piece: Piece
    value: ir.Column
    column: str | None
    is_category: bool

    @classmethod
    def read(cls, table: ir.Table, piece: Piece) -> Factor:
        value = order_keeping(resolve(table, piece.sql, "formula"))
        dtype, typed = value.type(), bind(table, piece.sql)
        column = next((c for c in columns_of(value) if table[c].op() == typed), None)
        plain = dtype.is_numeric() or dtype.is_boolean() or dtype.is_string()
        if not (plain or (piece.as_category and dtype.is_temporal())):
            raise InputError(
                f"formula: {shown(piece.name)} is {to.kind(value)}, neither a number nor a "
                "category; use a part of it such as month(date), or factor(date) for each value."
            )
        is_category = piece.as_category or dtype.is_boolean() or dtype.is_string()
        return cls(piece, value, column, is_category)

    @property
    def name(self) -> str:
        return self.piece.name

    @cached_property
    def variables(self) -> frozenset[str]:
        return columns_of(self.value)

    def with_value(self, value: ir.Value) -> Factor:
        return replace(self, value=value)

    def lean(self, sure: Collection[str] = ()) -> Factor:
        return self.with_value(lean(self.value, sure))

    def stored(self, value: ir.Value | None = None) -> ir.Value:
        return in_plain_type(self.value if value is None else value)

    def usable(self) -> ir.Value:
        """The value as `linear` takes it."""
        return self.stored() if self.is_category else to.real(self.stored())

    def unguarded(self, table: ir.Table) -> ir.Value:
        """The value without the test for NaN, which is slow, if it is a plain column."""
        return lean(self.value) if self.column is None else table[self.column]


@dataclass(frozen=True, eq=False)
class Check:
    """Rows that `fail` are left out for `reason`. If there is a `remedy`, they are an error."""

    fails: ir.BooleanValue
    reason: str
    remedy: str | None = None


@dataclass(frozen=True, eq=False)
class Model:
    table: ir.Table
    outcome: Piece
    successes: ir.Column
    trials: ir.Column | None
    factors: Mapping[str, Factor]
    terms: tuple[Term, ...]
    intercept: bool
    units: tuple[Spec, ...] = ()
    sure: frozenset[str] = frozenset()  # columns that hold no NaN, once rows have been checked

    @classmethod
    def read(cls, table: ir.Table, formula: str, units: tuple[Spec, ...] = ()) -> Model:
        ids = [name for unit in units for name in columns_of(resolve(table, unit, "unit"))]
        with refusing(formula, "formula"):
            if not isinstance(formula, str):
                raise Refusal("it is not text; write it as 'y ~ x1 + x2'")
            parsed = parse_formula(
                formula,
                table,
                lambda outcome: [*parse_metric(table, outcome.sql, "formula").columns, *ids],
            )
        for piece in parsed.removed:  # a misspelt one would silently stay in the model
            resolve(table, piece.sql, "formula")
        keys = [f"x{index + 1}" for index in range(len(parsed.pieces))]
        pieces = dict(zip(keys, parsed.pieces, strict=True))
        terms = tuple(tuple(keys[index] for index in term) for term in parsed.terms)
        return cls._bound(table, parsed.outcome, pieces, terms, parsed.intercept, units)

    @classmethod
    def _bound(
        cls, table: ir.Table, outcome: Piece, pieces: Mapping[str, Piece], *rest: Any
    ) -> Model:
        metric = parse_metric(table, outcome.sql, "formula")
        factors = {key: Factor.read(table, piece) for key, piece in pieces.items()}
        return cls(table, outcome, metric.numerator, metric.denominator, factors, *rest)

    def on(self, table: ir.Table) -> Model:
        """The same model for other rows, which need no units."""
        bare = self._bound(table, self.outcome, {}, self.terms, self.intercept)
        return replace(bare, factors=self.factors_on(table))

    def own_factors(self, table: ir.Table) -> dict[str, Factor]:
        """The factors for a table made of the model's own rows."""
        return {key: f.lean(self.sure) for key, f in self.factors_on(table).items()}

    def factors_on(self, table: ir.Table) -> dict[str, Factor]:
        factors = {key: Factor.read(table, old.piece) for key, old in self.factors.items()}
        for key, factor in factors.items():
            was, now = to.kind(self.factors[key].value), to.kind(factor.value)
            if was != now:
                raise InputError(
                    f"data: {factor.name} is {now} here but was {was} in the fit; cast it."
                )
        return factors

    def keeping(self, keys: Iterable[str]) -> Model:
        return replace(self, factors={key: self.factors[key] for key in keys})

    @cached_property
    def variables(self) -> list[str]:
        """The table's columns that the factors read, in the formula's order."""
        found = (name for factor in self.factors.values() for name in sorted(factor.variables))
        return list(dict.fromkeys(found))

    @cached_property
    def outcome_checks(self) -> list[Check]:
        name, successes = self.outcome.name, to.number(self.successes)
        if self.trials is None:
            checks = [Check(self.successes.isnull(), f"{name} is NULL")]
            if not self.successes.type().is_boolean():
                remedy = "write a condition such as y > 0, or successes / trials"
                checks += [Check(successes.notin((0, 1)), f"{name} is not 0 or 1", remedy)]
        else:
            trials = self.trials
            possible = (successes >= 0) & (successes <= trials) & (trials < double(2.0**52))
            for count in (successes, trials):
                if not count.type().is_integer():
                    possible &= to.truncated(count) == count
            remedy = "successes must be whole numbers from 0 to the trials"
            checks = [
                Check(successes.isnull() | trials.isnull(), f"{name} is NULL"),
                Check(~possible, f"{name} is not a count out of trials", remedy),
                Check(trials == 0, f"{name} has no trials"),
            ]
        units = zip(map(describe, self.units), self.unit_values, strict=True)
        return checks + [Check(value.isnull(), f"{unit} is NULL") for unit, value in units]

    @property
    def unit_values(self) -> list[ir.Value]:
        return [resolve(self.table, unit, "unit") for unit in self.units]

    @cached_property
    def factor_checks(self) -> list[tuple[str, Check]]:
        """Each factor's key and checks: that it is there, and then that it is finite."""
        missing, infinite = [], []
        for key, factor in self.factors.items():
            state = "NULL" if factor.column else "NULL or undefined"
            missing.append((key, Check(is_missing(factor.value), f"{factor.name} is {state}")))
            if factor.value.type().is_floating():
                fails = to.real(lean(factor.value)).abs() > double(LARGEST)
                remedy = "filter those rows out, or cap it"
                infinite.append((key, Check(fails, f"{factor.name} is infinite", remedy)))
        return missing + infinite

    @property
    def checks(self) -> list[Check]:
        return self.outcome_checks + [check for _, check in self.factor_checks]

    def passing(self, checks: Sequence[Check]) -> Model:
        """The model on the rows that pass every check, of which some fail only `checks`."""
        model = self
        if checks:
            kept = self.table.filter(order_keeping(~any_of([check.fails for check in checks])))
            pieces = {key: factor.piece for key, factor in self.factors.items()}
            model = self._bound(kept, self.outcome, pieces, self.terms, self.intercept, self.units)
        sure = frozenset().union(*(needed(factor.value) for factor in model.factors.values()))
        return replace(
            model, factors={k: f.lean(sure) for k, f in model.factors.items()}, sure=sure
        )

    def rows(self, **more: ir.Value) -> ir.Table:
        """The factors under their keys, `successes` and any `trials`, for rows that passed."""
        values = {key: f.usable() for key, f in self.factors.items()}
        values["successes"] = to.real(self.successes)
        if self.trials is not None:
            values["trials"] = to.real(self.trials)
        return self.table.select(**values, **more)


def first_failed(checks: Sequence[Check]) -> ir.Value:
    """The position from 1 of the first check that a row fails, or 0."""
    numbered = ((check.fails, index + 1) for index, check in enumerate(checks))
    return ibis.cases(*numbered, else_=0).cast("int32")


def unseen(factor: Factor, levels: Iterable[Any]) -> Check:
    value = factor.stored()
    fails = order_keeping(value.notin([constant(level, value) for level in levels]))
    return Check(fails, f"{factor.name} has a value that the fit did not see")


def can_predict(factors: Mapping[str, Factor], design: Design) -> ir.Value:
    """Whether a row has every factor, and only levels that have a coefficient."""
    faults = [is_missing(factor.stored()) for factor in factors.values()]
    faults += [unseen(f, design.levels[key]).fails for key, f in factors.items() if f.is_category]
    return ~any_of(faults) if faults else ibis.literal(True)
