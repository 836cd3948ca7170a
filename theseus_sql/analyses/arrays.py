"""From the Arrow tables that engines return to NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from theseus_sql.summaries import Array, Floats


def floats(table: pa.Table, name: str, null: float = 0.0) -> Floats:
    """A column of sums. An engine's sum of no rows is NULL."""
    return table[name].cast(pa.float64(), safe=False).fill_null(null).to_numpy()


def matrices(table: pa.Table, prefix: str, size: int) -> Floats:
    """The columns `<prefix><i><j>` as a matrix for each row; one triangle stands for both."""
    out, known = np.zeros((len(table), size, size)), set(table.column_names)
    for i, j in np.ndindex(size, size):
        name = f"{prefix}{i}{j}"
        out[:, i, j] = floats(table, name if name in known else f"{prefix}{j}{i}")
    return out


def distinct(columns: Sequence[pa.ChunkedArray], rows: int) -> tuple[Array, list[pa.Array]]:
    """Each row's position among the distinct rows of keys, and those, sorted with NULL last."""
    position, size = np.zeros(rows, np.int64), min(rows, 1)
    for number, column in enumerate(columns):
        if pa.types.is_floating(column.type):
            column = pc.add(column, 0.0)  # -0.0 is 0.0
        coded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
        ranks = np.empty(len(coded.dictionary), np.int64)
        ranks[pc.sort_indices(coded.dictionary).to_numpy()] = np.arange(len(ranks))
        position, size = position * len(ranks) + ranks[coded.indices.to_numpy()], size * len(ranks)
        if number:
            position, size = _renumbered(position, size)
    some = np.empty(size, np.int64)
    some[position] = np.arange(rows)
    return position, [column.take(some).combine_chunks() for column in columns]


def _renumbered(codes: Array, size: int) -> tuple[Array, int]:
    """Codes below `size`, in the same order but with no gaps; and how many there are."""
    if size > 8 * len(codes):
        values, codes = np.unique(codes, return_inverse=True)
        return codes, len(values)
    used = np.bincount(codes, minlength=size) > 0
    return np.cumsum(used)[codes] - 1, int(used.sum())


def positions(known: Sequence[pa.Array], found: Sequence[pa.Array]) -> Array:
    """Where each row of keys in `found` stands among those in `known`, or -1."""
    both = [pa.chunked_array([a, b.cast(a.type)]) for a, b in zip(known, found, strict=True)]
    position, _ = distinct(both, len(both[0]))
    places, size = np.full(len(position), -1), len(known[0])
    places[position[:size]] = np.arange(size)
    return places[position[size:]]
