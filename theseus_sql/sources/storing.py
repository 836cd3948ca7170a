"""Giving types to a file's columns of text, and storing the result so that it is parsed once.

A sample suggests a reading for each column, and the load checks it on every value. A value that
does not fit joins the sample, so a type that changes late costs another pass and nothing else.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import duckdb
import ibis.expr.types as ir

from theseus_sql.errors import DataError, InputError
from theseus_sql.sources import local, repeats
from theseus_sql.sources.columns import (
    Column,
    columns_of,
    find_misfits,
    fit,
    log_near_numbers,
    settle,
    take_sample,
)
from theseus_sql.sources.drivers import run_duckdb
from theseus_sql.sources.local import text
from theseus_sql.sources.mentions import is_mentioned
from theseus_sql.sources.options import ReadOptions
from theseus_sql.sources.origins import Origin, remember
from theseus_sql.sources.readings import MISSING, NOTHING, TEXT, is_among, readings

_MISFIT = "a value does not fit its type"
_REFUSE = f"error({text(_MISFIT)})"
_TOTAL = re.compile(r"(?i)\b(((grand|sub) ?)?totals?|sum|summe|gesamt|合計|総計)\b:?")
_AMBIGUOUS = {
    "decimal": "may have a decimal mark or a thousands mark; pass decimal='.' or decimal=','",
    "dayfirst": "may have the day or the month first; pass dayfirst=True, dayfirst=False "
    "or a pattern such as date_format='%y/%m/%d'",
}
_serial = itertools.count(1)


@dataclass(frozen=True)
class Cells:
    """A query whose columns c0, c1, ... hold the text under each of `names`.

    `usual_decimal` is the mark to assume where neither the user nor another column tells.
    `tail` is the text of the last rows, where it is cheap to get, and `size` the files' bytes.
    """

    query: str
    names: Sequence[str]
    usual_decimal: str | None = "."
    tail: str | None = None
    size: int = 0


def store(cells: Cells, label: str, shown: str, options: ReadOptions) -> ir.Table:
    """The cells as a typed table called `label`. `shown` names the file in errors."""
    columns = columns_of(cells.names, options.text_columns)
    source = _cleaned(cells.query, columns, options.na_values)
    candidates = readings(options.date_format)
    name = local.identifier(f"theseus file {next(_serial)}")
    activity = f"Reading {shown}"
    with local.shared() as con:

        def drop() -> None:
            con.execute(f"DROP TABLE {name}")

        few = _needed(cells, columns, options)
        if few and (stored := _load_plain(con, name, cells, few, options, activity)):
            log_near_numbers(few, shown)
            unread = "CAST(error('this column was not read') AS VARCHAR)"
            listed = ", ".join(c.key if c.readings else unread for c in columns)
            table = local.publish(label, f"SELECT {listed} FROM {stored}", cells.names, drop)
            left_out = itertools.compress(table.columns, (not c.readings for c in columns))
            return remember(table, Origin(unread=tuple(left_out), shuffled=stored != name))

        if not take_sample(con, source, columns):
            raise DataError(f"{shown} has column names but no rows; export it again.")
        while True:
            fit(con, columns, candidates)
            unsure = settle(columns, options, cells.usual_decimal)
            if not unsure and _load(con, name, _typed(source, columns), activity):
                break
            if not find_misfits(con, source, columns, activity):
                first = unsure[0]
                example = max(first.sample, key=lambda value: (value[0].isdigit(), len(value)))
                raise DataError(
                    f"In {shown}, column {first.name!r} has values such as {example!r}, "
                    f"which {_AMBIGUOUS[str(first.readings[0].option)]}."
                )

        log_near_numbers(columns, shown)
        try:
            if options.date_format and all(c.readings != candidates[1:2] for c in columns):
                raise InputError(
                    f"date_format={options.date_format!r} fits no column of {shown} throughout; "
                    "mend the pattern, or name the odd values in na_values."
                )
            if options.footer_rows is None:
                _refuse_totals(con, name, columns, shown)
            return local.publish(label, f"FROM {name}", cells.names, drop)
        except BaseException:
            drop()
            raise


def _needed(cells: Cells, columns: list[Column], options: ReadOptions) -> list[Column]:
    """The columns of the question, if they are not all and the others need no check."""
    if options.words is None or options.date_format or cells.tail is None:
        return []
    if options.footer_rows is None and _TOTAL.search(cells.tail):
        return []
    names = local.distinct_names(cells.names)
    few = list(itertools.compress(columns, (is_mentioned(name, options.words) for name in names)))
    return few if len(few) < len(columns) else []


def _load_plain(
    con: duckdb.DuckDBPyConnection,
    name: str,
    cells: Cells,
    columns: list[Column],
    options: ReadOptions,
    activity: str,
) -> str | None:
    """Store these columns alone, and say what to select their rows from.

    None if one is ambiguous or changes type, or a row may be empty.
    """
    keys = [column.key for column in columns]
    query = f"SELECT {', '.join(keys)} FROM ({cells.query})"
    if not take_sample(con, _cleaned(query, columns, options.na_values), columns):
        return None
    fit(con, columns, readings(None))
    if any(len(column.readings) > 1 for column in columns):
        return None
    counting = not options.in_order and repeats.are_many(con, query, cells.size)
    query = repeats.counted(query) if counting else query
    query = _typed(_cleaned(query, columns, options.na_values, empty=_REFUSE), columns)
    if not _load(con, name, repeats.in_pieces(query, keys) if counting else query, activity):
        return None
    return repeats.expanded(name) if counting else name


def _cleaned(
    query: str, columns: list[Column], na_values: Sequence[str], empty: str = "false"
) -> str:
    """Without outer spaces and empty rows, and with NULL for the user's own missing values."""
    value = "CASE WHEN prefix(@, ' ') OR suffix(@, ' ') THEN nullif(trim(@), '') ELSE @ END"
    kept = ", ".join(f"{value.replace('@', c.key)} AS {c.key}" for c in columns)
    filled = " OR ".join(f"trim({c.key}) <> ''" for c in columns)
    # Nearly every row is settled by its first character.
    keep = f"CASE WHEN {columns[0].key} >= '!' THEN true WHEN {filled} THEN true ELSE {empty} END"
    query = f"SELECT * REPLACE ({kept}) FROM ({query}) WHERE {keep}"
    if not na_values:
        return query
    keys = (column.key for column in columns)
    nulled = (f"CASE WHEN NOT {is_among(key, na_values)} THEN {key} END AS {key}" for key in keys)
    return f"SELECT * REPLACE ({', '.join(nulled)}) FROM ({query})"


