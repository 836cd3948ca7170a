"""pandas, Polars and Arrow frames as tables: a snapshot that shares the frame's memory."""

from __future__ import annotations

import itertools
import sys
from functools import cache, partial
from typing import Any

import ibis.expr.types as ir
import numpy as np
import pandas as pd
import pyarrow as pa

from theseus_sql.errors import DataError
from theseus_sql.sources import local
from theseus_sql.sources.failures import reporting
from theseus_sql.sources.origins import Order, Origin, remember

# DuckDB gives each batch to one thread.
_BATCH_ROWS = 245_760
_serial = itertools.count(1)


class _Stream:
    """Arrow data that DuckDB scans itself. Given a pyarrow table, it leaves filters to pyarrow."""

    def __init__(self, rows: pa.Table, keep: object) -> None:
        self.rows, self.keep = rows, keep

    def __arrow_c_schema__(self) -> object:
        return self.rows.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.rows.to_reader(_BATCH_ROWS).__arrow_c_stream__(requested_schema)


def is_frame(data: object) -> bool:
    return (
        isinstance(data, pd.DataFrame | dict)
        or _is_polars(data)
        or (hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"))
    )


def _is_polars(data: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(data, polars.DataFrame | polars.LazyFrame)


def open_frame(frame: Any, label: str = "data", guarded: bool = False) -> ir.Table:
    """The frame as it is now. Later changes to it are not seen.

    pandas's NaN becomes NULL, unless the table is only for our statements, which are `guarded`.
    """
    with reporting(DataError, "Cannot read the data frame", "mend or drop the column"):
        keep, nan_is_null, enums = None, [], []
        if isinstance(frame, pd.DataFrame | dict):
            # While a shallow copy lives, pandas 3 copies a column before it writes to it.
            keep = _with_index(pd.DataFrame(frame).copy(deep=pd.__version__ < "3"))
            names = [_name(label) for label in keep.columns]
            columns = [_from_pandas(column) for _, column in keep.items()]
            nan_is_null = [_is_numpy_float(dtype) for dtype in keep.dtypes]
        else:
            rows = _from_polars(frame) if _is_polars(frame) else pa.table(frame)
            names, columns = rows.column_names, rows.columns
            enums = [enum_order(field) for field in rows.schema]
        if not columns:
            raise DataError("The data frame has no columns; pass one that holds the data.")
        keys = [f"c{place}" for place in range(len(columns))]
        rows = pa.table([_readable(column) for column in columns], names=keys)
        selected = ", ".join(
            f"nullif({key}, 'NaN')" if nan and not guarded else key
            for key, nan in itertools.zip_longest(keys, nan_is_null)
        )
        raw = f"theseus frame {next(_serial)}"
        with local.shared() as con:
            con.register(raw, _Stream(rows, keep))
            try:
                query = f"SELECT {selected} FROM {local.identifier(raw)}"
                table = local.publish(label, query, names, lambda: con.unregister(raw))
            except BaseException:
                con.unregister(raw)
                raise
        orders = {
            name: enum or dictionary_order(column)
            for name, column, enum in itertools.zip_longest(table.columns, rows.columns, enums)
        }
        proper = cache(partial(open_frame, keep, label)) if guarded and any(nan_is_null) else None
        return remember(table, Origin(order=orders.get, for_users=proper))


def dictionary_order(column: pa.ChunkedArray) -> Order:
    if not (pa.types.is_dictionary(column.type) and column.type.ordered and column.num_chunks):
        return None
    # A chunk may list only some of the values, so the fullest one leads.
    lists = sorted((chunk.dictionary for chunk in column.chunks), key=len, reverse=True)
    return tuple(pa.chunked_array(lists).unique().drop_null().to_pylist())


def enum_order(field: pa.Field) -> Order:
    """The values of a Polars Enum, which it writes as `3;low4;high`, each after its length."""
    listed, values = (field.metadata or {}).get(b"_PL_ENUM_VALUES2"), []
    while listed:
        size, _, rest = listed.partition(b";")
        values.append(rest[: int(size)].decode())
        listed = rest[int(size) :]
    return tuple(values) or None


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return "_".join(str(part) for part in parts if part != "")


def _is_numpy_float(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "f"


def _from_pandas(column: pd.Series) -> pa.ChunkedArray:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = column.array.codes
        values = _from_pandas(dtype.categories.to_series()).combine_chunks()
        mask = codes < 0 if column.hasnans else None
        coded = pa.DictionaryArray.from_arrays(
            pa.array(codes, mask=mask), values, ordered=bool(dtype.ordered), safe=False
        )
        return _chunked(coded)
    if isinstance(dtype, pd.SparseDtype):
        return _from_pandas(column.sparse.to_dense())
    if not isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype):
        try:
            # Looking for NaN here would read every column; the view does it for those in use.
            return _chunked(pa.array(column, from_pandas=not _is_numpy_float(dtype)))
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            pass  # Mixed types, or objects that Arrow does not know: they are labels.
    labels = column.astype(object).map(str, na_action="ignore")
    return _chunked(pa.array(labels, pa.large_string(), from_pandas=True))


def _chunked(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def _from_polars(frame: Any) -> pa.Table:
    import polars as pl

    # A plan is run once: run for each query, a sample or a changing file would give mixed answers.
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    mended = [
        pl.Series(name, [None if v is None else str(v) for v in frame[name]], pl.String)
        if dtype == pl.Object
        else frame[name].cast(pl.Decimal(38, 0))
        for name, dtype in frame.schema.items()
        if str(dtype) in ("Object", "Int128", "UInt128")
    ]
    return frame.with_columns(mended).to_arrow(compat_level=pl.CompatLevel.newest())


def _readable(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The column in a type that DuckDB has."""
    kind = column.type
    if pa.types.is_null(kind) or pa.types.is_float16(kind) or pa.types.is_decimal256(kind):
        return column.cast(pa.float64())
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return column.cast(pa.dictionary(kind.index_type, pa.large_string(), kind.ordered))
    if pa.types.is_dictionary(kind) and pa.types.is_null(kind.value_type):
        return pa.nulls(len(column), pa.string())
    return column
