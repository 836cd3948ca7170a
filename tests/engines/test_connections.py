import datetime as dt
import logging
import os
import runpy
import signal
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import ibis
import pyarrow as pa
import pytest

import theseus_sql as ts
from tests.engines.servers import READER_PASSWORD
from theseus_sql.sources import same_engine
from theseus_sql.sources.execute import fetch

ROWS = pa.table(
    {
        "id": [1, 2, 3],
        "big": [2**62, -(2**53) - 1, None],
        "x": [0.1, float("inf"), None],
        "flag": [True, False, None],
        "it's 名前": ["東京 100%", "", None],
        "price": pa.array([Decimal("1.25"), Decimal("-3.10"), None], pa.decimal128(10, 2)),
        "day": [dt.date(2024, 2, 29), dt.date(1999, 12, 31), None],
        "at": [dt.datetime(2024, 1, 1, 23, 30, 1, 500000), dt.datetime(1999, 1, 1), None],
        "zoned": [dt.datetime(2024, 1, 1, 23, 30, tzinfo=dt.UTC), None, None],
    }
)


@pytest.fixture(scope="session")
def typed(engine):
    return engine.load("typed", ROWS)


def test_values_come_back_as_stored(typed):
    rows = fetch(typed.order_by("id"))
    # Ibis takes Spark's timestamps to have no zone; the instants are in UTC.
    assert rows.cast(ROWS.schema).to_pylist() == ROWS.to_pylist()


def test_computed_columns_have_the_types_of_the_schema(typed):
    query = typed.group_by(late=typed.id > 1).agg(
        n=typed.count(), total=typed.id.sum(), mean=typed.id.mean(), half=(typed.id * 0.5).sum()
    )
    rows = fetch(query.order_by("late"))
    assert rows.schema.types == [kind.to_pyarrow() for kind in query.schema().types]
    assert [tuple(row.values()) for row in rows.to_pylist()] == [
        (False, 1, 1, 1.0, 0.5),
        (True, 2, 5, 2.5, 2.5),
    ]


def test_no_rows_still_have_types(typed):
    rows = fetch(typed.filter(typed.id > 9))
    assert len(rows) == 0
    assert rows.schema.types == [kind.to_pyarrow() for kind in typed.schema().types]


def test_tables_are_found_by_qualified_name(engine, typed):
    schema = "main" if engine.name == "sqlite" else engine.backend.current_database
    for db in filter(None, (engine.backend, engine.url)):
        for name in ("typed", "TYPED", f"{schema}.typed", f'"{schema}"."typed"'):
            assert len(fetch(ts.table(name, db=db).select("id"))) == 3
        with pytest.raises(ts.InputError, match="no table 'typos'.*'typed'"):
            ts.table("typos", db=db)
        assert same_engine(ts.table("typed", db=db), ts.table("typed", db=db))
    assert not same_engine(typed, ts.table(ROWS))


def test_threads_get_their_own_answers(typed):
    def shifted(by):
        return fetch(typed.agg(total=(typed.id + by).sum()))["total"][0].as_py()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shifted, range(8))) == [6 + 3 * by for by in range(8)]


def test_a_failed_statement_is_one_line_and_the_connection_lives_on(typed):
    @ibis.udf.scalar.builtin
    def no_such_function(x: int) -> int: ...

    with pytest.raises(ts.QueryError, match="(?i)no_such_function") as caught:
        fetch(typed.select(y=no_such_function(typed.id)))
    assert "\n" not in str(caught.value)
    assert len(fetch(typed.select("id"))) == 3


@pytest.mark.engines("duckdb", "sqlite", "postgres", "spark", "trino")
def test_ctrl_c_stops_the_statement(engine):
    a = engine.load("many", pa.table({"a": range(20_000)}))
    pairs = a.cross_join(a.select(b=a.a + 1)).cross_join(a.select(c=a.a + 2))
    endless = pairs.agg(total=((pairs.a + pairs.b + pairs.c) % 7).sum())
    if engine.name == "spark":
        # Spark's tasks do not look for a cancellation inside a nested loop.
        numbers = ts.table(engine.backend._session.range(10**14))
        endless = numbers.agg(total=(numbers.id % 7).sum())
    delay = 4 if engine.name in ("spark", "trino") else 0.5
    threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        fetch(endless)
    assert fetch(a.agg(n=a.count()))["n"][0].as_py() == 20_000
    deadline = time.monotonic() + 30
    while _still_running(engine):
        assert time.monotonic() < deadline
        time.sleep(0.2)


