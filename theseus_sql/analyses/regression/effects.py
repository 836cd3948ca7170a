"""Marginal effects by variable, each with its gradient."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ibis.expr.types as ir
import numpy as np
import pandas as pd

from theseus_sql.analyses.regression.fitted import Fitted
from theseus_sql.analyses.regression.predictions import Estimates, mean_predictions
from theseus_sql.analyses.regression.routes import sum_up
from theseus_sql.sources.execute import fetch
from theseus_sql.sql import coercion as to
from theseus_sql.sql.models import scenarios
from theseus_sql.sql.models.design import ONE, Column
from theseus_sql.sql.models.model import Factor
from theseus_sql.sql.models.scenarios import Change
from theseus_sql.sql.models.slopes import slope
from theseus_sql.sql.models.sums import Products
from theseus_sql.sql.models.tokens import r_name
from theseus_sql.sql.parse import refusing
from theseus_sql.summaries import Floats

TITLES = {"overall": "Average marginal effects", "mean": "Marginal effects at the mean"}

_UNDEFINED = "undefined_"


@dataclass(frozen=True)
class _Number:
    """What a slope is taken along: a column of the table, or else a factor as a whole."""

    name: str
    column: str | None
    key: str | None = None


def marginal_effects(fitted: Fitted, at_mean: bool) -> pd.DataFrame:
    targets = _targets(fitted)
    numbers = [target for target in targets if isinstance(target, _Number)]
    means = variable_means(fitted, _averaged(fitted)) if at_mean else None
    slopes = iter(zip(*_slopes(fitted, numbers, means), strict=True)) if numbers else iter(())
    found: list[tuple[str, float, Floats]] = []
    for target in targets:
        if isinstance(target, _Number):
            found.append((target.name, *next(slopes)))
            continue
        factor, levels = fitted.model.factors[target], fitted.design.levels[target]
        change = Change(list(levels), factor.column, None if factor.column else target)
        values, gradients = mean_predictions(fitted, change, means)
        for index, label in enumerate(list(levels.values())[1:], 1):
            difference = values[index] - values[0], gradients[index] - gradients[0]
            found.append((factor.name + label, *difference))
    jacobian = np.reshape([row[2] for row in found], (len(found), len(fitted.coefficients)))
    return fitted.inference([row[0] for row in found], np.array([r[1] for r in found]), jacobian)


def variable_means(fitted: Fitted, names: Sequence[str]) -> dict[str, float]:
    means: dict[str, float] = {}
    for start in range(0, len(names), 500):
        some = names[start : start + 500]
        (sums,) = fetch(scenarios.moments(fitted.people, some)).to_pylist()
        known = ((i, name) for i, name in enumerate(some) if sums[f"trials{i}"])
        means |= {name: sums[f"sum{i}"] / sums[f"trials{i}"] for i, name in known}
    return means


def _categories(fitted: Fitted) -> set[str | None]:
    return {f.column for f in fitted.model.factors.values() if f.is_category and f.column}


def _averaged(fitted: Fitted) -> list[str]:
    """The variables that have a mean."""
    model, categories = fitted.model, _categories(fitted)
    numeric = (name for name in model.variables if model.table[name].type().is_numeric())
    return [name for name in numeric if name not in categories]


def _targets(fitted: Fitted) -> list[_Number | str]:
    """Each number, and the key of each category, in the formula's order."""
    categories, averaged = _categories(fitted), set(_averaged(fitted))
    targets: dict[_Number | str, None] = {}
    for key, factor in fitted.model.factors.items():
        if factor.is_category and factor.column:
            targets[key] = None
        elif factor.variables <= categories:
            continue  # it moves with those categories
        elif factor.is_category:
            targets[key] = None
        else:
            names = [
                n for n in sorted(factor.variables & averaged) if _moves(factor, n) is not None
            ]
            numbers = [_Number(r_name(name), name) for name in names]
            targets |= dict.fromkeys(numbers or [_Number(factor.name, None, key)])
    return list(targets)


def _moves(factor: Factor, column: str) -> ir.Value | None:
    if column not in factor.variables:
        return None
    with refusing(factor.name, "formula"):
        return slope(factor.value, column)


def _slopes(
    fitted: Fitted, numbers: Sequence[_Number], means: Mapping[str, float] | None
) -> Estimates:
    table, factors, values = scenarios.imagine(fitted.model, fitted.people, None, means or {})
    design, b, total = fitted.design, fitted.coefficients, fitted.route.account.trials
    derivatives = [_differentiate(design.columns, factors, number, values) for number in numbers]
    parts = list(dict.fromkeys([ONE, *(part for found in derivatives for part, _ in found)]))
    rows = table.select(**values)
    if means is None:
        rows = scenarios.with_response(rows, fitted.link.name, design, b)
        requests = Products("slope", parts), Products("bend", parts, design.columns)
    else:
        requests = Products("trials", parts), Products("trials", (ONE,), design.columns)
    holes = [Column((), (name,)) for name in values if name.startswith(_UNDEFINED)]
    first, second, gaps = (s / total for s in sum_up(rows, *requests, Products("trials", holes)))
    if means is not None:
        _, density, bend = fitted.link.curve(second @ b)
        first, second = density * first, bend * first * second

    position = {part: index for index, part in enumerate(parts)}
    undefined = {
        hole.numbers[0].removeprefix(_UNDEFINED)
        for hole, gap in zip(holes, gaps[:, 0], strict=True)
        if gap
    }
    effects, jacobian = np.zeros(len(numbers)), np.zeros((len(numbers), len(b)))
    for row, found in enumerate(derivatives):
        for (part, index), times in found.items():
            times_or_nan = np.nan if undefined & set(part.numbers) else times
            mean = times_or_nan * first[position[part], 0]
            effects[row] += b[index] * mean
            jacobian[row] += times_or_nan * b[index] * second[position[part]]
            jacobian[row, index] += mean
    return effects, jacobian


def _differentiate(
    columns: Sequence[Column],
    factors: Mapping[str, Factor],
    number: _Number,
    values: dict[str, ir.Value],
) -> Counter[tuple[Column, int]]:
    """The parts that add up to each column's slope. The factors' slopes are added to `values`."""
    inner: dict[str, tuple[str, ...]] = {}
    for key, factor in factors.items():
        if factor.is_category:
            continue
        if key == number.key or (number.column and factor.column == number.column):
            inner[key] = ()
        elif number.column and (found := _moves(factor, number.column)) is not None:
            name = f"slope{len(values)}"
            inner[key], values[name] = (name,), found
            values[_UNDEFINED + name] = to.real(found.isnull())
    return Counter(
        (Column(column.levels, (*(k for k in column.numbers if k != key), *inner[key])), index)
        for index, column in enumerate(columns)
        for key in column.numbers
        if key in inner
    )
