"""A file, frame, URL or dbt model in, an Ibis table out; and the one place that runs a query."""

from __future__ import annotations

import os
from typing import Any, TypeVar

import ibis.expr.operations as ops
import ibis.expr.types as ir

from theseus_sql.errors import InputError
from theseus_sql.sources.databases import connect, find_table, split_name
from theseus_sql.sources.files import Files, is_path
from theseus_sql.sources.frames import is_frame, open_frame
from theseus_sql.sources.local import set_memory_limit
from theseus_sql.sources.mentions import EVERY_COLUMN, is_mentioned, words_of
from theseus_sql.sources.origins import category_order, named_metric, origin_of, same_engine
from theseus_sql.sources.spark import is_spark, open_spark_frame

__all__ = [
    "EVERY_COLUMN",
    "Source",
    "category_order",
    "for_users",
    "named_metric",
    "same_engine",
    "set_memory_limit",
    "table",
    "table_for",
    "widened",
]

DB_VARIABLE = "THESEUS_SQL_DB"
Rowwise = TypeVar("Rowwise", bound=ir.Expr)


def table(name_or_path: Any, db: Any = None, **read_options: Any) -> ir.Table:
    """Any kind of data as an Ibis table.

    `name_or_path` is a file, glob or folder; a pandas, Polars, Arrow or Spark frame; an Ibis table;
    or the name of a table in `db`, which is a URL, a DuckDB or SQLite file, or an Ibis backend.
    A name that is not a path is looked up in the database that THESEUS_SQL_DB names.

    Text files take `separator`, `encoding`, `header_row`, `footer_rows`, `decimal`, `dayfirst`,
    `date_format`, `na_values` and `text_columns`; workbooks also take `sheet`.
    """
    found = _find(name_or_path, db, read_options, guarded=False)
    return found.open(None) if isinstance(found, Files) else found


def table_for(data: Any, specs: Any, db: Any = None, **read_options: Any) -> ir.Table:
    """`table`, for one question.

    Of a CSV file, only the columns in `specs` may have been read. Rows go out through `for_users`.
    """
    found = _find(data, db, read_options)
    return found.open(words_of(specs)) if isinstance(found, Files) else found


class Source:
    """Data for several questions, of which the first is often the only one.

    A large CSV file is parsed when that is asked, and only in its columns. If a later one needs
    others, the file is parsed once more, whole.
    """

    def __init__(self, data: Any) -> None:
        found = _find(data, None, {})
        self._found = found.open(None) if isinstance(found, Files) and not found.is_slow else found

    @property
    def is_open(self) -> bool:
        return not isinstance(self._found, Files)

    def table(self, specs: Any) -> ir.Table:
        """The same table as the last time, if it has the columns in `specs`."""
        if isinstance(self._found, Files):
            self._found = self._found.open(words_of(specs))
        else:
            self._found = widened(self._found, specs)
        return self._found


def widened(table: ir.Table, specs: Any) -> ir.Table:
    """`table`, or the same rows of its whole file if `specs` may use a column that was not read."""
    words = words_of(specs)
    for stored in table.op().find(ops.DatabaseTable):
        origin = origin_of(stored)
        if origin.whole and (words is None or any(is_mentioned(n, words) for n in origin.unread)):
            table = table.op().replace({stored: origin.whole().op()}).to_expr()
    return table


def for_users(expr: Rowwise) -> Rowwise:
    """`expr` as users should get it: a file's rows in their order, and pandas's NaN as NULL."""
    for stored in expr.op().find(ops.DatabaseTable):
        if proper := origin_of(stored).for_users:
            expr = expr.op().replace({stored: proper().op()}).to_expr()
    return expr


def _find(
    data: Any, db: Any, read_options: dict[str, Any], guarded: bool = True
) -> ir.Table | Files:
    options = {key: value for key, value in read_options.items() if value not in (None, (), [])}
    if isinstance(data, str | os.PathLike):
        name = os.fspath(data)
        if db is None and isinstance(data, str) and not is_path(name):
            db = os.environ.get(DB_VARIABLE) or None
        if db is None:
            return Files.find(name, options)
        _refuse(options, "a database table")
        parts = split_name(name)
        return find_table(connect(db), parts)
    _refuse(options if db is None else {"db": db}, f"a {type(data).__name__}")
    if isinstance(data, ir.Table):
        return data
    if is_spark(data, "DataFrame"):
        return open_spark_frame(data)
    if is_frame(data):
        return open_frame(data, guarded=guarded)
    raise InputError(
        f"data is a {type(data).__name__}; give a path, a table's name with db=, an Ibis table, "
        "or a pandas, Polars, Arrow or Spark frame."
    )


def _refuse(options: dict[str, Any], subject: str) -> None:
    if options:
        raise InputError(f"{next(iter(options))}= does not apply to {subject}; leave it out.")
