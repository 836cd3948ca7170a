"""Planning scans: requests with few cells are crossed, and on a warehouse all share a statement."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import ibis.expr.operations as ops
import ibis.expr.types as ir
import pyarrow as pa
import pyarrow.compute as pc

from theseus_sql.sql import cells
from theseus_sql.sql.cells import Grouping
from theseus_sql.sql.rows import Rows
from theseus_sql.summaries import SUMS

_PACK_CELLS = 30_000  # past this, the hash table leaves the cache and crossing stops paying
_PACK_KEYS = 12
_SCAN_PACKS = 100
_ROWS_EACH = 4  # a cell comes back once for each group and status


@dataclass(frozen=True, eq=False)
class Request:
    """A grouping, for each part of a study. `sizes` guesses how many values each key has."""

    groupings: Sequence[Grouping]
    sizes: Sequence[int] | None = None


@dataclass(frozen=True)
class Pack:
    """Requests whose keys are crossed, so that one grouping answers them all."""

    requests: tuple[Request, ...]

    def _keys(self) -> dict[ops.Value, tuple[Request, int]]:
        return {
            key.op(): (r, i) for r in self.requests for i, key in enumerate(r.groupings[0].keys)
        }

    def names(self, request: Request) -> list[str]:
        order = [*self._keys()]
        return [f"k{order.index(key.op())}" for key in request.groupings[0].keys]

    def grouping(self, part: int) -> Grouping:
        own = [request.groupings[part] for request in self.requests]
        keys = [request.groupings[part].keys[i] for request, i in self._keys().values()]
        extent = next((g.extent for g in own if g.extent is not None), None)
        return Grouping(keys, extent, own[0].wanted)

    def fits(self) -> bool:
        own = [request.groupings[0] for request in self.requests]
        wanted = {None if g.wanted is None else g.wanted.op() for g in own}
        if sum(g.extent is not None for g in own) > 1 or len(wanted) > 1:
            return False
        sizes = [r.sizes[i] if r.sizes else math.inf for r, i in self._keys().values()]
        return math.prod(sizes) <= _PACK_CELLS and len(sizes) <= _PACK_KEYS


@dataclass(frozen=True)
class Scan:
    """One statement for each part of a study."""

    packs: tuple[Pack, ...]

    @property
    def requests(self) -> list[Request]:
        return [request for pack in self.packs for request in pack.requests]

    def limit(self, most: int) -> int:
        """The rows past which a guess was wrong, or a request has more than `most` cells."""
        return _ROWS_EACH * sum(
            most if len(p.requests) == 1 else 4 * _PACK_CELLS for p in self.packs
        )

    def halves(self) -> list[Scan]:
        """Smaller scans, to find the request that has too many cells."""
        if len(self.packs) > 1:
            half = len(self.packs) // 2
            return [Scan(self.packs[:half]), Scan(self.packs[half:])]
        return [Scan((Pack((r,)),)) for r in self.requests] if len(self.requests) > 1 else []

    def statement(
        self, rows: Rows, part: int, centre: float
    ) -> tuple[ir.Table, Callable[[pa.Table], list[pa.Table]]]:
        """The query, and how to split its result into a table for each pack."""
        groupings = [pack.grouping(part) for pack in self.packs]
        if len(groupings) == 1:
            return cells.cells(rows, groupings[0], centre), lambda fetched: [fetched]
        query, layouts = cells.stacked_cells(rows, groupings, centre)
        common = [name for name in ("g", "status", "seen", *SUMS) if name in query.columns]

        def split(fetched: pa.Table) -> list[pa.Table]:
            return [
                fetched.select([*common, *layout])
                .filter(pc.equal(fetched["part"], number))
                .rename_columns([*common, *layout.values()])
                for number, layout in enumerate(layouts)
            ]

        return query, split


def plan(requests: Sequence[Request], shared: bool) -> list[Scan]:
    packs: list[Pack] = []
    for request in sorted(requests, key=lambda r: -math.prod(r.sizes or [_PACK_CELLS])):
        grown = ((i, Pack((*pack.requests, request))) for i, pack in enumerate(packs))
        place, pack = next(
            (pair for pair in grown if pair[1].fits()), (len(packs), Pack((request,)))
        )
        packs[place : place + 1] = [pack]
    step = _SCAN_PACKS if shared else 1
    return [Scan(tuple(packs[start : start + step])) for start in range(0, len(packs), step)]
