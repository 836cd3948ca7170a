"""Partial dependence: the mean probability as one variable is set to each of some values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from theseus_sql.analyses.display import Result, View
from theseus_sql.analyses.regression.fitted import Fitted
from theseus_sql.analyses.regression.intake import labelled
from theseus_sql.analyses.regression.predictions import mean_predictions
from theseus_sql.errors import InputError, check_count
from theseus_sql.limits import MAX_MODEL_TERMS
from theseus_sql.sources.execute import fetch
from theseus_sql.sql.models import scenarios
from theseus_sql.sql.models.model import LARGEST
from theseus_sql.sql.models.scenarios import Change
from theseus_sql.sql.names import find_column, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(Result):
    column: str
    _outcome: str
    _frame: pd.DataFrame
    _labels: tuple[str, ...] | None  # None for a number
    _level: float

    def tidy(self) -> pd.DataFrame:
        """For each value, the mean probability with its standard error and interval."""
        return self._frame.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        from theseus_sql.plot.models.dependence import draw_partial_dependence

        frame = self._frame
        return draw_partial_dependence(
            self._labels or frame.iloc[:, 0].to_numpy(float),
            *(frame[name].to_numpy() for name in ("estimate", "conf_low", "conf_high")),
            column=self.column,
            title=self._title,
            caption=f"{self._meaning} With {self._level * 100:g}% intervals.",
            ax=ax,
        )

    @property
    def _title(self) -> str:
        return f"Partial dependence of {self._outcome} on {self.column}"

    @property
    def _meaning(self) -> str:
        return f"The mean probability if every row had this {self.column}, and all else as it is."

    def _view(self) -> View:
        return View(self._title, (self._meaning,), self._frame)


def partial_dependence(
    fitted: Fitted, column: str, values: Sequence[Any] | None, n: int
) -> PartialDependence:
    check_count("n", n, 2, MAX_MODEL_TERMS)
    model = fitted.model
    name = find_column(model.table, column, "column")
    if name not in model.variables:
        known = shown(", ".join(model.variables))
        raise InputError(f"column={name!r} is not in the model; its variables are {known}.")
    levels = _levels(fitted, name)
    if levels is not None:
        chosen = list(levels) if values is None else _among(levels, _listed(values), name)
    else:
        chosen = _range(fitted, name, n) if values is None else _numbers(_listed(values))
    found = mean_predictions(fitted, Change(chosen, name))
    frame = fitted.inference([""] * len(chosen), *found)[_COLUMNS]
    frame = frame.assign(conf_low=frame.conf_low.clip(0), conf_high=frame.conf_high.clip(None, 1))
    truths = model.table[name].type().is_boolean()
    frame.insert(
        0, "value" if name in _COLUMNS else name, [*map(bool, chosen)] if truths else chosen
    )
    labels = None if levels is None else tuple(levels[value] for value in chosen)
    return PartialDependence(name, model.outcome.name, frame, labels, fitted.conf_level)


def _levels(fitted: Fitted, name: str) -> dict[Any, str] | None:
    """The values of a variable that is not used as a number."""
    for key, factor in fitted.model.factors.items():
        if factor.is_category and factor.column == name:
            return dict(fitted.design.levels[key])
    if (column := fitted.model.table[name]).type().is_numeric():
        return None
    if len(values := _distinct(fitted, name, MAX_MODEL_TERMS)) > MAX_MODEL_TERMS:
        raise InputError(
            f"column={name!r} has more than {MAX_MODEL_TERMS:,} values and is not a number; "
            "compute what the model uses of it as a column first."
        )
    return labelled(column, values)


def _distinct(fitted: Fitted, name: str, most: int) -> list[Any]:
    return list(
        fetch(scenarios.distinct_values(fitted.people, name, most + 1))["value"].to_pylist()
    )


def _range(fitted: Fitted, name: str, n: int) -> list[Any]:
    """The values if they are few, else even steps that leave out far outliers."""
    # A look at the first rows spares collecting millions of distinct values.
    first = fetch(scenarios.distinct_values(fitted.people.limit(10_000), name, n + 1))["value"]
    if len(first) <= n and len(values := _distinct(fitted, name, n)) <= n:
        return sorted(values)
    # Sums about a typical value keep their digits.
    typical = float(np.median(first.to_pylist() or values))
    (found,) = fetch(scenarios.extent(fitted.people, name, typical)).to_pylist()
    offset = found["sum"] / found["trials"]
    mean = typical + offset
    reach = 3 * math.sqrt(max(found["squares"] / found["trials"] - offset**2, 0))
    steps = np.linspace(max(found["low"], mean - reach), min(found["high"], mean + reach), n)
    if fitted.model.table[name].type().is_integer():
        return sorted({round(step) for step in steps})
    return list(steps.tolist())


def _listed(values: Any) -> list[Any]:
    listed = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
    if not 0 < len(listed) <= MAX_MODEL_TERMS:
        raise InputError(f"values has {len(listed):,} entries; give 1 to {MAX_MODEL_TERMS:,}.")
    return listed


def _numbers(values: list[Any]) -> list[float]:
    """Finite numbers, as integers if all are small whole ones."""
    for value in values:
        if not (hasattr(value, "__float__") and np.ndim(value) == 0 and abs(value) <= LARGEST):
            raise InputError(f"values holds {shown(value)}; give finite numbers.")
    whole = all(float(value).is_integer() and abs(value) < 2**31 for value in values)
    return [int(value) if whole else float(value) for value in values]


def _among(levels: dict[Any, str], values: list[Any], name: str) -> list[Any]:
    chosen = []
    for value in values:
        matches = [level for level, label in levels.items() if value in (level, label)]
        if not matches:
            known = shown(", ".join(levels.values()))
            raise InputError(f"values holds {shown(value)}, which {name} never is; it has {known}.")
        chosen.append(matches[0])
    return chosen
