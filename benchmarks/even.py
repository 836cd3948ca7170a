"""Every analysis, from every kind of source, at three sizes, beside hand-written SQL."""

from functools import partial

import theseus_sql as ts
from benchmarks import data, handwritten, tables
from benchmarks.harness import SQL, US, Case

RANKED = ["region", "store", "latency"]
_HISTOGRAM = handwritten.ranged("latency", "ceil(ln(latency) * 200)")


def test(source):
    ts.deltatest(source, "y", "variant", ("control", "treatment"), unit="user_id")


def splits(source):
    ts.aa_test(source, "y", "user_id")


def rank(source):
    tables.ship(source).rank(RANKED)


def fit(source):
    ts.logit(source, "y ~ period + region")


# Each analysis, and the statements that give the same sums.
JOBS = {
    "table, 900 subgroups": (partial(tables.ours, "store"), [handwritten.by_text("store")]),
    "table, long tail of 49,000": (partial(tables.ours, "sku"), [handwritten.by_text("sku")]),
    "table, binned": (partial(tables.ours, "latency"), [_HISTOGRAM]),
    "deltatest by unit": (test, [handwritten.by_unit(["y"])]),
    "aa_test": (splits, [handwritten.BY_BUCKET]),
    "rank, 3 columns": (rank, [*map(handwritten.by_text, RANKED[:2]), _HISTOGRAM]),
    "logit": (fit, [handwritten.by_text("region")]),
}


def frames(rows):
    import pandas as pd
    import polars as pl

    path = data.orders(rows)
    yield "Parquet", path
    yield "CSV", data.orders(rows, "csv")
    yield "pandas", pd.read_parquet(path)
    yield "Polars", pl.read_parquet(path)


def jobs(title, source, by_hand, warm_up=None):
    for job, (ours, queries) in JOBS.items():
        ours(data.orders(5000))
        contenders = {US: ours, SQL: partial(by_hand, queries)}
        yield Case(f"{title}: {job}", contenders, source, warm_up, apart=False)


def cases():
    for rows in (data.SMALL, data.MEDIUM, data.LARGE):
        for kind, source in frames(rows):
            yield from jobs(f"{rows:,} rows, {kind}", source, handwritten.run)
