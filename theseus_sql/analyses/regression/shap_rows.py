"""SHAP values of single rows: as columns in the engine, and fetched for a few to draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ibis.expr.types as ir
import numpy as np
import pandas as pd
import pyarrow as pa

from theseus_sql import sources
from theseus_sql.analyses.arrays import floats
from theseus_sql.analyses.regression.fitted import Fitted
from theseus_sql.analyses.regression.intake import labelled
from theseus_sql.errors import DataError, InputError, check_count
from theseus_sql.formatting import MISSING, counted, joined
from theseus_sql.limits import MAX_SHAP_SAMPLE
from theseus_sql.plot.models import Sample, Variable
from theseus_sql.sources.execute import fetch
from theseus_sql.sql.engines import sampled
from theseus_sql.sql.models.design import Column
from theseus_sql.sql.models.linear import linear
from theseus_sql.sql.models.model import in_plain_type
from theseus_sql.sql.models.scenarios import ROWS
from theseus_sql.sql.names import shown
from theseus_sql.sql.parse import Spec, resolve, resolve_condition
from theseus_sql.sql.rows import numbered


@dataclass(frozen=True, eq=False)
class Explainer:
    """Each variable's SHAP value as the weights of columns, the most important first."""

    fitted: Fitted
    weights: Mapping[str, Mapping[Column, float]]

    def reads(self, name: str) -> set[str]:
        """The factors that a variable's value depends on: its own, and those it interacts with."""
        return {key for column in self.weights[name] for key in (*column.keys, *column.numbers)}

    def columns(self, table: ir.Table, names: Sequence[str]) -> list[ir.Column]:
        factors = self.fitted.model.factors_on(table)
        values = {key: factor.usable() for key, factor in factors.items()}
        return [
            self.fitted.where_known(
                table,
                {key: factors[key] for key in sorted(self.reads(name))},
                linear(values, self.weights[name], self.weights[name].values()),
            )
            for name in names
        ]

    def sample(self, names: Sequence[str], size: int, seed: int, remark: str = "") -> Sample:
        check_count("sample", size, 1, MAX_SHAP_SAMPLE)
        check_count("seed", seed, 0, 2**31 - 1)
        fitted, total = self.fitted, self.fitted.route.account.rows
        people = fitted.people
        if not fitted.is_grouped and total > 2 * size + 100:
            people = sampled(people, (1.1 * size + 50) / total, seed)
        rows = fetch(self._selected(people, names, ROWS))
        # Sorted, so that the same rows give the same picture on every engine.
        rows = rows.sort_by([(name, "ascending") for name in rows.column_names[1:]])
        ends = np.cumsum(floats(rows, ROWS).astype(int))
        picks = np.random.default_rng(seed).choice(ends[-1], min(size, ends[-1]), replace=False)
        rows = rows.take(np.searchsorted(ends, picks, side="right"))
        caption = f"All {counted(total, 'row')}."
        if len(rows) < total:
            caption = f"A sample of {len(rows):,} of the {total:,} rows (seed {seed})."
        outcome = fitted.model.outcome.name
        return Sample(self._read(rows, names), outcome, fitted.link.scale, caption + remark)

    def one(self, row: Any) -> list[Variable]:
        names = list(self.weights)
        rows = fetch(self._selected(self._table_of(row), names).distinct().limit(2))
        if len(rows) != 1:
            problem = "several different rows" if len(rows) else "no row"
            raise InputError(f"row={shown(row)} gives {problem}; pick exactly one.")
        variables = self._read(rows, names)
        if unknown := [variable.name for variable in variables if np.isnan(variable.shap[0])]:
            raise DataError(
                f"row has no SHAP value for {joined(unknown)}, as a value is NULL or a category "
                "is new; give one that the model can predict."
            )
        return variables

    def _table_of(self, row: Any) -> ir.Table:
        if isinstance(row, Spec):
            table = sources.widened(self.fitted.model.table, row)
            return table.filter(resolve_condition(table, row, "row"))
        if isinstance(row, Mapping | pd.Series):
            return sources.table(pd.DataFrame([dict(row)]))
        if np.isscalar(row):
            raise InputError(
                f"row={shown(row)}: a table has no row numbers; give a condition such as "
                "'id = 7', a dict of values, or a frame of one row."
            )
        return sources.table(row)

    def _value(self, table: ir.Table, name: str) -> tuple[ir.Value, bool]:
        """What a variable is in each row, and whether that is a category."""
        factors = self.fitted.model.factors.values()
        whole = next((f for f in factors if len(f.variables) > 1 and f.name == name), None)
        value = resolve(table, whole.piece.sql if whole else name, "column")
        is_category = any(f.is_category and (f is whole or f.column == name) for f in factors)
        return value, is_category or not value.type().is_numeric()

    def _selected(self, table: ir.Table, names: Sequence[str], *more: str) -> ir.Table:
        values = numbered("value", [in_plain_type(self._value(table, name)[0]) for name in names])
        return table.select(*more, **values, **numbered("shap", self.columns(table, names)))

    def _read(self, rows: pa.Table, names: Sequence[str]) -> list[Variable]:
        variables = []
        for index, name in enumerate(names):
            column, is_category = self._value(self.fitted.model.table, name)
            shaps, found = floats(rows, f"shap{index}", np.nan), rows[f"value{index}"]
            if not is_category:
                variables.append(Variable(name, floats(rows, f"value{index}", np.nan), shaps))
                continue
            levels = labelled(column, found.drop_null().unique().to_pylist())
            levels |= {None: MISSING} if found.null_count else {}
            places = {value: place for place, value in enumerate(levels)}
            codes = np.array([places[value] for value in found.to_pylist()], float)
            variables.append(Variable(name, codes, shaps, tuple(levels.values())))
        return variables
