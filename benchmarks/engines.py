"""The jobs of `even` on PostgreSQL and Spark, and `functions` and `commands` on PostgreSQL."""

from functools import partial

import pyarrow.parquet

from benchmarks import commands, data, even, functions
from tests.engines.servers import start

SIZES = {"postgres": (data.SMALL, data.MEDIUM, data.LARGE), "spark": (data.MEDIUM, data.LARGE)}


def by_hand(engine, queries, table):
    for query in queries:
        if engine.name == "spark":
            engine.backend.raw_sql(query.format(t="orders").replace("FLOAT8", "DOUBLE")).toArrow()
        else:
            engine.backend.raw_sql(query.format(t="orders")).fetchall()


def cases():
    for name, sizes in SIZES.items():
        with start(name) as engine:
            for rows in sizes:
                table = engine.load("orders", pyarrow.parquet.read_table(data.orders(rows)))
                warm_up = table if name == "spark" else None  # it compiles code for each query
                title, run = f"{rows:,} rows, {name}", partial(by_hand, engine)
                yield from even.jobs(title, table, run, warm_up)
                if name == "postgres":
                    yield from functions.jobs(title, table, run)
                    yield from commands.jobs(title, engine.owner_url)
