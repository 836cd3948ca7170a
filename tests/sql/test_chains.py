"""The one-pass compiler against Ibis's own, on random chains of steps."""

import ibis
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ibis import _

from theseus_sql.sql.chains import chain_query
from theseus_sql.sql.engines import compiled

con = ibis.duckdb.connect()
ROWS = con.create_table(
    "rows", pa.table({"a": [1, 2, 2, None, 5, 7, 7], 'b "x"': [3, None, 1, 1, 0, 9, 4]})
).rename(b='b "x"')
NUMBERS = ibis.union(*(ibis.literal(n, "int64").name("n").as_table() for n in (1, 5)))

# Each takes and gives the columns a and b, so that a name often hides an earlier one.
PLAIN = {
    "swap": lambda t: t.select(a=_.b, b=_.a),
    "copy": lambda t: t.select(a=_.b, b=_.b),
    "compute": lambda t: t.select(a=_.a + _.b, b=_.a * 2),
    "constant": lambda t: t.select(a=ibis.literal(2, "int64"), b=_.a),
    "filter": lambda t: t.filter((_.a > 1) | _.b.isnull()),
    "filter twice": lambda t: t.filter(_.b != 9, _.a.notnull()),
    "group": lambda t: t.aggregate(by="a", b=_.b.sum()),
    "group by value": lambda t: t.aggregate(by=[(t.b % 2).name("a")], b=t.count()),
    "total": lambda t: t.aggregate(a=_.b.max(), b=t.count()),
    "window": lambda t: t.select("a", b=_.b.sum().over(group_by=_.a)),
    "crossed": lambda t: t.cross_join(NUMBERS).select("a", b=_.b + _.n).filter(_.b != 6),
    "share": lambda t: t.select("a", b=_.b.sum().over()),
}
OTHER = {
    "distinct": lambda t: t.distinct(),
    "subquery": lambda t: t.filter(t.a < t.a.max()),
    "among": lambda t: t.filter(t.a.isin(t.b)),
    "qualify": lambda t: t.filter(t.b == t.b.max().over(group_by=t.a)),
    "union": lambda t: t.union(t),
    "empty list": lambda t: t.filter(~t.a.isin([])),
    "sorted head": lambda t: t.order_by("a", "b").limit(3, offset=1),
}


def both_ways(table):
    statements = compiled(table, con.compiler), ibis.to_sql(table)
    return [sorted(con.con.execute(sql).fetchall(), key=repr) for sql in statements]


def chained(names):
    table = ROWS
    for name in names:
        table = (PLAIN | OTHER)[name](table)
    return table


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*PLAIN]), max_size=5))
def test_a_plain_chain_gives_the_rows_that_ibis_gives(names):
    table = chained(names)
    # Ibis makes a subquery of any later use of a grand total.
    assert "total" in names[:-1] or chain_query(table.op(), con.compiler) is not None
    ours, theirs = both_ways(table)
    assert ours == theirs


@pytest.mark.parametrize("name", OTHER)
def test_other_steps_are_left_to_ibis(name):
    table = chained(["swap", name, "compute"])
    assert chain_query(table.op(), con.compiler) is None
    ours, theirs = both_ways(table)
    assert ours == theirs


@pytest.mark.parametrize("name", PLAIN)
def test_a_limit_keeps_its_place_among_the_steps(name):
    ours, theirs = both_ways(PLAIN[name](chained(["filter"]).limit(3)).limit(20))
    assert ours == theirs


@pytest.mark.parametrize("name", ["swap", "filter", "compute", "group"])
def test_rows_come_in_the_order_asked_for(name):
    table = chained([name]).order_by(_.b.desc(), "a").limit(4)
    assert chain_query(table.op(), con.compiler) is not None
    rows = con.con.execute(compiled(table, con.compiler)).fetchall()
    assert rows == con.con.execute(ibis.to_sql(table)).fetchall()


def test_the_smaller_of_two_limits_holds():
    assert len(both_ways(ROWS.limit(2).limit(5))[0]) == 2


def test_hundreds_of_steps_do_not_overflow_the_stack():
    table = ROWS
    for _step in range(150):
        table = table.mutate(b=1)
    ours, theirs = both_ways(table)
    assert ours == theirs
