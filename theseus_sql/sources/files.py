"""A path, glob or folder as a table: which files it means, and which reader they need."""

from __future__ import annotations

import base64
import glob
import os
import re
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import ibis.expr.operations as ops
import ibis.expr.types as ir
import pyarrow as pa

from theseus_sql.errors import DataError, InputError
from theseus_sql.sources import local
from theseus_sql.sources.databases import database_kind, find_table, open_database_file
from theseus_sql.sources.failures import redact, reporting
from theseus_sql.sources.frames import dictionary_order, enum_order, open_frame
from theseus_sql.sources.mentions import Words
from theseus_sql.sources.options import VALUE_OPTIONS, ReadOptions, read_options
from theseus_sql.sources.origins import Order, Origin, origin_of, remember
from theseus_sql.sources.texts import open_csv, open_json
from theseus_sql.sources.workbooks import open_workbook


class _Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    options: tuple[str, ...]
    read: Callable[[Sequence[Path], str, str, ReadOptions], ir.Table]


def _open_parquet(paths: Sequence[Path], label: str, shown: str, options: ReadOptions) -> ir.Table:
    # By default the first file's types would be forced on the others.
    merge = ", union_by_name = true" if len(paths) > 1 else ""
    table = local.publish(label, f"FROM read_parquet({local.file_list(paths)}{merge})")
    return remember(table, Origin(order=cache(lambda name: _parquet_order(paths[0], name))))


def _parquet_order(path: Path, name: str) -> Order:
    """The order of a category that pandas, Polars or Arrow wrote, which DuckDB does not keep."""
    with local.shared() as con:
        found = con.execute(
            f"SELECT value FROM parquet_kv_metadata({local.file_list([path])}) "
            "WHERE key = 'ARROW:schema'"
        ).fetchall()
    if not found:
        return None
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(found[0][0])))
    if name not in schema.names:
        return None
    field = schema.field(name)
    if (order := enum_order(field)) or not getattr(field.type, "ordered", False):
        return order
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return dictionary_order(file.read_row_group(0, [name])[0]) if file.num_row_groups else None


def _open_arrow(paths: Sequence[Path], label: str, shown: str, options: ReadOptions) -> ir.Table:
    from pyarrow.feather import read_table

    return open_frame(pa.concat_tables(map(read_table, paths)), label)


def _open_database(paths: Sequence[Path], label: str, shown: str, options: ReadOptions) -> ir.Table:
    if len(paths) > 1:
        raise InputError(f"{shown} matches several databases; name one.")
    return find_table(open_database_file(paths[0]), None)


_LAYOUT = ("header_row", "footer_rows", *VALUE_OPTIONS)
_PARQUET = _Format("Parquet", (".parquet", ".parq", ".pq"), (), _open_parquet)
_CSV = _Format(
    "CSV", (".csv", ".tsv", ".tab", ".txt"), ("separator", "encoding", *_LAYOUT), open_csv
)
_DATABASE = _Format(
    "a database", (".duckdb", ".ddb", ".sqlite", ".sqlite3", ".db"), (), _open_database
)
_FORMATS = (
    _PARQUET,
    _CSV,
    _Format("JSON", (".jsonl", ".ndjson", ".json"), ("encoding", *VALUE_OPTIONS), open_json),
    _Format("a workbook", (".xlsx", ".xlsm", ".xls", ".ods"), ("sheet", *_LAYOUT), open_workbook),
    _Format("Arrow", (".arrow", ".feather"), (), _open_arrow),
    _DATABASE,
)
_QUICK_BYTES = 2**20
_open: weakref.WeakValueDictionary[object, ops.Relation] = weakref.WeakValueDictionary()


def is_path(name: str) -> bool:
    """Whether `name` means files, rather than a table in the default database."""
    if os.path.isdir(name) and "/" not in name:
        return any(map(_by_suffix, _walk(Path(name))))
    return os.path.exists(name) or bool(re.search(r"[/\\*?]", name) or _by_suffix(Path(name)))


