"""A model as a classifier: its confusion matrix and ROC curve, on fitted or held-out rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ibis.expr.types as ir
import numpy as np
import pandas as pd

from theseus_sql import sources
from theseus_sql.analyses.arrays import floats
from theseus_sql.analyses.display import View
from theseus_sql.analyses.regression.accounts import Account, Accounted, audit
from theseus_sql.analyses.regression.fitted import Fitted
from theseus_sql.errors import DataError, check_level
from theseus_sql.formatting import counted
from theseus_sql.sources.execute import fetch
from theseus_sql.sql.engines import to_sql
from theseus_sql.sql.models import passes, scores
from theseus_sql.sql.models.model import unseen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Sums of rates that differ by less are a tie, which the lower threshold wins.
_TIE = 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class _Scored(Accounted):
    _held_out: bool
    _query: ir.Table

    def sql(self, dialect: str | None = None) -> str:
        return to_sql(self._query, dialect)

    @property
    def _subject(self) -> str:
        rows = counted(self._account.rows, "held-out row" if self._held_out else "fitted row")
        return f"{self._account.model.outcome.name}, on {rows}"


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(_Scored):
    threshold: float
    true_negatives: int
    false_positives: int
    false_negatives: int
    true_positives: int

    @property
    def accuracy(self) -> float:
        return (self.true_positives + self.true_negatives) / self._account.trials

    @property
    def sensitivity(self) -> float:
        return _share(self.true_positives, self.false_negatives)

    @property
    def specificity(self) -> float:
        return _share(self.true_negatives, self.false_positives)

    @property
    def precision(self) -> float:
        return _share(self.true_positives, self.false_positives)

    @property
    def balanced_error(self) -> float:
        return 1 - (self.sensitivity + self.specificity) / 2

    @property
    def matrix(self) -> pd.DataFrame:
        """Rows are what happened, and columns what was predicted."""
        counts = [
            [self.true_negatives, self.false_positives],
            [self.false_negatives, self.true_positives],
        ]
        return pd.DataFrame(counts, *(pd.Index([0, 1], name=n) for n in ("actual", "predicted")))

    def tidy(self) -> pd.DataFrame:
        """One row, with the four counts and the rates made of them."""
        names = [*Confusion.__annotations__, *_RATES]
        return pd.DataFrame([{name: getattr(self, name) for name in names}])

    def plot(self, ax: Axes | None = None) -> Axes:
        from theseus_sql.plot.models.classifier import draw_confusion

        caption = f"{self._subject}. {self._rates}"
        return draw_confusion(self.matrix.to_numpy(), self._title, caption, ax)

    @property
    def _title(self) -> str:
        return f"Confusion matrix at a threshold of {self.threshold:.4g}"

    @property
    def _rates(self) -> str:
        known = ((name, getattr(self, name)) for name in _RATES)
        rates = (f"{n.replace('_', ' ')} {v:.1%}" for n, v in known if not math.isnan(v))
        return f"{', '.join(rates).capitalize()}."

    def _view(self) -> View:
        table = self.matrix.add_prefix("predicted ").rename_axis(columns=None).reset_index()
        return View(self._title, (f"{self._subject}.", self._rates), table, self.notes)


_RATES = ("accuracy", "sensitivity", "specificity", "precision", "balanced_error")


@dataclass(frozen=True, eq=False, repr=False)
class Roc(_Scored):
    """`threshold` has the lowest balanced error, with this `sensitivity` and `specificity`."""

    auc: float
    threshold: float
    sensitivity: float
    specificity: float
    _curve: pd.DataFrame

    @property
    def balanced_error(self) -> float:
        return 1 - (self.sensitivity + self.specificity) / 2

    def tidy(self) -> pd.DataFrame:
        """Exact points of the curve: `threshold`, `false_positive_rate`, `true_positive_rate`."""
        return self._curve.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        from theseus_sql.plot.models.classifier import draw_roc

        return draw_roc(
            self._curve.false_positive_rate.to_numpy(),
            self._curve.true_positive_rate.to_numpy(),
            best=(1 - self.specificity, self.sensitivity),
            label=f"threshold {self.threshold:.3g}",
            title=f"ROC curve: AUC {self.auc:.3f}",
            caption=f"{self._subject}. The dot has the lowest balanced error, "
            f"{self.balanced_error:.1%}.",
            ax=ax,
        )

    def _view(self) -> View:
        best = (
            f"The balanced error is lowest, {self.balanced_error:.1%}, at a threshold of "
            f"{self.threshold:.4g}: sensitivity {self.sensitivity:.1%}, "
            f"specificity {self.specificity:.1%}."
        )
        return View(f"ROC curve: AUC {self.auc:.4f}", (f"{self._subject}.", best), None, self.notes)


def confusion(fitted: Fitted, threshold: float, data: Any) -> Confusion:
    check_level("threshold", threshold)
    account, scored = _score(fitted, data)
    query = scores.confusion(scored, fitted.link.quantile(threshold))
    counts = np.zeros((2, 2), int)
    for row in fetch(query).to_pylist():
        counts[:, row["flagged"]] = round(row["losses"]), round(row["wins"])
    return Confusion(account, data is not None, query, float(threshold), *counts.ravel().tolist())


def roc(fitted: Fitted, data: Any) -> Roc:
    account, scored = _score(fitted, data)
    wins, losses = account.successes, account.trials - account.successes
    if not (wins and losses):
        raise DataError(
            f"{account.model.outcome.name} is the same in every usable row, so there is no ROC "
            "curve; use rows with both outcomes."
        )
    ranks = scores.Ranks(scored, *_where_scores_lie(fitted), 1 / wins, 1 / losses)
    query = ranks.bands()
    bands = fetch(query).sort_by("band")
    won, lost = floats(bands, "wins"), floats(bands, "losses")
    missed, cleared = np.cumsum(won) - won, np.cumsum(lost) - lost  # below each band
    auc = (floats(bands, "ordered").sum() + won @ cleared) / (wins * losses)

    gains = cleared / losses - missed / wins + floats(bands, "gain")
    at = int(np.argmax(gains >= gains.max() - _TIE))
    band, gain = bands["band"][at].as_py(), bands["gain"][at].as_py()
    (cut,) = fetch(ranks.best_cut(band, gain - _TIE)).to_pylist()
    specificity = (cleared[at] + cut["beaten"]) / losses
    sensitivity = (wins - missed[at] - cut["missed"]) / wins

    points = np.column_stack([floats(bands, "low"), 1 - cleared / losses, 1 - missed / wins])
    if cut["eta"] > points[at, 0]:
        points = np.insert(points, at + 1, (cut["eta"], 1 - specificity, sensitivity), axis=0)

    def as_threshold(eta: Any) -> Any:
        # A hair below, so that rounding on the way back cannot put the row itself under it.
        return fitted.link.curve(eta - 1e-10 * (1 + np.abs(eta)))[0]

    points[:, 0] = as_threshold(points[:, 0])
    names = ["threshold", "false_positive_rate", "true_positive_rate"]
    curve = pd.DataFrame(np.vstack([(1, 0, 0), points[::-1]]), columns=names)
    numbers = map(float, (auc, as_threshold(cut["eta"]), sensitivity, specificity))
    return Roc(account, data is not None, query, *numbers, _curve=curve)  # type: ignore[misc]


def _where_scores_lie(fitted: Fitted) -> tuple[float, float]:
    """A centre and a unit, both round. A weak model's scores differ by far less than 1."""
    account, link = fitted.route.account, fitted.link
    wins, losses = account.successes + 0.5, account.trials - account.successes + 0.5
    centre = np.array([link.quantile(wins / (wins + losses))])
    plain, _, _ = link.likelihood(centre, np.array([wins - 0.5]), np.array([losses - 0.5]))
    # Twice the gain in likelihood is about the information times the variance of the scores.
    gain = abs(fitted.estimate.loglik - plain) + 1
    spread = math.sqrt(2 * gain / (account.trials * link.information(centre)[0]))
    unit = 2.0 ** min(math.ceil(math.log2(spread)), 0)
    return round(centre[0] / unit) * unit, unit


def _score(fitted: Fitted, data: Any) -> tuple[Account, ir.Table]:
    account, model = fitted.route.account, fitted.model
    if data is not None:
        table = sources.table_for(data, [model.outcome.sql, *model.variables])
        model, levels = model.on(table), fitted.design.levels
        new = [unseen(f, levels[key]) for key, f in model.factors.items() if f.is_category]
        account = audit(model, model.checks + new)
        model = account.model
    return account, passes.at(model.rows(), fitted.design.columns, fitted.coefficients)


def _share(right: int, wrong: int) -> float:
    return right / (right + wrong) if right + wrong else math.nan
