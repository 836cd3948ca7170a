"""Sending one statement through each engine's own driver, and cancelling it on Ctrl-C.

Ibis's ways to run SQL text need the right to create views on several engines, so we go around them.
"""

from __future__ import annotations

import hashlib
import sqlite3
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import ibis
import pyarrow as pa

from theseus_sql.sources import indexing, local, progress
from theseus_sql.sources.spark import TIME_ZONE, keeping_settings

Columns = Sequence[pa.ChunkedArray | Sequence[Any]]
_BATCH_ROWS = 2**15  # DuckDB reserves a whole batch for each column of a result
_MANY_BRANCHES = 30
_LABEL = "Running a query"


def run(backend: Any, statement: str, schema: ibis.Schema, unit_bytes: int) -> Columns:
    """The columns of the result. `unit_bytes` is what a statement keeps for each unit, if any."""
    if backend.name == "duckdb":
        try:
            settings = indexing.settings(backend.con, statement, unit_bytes) if unit_bytes else {}
            return run_duckdb(backend.con, statement, _LABEL, settings).columns
        finally:
            if isinstance(backend, local.OwnDuckDB):
                backend.release()
    with progress.watching(_LABEL):
        if backend.name in _DRIVERS:
            return _DRIVERS[backend.name](backend, statement) or [()] * len(schema)
        return backend.sql(statement, schema=schema).to_pyarrow().columns


def run_duckdb(
    con: Any, statement: str, label: str, settings: dict[str, Any] | None = None
) -> pa.Table:
    if progress.is_shown():
        bar = {"enable_progress_bar_print": False, "enable_progress_bar": True}
        settings = bar | (settings or {})
    with _set(con, settings or {}), progress.watching(label, con.query_progress):
        try:
            return con.execute(statement).to_arrow_table(_BATCH_ROWS)
        except (KeyboardInterrupt, RuntimeError):
            con.interrupt()
            raise


@contextmanager
def _set(con: Any, settings: dict[str, Any]) -> Iterator[None]:
    before = {name: local.setting(con, name) for name in settings}
    try:
        for name, value in settings.items():
            con.execute(f"SET {name} = {value}")
        yield
    finally:
        for name, value in reversed(before.items()):
            con.execute(f"SET {name} = {value}")


def _cursor(backend: Any, statement: str, **options: Any) -> Columns:
    # psycopg cancels on Ctrl-C by itself.
    with backend._safe_raw_sql(statement, **options) as cursor:
        return list(zip(*cursor.fetchall(), strict=True))


def _postgres(backend: Any, statement: str) -> Columns:
    if statement.count(" WHEN ") <= _MANY_BRANCHES:
        return _cursor(backend, statement)
    # PostgreSQL prices every branch as if it were taken, and then spends seconds compiling them.
    with backend.con.transaction(force_rollback=True):
        backend.con.execute(
            "SELECT set_config(name, 'off', true) FROM pg_settings WHERE name = 'jit'"
        )
        return _cursor(backend, statement)


def _md5(text: str | None) -> str | None:
    return text if text is None else hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _sqlite(backend: Any, statement: str) -> Columns:
    # SQLite has no hash of its own. This one lives in the connection, not in the file.
    backend.con.create_function("md5", 1, _md5, deterministic=True)
    try:
        return _cursor(backend, statement)
    except sqlite3.OperationalError as error:
        if str(error) == "interrupted":
            raise KeyboardInterrupt from None
        raise


def _trino(backend: Any, statement: str) -> Columns:
    cursor = backend.con.cursor()
    try:
        return list(zip(*cursor.execute(statement).fetchall(), strict=True))
    except KeyboardInterrupt:
        with suppress(Exception):
            cursor.cancel()
        raise


def _spark(backend: Any, statement: str) -> Columns:
    session, tag = backend._session, f"theseus-{uuid.uuid4()}"
    with keeping_settings(session):
        session.conf.set(TIME_ZONE, "UTC")
        session.addTag(tag)
        try:
            return session.sql(statement).toArrow().columns
        except BaseException:
            with suppress(Exception):
                session.interruptTag(tag)
            raise
        finally:
            with suppress(Exception):
                session.removeTag(tag)


def _clickhouse(backend: Any, statement: str) -> Columns:
    return backend.con.query(statement, column_oriented=True).result_columns


def _bigquery(backend: Any, statement: str) -> Columns:
    return list(zip(*(row.values() for row in backend.raw_sql(statement)), strict=True))


_DRIVERS: dict[str, Callable[[Any, str], Columns]] = {
    "postgres": _postgres,
    "sqlite": _sqlite,
    "trino": _trino,
    "pyspark": _spark,
    "clickhouse": _clickhouse,
    "bigquery": _bigquery,
    **dict.fromkeys(("mysql", "snowflake", "databricks"), _cursor),
    # Ibis would UNLOAD to Parquet files, which loses the order of the rows.
    "athena": partial(_cursor, unload=False),
}
