"""The search for segments: conjunctions of conditions, grown one condition at a time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import ibis.expr.types as ir
import numpy as np
import pandas as pd

from theseus_sql.analyses import candidates, ranking
from theseus_sql.analyses.arrays import positions
from theseus_sql.analyses.conditions import Conditions
from theseus_sql.analyses.decomposition import whole
from theseus_sql.analyses.display import Noted
from theseus_sql.analyses.inquiry import Columns, Inquiry
from theseus_sql.analyses.scans import Request
from theseus_sql.analyses.tally import Cells
from theseus_sql.errors import check_count
from theseus_sql.formatting import joined
from theseus_sql.limits import MAX_FOUND_SEGMENTS, MAX_SEGMENT_DEPTH
from theseus_sql.sql import keys
from theseus_sql.sql.cells import Grouping
from theseus_sql.sql.parse import resolve_condition
from theseus_sql.sql.rows import all_of, any_of
from theseus_sql.stats import evidence, shapley
from theseus_sql.summaries import Array, Floats, Sums

_BEAM = 8  # segments that are grown further at each depth
_SHORTLIST = 24
_ALIKE = 2  # segments on the same columns, in a beam or the shortlist
_WORTH_SAYING = 1.1  # how much stronger a condition must make a segment
_MOST_VALUES = 1_000  # of a column whose conditions are added to a segment
_COLUMNS = ("segment", "contrib", "n1", "n2", "rate1", "rate2", "p_value")


@dataclass(frozen=True, eq=False)
class Segment:
    conditions: tuple[tuple[Conditions, int], ...]
    sums: Sums  # one cell
    strength: float  # its squared z, less what so large a search gives by chance
    tests: float  # what its p-value is multiplied by

    @cached_property
    def text(self) -> str:
        return " AND ".join(column.text(i) for column, i in self.conditions)

    @property
    def columns(self) -> frozenset[Conditions]:
        return frozenset(column for column, _ in self.conditions)


@dataclass(frozen=True, eq=False)
class Found:
    """A segment that passed, with its sums and then those of the rest."""

    text: str
    sums: Sums
    contrib: float
    p_value: float
    by_mix: bool


@dataclass(frozen=True, eq=False)
class Segments:
    found: list[Found]
    notes: tuple[str, ...]

    def frame(self) -> pd.DataFrame:
        sums = np.array([[*f.sums.n[0], *f.sums.rate[0]] for f in self.found]).reshape(-1, 4)
        values = [
            pd.array([f.text for f in self.found], "str"),
            np.array([f.contrib for f in self.found]),
            *whole(sums[:, :2]).T,
            *sums[:, 2:].T,
            np.array([f.p_value for f in self.found]),
        ]
        return Noted.of(dict(zip(_COLUMNS, values, strict=True)), self.notes)


def search(inquiry: Inquiry, columns: Columns | None, max_depth: int = 3, n: int = 5) -> Segments:
    check_count("max_depth", max_depth, 1, MAX_SEGMENT_DEPTH)
    check_count("n", n, 1, MAX_FOUND_SEGMENTS)
    key = ("segments", candidates.identity(columns), max_depth)
    found = inquiry.once(key, lambda: _Search(inquiry, columns, max_depth).run())
    return Segments(found.found[:n], found.notes)


class _Search:
    def __init__(self, inquiry: Inquiry, columns: Columns | None, depth: int) -> None:
        self.inquiry, self.depth = inquiry, depth
        tested = ranking.rank(inquiry, columns).tested
        usable = [r for r in tested if r.candidate.text and not (r.near_copy and columns is None)]
        self.columns = [Conditions.of(ranked) for ranked in usable]
        self.skipped = [r.candidate.name for r in tested if r not in usable]
        self.totals = inquiry.tally.totals
        self.level = 1 - inquiry.settings.conf_level
        self._readers = [
            cache(partial(resolve_condition, rows.table, argument="segment"))
            for rows in inquiry.study.parts
        ]

    def run(self) -> Segments:
        grown = [s for c in self.columns for s in self._grow(c, [(None, c.subgroups.sums)])]
        seen = [*grown]
        for _ in range(min(self.depth, len(self.columns)) - 1):
            grown = [*self._children(_best(grown, _BEAM))]
            seen += grown
        # A strength of 0 is near a corrected p-value of 1, which the last test cannot better.
        shortlist = _best([segment for segment in seen if segment.strength > 0], _SHORTLIST)
        notes = ["The p-values allow for every segment that the search could have found."]
        if self.skipped:
            notes.append(
                f"Near-copies and Ibis expressions are not searched: {joined(self.skipped)}."
            )
        return Segments(self._confirm(shortlist), (*notes, *self.totals.excluded.notes))

    def _children(self, parents: list[Segment]) -> Iterator[Segment]:
        """Each parent with one more condition. The scans cross a column with the parents only."""
        columns = [column for column in self.columns if len(column.subgroups.sums) <= _MOST_VALUES]
        if not parents:
            return
        masks = [(keys.mask(own), any_of(own)) for own in self._tests(parents)]
        requests = [
            Request(
                [
                    Grouping([mask, column.subgroups.axes[0].key(part)], wanted=wanted)
                    for part, (mask, wanted) in enumerate(masks)
                ],
                [min(2 ** len(parents), 32), len(column.subgroups.sums)],
            )
            for column in columns
        ]
        fetched = self.inquiry.tally.cells(requests, costly=True)
        for column, cells in zip(columns, fetched, strict=True):
            assert cells is not None
            place = positions(column.subgroups.keys, cells.keys[1:])
            splits = []
            for bit, parent in enumerate(parents):
                if column not in parent.columns:
                    inside = _holds(cells, bit) & (place >= 0)
                    sums = cells.sums[inside].pool(place[inside], len(column.subgroups.sums))
                    splits.append((parent, sums))
            yield from self._grow(column, splits) if splits else ()

    def _grow(
        self, column: Conditions, splits: Sequence[tuple[Segment | None, Sums]]
    ) -> Iterator[Segment]:
        """The segments that a column makes of each parent, given its sums by subgroup."""
        each = [column.sums(by_subgroup) for _, by_subgroup in splits]
        every = Sums(np.concatenate([sums.values for sums in each]), each[0].centre)
        squares = self._squares(_against(every, self.totals.sums)).reshape(len(each), -1)
        for (parent, _), sums, own in zip(splits, each, squares, strict=True):
            yield from self._strongest(parent, column, sums, own)

    def _strongest(
        self, parent: Segment | None, column: Conditions, sums: Sums, squares: Floats
    ) -> Iterator[Segment]:
        """The best few segments that one of a column's conditions makes of a parent."""
        earlier = parent.conditions if parent else ()
        used = [column, *(other for other, _ in earlier)]
        choices = math.comb(len(self.columns), len(used)) * math.prod(map(len, used))
        tests = ranking.SEARCHES * self.depth * choices
        inflation = max(other.design_effect for other in used)

        squares = squares / inflation
        strength = squares - 2 * math.log(tests)
        # A condition that chance would often give in its column alone is not worth a scan.
        kept = squares > 2 * math.log(len(column)) + 1
        if parent is not None:
            kept &= strength > max(parent.strength, _WORTH_SAYING * parent.strength)
        if parent is not None and kept.any():
            # The new condition must matter in its own right, inside the parent.
            within = ranking.weigh(self.inquiry, _against(sums, parent.sums))
            added = np.maximum(within.rate_ratio, within.mix.ratio) / inflation
            kept &= added > 2 * math.log(len(self.columns) * len(column))
        # Of a split's two sides, which are equally strong, the smaller comes first.
        order = np.lexsort([sums.n.sum(axis=1), -np.round(strength, 6)])
        for i in order[kept[order]][:_ALIKE].tolist():
            yield Segment((*earlier, (column, i)), sums[i : i + 1], round(strength[i], 6), tests)

    def _squares(self, tables: Sums) -> Floats:
        """The squared z of each segment against the rest; 0 unless the change sits inside it."""
        found = ranking.weigh(self.inquiry, tables)
        changes = np.abs(np.nan_to_num(np.diff(tables.rate)[..., 0]))
        return np.maximum(found.rate_ratio * (changes[:, 0] > changes[:, 1]), found.mix.ratio)

    def _confirm(self, shortlist: list[Segment]) -> list[Found]:
        """The segments that pass with units, and still do outside those chosen before them."""
        if not shortlist:
            return []
        study = self.inquiry.study.settled
        groupings = [
            Grouping([keys.mask(own), *([keys.coarse_bucket(rows.units)] if study.unit else [])])
            for own, rows in zip(self._tests(shortlist), study.parts, strict=True)
        ]
        (cells,) = self.inquiry.tally.cells([Request(groupings)])
        if cells is None:
            return self._confirm(shortlist[: len(shortlist) // 2])

        def weigh(sums: Sums, place: Array) -> evidence.Evidence:
            buckets = ranking.bucketed(cells, place, 3)[None, :2] if study.unit else None
            return ranking.weigh(self.inquiry, sums[None], buckets)

        found, covered = [], np.zeros(len(cells.sums), bool)
        for bit, segment in enumerate(shortlist):
            inside = _holds(cells, bit)
            places = np.where(inside, 0, 1), np.where(covered, 2, np.where(inside, 0, 1))
            sums, left = (cells.sums.pool(place, 3)[:2] for place in places)
            # Nearly the same rows as those before it, or nearly all the others, say nothing new.
            if (left.rows.sum(axis=1) < 0.2 * sums.rows.sum(axis=1)).any():
                continue
            if not weigh(left, places[1]).p_value[0] * segment.tests < self.level:
                continue
            alone = weigh(sums, places[0])
            if (p_value := float(alone.p_value[0]) * segment.tests) < self.level:
                game = shapley.contributions(sums.centred, sums.n, self.inquiry.settings.weights)
                by_mix = bool(alone.mix.ratio[0] > alone.rate_ratio[0])
                found.append(Found(segment.text, sums, float(game.contrib[0]), p_value, by_mix))
                covered |= inside
        return found

    def _tests(self, segments: Sequence[Segment]) -> list[list[ir.Value]]:
        """For each part, the segments' conditions; from their text, as `filter` will read it."""
        return [
            [all_of([test(column.text(i)) for column, i in s.conditions]) for s in segments]
            for test in self._readers
        ]


def _holds(cells: Cells, bit: int) -> Array:
    return (cells.keys[0].to_numpy() >> bit) & 1 == 1


def _against(sums: Sums, whole: Sums) -> Sums:
    """A table for each cell: it, and the rest of the whole."""
    rest = whole.values - sums.values
    return Sums(np.stack([sums.values, rest * (rest[..., :1] > 1e-9)], axis=1), sums.centre)


def _best(segments: Sequence[Segment], size: int) -> list[Segment]:
    """The strongest segments, none twice, and few on the same columns."""
    best: dict[frozenset[tuple[Conditions, int]], Segment] = {}
    alike: Counter[frozenset[Conditions]] = Counter()
    for segment in sorted(segments, key=lambda segment: -segment.strength):
        key = frozenset(segment.conditions)
        if len(best) < size and key not in best and alike[segment.columns] < _ALIKE:
            best[key] = segment
            alike[segment.columns] += 1
    return [*best.values()]
