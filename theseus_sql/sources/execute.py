"""The one place that runs a query."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import ibis.expr.types as ir
import pandas as pd
import pyarrow as pa

from theseus_sql.errors import InputError, QueryError
from theseus_sql.sources import drivers, indexing
from theseus_sql.sources.failures import reporting
from theseus_sql.sources.origins import lock_of
from theseus_sql.sql.engines import compiled

logger = logging.getLogger("theseus_sql")

_REMEDY = "check the expressions and the table's values"
_MOST_SLICES = 8
_SPECIAL = (ops.InMemoryTable, ops.ScalarUDF, ops.GeoSpatialUnOp, ops.GeoSpatialBinOp)
_TABLES = (ops.DatabaseTable, ops.SQLQueryResult, ops.UnboundTable)


def fetch(expr: ir.Table, *, by_unit: bool = False) -> pa.Table:
    """Run `expr` and return its rows, with the types of its schema.

    `by_unit` says that the statement groups by a key with millions of values.
    """
    nodes = expr.op().find((*_TABLES, *_SPECIAL, ops.Aggregate))
    backend = _backend(nodes)
    schema = expr.schema()
    secrets = getattr(backend, "theseus_secrets", ())
    problem = f"The query failed on {backend.name}"
    with reporting(QueryError, problem, _REMEDY, secrets):
        statement = compiled(expr, backend.compiler)
        with lock_of(backend):
            started = time.perf_counter()
            try:
                if any(isinstance(node, _SPECIAL) for node in nodes):
                    backend._run_pre_execute_hooks(expr)
                columns = drivers.run(
                    backend, statement, schema, _unit_bytes(nodes) if by_unit else 0
                )
            except BaseException:
                logger.info("failed after %.3f s: %s", time.perf_counter() - started, statement)
                raise
        typed = [_typed(column, kind) for column, kind in zip(columns, schema.types, strict=True)]
    rows = pa.table(typed, names=list(schema.names))
    logger.info("%d rows in %.3f s: %s", len(rows), time.perf_counter() - started, statement)
    return rows


def fetch_by_unit(
    statement: Callable[[ir.Table], ir.Table], events: ir.Table, ids: ir.Column
) -> pa.Table:
    """The rows of `statement(events)`, which adds up by the unit u0, and whose rows add up in turn.

    If DuckDB cannot hold every unit at once, a few passes over ranges of ids beat spilling.
    `ids` holds at least the ids of `events`; unfiltered, it has its range in a file's metadata.
    """
    query = statement(events)
    nodes = query.op().find((*_TABLES, ops.Aggregate))
    backend, slices = _backend(nodes), []
    if backend.name == "duckdb" and ids.type().is_integer():
        with reporting(QueryError, "The query failed on duckdb", _REMEDY), lock_of(backend):
            room = indexing.room(backend.con, _unit_bytes(nodes)) - 2
            rows = indexing.rows_read(backend.con, compiled(events.select("u0"), backend.compiler))
        if rows > 10 * room:
            slices = _slices(events.u0, ids, room)
    queries = [statement(events.filter(inside)) for inside in slices] or [query]
    return pa.concat_tables(fetch(query, by_unit=True) for query in queries)


def _slices(unit: ir.Column, ids: ir.Column, size: int) -> list[ir.BooleanColumn]:
    """Conditions that share out the rows by ranges of `size` ids, if a few are needed."""
    table = ids.name("id").as_table()
    low, high = (
        fetch(table.aggregate(low=table.id.min(), high=table.id.max())).to_pylist()[0].values()
    )
    if low is None or not size <= high - low < _MOST_SLICES * size:
        return []
    starts = range(low, high + 1, size)
    return [*(unit.between(start, min(start + size - 1, high)) for start in starts), unit.isnull()]


def _unit_bytes(nodes: Sequence[ops.Node]) -> int:
    """What DuckDB keeps for each unit. The grouping by unit is the last to be found."""
    inner = [node.metrics.values() for node in nodes if isinstance(node, ops.Aggregate)][-1:]
    return sum(
        16 if op.dtype.is_floating() and not isinstance(op, ops.Cast) else 8
        for metrics in inner
        for op in metrics
    )


def _backend(nodes: Sequence[ops.Node]) -> Any:
    tables = [node for node in nodes if isinstance(node, _TABLES)]
    for table in tables:
        if isinstance(table, ops.UnboundTable):
            raise InputError(
                f"The table {table.name!r} is only a schema, with no rows to read; "
                "open it with ts.table(name, db=...)."
            )
    backend = tables[0].source if tables else ibis.get_backend()
    if not hasattr(backend, "compiler"):
        raise InputError(f"Ibis's {backend.name} backend runs no SQL; pass the frame itself.")
    if any(table.source != backend for table in tables):
        raise InputError("The data joins tables of two connections; put them in one database.")
    return backend


def _typed(column: pa.ChunkedArray | Sequence[Any], dtype: dt.DataType) -> Any:
    """A column in the type that Ibis promised, whichever type the driver chose."""
    wanted = dtype.to_pyarrow()
    if not isinstance(column, pa.ChunkedArray):
        column = _from_values(column, dtype, wanted)
    if column.type == wanted:
        return column
    if pa.types.is_interval(column.type) and pa.types.is_duration(wanted):
        return pa.array([span and _duration(*span) for span in column.to_pylist()], "duration[us]")
    if dtype.is_interval() or (dtype.is_decimal() and dtype.scale is None and len(column)):
        # Ibis's unit or scale is only a guess here, and a cast to it could lose digits.
        return column if column.null_count < len(column) else pa.nulls(len(column), wanted)
    if dtype.is_floating() and pa.types.is_decimal(column.type):
        return _from_values(column.to_pylist(), dtype, wanted)
    return column.cast(wanted, safe=not dtype.is_floating())


def _duration(months: int, days: int, nanoseconds: int) -> timedelta:
    # DuckDB itself compares intervals with months of 30 days.
    return timedelta(days=30 * months + days, microseconds=nanoseconds // 1000)


def _from_values(values: Sequence[Any], dtype: dt.DataType, wanted: pa.DataType) -> Any:
    plain = float if dtype.is_floating() else str if pa.types.is_string(wanted) else None
    if plain and set(map(type, values)) <= {plain, NoneType}:
        return pa.array(values, wanted)
    if dtype.is_floating():
        return pa.array([None if value is None else float(value) for value in values], wanted)
    if pa.types.is_string(wanted):
        return pa.array([None if value is None else str(value) for value in values], wanted)
    first = next((value for value in values if value is not None), None)
    if dtype.is_decimal() and not isinstance(first, Decimal):
        values = [None if value is None else Decimal(str(value)) for value in values]
    elif (dtype.is_timestamp() or dtype.is_date()) and isinstance(first, str):
        return pa.array(pd.to_datetime(list(values), utc=True, format="ISO8601"))
    elif dtype.is_nested() or dtype.is_uint64():
        return pa.array(values, wanted)
    return pa.array(values)
