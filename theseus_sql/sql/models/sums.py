"""Weighted sums of products of a design's columns: a gradient, a Hessian, or a mean.

A category is a GROUP BY key, not a column for each level. So a Hessian needs one sum for each
pair of terms, however many levels they have.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import ibis.expr.types as ir
import numpy as np
import pyarrow as pa

from theseus_sql.sql.models.design import ONE, Column
from theseus_sql.sql.models.linear import magnitude
from theseus_sql.summaries import Array, Floats

# PostgreSQL selects at most 1,664 columns.
_MAX_SUMS = 1_000
# Categories share a statement while their combinations stay below this.
_MAX_GROUPS = 20_000
_MAX_GROUPS_EACH = 500  # for each of the hundreds of values of a further key


@dataclass(frozen=True)
class Products:
    """The matrix of the sums of `weight * left[i] * right[j]`. No weight means 1."""

    weight: str | None
    left: Sequence[Column] = (ONE,)
    right: Sequence[Column] = (ONE,)


@dataclass(eq=False)
class _Block:
    """Columns that differ only in their levels."""

    keys: tuple[str, ...]
    size: Column
    positions: dict[tuple[Any, ...], int] = field(default_factory=dict)


# The request, its two blocks, and the weight and magnitudes whose product is summed.
_Entry = tuple[int, _Block, _Block, tuple[str | None, Column, Column]]


class SumPlan:
    """The statements for some `Products`, and the way from their rows to the matrices.

    `by` names a column of whole numbers, each of which gets matrices of its own.
    """

    def __init__(self, rows: ir.Table, requests: Sequence[Products], by: str | None = None) -> None:
        self._requests, self._by = requests, by
        self._parts: list[tuple[dict[Any, str], list[_Entry]]] = []
        self.queries: list[ir.Table] = []
        for keys, entries in _pack(requests, _MAX_GROUPS_EACH if by else _MAX_GROUPS).items():
            users = defaultdict(list)
            for entry in entries:
                users[entry[3]].append(entry)
            wanted = list(users)
            for start in range(0, len(wanted), _MAX_SUMS):
                names = {what: f"sum{i}" for i, what in enumerate(wanted[start:][:_MAX_SUMS])}
                self._parts.append((names, [entry for what in names for entry in users[what]]))
                self.queries.append(_query(rows, (by, *keys) if by else keys, names))

    def read(self, results: Sequence[pa.Table]) -> list[Floats]:
        return [matrices.sum(axis=0) for matrices in self.read_each(results)[1]]

    def read_each(self, results: Sequence[pa.Table]) -> tuple[Floats, list[Floats]]:
        """The values of `by`, and for each request a matrix for each of them."""
        own = [np.asarray(r[self._by] if self._by else [0] * len(r), float) for r in results]
        values = np.unique(np.concatenate([*own, []]))
        matrices = [np.zeros((len(values), len(r.left), len(r.right))) for r in self._requests]
        for (names, entries), result, by in zip(self._parts, results, own, strict=True):
            found: dict[_Block, Array] = {}
            place = np.searchsorted(values, by)
            for index, left, right, what in entries:
                for block in (left, right):
                    if block not in found:
                        found[block] = _positions(block, result)
                kept = (found[left] >= 0) & (found[right] >= 0)
                at, i, j = place[kept], found[left][kept], found[right][kept]
                sums = np.asarray(result[names[what]].fill_null(0), float)[kept]
                np.add.at(matrices[index], (at, i, j), sums)
                if left is not right and _is_square(self._requests[index]):
                    np.add.at(matrices[index], (at, j, i), sums)
        return values, matrices


def count_sums(columns: Sequence[Column]) -> int:
    """About how many sums the Hessian of these columns takes."""
    sizes = len({(column.numbers, column.centre) for column in columns})
    return sizes * (sizes + 1) // 2


def _is_square(request: Products) -> bool:
    return request.left is request.right


def _blocks(columns: Sequence[Column]) -> list[_Block]:
    blocks: dict[Any, _Block] = {}
    for index, column in enumerate(columns):
        kind = column.keys, Column((), column.numbers, column.centre)
        block = blocks.setdefault(kind, _Block(*kind))
        block.positions[tuple(value for _, value in column.levels)] = index
    return list(blocks.values())


def _entries(requests: Sequence[Products]) -> Iterator[_Entry]:
    for index, request in enumerate(requests):
        lefts = _blocks(request.left)
        rights = None if _is_square(request) else _blocks(request.right)
        for position, left in enumerate(lefts):
            for right in lefts[position:] if rights is None else rights:
                a, b = sorted((left.size, right.size), key=lambda size: size.numbers)
                yield index, left, right, (request.weight, a, b)


def _pack(requests: Sequence[Products], most: int) -> dict[tuple[str, ...], list[_Entry]]:
    """The entries, under as few sets of GROUP BY keys as stay small."""
    levels = defaultdict(set)
    for request in requests:
        for column in (*request.left, *request.right):
            for key, value in column.levels:
                levels[key].add(value)
    needs = defaultdict(list)
    for entry in _entries(requests):
        needs[frozenset(entry[1].keys + entry[2].keys)].append(entry)
    packs: list[tuple[set[str], list[_Entry]]] = []
    for keys in sorted(needs, key=len, reverse=True):
        for held, entries in packs:
            groups = math.prod(len(levels[key]) + 1 for key in held | keys)
            if keys <= held or groups <= most:
                held.update(keys)
                entries += needs[keys]
                break
        else:
            packs.append((set(keys), needs[keys]))
    return {tuple(sorted(held)): entries for held, entries in packs}


def _query(rows: ir.Table, keys: tuple[str, ...], names: dict[Any, str]) -> ir.Table:
    sizes = {size: magnitude(rows, size) for size in {s for what in names for s in what[1:]}}
    weights = {what[0]: None if what[0] is None else rows[what[0]] for what in names}
    sums = {}
    for (weight, left, right), name in names.items():
        parts = [part for part in (weights[weight], sizes[left], sizes[right]) if part is not None]
        sums[name] = reduce(operator.mul, parts).sum() if parts else rows.count()
    return rows.aggregate(by=list(keys), **sums)


def _positions(block: _Block, result: pa.Table) -> Array:
    """For each row of a result, the one column of the block that is not 0 there, or -1."""
    if not block.keys:
        return np.full(len(result), block.positions[()])
    groups = zip(*(result[key].to_pylist() for key in block.keys), strict=True)
    return np.array([block.positions.get(group, -1) for group in groups], int)