@dataclass(frozen=True)
class Files:
    """Files of one format, as they were when they were found."""

    kind: _Format
    paths: Sequence[Path]
    versions: tuple[object, ...]
    label: str
    shown: str
    options: ReadOptions

    @classmethod
    def find(cls, name: str, given: dict[str, Any]) -> Files:
        shown = repr(redact(name))
        with _reading(shown):
            paths = _expand(name, shown)
            kinds = {_format(path) for path in paths}
            if len(kinds) > 1:
                mixed = " and ".join(sorted(kind.name for kind in kinds))
                raise InputError(
                    f"{shown} holds {mixed}; pick one with a glob such as '*.parquet'."
                )
            kind = kinds.pop()
            options = read_options(given, kind.options, kind.name)
            return cls(kind, paths, tuple(map(_version, paths)), _label(name), shown, options)

    @property
    def is_slow(self) -> bool:
        """Whether it pays to parse only some of the columns."""
        return self.kind is _CSV and sum(path.stat().st_size for path in self.paths) > _QUICK_BYTES

    def open(self, words: Words | None, in_order: bool = False) -> ir.Table:
        """The table. Of CSV files, only the columns that `words` mention may have been read."""
        # While a table is in use, its unchanged files are not parsed again.
        options = replace(
            self.options, words=words if self.kind is _CSV else None, in_order=in_order
        )
        for key in ((self.options, self.versions), (options, self.versions)):
            if (known := _open.get(key)) is not None:
                return known.to_expr()
        with _reading(self.shown):
            if tuple(_version(path) for path in self.paths if path.exists()) != self.versions:
                raise DataError(
                    f"{self.shown} has changed or gone since the analysis began; run it again, "
                    "or begin with ts.table(path), which keeps the rows."
                )
            table = self.kind.read(self.paths, self.label, self.shown, options)
        if (origin := origin_of(table.op())).unread:
            origin.whole = cache(partial(self.open, None))
        if origin.shuffled:
            origin.for_users = cache(partial(self.open, words, in_order=True))
        _open[options if origin.unread else self.options, self.versions] = table.op()
        return table


def _reading(shown: str) -> AbstractContextManager[None]:
    return reporting(DataError, f"Cannot read {shown}", "check that the file is whole and readable")


def _version(path: Path) -> object:
    status = path.stat()
    return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _label(name: str) -> str:
    stems = (re.split(r"[.*?\[]", part)[0] for part in reversed(Path(name).absolute().parts))
    return next(filter(None, stems))


def _expand(name: str, shown: str) -> list[Path]:
    if "://" in name:
        raise InputError(
            f"{shown} is a URL; give a database's as db= (--db) beside the name of a table, "
            "and open a remote file with Ibis or download it."
        )
    place = os.path.abspath(os.path.expanduser(name))
    # The working folder's own name is no part of the pattern.
    matches = glob.iglob(os.path.expanduser(name), recursive=True)
    found = [place] if os.path.exists(place) else map(os.path.abspath, matches)
    paths = {
        file
        for path in map(Path, found)
        if str(path) == place or path.name != "_SUCCESS"
        for file in (_walk(path) if path.is_dir() else [path])
    }
    if not name or not paths:
        table = "" if is_path(name) else ", or give db= (--db) or THESEUS_SQL_DB if it is a table"
        raise InputError(f"There is no data file at {shown}; check the path{table}.")
    return sorted(paths)


def _walk(folder: Path) -> list[Path]:
    """A folder's files, without the markers and checksums that Spark and Hive leave."""
    if (folder / "_delta_log").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise InputError(
            f"{folder.name!r} is a Delta or Iceberg table, whose files include deleted rows; "
            "open it with Ibis or Spark, and pass that table."
        )
    files = []
    for entry in folder.iterdir():
        if not entry.name.startswith((".", "_", "~$")) or "=" in entry.name:
            files += _walk(entry) if entry.is_dir() else [entry]
    return files


def _by_suffix(path: Path) -> _Format | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return next((kind for kind in _FORMATS if suffix in kind.suffixes), None)


def _format(path: Path) -> _Format:
    if not path.is_file():
        raise InputError(f"{str(path)!r} is a pipe or a device; save the data to a file first.")
    if not path.stat().st_size:
        raise DataError(f"{str(path)!r} is empty; export it again.")
    if kind := _by_suffix(path):
        return kind
    if database_kind(path):
        return _DATABASE
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _PARQUET
    if path.suffix.lower() in ("", ".gz", ".dat"):
        return _CSV
    raise InputError(
        f"{str(path)!r} is not a kind of file that we read; save it as Parquet, CSV, JSON Lines "
        "or xlsx, or in a folder pick the data with a glob such as '*.csv'."
    )
