"""`logit` and `probit`, and the `Fit` that they return."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ibis.expr.types as ir
import numpy as np
import pandas as pd

from theseus_sql import sources
from theseus_sql.analyses.display import Result, View
from theseus_sql.analyses.regression import classification, effects
from theseus_sql.analyses.regression.dependence import PartialDependence, partial_dependence
from theseus_sql.analyses.regression.fitted import FEW_UNITS, Fitted
from theseus_sql.analyses.regression.forests import as_forest
from theseus_sql.analyses.regression.intake import choose_route, read_model
from theseus_sql.analyses.regression.shap import Shap, explain
from theseus_sql.analyses.study import Unit, unit_name
from theseus_sql.errors import InputError, check_choice, check_level
from theseus_sql.formatting import counted, joined
from theseus_sql.plot.forest import draw_forest
from theseus_sql.sql.engines import to_sql
from theseus_sql.sql.models.design import INTERCEPT
from theseus_sql.sql.models.linear import linear
from theseus_sql.sql.models.links import probability
from theseus_sql.stats.models.links import LOGIT, PROBIT, Link

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With fewer of the rarer outcome for each coefficient, maximum likelihood overstates effects.
_FEW_EVENTS = 10


def logit(
    data: Any, formula: str, method: str = "mle", unit: Unit = None, conf_level: float = 0.95
) -> Fit:
    """Fit a logistic regression to all the rows, where they are.

    `formula` is written as in R, such as `"paid ~ plan * log(visits)"`. `method="firth"` gives a
    bias-reduced estimate that is finite even under separation. `unit` names the column or columns
    within which rows are not independent, for cluster-robust standard errors.
    """
    return _fit(data, formula, LOGIT, method, unit, conf_level)


def probit(
    data: Any, formula: str, method: str = "mle", unit: Unit = None, conf_level: float = 0.95
) -> Fit:
    """Fit a probit model. The arguments are those of `logit`; the only method is `mle`."""
    if method == "firth":
        raise InputError('method="firth" is for a logit; fit a logit, or leave the method out.')
    return _fit(data, formula, PROBIT, method, unit, conf_level)


def _fit(data: Any, formula: str, link: Link, method: str, unit: Unit, conf_level: float) -> Fit:
    check_choice("method", method, ("mle", "firth"))
    check_level("conf_level", conf_level)
    route = choose_route(read_model(data, formula, unit))
    return Fit(Fitted.of(route, route.design, link, method == "firth", conf_level).clustered())


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A fitted logit or probit. Its questions about rows run in the engine that holds them."""

    _fitted: Fitted
    _dropped: tuple[str, ...] | None = None

    @property
    def formula(self) -> str:
        return f"{self._fitted.model.outcome.name} ~ {self._fitted.design.written()}"

    @property
    def link(self) -> str:
        return self._fitted.link.name

    @property
    def method(self) -> str:
        return "firth" if self._fitted.firth else "mle"

    @property
    def rows(self) -> int:
        """The number of rows used."""
        return self._fitted.route.account.rows

    @property
    def excluded(self) -> pd.DataFrame:
        """The rows left out, each under the first reason that applies."""
        return self._fitted.route.account.excluded

    @property
    def aic(self) -> float:
        return self._fitted.aic

    @property
    def deviance(self) -> float:
        return max(2 * (self._fitted.route.account.saturated - self._fitted.estimate.loglik), 0.0)

    @property
    def null_deviance(self) -> float:
        account = self._fitted.route.account
        counts = np.array([account.successes, account.trials - account.successes])
        counts = counts[counts > 0]
        shares = counts / account.trials if self._fitted.design.intercept else 0.5
        return max(2 * (account.saturated - float((counts * np.log(shares)).sum())), 0.0)

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        design, change = self._fitted.design, self._fitted.design.uncentring()
        matrix = change @ self._fitted.estimate.covariance @ change.T
        return pd.DataFrame(matrix, design.labels, design.labels)

    @property
    def notes(self) -> tuple[str, ...]:
        fitted = self._fitted
        account, size, notes = fitted.route.account, len(fitted.coefficients), []
        if self._dropped is not None:
            notes.append(
                f"Selection by AIC dropped {joined(self._dropped or ['no term'])}. "
                "The p-values and intervals do not allow for the selection."
            )
        rarer = min(account.successes, account.trials - account.successes)
        if not fitted.firth and size > 1 and rarer < _FEW_EVENTS * size:
            notes.append(
                f"With {counted(size, 'coefficient')} for {rarer:,.0f} of the rarer outcome, "
                "maximum likelihood tends to overstate effects; "
                f'{"" if fitted.link is LOGIT else "a logit with "}method="firth" reduces the bias.'
            )
        free = account.rows - size
        spread = self.deviance / free if free > 0 else 0.0
        # Deviance is near its degrees of freedom only where rows hold several trials each.
        repeated = account.trials >= 3 * account.rows and not fitted.units
        if repeated and spread > 1.5 + 3 * math.sqrt(2 / max(free, 1)):
            notes.append(
                f"Rows vary {spread:,.1f} times as much as independent trials would, so the "
                "standard errors are too small; name what is independent with unit=."
            )
        if fitted.units and fitted.units < max(FEW_UNITS, size):
            notes.append(
                f"With only {fitted.units} units for {counted(size, 'coefficient')}, "
                "the standard errors may be too small."
            )
        return (*account.notes, *notes)

    def tidy(self) -> pd.DataFrame:
        """One row for each coefficient, with its Wald test and interval."""
        fitted, change = self._fitted, self._fitted.design.uncentring()
        return fitted.inference(fitted.design.labels, change @ fitted.coefficients, change)

    def sql(self, dialect: str | None = None) -> str:
        """The statements whose sums gave the estimate: the cells, or the last pass."""
        return ";\n\n".join(self._statements(dialect))

    def _statements(self, dialect: str | None) -> list[str]:
        return [to_sql(statement, dialect) for statement in self._fitted.statements]

    def step(self) -> Fit:
        """Drop terms one at a time while AIC falls, as R's `step` does, on the same rows."""
        best, dropped = self._fitted, list(self._dropped or ())
        while terms := best.design.droppable():
            smaller = (
                (
                    term,
                    Fitted.of(
                        best.route,
                        best.design.without(term),
                        best.link,
                        best.firth,
                        best.conf_level,
                    ),
                )
                for term in terms
            )
            term, candidate = min(smaller, key=lambda pair: pair[1].aic)
            if candidate.aic >= best.aic - 1e-7:
                break
            dropped.append(best.design.label(term))
            best = candidate
        return Fit(best if best is self._fitted else best.clustered(), tuple(dropped))

    def predict(self, data: Any = None, type: str = "response") -> ir.Column:
        """The probability, or with `type="link"` the linear predictor, as an Ibis column of `data`.

        It is NULL where a variable is NULL or a category is new. Without `data`, it is a column
        of the rows that were fitted.
        """
        check_choice("type", type, ("response", "link"))
        fitted = self._fitted
        table = fitted.model.table if data is None else sources.table(data)
        factors = fitted.model.factors if data is None else fitted.model.factors_on(table)
        values = {key: factor.lean().usable() for key, factor in factors.items()}
        eta = linear(values, fitted.design.columns, fitted.coefficients)
        value = eta if type == "link" else probability(self.link, eta)
        if data is not None or not factors:
            value = fitted.where_known(table, factors, value)
        return sources.for_users(value.name("prediction"))

    def marginal_effects(self, at: str = "overall") -> pd.DataFrame:
        """Each variable's effect on the probability, in the columns of `tidy`.

        `overall` averages over the rows, and `mean` takes the variables at their means. A number's
        effect is a slope, and a category's is the change from its reference level.
        """
        check_choice("at", at, ("overall", "mean"))
        return effects.marginal_effects(self._fitted, at == "mean")

    def partial_dependence(
        self, column: str, values: Sequence[Any] | None = None, n: int = 20
    ) -> PartialDependence:
        """The mean probability if every row had each of `values`, or of `n` over its range."""
        return partial_dependence(self._fitted, column, values, n)

    def confusion(self, threshold: float = 0.5, data: Any = None) -> classification.Confusion:
        """Outcomes against predictions, where a probability from `threshold` up is a success."""
        return classification.confusion(self._fitted, threshold, data)

    def roc(self, data: Any = None) -> classification.Roc:
        """The ROC curve, its exact area and its best threshold, on the fitted rows or `data`."""
        return classification.roc(self._fitted, data)

    def shap(self) -> Shap:
        """Each variable's exact share in each prediction, on the link scale."""
        return explain(self._fitted)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The coefficients but the intercept, with their intervals."""
        frame = self.tidy()
        frame = frame[frame.term != INTERCEPT] if len(frame) > 1 else frame
        return draw_forest(as_forest(self._fitted, frame, "Coefficients", percent=False), ax)

    def plot_effects(self, at: str = "overall", ax: Axes | None = None) -> Axes:
        """The marginal effects, in percentage points, with their intervals."""
        frame = self.marginal_effects(at)
        return draw_forest(as_forest(self._fitted, frame, effects.TITLES[at], percent=True), ax)

    def _view(self) -> View:
        fitted, account = self._fitted, self._fitted.route.account
        size = counted(account.rows, "row")
        if fitted.model.trials is not None:
            size += f", {counted(account.trials, 'trial')}"
        errors = f"treat each {'row' if fitted.model.trials is None else 'trial'} as independent"
        if fitted.units:
            errors = f"are clustered by {unit_name(fitted.model.units)} ({fitted.units:,} units)"
        free = account.rows - len(fitted.coefficients)
        lines = (
            f"{size}, {counted(account.successes, 'success', 'successes')}. "
            f"Standard errors {errors}.",
            f"Deviance {self.deviance:,.2f} on {free:,} degrees of freedom; "
            f"null deviance {self.null_deviance:,.2f}; AIC {self.aic:,.2f}.",
        )
        formula = self.formula if len(self.formula) < 400 else f"{self.formula[:120]} ..."
        title = f"{'Firth logit' if fitted.firth else self.link.capitalize()}: {formula}"
        return View(title, lines, self.tidy(), self.notes)
