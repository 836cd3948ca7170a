"""Why did the metric change? A ship holds two groups, and answers by any column."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ibis.expr.types as ir
import pandas as pd

from theseus_sql import sources
from theseus_sql.analyses import waterfalls
from theseus_sql.analyses.delta_test import DeltaTest, study_of, test_of
from theseus_sql.analyses.display import Result, View
from theseus_sql.analyses.groups import two_groups
from theseus_sql.analyses.inquiry import Columns, Inquiry, Settings
from theseus_sql.analyses.studies import Studies
from theseus_sql.analyses.study import Study, Unit, as_list, two_tables
from theseus_sql.analyses.subgroups import Continuous, axes_of
from theseus_sql.analyses.verdict import Question
from theseus_sql.errors import InputError, check_count
from theseus_sql.formatting import Scale, joined
from theseus_sql.limits import MAX_SUBGROUPS
from theseus_sql.plot.waterfall import draw_waterfall
from theseus_sql.sql.parse import Spec

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from theseus_sql.analyses.summary import Summary


class Ship(Result):
    """Two groups and a metric. It runs a query when first asked, and keeps what came back."""

    def __init__(self, studies: Studies, settings: Settings) -> None:
        self._studies, self._settings = studies, settings
        self._last: Inquiry | None = None

    def _about(self, columns: Columns | None) -> Inquiry:
        study = self._studies.about(sources.EVERY_COLUMN if columns is None else columns)
        if self._last is None or self._last.study is not study:
            self._last = Inquiry(study, self._settings)
        return self._last

    @property
    def _inquiry(self) -> Inquiry:
        return self._about(())

    @property
    def labels(self) -> tuple[str, ...]:
        return self._inquiry.study.labels

    @property
    def rate1(self) -> float:
        return self._inquiry.rates[0]

    @property
    def rate2(self) -> float:
        return self._inquiry.rates[1]

    @property
    def change(self) -> float:
        return self._inquiry.change

    @property
    def excluded(self) -> pd.DataFrame:
        """The rows left out: group, reason, rows."""
        return self._inquiry.tally.totals.excluded.frame()

    @property
    def notes(self) -> tuple[str, ...]:
        return self._inquiry.tally.totals.excluded.notes

    @property
    def scale(self) -> Scale:
        """How the metric is written: in percent or its own units, and to how many decimals."""
        return self._inquiry.scale

    def headline(self) -> str:
        """The change in one sentence."""
        return self._inquiry.headline()

    def table(
        self, column: Columns, n: int | None = None, continuous: Continuous = None
    ) -> pd.DataFrame:
        """Each subgroup's contribution. A list of columns is crossed; `n` limits the rows."""
        if n is not None:
            check_count("n", n, 1, MAX_SUBGROUPS)
        found, names = self._about(column).decompose(column, continuous)
        return found.steps(found.largest(n), names).frame(self.notes)

    def plot(
        self,
        column: Columns,
        n: int = waterfalls.STEPS,
        main_item: Any = None,
        bar_max_value: float | None = None,
        levels: Sequence[Any] | None = None,
        continuous: Continuous = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The Theseus plot. `levels` picks and orders the subgroups, and the rest are summed.

        The bars for size are scaled to the step of `main_item`, or to `bar_max_value`.
        """
        inquiry = self._about(column)
        chart, main = waterfalls.by_column(inquiry, column, n, main_item, levels, continuous)
        return draw_waterfall(chart, main_item=main, bar_max_value=bar_max_value, ax=ax)

    def plot_flip(
        self,
        column: Columns,
        n: int = waterfalls.STEPS,
        main_item: Any = None,
        bar_max_value: float | None = None,
        levels: Sequence[Any] | None = None,
        continuous: Continuous = None,
        ax: Axes | None = None,
    ) -> Axes:
        """`plot` from top to bottom, which suits long labels."""
        inquiry = self._about(column)
        chart, main = waterfalls.by_column(inquiry, column, n, main_item, levels, continuous)
        return draw_waterfall(chart, flip=True, main_item=main, bar_max_value=bar_max_value, ax=ax)

    def filter(self, condition: Spec) -> Ship:
        """The ship of the rows that meet a condition, for drilling down."""
        return Ship(self._studies.filter(condition), self._settings)

    def sql(
        self, column: Columns, dialect: str | None = None, continuous: Continuous = None
    ) -> str:
        """SQL for the sums behind `table`. Choosing the bins of a number or date takes a query."""
        inquiry = self._about(column)
        return inquiry.axes_sql(axes_of(inquiry.study, column, continuous), dialect)

    def test(self, type: str = "difference", alternative: str = "two-sided") -> DeltaTest:
        """The delta-method test of the overall change."""
        question = Question(type, alternative, self._settings.conf_level)
        return test_of(self._inquiry.measured, question)

    def rank(self, columns: Columns | None = None) -> pd.DataFrame:
        """The columns, by how well they explain the change, and those set aside."""
        from theseus_sql.analyses.ranking import rank

        return rank(self._about(columns), columns).frame()

    def rank_sql(self, columns: Columns | None = None, dialect: str | None = None) -> str:
        """SQL for the scans behind `rank`. Planning them reads a few rows."""
        from theseus_sql.analyses.candidates import scans_sql

        return scans_sql(self._about(columns), columns, dialect)

    def segments(
        self, columns: Columns | None = None, max_depth: int = 3, n: int = 5
    ) -> pd.DataFrame:
        """Conjunctions of conditions where the change sits, each as text that `filter` accepts."""
        from theseus_sql.analyses.segments import search

        return search(self._about(columns), columns, max_depth, n).frame()

    def summary(self, columns: Columns | None = None) -> Summary:
        """The answer in a few sentences: how much, whether it is real, where, and why."""
        from theseus_sql.analyses.summary import summarise

        return summarise(self._about(columns), columns)

    def report(self, path: str | os.PathLike[str], columns: Columns | None = None) -> Path:
        """Write the summary, plots, tables and SQL as one self-contained HTML file."""
        from theseus_sql.analyses.reports import ship_page
        from theseus_sql.report.page import write_report

        return write_report(ship_page(self._about(columns), columns), path)

    def drivers(self, columns: Columns) -> pd.DataFrame:
        """What each column's shift in mix accounts for, the others held equal, and the rest."""
        return self._about(columns).drivers(as_list(columns))

    def plot_drivers(self, columns: Columns, flip: bool = False, ax: Axes | None = None) -> Axes:
        """`drivers` as a waterfall."""
        chart = waterfalls.by_driver(self._about(columns), self.drivers(columns))
        return draw_waterfall(chart, flip=flip, ax=ax)

    def _view(self) -> View:
        # A ship that is looked at before its first question is likely to get several.
        study = self._about(() if self._studies.is_open else None).study
        title = f"Ship of {study.metrics[0].name}: {study.titles[0]} against {study.titles[1]}"
        if study.filters:
            title += f", where {joined(study.filters)}"
        if self._inquiry.tally.known is None:
            return View(title, ("Ask for summary(), table(column) or plot(column).",))
        return View(title, (self.headline(),), None, self.notes)


def compare(
    data: Any,
    y: Spec,
    by: Spec,
    groups: Sequence[Any] | None = None,
    labels: Sequence[str] | None = None,
    *,
    weights: str = "shares",
    unit: Unit = None,
    missing: str | None = None,
    binomial: bool = False,
    conf_level: float = 0.95,
    xlab: str | None = None,
    ylab: str | None = None,
    digits: int | None = None,
    text_size: float = 1.0,
) -> Ship:
    """Compare the metric `y` between two groups of one table.

    `groups` holds two values of `by`, two periods such as `"2013-11"`, or two (first, last) ranges.
    """
    settings = Settings(weights, conf_level, xlab, ylab, digits, text_size)

    def make(table: ir.Table) -> Study:
        return _labelled(study_of(table, y, by, groups, unit, missing, binomial), labels)

    return Ship(Studies([sources.Source(data)], (y, by, unit), make), settings)


def create_ship(
    data1: Any,
    data2: Any,
    y: Spec = "y",
    labels: Sequence[str] = ("Baseline", "Comparison"),
    *,
    weights: str = "shares",
    unit: Unit = None,
    missing: str | None = None,
    binomial: bool = False,
    conf_level: float = 0.95,
    xlab: str | None = None,
    ylab: str | None = None,
    digits: int | None = None,
    text_size: float = 1.0,
) -> Ship:
    """Compare the metric `y` between two tables, which may be on different connections."""
    settings = Settings(weights, conf_level, xlab, ylab, digits, text_size)

    def make(*tables: ir.Table) -> Study:
        return _labelled(two_tables(tables, y, unit, missing, binomial), labels)

    return Ship(Studies([sources.Source(data1), sources.Source(data2)], (y, unit), make), settings)


def _labelled(study: Study, labels: Sequence[str] | None) -> Study:
    if labels is None:
        return study
    texts = tuple(map(str, two_groups(labels, "labels")))
    if texts[0] == texts[1]:
        raise InputError(f"labels={texts} are the same; give each group a name of its own.")
    return replace(study, labels=texts, titles=texts)
