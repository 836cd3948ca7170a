"""The mean prediction as one variable is set to each of some values, with its gradient."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress

import ibis.expr.types as ir
import numpy as np

from theseus_sql.analyses.regression.fitted import Fitted
from theseus_sql.analyses.regression.routes import sum_up
from theseus_sql.sources.execute import fetch
from theseus_sql.sql.models import scenarios
from theseus_sql.sql.models.design import ONE, Column
from theseus_sql.sql.models.model import Model
from theseus_sql.sql.models.scenarios import Change
from theseus_sql.sql.models.sums import Products, SumPlan
from theseus_sql.stats.models import quadrature
from theseus_sql.summaries import Floats

# Values, and a row of gradient for each.
Estimates = tuple[Floats, Floats]
_FARTHEST_SHIFT = 100  # from the edge of the bands, this still leaves a probability of 0 or 1


def mean_predictions(
    fitted: Fitted, change: Change, means: Mapping[str, float] | None = None
) -> Estimates:
    """The mean probability in each scenario; NaN where it is undefined for some row.

    With `means`, it is instead the probability at the mean of each column of the design.
    """
    if means is None:
        return _by_shifting(fitted, change) or _by_copying(fitted, change)
    rows = _imagined(fitted, fitted.model, fitted.people, change, means)
    trials, x = _averages(rows, change, fitted.design.columns)
    p, density, _ = fitted.link.curve(x @ fitted.coefficients[:, None])
    return _where_whole(trials / fitted.route.account.trials, p, density * x)


def _by_copying(fitted: Fitted, change: Change) -> Estimates:
    """From a copy of every row for each scenario."""
    design, cases, total = fitted.design, change.indicators, fitted.route.account.trials
    rows = _imagined(fitted, fitted.model, fitted.people, change, {})
    rows = scenarios.with_response(rows, fitted.link.name, design, fitted.coefficients)
    requests = Products("trials", cases), Products("p", cases)
    sums = sum_up(rows, *requests, Products("slope", cases, design.columns))
    return _where_whole(*(found / total for found in sums))


def _by_shifting(fitted: Fitted, change: Change) -> Estimates | None:
    """From one pass, if each scenario adds the same amount to the rest of every row's predictor."""
    columns, keys = fitted.design.columns, change.moved(fitted.model)
    reads = [{*column.keys, *column.numbers} for column in columns]
    own = np.array([bool(read & keys) for read in reads])
    mixed = change.column and any(len(fitted.model.factors[key].variables) > 1 for key in keys)
    if fitted.is_grouped or mixed or any(read - keys for read in compress(reads, own)):
        return None
    x = _own_values(fitted, change, keys, own)
    shifts = x @ fitted.coefficients[own]
    if (np.abs(shifts) > _FARTHEST_SHIFT).any():
        return None

    others = [*compress(columns, ~own)]
    parts = [*dict.fromkeys([ONE, *others])]
    model = fitted.model.keeping(fitted.model.factors.keys() - keys)
    rows = scenarios.in_bands(
        model.rows(), others, fitted.coefficients[~own], quadrature.BANDS_PER_UNIT
    )
    powers = [Column((), ("offset",) * power) for power in range(quadrature.MOMENTS)]
    weight = None if model.trials is None else "trials"
    plan = SumPlan(rows, [Products(weight, powers, parts)], by="band")
    bands, (moments,) = plan.read_each([*map(fetch, plan.queries)])
    points, weights = quadrature.points_and_weights(bands, moments / fitted.route.account.trials)

    p, slopes = np.zeros(len(x)), np.zeros((len(x), len(parts)))
    for case, shift in enumerate(shifts):
        curve, density, _ = fitted.link.curve(points + shift)
        p[case], slopes[case] = curve @ weights[:, 0], density @ weights
    gradients = np.zeros((len(x), len(columns)))
    gradients[:, own] = slopes[:, :1] * x
    gradients[:, ~own] = slopes[:, [*map(parts.index, others)]]
    return p.clip(0, 1), gradients


def _own_values(fitted: Fitted, change: Change, keys: set[str], own: np.ndarray) -> Floats:
    """The changed columns of the design in each scenario; NaN where one is undefined."""
    design, model = fitted.design, fitted.model.keeping(sorted(keys))
    if change.column and not all(factor.column for factor in model.factors.values()):
        rows = _imagined(fitted, model, fitted.people.limit(1), change, {})
        return _averages(rows, change, [*compress(design.columns, own)])[1]
    values = {key: np.zeros(len(change.values)) for key in design.keys}
    for key in keys:
        codes = {value: code for code, value in enumerate(design.levels.get(key, ()))}
        values[key] = np.array([codes.get(value, value) for value in change.values], float)
    return design.matrix(values, len(change.values))[:, own]


def _imagined(
    fitted: Fitted, model: Model, people: ir.Table, change: Change, means: Mapping[str, float]
) -> ir.Table:
    table, factors, values = scenarios.imagine(model, people, change, means)
    return scenarios.defined(table, factors, fitted.design).select(**values)


def _averages(rows: ir.Table, change: Change, columns: Sequence[Column]) -> tuple[Floats, Floats]:
    """Each scenario's trials, and its mean of each column."""
    cases = change.indicators
    trials, sums = sum_up(rows, Products("trials", cases), Products("trials", cases, columns))
    return trials, sums / np.where(trials > 0, trials, np.nan)


def _where_whole(share: Floats, p: Floats, gradients: Floats) -> Estimates:
    whole = np.where(share > 1 - 1e-12, 1, np.nan)
    return (p * whole)[:, 0], gradients * whole
