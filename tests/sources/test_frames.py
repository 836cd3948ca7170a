import datetime as dt
import gc
import weakref

import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import theseus_sql as ts
from theseus_sql.sources import category_order, same_engine
from theseus_sql.sources.execute import fetch

VALUES = {"k": ["b", "a", None], "x": [1.5, None, 3.0]}
LEVELS = ("low", "mid", "high")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, dict])
def test_each_kind_of_frame(make):
    assert fetch(ts.table(make(VALUES))).to_pydict() == VALUES


def test_nan_is_null_in_the_rows_that_a_fit_hands_back():
    frame = pd.DataFrame({"y": [0, 1, 0, 1], "x": [1, 2, 4, 3], "other": [1.0, np.nan, 3, 5]})
    assert ts.logit(frame, "y ~ x").shap().table().other.mean().execute() == 3


def test_odd_pandas_columns():
    frame = pd.DataFrame(
        {
            0: [1, "a"],
            ("price", "mean"): pd.arrays.SparseArray([0, 2]),
            "band": pd.cut([1, np.nan], [0, 2]),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "id": [2**70, 2**70 + 1],
            "wait": pd.to_timedelta([1, 36], "h"),
        },
        index=pd.Index(["u", "v"], name="user"),
    )
    assert fetch(ts.table(frame)).to_pydict() == {
        "user": ["u", "v"],
        "0": ["1", "a"],
        "price_mean": [0, 2],
        "band": ["(0, 2]", None],
        "month": ["2024-01", "2024-02"],
        "id": [str(2**70), str(2**70 + 1)],
        "wait": [dt.timedelta(hours=1), dt.timedelta(hours=36)],
    }


def test_names_that_differ_by_case_are_never_confused():
    table = ts.table(pd.DataFrame({"n": [1], "N": [2]}))
    assert fetch(table).to_pydict() == {"n_1": [1], "N_2": [2]}


def test_a_later_change_to_the_frame_is_seen_only_by_a_new_table():
    frame = pd.DataFrame({"x": [1.0, 2.0], "k": ["a", "b"], "n": [1, 2]})
    before = ts.table(frame)
    frame.loc[0, ["x", "k", "n"]] = [9.0, "z", 9]
    assert fetch(before).to_pylist()[0] == {"x": 1.0, "k": "a", "n": 1}
    assert fetch(ts.table(frame)).to_pylist()[0] == {"x": 9.0, "k": "z", "n": 9}


def test_frames_and_files_share_a_statement(tmp_path):
    pl.DataFrame({"x": [4]}).write_parquet(tmp_path / "t1.parquet")
    a, b, c = map(ts.table, ({"x": [1]}, {"x": [2]}, tmp_path / "t1.parquet"))
    assert same_engine(a, c)
    assert sorted(fetch(a.union(b, c))["x"].to_pylist()) == [1, 2, 4]


def test_the_same_plan_on_two_frames_reads_each():
    tables = [ts.table({"k": [1, 1], "x": [x, x]}) for x in (1, 2)]
    a, b = (table.group_by("k").agg(x=table.x.sum()) for table in tables)
    twice = tables[0].union(tables[0].filter(ibis._.x > 0))
    for _ in range(2):
        assert sorted(fetch(a.union(b, a))["x"].to_pylist()) == [2, 2, 4]
        assert len(fetch(twice)) == 4


def test_two_in_memory_connections_are_two_engines():
    a, b = (ibis.duckdb.connect().sql("SELECT 1 AS x", schema={"x": "int32"}) for _ in range(2))
    assert same_engine(a, a.filter(a.x > 0))
    assert not same_engine(a, b)
    assert not same_engine(ts.table({"x": [1]}), a)


def test_a_frame_is_let_go_with_its_table():
    values = np.arange(10)
    alive = weakref.ref(values)
    filtered = ts.table(pa.table({"x": values})).filter(ibis._.x > 7)
    del values
    gc.collect()
    ts.table({"x": [1]})
    assert len(fetch(filtered)) == 2
    del filtered
    gc.collect()
    ts.table({"x": [1]})
    assert alive() is None


def ordered_frames():
    rows = ["high", "low"]
    pandas = pd.DataFrame({"c": pd.Categorical(rows, LEVELS, ordered=True)})
    return [pandas, pa.table(pandas), pl.DataFrame({"c": pl.Series(rows, dtype=pl.Enum(LEVELS))})]


@pytest.mark.parametrize("frame", ordered_frames())
def test_category_order_survives_filters_and_renaming(frame):
    table = ts.table(frame)
    assert category_order(table.filter(table.c != "").select(d="c").d) == LEVELS
    assert category_order(table.union(ts.table(frame)).c) == LEVELS
    assert category_order(table.mutate(c=table.c.upper()).c) is None


def test_category_order_from_files_and_enums(tmp_path):
    pandas, _, polars = ordered_frames()
    pandas.to_parquet(tmp_path / "pandas.parquet")
    polars.write_parquet(tmp_path / "polars.parquet")
    backend = ibis.duckdb.connect()
    backend.raw_sql(f"CREATE TABLE enums (c ENUM{LEVELS})")
    files = map(ts.table, tmp_path.iterdir())
    for table in (*files, ts.table("enums", db=backend), ibis.memtable(pandas)):
        assert category_order(table.c) == LEVELS


def test_category_order_is_in_the_engines_values():
    table = ts.table({"band": pd.cut([11, 1], [0, 2, 10, 20]), "plain": pd.Categorical(["b", "a"])})
    assert category_order(table.band) == ("(0, 2]", "(2, 10]", "(10, 20]")
    assert fetch(table)["band"].to_pylist() == ["(10, 20]", "(0, 2]"]
    assert category_order(table.plain) is None


@pytest.mark.parametrize("data", [None, 3, [1, 2], pd.Series([1]), pd.DataFrame()])
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(ts.TheseusError, match="data"):
        ts.table(data)
