"""Fetching a study's sums by any keys. The first fetch also gives its totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from theseus_sql.analyses import exclusions, scans
from theseus_sql.analyses.arrays import distinct, floats
from theseus_sql.analyses.scans import Request, Scan
from theseus_sql.analyses.study import Study
from theseus_sql.errors import InputError
from theseus_sql.limits import MAX_SUBGROUPS
from theseus_sql.sources.execute import fetch
from theseus_sql.sql.cells import Grouping
from theseus_sql.sql.engines import shares_scans
from theseus_sql.sql.rows import Rows, Status
from theseus_sql.stats import delta
from theseus_sql.summaries import SUMS, Array, Sums


@dataclass(frozen=True)
class Totals:
    sums: Sums
    excluded: exclusions.Excluded
    percent: bool
    binary: bool  # each row, or each trial, is a success or a failure
    rows: int  # those used; `sums` counts a binomial's trials instead


@dataclass(frozen=True)
class Cells:
    keys: list[pa.Array]
    sums: Sums
    fetched: pa.Table  # the usable rows as they came, several for each cell
    position: Array  # the cell of each of those


class Tally:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.known: Totals | None = None

    @cached_property
    def totals(self) -> Totals:
        if self.known is None:
            self.cells([Request([Grouping([]) for _ in self.study.parts])])
        assert self.known is not None
        return self.known

    def cells(
        self, requests: Sequence[Request], most: int = MAX_SUBGROUPS, costly: bool = False
    ) -> list[Cells | None]:
        """The cells of each request, from as few scans as pay; None if it has more than `most`.

        `costly` says that they share a key which takes longer to compute than a scan.
        """
        found: dict[Request, Cells | None] = {}
        waiting = scans.plan(requests, shares_scans(self._rows.table, costly=costly))
        while waiting:
            scan = waiting.pop(0)
            tables = self._fetch(scan, most)
            if tables is None:
                waiting += scan.halves()
                continue
            for pack, table in zip(scan.packs, tables, strict=True):
                for request in pack.requests:
                    cut = self.read(table, pack.names(request))
                    found[request] = cut if len(cut.sums) <= most else None
        return [found.get(request) for request in requests]

    def _fetch(self, scan: Scan, most: int) -> list[pa.Table] | None:
        """The usable rows for each pack; None if there are too many."""
        centre, limit = self.known.sums.centre if self.known else 0.0, scan.limit(most)
        while True:
            parts = []
            for part, rows in enumerate(self.study.parts):
                query, split = scan.statement(self._lighter(rows), part, centre)
                fetched = fetch(query.limit(limit + 1))
                if len(fetched) > limit:
                    return None
                parts.append([*map(_completed, split(fetched))])
            tables = [stacked(sides) for sides in zip(*parts, strict=True)]
            if self.known is None and (better := self._learn(tables[0], centre)):
                centre = better
                continue
            return [*map(_usable, tables)]

    def _lighter(self, rows: Rows) -> Rows:
        """`rows` without what the totals have settled: those left out, and squares of 0 and 1."""
        if self.known is None:
            return rows
        whole = rows.metrics[0].numerator.type().is_integer() and not self.known.sums.centre
        return replace(rows, all_usable=True, zero_one=whole and self.known.binary)

    def read(self, fetched: pa.Table, keys: Sequence[str], centre: float | None = None) -> Cells:
        """Usable rows, added up by the columns `keys`."""
        position, values = distinct([fetched[key] for key in keys], len(fetched))
        groups = len(self.study.labels)
        size = len(values[0]) if values else 1
        slot = floats(fetched, "g").astype(int) * size + position
        sums = [np.bincount(slot, column, size * groups) for column in self._sums(fetched)]
        centre = self.totals.sums.centre if centre is None else centre
        table = np.array(sums, float).reshape(len(SUMS), groups, size).T
        return Cells(values, Sums(table, centre), fetched, position)

    def _sums(self, fetched: pa.Table) -> list[Array]:
        counted = "n" if self._rows.binomial else "rows"
        return [floats(fetched, counted if name == "rows" else name) for name in SUMS]

    def _learn(self, fetched: pa.Table, centre: float) -> float | None:
        """Check the data and keep its totals, or return a centre to fetch again with."""
        study, metric = self.study, self.study.metrics[0]
        counts = _counted(fetched)
        excluded = exclusions.account(study, metric, counts)
        sums = self.read(_usable(fetched), [], centre).sums
        if not np.isfinite(sums.values).all():
            exclusions.refuse_infinite(study, [rows.metrics[0] for rows in study.parts])
        for group, size in enumerate(sums.n[0]):
            exclusions.check_group(study, metric, group, counts, size)

        binary = self._rows.binomial or study.is_binary(0)
        if not binary and (better := delta.better_centres(sums.moments())) and better[0]:
            return better[0]
        percent = binary or delta.is_proportion(sums.moments(), metric.denominator is None)
        binary = binary or (percent and metric.denominator is None)
        used = sum(counts[group, Status.USED] for group in range(len(study.labels)))
        self.known = Totals(sums, excluded, percent, binary, used)
        return None

    @property
    def _rows(self) -> Rows:
        return self.study.parts[0]


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        raise InputError(
            "A column has different types in data1 and data2; cast it to one type in both."
        ) from None


def _completed(fetched: pa.Table) -> pa.Table:
    """With the sums that a statement leaves implied, which may differ between data1 and data2."""
    # A mean's rows and a binomial's trials have n = 1, and a success is its own square.
    for name, same in {"n": "rows", "xx": "x", "xn": "x", "nn": "n"}.items():
        if name not in fetched.column_names:
            fetched = fetched.append_column(name, fetched[same].cast(pa.float64(), safe=False))
    return fetched


def _counted(fetched: pa.Table) -> Counter[tuple[int | None, Status]]:
    """The rows of each group and status."""
    keys = [name for name in ("g", "status") if name in fetched.column_names]
    position, values = distinct([fetched[key] for key in keys], len(fetched))
    known = np.bincount(position, floats(fetched, "rows"))
    seen = (
        np.bincount(position, floats(fetched, "seen")) if "seen" in fetched.column_names else known
    )
    counts: Counter[tuple[int | None, Status]] = Counter()
    for size, every, group, *code in zip(
        known, seen, *(v.to_pylist() for v in values), strict=True
    ):
        status = Status(code[0] if code else 0)
        counts[group, status] += int(size)
        counts[group, status or Status.NO_METRIC] += int(every - size)
    return +counts


def _usable(fetched: pa.Table) -> pa.Table:
    kept = pc.and_(fetched["g"].is_valid(), pc.greater(fetched["rows"], 0))
    if "status" in fetched.column_names:
        kept = pc.and_(kept, pc.equal(fetched["status"], 0))
    return fetched.filter(kept)
