"""SHAP values of a fitted model: columns in the engine, and plots from a bounded sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ibis.expr.types as ir
import numpy as np
import pandas as pd

from theseus_sql import sources
from theseus_sql.analyses.display import Result, View
from theseus_sql.analyses.regression.fitted import Fitted
from theseus_sql.analyses.regression.routes import sum_up
from theseus_sql.analyses.regression.shap_rows import Explainer
from theseus_sql.errors import InputError, check_count
from theseus_sql.formatting import counted
from theseus_sql.limits import MAX_PLOT_STEPS
from theseus_sql.plot.waterfall import Waterfall, draw_waterfall
from theseus_sql.sql.models import shap
from theseus_sql.sql.models.design import ONE, Column
from theseus_sql.sql.models.linear import linear
from theseus_sql.sql.models.scenarios import TRIALS
from theseus_sql.sql.models.sums import Products
from theseus_sql.sql.names import shown
from theseus_sql.sql.rows import numbered

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def explain(fitted: Fitted) -> Shap:
    model, design = fitted.model, fitted.design
    if not model.factors:
        raise InputError("The model has only an intercept, so no variable has a SHAP value.")
    owner, people, total = shap.players(model.factors), fitted.people, fitted.route.account.trials
    values = {key: factor.usable() for key, factor in model.own_factors(people).items()}
    rows = people.select(**values, trials=people[TRIALS])
    parts = list(dict.fromkeys([ONE, *shap.needed_means(design, owner), *design.columns]))
    means = dict(zip(parts, sum_up(rows, Products("trials", parts))[0][:, 0] / total, strict=True))
    weights = shap.weights(design, design.uncentring() @ fitted.coefficients, owner, means)

    sizes = numbered("size", [linear(rows, w, w.values()).abs() for w in weights.values()])
    columns = [Column((), (name,)) for name in sizes]
    importance = (
        sum_up(rows.select("trials", **sizes), Products("trials", columns))[0][:, 0] / total
    )
    order = np.argsort(-importance, kind="stable")
    ranked = {name: weights[name] for name in np.array(list(weights), object)[order]}
    base = float(fitted.coefficients @ [means[column] for column in design.columns])
    return Shap(base, Explainer(fitted, ranked), tuple(importance[order].tolist()))


@dataclass(frozen=True, eq=False, repr=False)
class Shap(Result):
    """In each row, `base_value` plus the variables' values is the linear predictor."""

    base_value: float
    _explainer: Explainer
    _importance: tuple[float, ...]

    @property
    def importance(self) -> pd.DataFrame:
        """Each variable's mean absolute SHAP value over all the fitted rows."""
        return pd.DataFrame({"variable": self._names, "importance": self._importance})

    def tidy(self) -> pd.DataFrame:
        return self.importance

    def columns(self, data: Any = None) -> dict[str, ir.Column]:
        """Each variable's SHAP value as an Ibis column of `data`, or of the fitted rows."""
        table, names = sources.for_users(self._table(data)), self._names
        found = zip(names, self._explainer.columns(table, names), strict=True)
        return {name: column.name(f"shap_{name}") for name, column in found}

    def table(self, data: Any = None) -> ir.Table:
        """`data`, or the fitted rows, with a column `shap_<variable>` for each variable."""
        table = sources.for_users(sources.widened(self._table(data), sources.EVERY_COLUMN))
        return table.mutate(*self.columns(table).values())

    def plot(self, n: int = 10, ax: Axes | None = None) -> Axes:
        """The importance of the `n` leading variables, over all the rows."""
        from theseus_sql.plot.models.shap import draw_importance

        check_count("n", n, 1, MAX_PLOT_STEPS)
        names, rows = self._names, self._fitted.route.account.rows
        caption = f"Over all {counted(rows, 'row')}.{self._left_off(n)}"
        title = f"What moves the prediction of {self._fitted.model.outcome.name}"
        return draw_importance(names[:n], self._importance[:n], self._scale, title, caption, ax)

    def plot_summary(
        self, n: int = 10, sample: int = 2_000, seed: int = 0, ax: Axes | None = None
    ) -> Axes:
        """A beeswarm: a dot for each sampled row and variable, coloured by the variable's value."""
        from theseus_sql.plot.models.shap import draw_summary

        check_count("n", n, 1, MAX_PLOT_STEPS)
        return draw_summary(
            self._explainer.sample(self._names[:n], sample, seed, self._left_off(n)), ax
        )

    def plot_dependence(
        self,
        column: str,
        color: str | None = None,
        sample: int = 2_000,
        seed: int = 0,
        ax: Axes | None = None,
    ) -> Axes:
        """A variable's SHAP value against its own, coloured by the variable `color`.

        By default that is the most important one that it interacts with, or else of all.
        """
        from theseus_sql.plot.models.dependence import draw_shap_dependence

        name = self._find(column, "column")
        names = [
            name,
            *(self._partners(name)[:1] if color is None else [self._find(color, "color")]),
        ]
        return draw_shap_dependence(self._explainer.sample(names, sample, seed), ax)

    def plot_stacked(
        self, n: int = 6, sample: int = 500, seed: int = 0, ax: Axes | None = None
    ) -> Axes:
        """Sampled rows side by side, those with like SHAP values together by Ward's clustering."""
        from scipy.cluster.hierarchy import leaves_list, linkage

        from theseus_sql.plot.models.shap import draw_stacked

        check_count("n", n, 1, 7)
        rows = self._explainer.sample(self._names, sample, seed)
        values = np.column_stack([variable.shap for variable in rows.variables])
        order = np.arange(len(values))
        if len(values) > 1:
            order = leaves_list(linkage(values, "ward", optimal_ordering=len(values) <= 500))
        return draw_stacked(rows, order, self.base_value, n, ax)

    def plot_row(self, row: Any, n: int = 10, ax: Axes | None = None) -> Axes:
        """A waterfall from the base value to one row's prediction.

        `row` is a dict of values, a frame of one row, or a condition that picks one fitted row.
        """
        check_count("n", n, 2, MAX_PLOT_STEPS)
        variables = self._explainer.one(row)
        variables.sort(key=lambda variable: -abs(variable.shap[0]))
        steps = [f"{v.name} = {v.label(0)}" for v in variables]
        values = [v.shap[0] for v in variables]
        if len(steps) > n:
            steps[n - 1 :] = [f"{len(steps) - n + 1} other variables"]
            values[n - 1 :] = [sum(values[n - 1 :])]
        ends = np.array([self.base_value, self.base_value + sum(values)])
        before, after = self._fitted.link.curve(ends)[0]
        waterfall = Waterfall(
            ("Base value", "This row"),
            ends[0],
            ends[1],
            tuple(steps),
            np.array(values),
            percent=False,
            title=f"Why this row's probability of {self._fitted.model.outcome.name} is {after:.1%}",
            caption=f"The base value, the mean over the fitted rows, stands for {before:.1%}.",
            ylab=self._scale,
            digits=2 if abs(values[0]) >= 0.05 else None,
        )
        return draw_waterfall(waterfall, flip=True, ax=ax)

    def _table(self, data: Any) -> ir.Table:
        return self._fitted.model.table if data is None else sources.table(data)

    @property
    def _fitted(self) -> Fitted:
        return self._explainer.fitted

    @property
    def _names(self) -> list[str]:
        return list(self._explainer.weights)

    @property
    def _scale(self) -> str:
        return self._fitted.link.scale

    def _left_off(self, n: int) -> str:
        rest = len(self._names) - n
        return f" Not shown: {counted(rest, 'lesser variable')}." if rest > 0 else ""

    def _find(self, name: str, argument: str) -> str:
        alike = {known.casefold(): known for known in self._names}
        found = name if name in self._names else alike.get(str(name).strip().casefold())
        if found is not None:
            return found
        known = shown(", ".join(self._names))
        raise InputError(
            f"{argument}={shown(name)} is not in the model; its variables are {known}."
        )

    def _partners(self, name: str) -> list[str]:
        owner = shap.players(self._fitted.model.factors)
        linked = {owner[key] for key in self._explainer.reads(name)}
        return sorted((n for n in self._names if n != name), key=lambda n: n not in linked)

    def _view(self) -> View:
        rows = counted(self._fitted.route.account.rows, "row")
        lines = (
            f"Base value {self.base_value:.6g}. Importance is the mean absolute value over {rows}.",
        )
        title = f"SHAP values of {self._fitted.model.outcome.name}, in {self._scale}"
        return View(title, lines, self.importance)
