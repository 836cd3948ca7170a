"""How well a model's scores sort successes from failures, summed in the engine."""

from __future__ import annotations

import ibis
import ibis.expr.types as ir

from theseus_sql.sql.models.linear import double
from theseus_sql.sql.models.links import bounded

# Scores are ranked within narrow bands, so that no one worker has to sort them all.
_BANDS_PER_UNIT = 200
_EDGE = 25


def _outcomes(scored: ir.Table) -> ir.Table:
    trials = scored.trials if "trials" in scored.columns else 1
    return scored.select("eta", wins=scored.successes, losses=trials - scored.successes)


def confusion(scored: ir.Table, cut: float) -> ir.Table:
    rows = _outcomes(scored)
    rows = rows.mutate(flagged=(rows.eta >= double(cut)).cast("int32"))
    return rows.aggregate(by="flagged", wins=rows.wins.sum(), losses=rows.losses.sum())


def in_bands(scored: ir.Table, centre: float, unit: float) -> ir.Table:
    """Scored rows with a `band`, for scores that lie within a few of `unit` from `centre`."""
    rows = _outcomes(scored)
    place = bounded(rows.eta - double(centre), _EDGE * unit) * double(_BANDS_PER_UNIT / unit)
    return rows.mutate(band=place.floor())


def _ranked(rows: ir.Table, win_share: float, loss_share: float, band: int | None) -> ir.Table:
    """Each distinct score, with what is below it in its band.

    `gain` is how much sensitivity plus specificity rises when the threshold moves from the bottom
    of the band up to this score.
    """
    if band is not None:
        rows = rows.filter(rows.band == band)
    ties = rows.aggregate(by=["band", "eta"], wins=rows.wins.sum(), losses=rows.losses.sum())
    so_far = ibis.cumulative_window(group_by="band", order_by="eta")
    wins, losses = (ties[name].sum().over(so_far) - ties[name] for name in ("wins", "losses"))
    ties = ties.mutate(missed=wins, beaten=losses)
    return ties.mutate(gain=ties.beaten * double(loss_share) - ties.missed * double(win_share))


def bands(rows: ir.Table, win_share: float, loss_share: float) -> ir.Table:
    """For each band: its totals, and the pairs within it that are in the right order."""
    ties = _ranked(rows, win_share, loss_share, None)
    return ties.aggregate(
        by="band",
        low=ties.eta.min(),
        wins=ties.wins.sum(),
        losses=ties.losses.sum(),
        ordered=(ties.wins * (ties.beaten + ties.losses / 2)).sum(),
        gain=ties.gain.max(),
    )


def best_cut(
    rows: ir.Table, win_share: float, loss_share: float, band: int, gain: float
) -> ir.Table:
    """The lowest score in a band that reaches `gain`."""
    ties = _ranked(rows, win_share, loss_share, band)
    return ties.filter(ties.gain >= double(gain)).order_by("eta").limit(1)
