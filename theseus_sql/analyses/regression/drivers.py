"""`ship.drivers`: what each column's shift in mix accounts for, the others held equal."""

from __future__ import annotations

import math
from collections.abc import Sequence

import ibis.expr.types as ir
import numpy as np
import pandas as pd
import pyarrow as pa

from theseus_sql.analyses.arrays import distinct
from theseus_sql.analyses.cutter import Cutter
from theseus_sql.analyses.subgroups import Axis, Subgroups, axis_of
from theseus_sql.errors import DataError, InputError
from theseus_sql.formatting import joined
from theseus_sql.limits import MAX_DRIVERS
from theseus_sql.sql.keys import among, like
from theseus_sql.sql.parse import Spec
from theseus_sql.stats.bins import Binning
from theseus_sql.stats.models.mix import mix_effects
from theseus_sql.stats.shapley import MIN_OVERLAP, overlap

UNEXPLAINED = "(Unexplained)"
# Bins for a number, finest first. A category keeps _PER_BIN times as many levels.
_BINS = (40, 20, 10, 6, 4, 3, 2)
_PER_BIN = 3
_MAX_CELLS = 400_000
_WORTH_A_NOTE = 0.05


def drivers(cutter: Cutter, specs: Sequence[Spec]) -> pd.DataFrame:
    """The parts of the change in a proportion, largest first, and then the unexplained rest."""
    if not 0 < len(specs) <= MAX_DRIVERS:
        raise InputError(
            f"columns has {len(specs)} names; give 1 to {MAX_DRIVERS}, such as the first of rank()."
        )
    tally, labels = cutter.tally, cutter.tally.study.titles

    def cut(chosen: Sequence[Spec], bins: int) -> list[Subgroups]:
        axes = [axis_of(tally.study, s, Binning(bins, pretty=False), "columns") for s in chosen]
        new = [axis for axis in axes if cutter.known(axis) is None]
        cutter.fetch(new, [*map(cutter.request, new)])  # together, so that scans can be shared
        return [cutter.subgroups([axis]) for axis in axes]

    by_name = {f.name: (spec, f) for spec, f in zip(specs, cut(specs, _BINS[0]), strict=True)}
    if not tally.totals.percent:
        _refuse_metric()
    names = sorted(by_name)  # so that not even rounding depends on their order
    notes = [note for name in names if (note := _overlap_note(by_name[name][1], labels))]
    used = [name for name in names if overlap(by_name[name][1].sums.n) >= MIN_OVERLAP]
    contrib = dict.fromkeys(names, 0.0)
    if used:
        bins, kept = _resolution([by_name[name][1] for name in used], tally.totals.rows)
        cuts = cut([by_name[name][0] for name in used], bins)
        contrib |= zip(used, _split(cutter, cuts, kept), strict=True)
        notes += _coarseness_notes(cuts, bins, kept)
    before, after = tally.totals.sums.rate[0]
    rows = sorted(contrib.items(), key=lambda row: -abs(row[1]))
    rows.append((UNEXPLAINED, after - before - math.fsum(contrib.values())))
    frame = pd.DataFrame(rows, columns=["column", "contrib"])
    frame.attrs["notes"] = tuple(notes)
    return frame


def _split(cutter: Cutter, cuts: Sequence[Subgroups], kept: int) -> list[float]:
    sides = range(len(cutter.tally.study.parts))
    axes = [Axis(cut.name, tuple(_key(cut, side, kept) for side in sides), None) for cut in cuts]
    cells = cutter.subgroups(axes)
    successes, trials = cells.sums.x, cells.sums.n
    slack = 1e-9 * (1 + trials)
    if ((successes < -slack) | (successes > trials + slack)).any():
        _refuse_metric()
    codes = [distinct([pa.chunked_array([key])], len(trials))[0] for key in cells.keys]
    parts = mix_effects(np.column_stack(codes), successes.clip(0, trials), trials)
    if parts is None:
        raise DataError("The model behind drivers did not converge; try fewer columns.")
    return list(parts.tolist())


def _resolution(cuts: Sequence[Subgroups], rows: float) -> tuple[int, int]:
    """The most bins and levels that keep the crossed cells few enough to fetch."""
    for bins in _BINS:
        kept = bins * _PER_BIN if bins > _BINS[-2] else bins
        sizes = (min(len(found.sums), bins if found.axes[0].bins else kept) for found in cuts)
        if min(math.prod(sizes), rows) <= _MAX_CELLS:
            break
    return bins, kept


def _key(found: Subgroups, part: int, kept: int) -> ir.Value:
    """A column's level in each row, with all but the commonest pooled if there are too many."""
    key = found.axes[0].key(part)
    if len(found.sums) <= kept:
        return key
    values = found.keys[0].take(np.argsort(-_shares(found).sum(axis=1), kind="stable"))
    common, rare = values[: kept - 1].to_pylist(), values[kept - 1 :].drop_null()[0].as_py()
    return among([key], [(value,) for value in common]).ifelse(key, like(key, rare))


def _shares(found: Subgroups) -> np.ndarray:
    return found.sums.n / found.sums.n.sum(axis=0)


def _overlap_note(found: Subgroups, labels: Sequence[str]) -> str | None:
    if overlap(found.sums.n) < MIN_OVERLAP:
        return (
            f"The groups share almost no value of {found.name}, so it restates the grouping; "
            "it is set aside, with a part of 0."
        )
    shares = _shares(found)
    alone = shares[shares.min(axis=1) == 0].sum(axis=0)
    sides = [
        f"{share:.0%} of {label}"
        for share, label in zip(alone, labels, strict=True)
        if share >= _WORTH_A_NOTE
    ]
    if not sides:
        return None
    return (
        f"Values of {found.name} that only one group has make up {joined(sides)}; "
        "their effect is measured within that group."
    )


def _coarseness_notes(cuts: Sequence[Subgroups], bins: int, kept: int) -> list[str]:
    notes = []
    if pooled := [found.name for found in cuts if len(found.sums) > kept]:
        notes.append(f"All but the {kept - 1} commonest values of {joined(pooled)} count as one.")
    if bins < _BINS[0] and any(found.axes[0].bins for found in cuts):
        notes.append(
            f"With so many columns, numbers are cut into at most {bins} bins, and a shift within "
            "a bin stays unexplained; fewer columns get finer bins."
        )
    return notes


def _refuse_metric() -> None:
    raise InputError(
        "drivers needs a proportion: a condition, or successes out of trials; "
        "for another metric use table() or rank()."
    )
