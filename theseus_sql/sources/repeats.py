"""Storing a large file's repeated rows once, with a count, where their order does not matter.

A question reads a few columns, whose values often form few combinations. Counting those costs no
more than the scan, and only they then have to be checked and stored.
"""

from __future__ import annotations

from collections.abc import Sequence

import duckdb

_LARGE_BYTES = 2**25  # below this, the look at the first rows costs what counting saves
_HALF = 25_000
# The most rows that one stored row stands for. This bounds the memory that expanding them takes,
# and leaves enough to share between threads.
_PIECE = 64


def are_many(con: duckdb.DuckDBPyConnection, query: str, size: int) -> bool:
    """Whether most rows repeat one far above them. Ids in sorted runs do not."""
    if size < _LARGE_BYTES:
        return False
    [(repeated,)] = con.execute(
        "SELECT coalesce(sum(n), 0) FROM (SELECT count_if(is_later) AS n FROM ("
        f"SELECT row_number() OVER () > {_HALF} AS is_later, row(*COLUMNS(*)) AS cells "
        f"FROM ({query} LIMIT {2 * _HALF})) GROUP BY cells HAVING NOT bool_and(is_later))"
    ).fetchall()
    return bool(repeated > _HALF / 2)


def counted(query: str) -> str:
    return f"SELECT *, count(*) AS copies FROM ({query}) GROUP BY ALL"


def in_pieces(query: str, keys: Sequence[str]) -> str:
    """Counted rows, shuffled alike on every run, so that the first ones are a fair sample."""
    listed = ", ".join(keys)
    return (
        f"SELECT {listed}, least(copies - done, {_PIECE}) AS copies "
        f"FROM (SELECT *, unnest(range(0, copies, {_PIECE})) AS done FROM ({query})) "
        f"ORDER BY hash({listed}, done), copies"
    )


def expanded(table: str) -> str:
    return f"(SELECT *, unnest(range(copies)) FROM {table})"
