"""The A/A test: how often a test finds a difference between random halves of the same units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ibis.expr.types as ir
import numpy as np
import pandas as pd
import pyarrow as pa

from theseus_sql import sources
from theseus_sql.analyses import units
from theseus_sql.analyses.arrays import floats
from theseus_sql.analyses.display import Result, View
from theseus_sql.analyses.exclusions import Excluded
from theseus_sql.analyses.study import Unit, one_group, read_metric
from theseus_sql.errors import DataError, InputError, check_count, check_level
from theseus_sql.formatting import counted
from theseus_sql.limits import MAX_SPLITS
from theseus_sql.plot.pvalues import draw_p_values
from theseus_sql.sources.execute import fetch
from theseus_sql.sql import moments
from theseus_sql.sql.engines import to_sql
from theseus_sql.sql.parse import Spec
from theseus_sql.stats import delta
from theseus_sql.summaries import Floats, Sums

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OF_A_MEAN = {"rowunits": "m0s1", "rowp01": "m0s0", "rowp11": "m0s1"}


@dataclass(frozen=True, eq=False, repr=False)
class AATest(Result):
    """The p-values of random splits. A sound test has 5% of them below 0.05."""

    p_values: Floats
    naive_p_values: Floats
    notes: tuple[str, ...]
    _title: str
    _alpha: float
    _excluded: Excluded
    _statement: ir.Table

    @property
    def excluded(self) -> pd.DataFrame:
        """The rows left out: group, reason, rows."""
        return self._excluded.frame()

    def tidy(self) -> pd.DataFrame:
        """Each test's share of false positives, beside the share that it should have."""
        tests = {"delta method": self.p_values, "plain Z-test": self.naive_p_values}
        shares = [np.mean(p[~np.isnan(self.p_values)] < self._alpha) for p in tests.values()]
        return pd.DataFrame({"test": [*tests], "false_positives": shares, "expected": self._alpha})

    def plot(self, ax: Axes | None = None) -> Axes:
        """The p-values of the plain Z-test beside those of the delta method."""
        return draw_p_values(self.p_values, self.naive_p_values, self._alpha, self._title, ax)

    def sql(self, dialect: str | None = None) -> str:
        """The one statement behind all the splits."""
        return to_sql(self._statement, dialect)

    def _view(self) -> View:
        sound, naive = self.tidy()["false_positives"]
        line = (
            f"Of {counted(len(self.p_values), 'random split')} with no real difference, the delta "
            f"method found one in {sound:.1%} and the plain Z-test in {naive:.1%}. "
            f"A sound test finds one in about {self._alpha * 100:g}%."
        )
        return View(self._title, (line,), None, self.notes)


def aa_test(
    data: Any,
    y: Spec,
    unit: Unit,
    n_splits: int = 1000,
    seed: int = 0,
    *,
    conf_level: float = 0.95,
    missing: str | None = None,
) -> AATest:
    """Split the units at random `n_splits` times, and test the metric `y` between the halves."""
    from theseus_sql.stats.splits import split_p_values  # loads SciPy

    check_count("n_splits", n_splits, 1, MAX_SPLITS)
    check_count("seed", seed, 0, 2**63)
    check_level("conf_level", conf_level)
    table = sources.table_for(data, (y, unit))
    study = one_group(table, read_metric(table, y, "y"), unit, missing)
    if study.unit is None:
        raise InputError(
            "unit is needed: name the column that is randomised, as in unit='user_id'."
        )

    events, centre = units.events(study), 0.0
    while True:
        statement = moments.bucket_moments(events, centre, units.BUCKET_DIGITS)
        fetched = fetch(statement, by_unit=True)
        flawed, rows = _flaws(fetched)
        fetched = fetched.filter(fetched["k0"].is_valid()).sort_by("k0")
        by_unit = _sums(fetched, "m0", centre)
        total = by_unit.moments()
        found = units.Measured(None, [total], total.units, flawed=flawed, rows=rows)
        (excluded,) = units.account(study, found)
        if not (better := (delta.better_centres(total) or [0.0])[0]):
            break
        centre = better
    if total.units[0] < 4:
        raise DataError(
            f"unit={study.unit!r} has {counted(total.units[0], 'value')}; a split needs 4."
        )

    by_row = _sums(fetched, "row", centre)
    if delta.is_proportion(by_row.moments(), study.metrics[0].denominator is None):
        # The plain test of a proportion takes each trial as a unit, however rows hold them.
        by_row = by_unit.as_trials()
    sound, naive = split_p_values(by_unit, by_row, n_splits, seed)
    if np.isnan(sound).all():
        raise DataError(
            f"{study.metrics[0].name} does not vary between units, so no split can be tested."
        )
    notes = list(excluded.notes)
    if untested := int(np.isnan(sound).sum()):
        notes.append(f"{counted(untested, 'split')} had no variance or too few units to test.")
    for p_values in (sound, naive):
        p_values.flags.writeable = False
    title = f"A/A test of {study.metrics[0].name}, split by {study.unit}"
    return AATest(sound, naive, tuple(notes), title, round(1 - conf_level, 12), excluded, statement)


def _flaws(fetched: pa.Table) -> tuple[bool, Floats | None]:
    """Whether some rows may be left out; and all the rows, if only a NULL mean can cause that."""
    if "flawed" in fetched.column_names:
        return bool(floats(fetched, "flawed").any()), None
    return True, None if fetched["k0"].null_count else floats(fetched, "rows").sum(keepdims=True)


def _sums(fetched: pa.Table, prefix: str, centre: float) -> Sums:
    names = [f"{prefix}units", "m0s0", "m0s1", *(f"{prefix}p{ij}" for ij in ("00", "01", "11"))]
    names = [name if name in fetched.column_names else _OF_A_MEAN[name] for name in names]
    return Sums(np.stack([floats(fetched, name) for name in names], axis=-1)[:, None], centre)