def _still_running(engine):
    if engine.name == "spark":
        return engine.backend._session.sparkContext.statusTracker().getActiveJobsIds()
    query = {
        "postgres": "SELECT query FROM pg_stat_activity WHERE state = 'active'",
        "trino": "SELECT query FROM system.runtime.queries WHERE state = 'RUNNING'",
    }.get(engine.name)
    return query and any("many" in text for (text,) in engine.backend.raw_sql(query).fetchall())


@pytest.mark.engines("postgres")
class TestPostgres:
    def test_the_reader_can_create_nothing(self, engine):
        with pytest.raises(Exception, match="read-only|permission denied"):
            engine.backend.raw_sql("CREATE TEMP TABLE scratch (x int)")

    def test_many_branches_run_without_jit_and_the_session_keeps_its_own(self, engine, typed):
        @ibis.udf.scalar.builtin
        def current_setting(setting: str) -> str: ...

        def jit(branches):
            cases = ((ibis.random() > 2 + n, "never") for n in range(branches))
            table = ts.table("typed", db=engine.backend)
            value = ibis.cases(*cases, else_=current_setting("jit"))
            return fetch(table.select(jit=value))["jit"][0].as_py()

        assert [jit(1), jit(100), jit(1)] == ["on", "off", "on"]

    def test_the_url_comes_from_the_environment(self, engine, typed, monkeypatch):
        monkeypatch.setenv("THESEUS_SQL_DB", engine.url)
        assert len(fetch(ts.table("public.typed"))) == 3

    def test_the_password_is_in_no_error_log_or_repr(self, engine, typed, caplog):
        with caplog.at_level(logging.DEBUG):
            table = ts.table("typed", db=engine.url)
            fetch(table)
        wrong = engine.url.replace(READER_PASSWORD, READER_PASSWORD + "x")
        with pytest.raises(ts.QueryError, match="authentication failed") as caught:
            ts.table("typed", db=wrong)
        assert caught.value.__context__ is None
        seen = [
            caplog.text,
            repr(table),
            repr(table.op()),
            *traceback.format_exception(caught.value),
        ]
        assert "3 rows in" in caplog.text
        assert "s3cr" not in "".join(seen)

    def test_a_lost_connection_says_so(self, engine, typed):
        table = ts.table("typed", db=engine.url)
        process = table.op().source.con.info.backend_pid
        engine.backend.raw_sql(f"SELECT pg_terminate_backend({process}, 5000)")
        for _ in range(2):
            with pytest.raises(ts.QueryError, match="no connection.*open the table again"):
                fetch(table)

    def test_numeric_without_a_scale_keeps_its_digits(self, engine):
        import psycopg

        with psycopg.connect(engine.owner_url) as owner:
            owner.execute("CREATE SCHEMA mart; CREATE TABLE mart.exact AS SELECT 1 / 3.0 AS x")
        rows = fetch(ts.table("mart.exact", db=engine.url))
        assert rows["x"].to_pylist() == [Decimal("0." + "3" * 20)]


@pytest.mark.engines("spark")
def test_a_spark_frame_is_read_in_place_and_its_session_is_left_alone(engine):
    session = engine.backend._session
    session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        frame = session.range(1000).selectExpr("id", "timestamp'2024-01-01 03:00:00' AS at").cache()
        table = ts.table(frame)
        rows = fetch(table.group_by(day=table.at.date()).agg(total=table.id.sum()))
        assert rows.to_pylist() == [{"day": dt.date(2023, 12, 31), "total": 499_500}]
        assert same_engine(table, ts.table(session.range(3)))
        assert session.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"
    finally:
        session.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.engines("spark")
def test_the_spark_example(engine):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "spark.py"))
    contributions = example["ship"].table("platform").set_index("platform").contrib
    assert contributions["android"] == pytest.approx(-0.03 / 3, abs=1e-3)
    assert contributions["web"] == pytest.approx(0, abs=1e-3)
