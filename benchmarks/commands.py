"""Whole commands, start-up included, beside a bare script that runs one query through Ibis."""

import compileall
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import theseus_sql
from benchmarks import data
from benchmarks.harness import US, Case

BARE = """import ibis, sys
place, *keys = sys.argv[1:]
if '://' in place:
    t = ibis.connect(place).table('orders')
else:
    t = (ibis.read_csv if place.endswith('.csv') else ibis.read_parquet)(place)
print(t.group_by(keys).agg(n=t.count()).head(100).to_pandas())"""
COMMAND = str(Path(sys.executable).with_name("theseus-sql"))

# Each command, with @ for its data, and the keys that the bare script counts rows by.
_ON_TIME = "'arr_delay <= 15' --by month"
ON_FLIGHTS = {
    "--help": ["origin"],
    f"explain @ {_ON_TIME} -c origin": ["origin"],
    f"explain @ {_ON_TIME}": ["origin"],
    f"test @ {_ON_TIME} --unit date": ["origin"],
    "fit @ 'arr_delay <= 15 ~ origin + hour'": ["origin"],
}
ON_ORDERS = {
    "explain @ y --by period -c store": ["period", "store"],
    "test @ y --by variant --unit user_id": ["variant", "user_id"],
    "fit @ 'y ~ period + region'": ["period", "region"],
}


def run(command, _):
    subprocess.run(command, check=True, capture_output=True)


def jobs(title, place, commands=ON_ORDERS):
    """`place` is a file, or the URL of a database that has the table `orders`."""
    # As pip does when it installs; a checkout may have no bytecode, and be unable to write any.
    compileall.compile_dir(Path(theseus_sql.__file__).parent, quiet=1)
    source = ["orders", "--db", place] if "://" in place else [place]
    for line, keys in commands.items():
        words = (source if word == "@" else [word] for word in shlex.split(line))
        contenders = {
            US: partial(run, [COMMAND, *(part for word in words for part in word)]),
            "a bare Ibis script": partial(run, [sys.executable, "-c", BARE, place, *keys]),
        }
        name = f"{title}: {line.replace(' @', '')}"
        yield Case(name, contenders, None, warm_up=True, apart=False)


def cases():
    yield from jobs("Flights", data.FLIGHTS, ON_FLIGHTS)
    for rows in (data.SMALL, data.MEDIUM, data.LARGE):
        yield from jobs(f"{rows:,} rows, Parquet", data.orders(rows))
        yield from jobs(f"{rows:,} rows, CSV", data.orders(rows, "csv"))