def _typed(source: str, columns: list[Column]) -> str:
    """The columns in their types. It fails at the first value that does not fit."""
    refuse = f"CASE WHEN NOT {MISSING} THEN {_REFUSE} END"
    special = {
        # Text that looks the same is one label, however its accents and spaces are encoded.
        TEXT: "CASE WHEN strlen(@) = length(@) THEN @ "
        "ELSE trim(replace(nfc_normalize(@), chr(160), ' ')) END",
        NOTHING: f"coalesce({refuse}, @)",
    }
    values = []
    for column in columns:
        [reading] = column.readings
        value = special.get(reading) or f"coalesce({reading.sql}, {refuse})"
        values.append(f"{value.replace('@', column.key)} AS {column.key}")
    return f"SELECT * REPLACE ({', '.join(values)}) FROM ({source})"


def _load(con: duckdb.DuckDBPyConnection, name: str, query: str, activity: str) -> bool:
    """Store the rows, unless a value does not fit."""
    try:
        run_duckdb(con, f"CREATE TABLE {name} AS {query}", activity)
    except duckdb.InvalidInputException as error:
        if _MISFIT not in str(error):
            raise
        return False
    return True


def _refuse_totals(
    con: duckdb.DuckDBPyConnection, name: str, columns: list[Column], shown: str
) -> None:
    """A spreadsheet's last row of totals would count everything twice."""
    keys = [column.key for column in columns if column.readings == [TEXT]]
    if not keys:
        return
    [(count,)] = con.execute(f"SELECT count(*) FROM {name}").fetchall()
    last = con.execute(f"SELECT {', '.join(keys)} FROM {name} WHERE rowid = {count - 1}").fetchall()
    for key, value in zip(keys, last[0] if last else (), strict=False):
        query = f"SELECT count(*) FROM {name} WHERE {key} = ?"
        if _TOTAL.fullmatch(value or "") and con.execute(query, [value]).fetchall() == [(1,)]:
            raise DataError(
                f"The last row of {shown} says {value!r}, so it may hold totals; "
                "pass footer_rows=1 to leave it out, or footer_rows=0 to keep it."
            )
