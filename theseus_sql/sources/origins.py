"""What we know of a table beyond its Ibis schema: its engine, categories and metrics."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir
import pandas as pd
import sqlglot.expressions as sge

from theseus_sql.errors import QueryError
from theseus_sql.sources.failures import reporting

Order = tuple[Any, ...] | None


@dataclass
class Origin:
    """Look-ups by name: a column's categories in order, and a metric's text."""

    order: Callable[[str], Order] | None = None
    metric: Callable[[str], str | None] | None = None
    # Of a file that was parsed for one question: the columns left out, and how to get them all.
    unread: tuple[str, ...] = ()
    whole: Callable[[], ir.Table] | None = None
    shuffled: bool = False  # its rows have lost the file's order
    # Of a table that is fit only for our own statements: how to get one that is fit for users'.
    for_users: Callable[[], ir.Table] | None = None


# Both are keyed by identity, since Ibis takes any two in-memory connections to be equal.
_origins: dict[int, Origin] = {}
_locks: dict[int, threading.RLock] = {}


def remember(table: ir.Table, origin: Origin) -> ir.Table:
    """Keep `origin` for as long as any expression uses `table`."""
    key = id(table.op())
    _origins[key] = origin
    weakref.finalize(table.op(), _origins.pop, key, None)
    return table


def origin_of(table: ops.Relation) -> Origin:
    return _origins.get(id(table)) or Origin()


def connection_of(backend: Any) -> Any:
    """The driver's object behind an Ibis backend."""
    held = vars(backend)
    return held.get("con", held.get("_session", backend))


def lock_of(backend: Any) -> threading.RLock:
    """Held while a statement runs: a connection serves one thread at a time."""
    return _locks.setdefault(id(connection_of(backend)), threading.RLock())


def same_engine(a: ir.Table, b: ir.Table) -> bool:
    """Whether one statement can read both tables."""
    found = [
        node.source if hasattr(node, "source") else None
        for table in (a, b)
        for node in table.op().find((ops.DatabaseTable, ops.SQLQueryResult, ops.UnboundTable))
    ]
    if any(not table.op().find(ops.InMemoryTable) for table in (a, b)):
        # Sending a frame's rows to a server would be a write.
        found += [ibis.get_backend() for table in (a, b) if table.op().find(ops.InMemoryTable)]
    places = {
        backend and (getattr(backend, "theseus_address", None) or id(connection_of(backend)))
        for backend in found
    }
    return len(places) <= 1


def category_order(column: ir.Value) -> Order:
    """The values of an ordered category in their order, or None for any other column."""
    op = column.op()
    while isinstance(op, ops.Alias | ops.Field):
        if isinstance(op, ops.Alias):
            op = op.arg
        elif isinstance(op.rel, ops.PhysicalTable):
            return _stored_order(op.rel, op.name)
        elif isinstance(op.rel, ops.Set):
            sides = {
                category_order(side.to_expr()[op.name]) for side in (op.rel.left, op.rel.right)
            }
            return sides.pop() if len(sides) == 1 else None
        elif isinstance(op.rel, ops.Reference | ops.Distinct):
            op = ops.Field(op.rel.parent, op.name)
        else:
            op = op.rel.values.get(op.name)
    return None


def _stored_order(table: ops.PhysicalTable, name: str) -> Order:
    origin = origin_of(table)
    with reporting(QueryError, f"Cannot read the categories of {name!r}", "open the table again"):
        if origin.order:
            return origin.order(name)
        if isinstance(table, ops.InMemoryTable):
            frame = table.data.obj
            dtype: Any = frame.dtypes.get(name) if isinstance(frame, pd.DataFrame) else None
            return tuple(dtype.categories) if getattr(dtype, "ordered", False) else None
        backend = getattr(table, "source", None)
        if backend is None or backend.name != "duckdb" or not table.schema[name].is_string():
            return None
        space = table.namespace
        place = sge.table_(table.name, space.database, space.catalog, quoted=True)
        query = sge.select(sge.column(name, quoted=True)).from_(place).sql("duckdb")
        with lock_of(backend):
            [stored] = backend.con.sql(query).types
        return tuple(dict(stored.children)["values"]) if stored.id == "enum" else None


def named_metric(table: ir.Table, text: object) -> str | None:
    """The text of the dbt metric called `text`, if `table` is the model that defines it."""
    if not isinstance(text, str) or text in table.schema():
        return None
    op = table.op()
    while isinstance(op, ops.Filter | ops.Project | ops.DropColumns | ops.Sort | ops.Limit):
        op = op.parent
    origin = origin_of(op)
    return origin.metric(text) if origin.metric else None
