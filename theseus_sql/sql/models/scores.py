"""How well a model's scores sort successes from failures, summed in the engine."""

from __future__ import annotations

from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class Ranks:
    """Scored rows, which lie within a few of `unit` from `centre`, and what one row weighs."""

    scored: ir.Table
    centre: float
    unit: float
    win_share: float
    loss_share: float

    def bands(self) -> ir.Table:
        """For each band: its totals, and the pairs within it that are in the right order."""
        ties = self._ranked(_outcomes(self.scored))
        return ties.aggregate(
            by="band",
            low=ties.eta.min(),
            wins=ties.wins.sum(),
            losses=ties.losses.sum(),
            ordered=(ties.wins * (ties.beaten + ties.losses / 2)).sum(),
            gain=ties.gain.max(),
        )

    def best_cut(self, band: int, gain: float) -> ir.Table:
        """The lowest score in a band that reaches `gain`."""
        rows = _outcomes(self.scored)
        ties = self._ranked(rows.filter(self._band(rows.eta) == band))
        return ties.filter(ties.gain >= double(gain)).order_by("eta").limit(1)

    def _band(self, eta: ir.Value) -> ir.Value:
        near = bounded(eta - double(self.centre), _EDGE * self.unit)
        return (near * double(_BANDS_PER_UNIT / self.unit)).floor()

    def _ranked(self, rows: ir.Table) -> ir.Table:
        """Each distinct score, with what is below it in its band.

        `gain` is how much sensitivity plus specificity rises when the threshold moves from the
        bottom of the band up to this score.
        """
        # With the band as a key, an engine that groups by sorting need not sort again.
        rows = rows.mutate(band=self._band(rows.eta))
        ties = rows.aggregate(by=["band", "eta"], wins=rows.wins.sum(), losses=rows.losses.sum())
        so_far = ibis.cumulative_window(group_by="band", order_by="eta")
        wins, losses = (ties[name].sum().over(so_far) - ties[name] for name in ("wins", "losses"))
        ties = ties.mutate(missed=wins, beaten=losses)
        gain = ties.beaten * double(self.loss_share) - ties.missed * double(self.win_share)
        return ties.mutate(gain=gain)
