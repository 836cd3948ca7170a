import datetime as dt
import json

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from ibis import _

import theseus_sql as ts
from tests.builders import brute_force, by_label, rows, ship, statements

ON_TIME = "arr_delay <= 15"


@pytest.fixture(scope="module")
def months(flights):
    return ts.compare(flights, ON_TIME, by="month", groups=(11, 12))


def test_flights_by_origin(months, flights):
    assert (months.rate1, months.rate2) == pytest.approx((0.8264803, 0.6738712), abs=1e-7)
    expected = {"EWR": -0.071861, "JFK": -0.050258, "LGA": -0.030491}
    assert by_label(months.table("origin")) == pytest.approx(expected, abs=1e-6)
    on_counts = ts.compare(flights, ON_TIME, by="month", weights="counts").table("origin")
    assert on_counts["contrib"].tolist() == pytest.approx(
        [-0.071873, -0.050249, -0.030487], abs=1e-6
    )
    assert months.excluded[["group", "rows"]].values.tolist() == [["11", 297], ["12", 1115]]
    assert "1,115 rows of month 12" in repr(months.table("origin"))


R_CALLS = {
    "origin": ("origin", {}),
    "carrier": ("carrier", {}),
    "carrier_n6": ("carrier", {"n": 6}),
    "dest": ("dest", {}),
    "dep_delay": ("dep_delay", {}),
    "dep_delay_n3": ("dep_delay", {"continuous": ts.continuous_config(n=3)}),
    "dep_delay_width5": ("dep_delay", {"continuous": ts.continuous_config(n=5, split="width")}),
    "dep_delay_breaks": (
        "dep_delay",
        {"continuous": ts.continuous_config(breaks=[-np.inf, -4, 4, np.inf])},
    ),
}


def test_every_table_of_r_theseusplot(flights, data_dir):
    """R: create_ship(november, december, y = on_time)$table(column, ...)."""
    theirs = json.loads((data_dir / "theseusplot_r.json").read_text())
    assert set(theirs) == set(R_CALLS)
    counts = ts.compare(flights, ON_TIME, by="month", weights="counts")
    for key, (column, options) in R_CALLS.items():
        ours = counts.table(column, **options).set_index(column)
        expected = pd.DataFrame(theirs[key])
        labels = expected["subgroup"].str.replace(r" ?Inf", "inf", regex=True)
        labels = labels.str.replace("other attributes", "other subgroups")
        assert sorted(labels) == sorted(ours.index), key
        sums = ["n1", "n2", "x1", "x2"]
        assert ours.loc[labels, sums].values.tolist() == expected[sums].values.tolist()
        np.testing.assert_allclose(ours.loc[labels, "contrib"], expected["contrib"], atol=2e-4)


@pytest.mark.parametrize(
    "case, weights, expected",
    [
        ("A 5/10, B 5/10 -> A 8/10, B 2/10", "shares", [0.15, -0.15]),
        (
            "A 38/50, B 8/50, C 9/10 -> A 5/50, B 8/10, C 37/50",
            "shares",
            [-0.315238, 0.188225, 0.081558],
        ),
        ("A 80/100, B 20/100 -> A 160/200, B 40/200", "shares", [0, 0]),
        ("A 5/10 -> A 8/10, C 0/10", "shares", [0.183333, -0.283333]),
        ("A 5/10 -> A 8/10, C 0/10", "counts", [0.225, -0.325]),
        ("A 3/20, B 7/20 -> A 0/10, B 3/20, C 11/20", "shares", [-0.002130, -0.095137, 0.127266]),
        ("A 3/20, B 7/20 -> A 0/10, B 3/20, C 11/20", "counts", [-0.013333, -0.093333, 0.136667]),
        ("A 5/10 -> B 8/10", "shares", [0.15, 0.15]),
    ],
)
def test_cases_that_approximations_get_wrong(case, weights, expected):
    table = ship(case, weights=weights).table("k").sort_values("k")
    assert table["contrib"].tolist() == pytest.approx(expected, abs=1e-6)


def test_a_new_subgroup_at_the_same_rate_does_nothing():
    table = ship("A 5/10 -> A 5/10, C 5/10").table("k")
    assert table[["contrib", "rate_effect", "mix_effect"]].abs().max().max() < 1e-12


def test_simpson_reversal_is_split_and_said():
    table = ship("A 72/90, B 2/10 -> A 9/10, B 27/90").table("k")
    effects = table[["contrib", "rate_effect", "mix_effect"]]
    np.testing.assert_allclose(effects, [[-0.19, 0.05, -0.24]] * 2)
    assert "rose in every subgroup, yet the total fell" in table.attrs["notes"][0]


def test_groups_that_share_no_subgroup_get_a_note_and_no_interval():
    table = ship("A 5/10 -> B 8/10").table("k")
    assert "No subgroup is shared" in table.attrs["notes"][0]
    assert table["std_error"].isna().all()


@pytest.mark.parametrize("first", ["A", dt.date(2024, 1, 1), 3, True, 0.5])
def test_null_is_a_subgroup(first):
    sides = [rows(text) for text in ("A 5/10, NULL 2/10", "A 5/10, NULL 8/10")]
    sides = [pa.table({"k": [first] * 10 + [None] * 10, "y": side["y"]}) for side in sides]
    expected = {str(first): 0, "(Missing)": 0.3}
    assert by_label(ts.create_ship(*sides).table("k")) == pytest.approx(expected)


def test_text_that_looks_missing_stays_apart():
    table = ship("(Missing) 1/10, NULL 2/10,  5/10 -> (Missing) 3/10, NULL 8/10,  5/10").table("k")
    assert by_label(table, "x2") == {"(Missing)": 8, '"(Missing)"': 3, '""': 5}


def test_other_holds_the_sums_of_the_rest():
    both = ship("A 0/10, B 5/10, C 5/10 -> A 10/10, B 10/20, C 15/30")
    table = both.table("k", n=2)
    assert table[["k", "n1", "n2"]].values.tolist() == [
        ["A", 10, 10],
        ["Sum of 2 other subgroups", 20, 50],
    ]
    assert table["contrib"].sum() == pytest.approx(both.change)
    assert len(both.table("k", n=3)) == 3 and len(both.table("k", n=1)) == 1


def test_duplicating_one_group_changes_nothing():
    first, second = rows("A 38/50, B 8/50, C 9/10"), rows("A 5/50, B 8/10, D 37/50")
    once, thrice = (ts.create_ship(first, pd.concat([second] * i)).table("k") for i in (1, 3))
    columns = ["k", "contrib", "rate_effect", "mix_effect", "rate1", "rate2"]
    pd.testing.assert_frame_equal(once[columns], thrice[columns])


def test_a_ratio_of_sums_against_brute_force():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"g": random.integers(2, size=300), "k": random.choice([*"abcd"], 300)})
    data = data.assign(cost=random.normal(3, 4, 300), weight=random.random(300) * 2)
    sums = data.pivot_table(["cost", "weight"], "k", "g", "sum")
    table = ts.compare(data, "cost / weight", "g").table("k").sort_values("k")
    np.testing.assert_allclose(
        table["contrib"], brute_force(sums["cost"], sums["weight"], "shares")
    )


@pytest.mark.parametrize(
    "metric", ["clicks / pageviews * 100", "100 * clicks / pageviews", _.clicks / _.pageviews * 100]
)
def test_a_constant_factor_keeps_a_ratio_of_sums(data_dir, metric):
    scaled = ts.compare(data_dir / "experiment.csv", metric, by="group")
    assert scaled.rate1 == pytest.approx(39.16, abs=0.005) and not scaled.scale.percent


def test_a_large_offset_costs_no_digits():
    first, second = rows("A 5/10, B 2/10"), rows("A 8/10, B 3/20")
    plain, offset = (ts.create_ship(first, second, y).table("k") for y in ("y", "y + 1e9"))
    np.testing.assert_allclose(
        offset[["contrib", "std_error"]], plain[["contrib", "std_error"]], rtol=1e-6
    )


def test_an_ordered_category_keeps_its_order_with_missing_last():
    sides = rows("mid 1/10, high 2/10, low 3/10"), rows("high 9/10, NULL 1/2, low 3/10, mid 4/10")
    order = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    table = ts.create_ship(*(side.astype({"k": order}) for side in sides)).table("k")
    assert table["k"].tolist() == ["low", "mid", "high", "(Missing)"]


def test_crossed_columns_agree_with_pandas(months, flights):
    table = months.table(
        ["origin", "hour < 12", "dep_delay"], continuous=ts.continuous_config(breaks=[0])
    )
    data = flights.filter(_.arr_delay.notnull(), _.month == 12).to_pandas()
    sizes = data.groupby(["origin", data["hour"] < 12, data["dep_delay"] > 0]).size()
    assert sorted(table["n2"]) == sorted(sizes)
    assert set(table["dep_delay"]) == {"[-inf,0]", "(0,inf]"}
    assert table["contrib"].sum() == pytest.approx(months.change, abs=1e-12)


@pytest.mark.parametrize("name", ["n1", "contrib", "x", "g", "k0", "N", "rows", "status"])
def test_no_column_name_clashes(name):
    sides = [rows(text).rename(columns={"k": name}) for text in ("A 5/10, B 1/5", "A 8/10, B 1/5")]
    table = ts.create_ship(*sides).table(name)
    assert table.columns[0] == ("subgroup" if name in ("n1", "contrib") else name)
    assert by_label(table) == pytest.approx({"A": 0.2, "B": 0})


def test_every_kind_of_data_gives_the_same_table(tmp_path):
    first, second = rows("A 38/50, B 8/50, NULL 9/10"), rows("A 5/50, B 8/10, NULL 37/50")
    first.to_parquet(tmp_path / "first.parquet")
    second.to_csv(tmp_path / "second.csv", index=False)
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        con.execute("CREATE TABLE t AS FROM second")
    one, other = (ibis.duckdb.connect().create_table("t", side) for side in (first, second))
    pairs = [
        (pl.from_pandas(first), pa.Table.from_pandas(second)),
        (str(tmp_path / "fir*.parquet"), tmp_path / "second.csv"),
        (first, ts.table("t", db=tmp_path / "shop.duckdb")),
        (one, other),
    ]
    for pair in pairs:
        pd.testing.assert_frame_equal(
            ts.create_ship(*pair).table("k"), ts.create_ship(first, second).table("k")
        )


def test_filter_drills_down(months, flights):
    inside = months.filter("origin = 'EWR'").filter(_.hour > 12)
    direct = ts.compare(flights.filter(_.origin == "EWR", _.hour > 12), ON_TIME, by="month")
    pd.testing.assert_frame_equal(inside.table("carrier"), direct.table("carrier"))
    assert inside.rate1 != months.rate1


def test_a_result_is_fetched_once_and_printing_fetches_nothing(flights):
    with statements() as seen:
        fresh = ts.compare(flights, ON_TIME, by="month", groups=(11, 12))
        repr(fresh)
        assert not seen
        edited = fresh.table("carrier")
        edited.loc[0, "contrib"] = 99
        assert fresh.table("carrier", n=3)["contrib"][0] < 0
        fresh.plot("carrier"), fresh.rate1, fresh.excluded, fresh.test(), repr(fresh)
    ((size, _, statement),) = seen
    assert size < 70 and "tailnum" not in statement and "*" not in statement.replace("COUNT(*)", "")


@pytest.mark.parametrize("column", ["carrier", "dep_delay", "date", ["origin", "hour"]])
def test_the_sql_can_be_handed_back(months, flights, column):
    sums = ibis.get_backend(flights).con.execute(months.sql(column)).to_arrow_table()
    again = ts.compare(sums, "x / n", "group_label", ("11", "12"), binomial=True)
    ours, theirs = months.table(column), again.table(column)
    keys = ours.columns[: ours.columns.get_loc("contrib")].tolist()
    pd.testing.assert_frame_equal(*(t.sort_values(keys, ignore_index=True) for t in (ours, theirs)))


def test_too_many_subgroups_are_refused():
    many = ibis.duckdb.connect().sql(
        "SELECT 'u' || i AS k, i % 2 AS g, 1 AS y FROM range(1000001) t(i)"
    )
    with pytest.raises(ts.DataError, match="more than 1,000,000 subgroups; use a coarser"):
        ts.compare(many, "y", "g", (0, 1)).table("k")


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ("flag", {}),
        ("flag", {"missing": "zero"}),
        ("visits", {}),
        ("flag / visits", {"missing": "drop"}),
        ("flag / (visits + 1)", {"missing": "drop", "binomial": True}),
    ],
)
def test_a_table_is_the_same_whether_asked_for_first_or_later(y, options):
    random = np.random.default_rng(0)
    sizes = {"g": 2, "a": 3, "b": 4, "flag": 2, "visits": 5}
    data = pd.DataFrame({name: random.integers(size, size=600) for name, size in sizes.items()})
    data = data.astype("Int64").mask(random.random(data.shape) < 0.1)
    first, later = (ts.compare(data, y, "g", (0, 1), **options) for _ in range(2))
    later.table("a")
    pd.testing.assert_frame_equal(first.table("b"), later.table("b"))


@pytest.mark.parametrize("unit", [None, "user"])
@pytest.mark.parametrize("most", [1, 4])
@pytest.mark.parametrize("types", [(bool, int), (bool, float), (int, float)])
@pytest.mark.parametrize("order", [1, -1])
def test_the_two_tables_may_hold_the_outcome_in_different_types(types, most, unit, order):
    random = np.random.default_rng(0)
    sides = [
        pd.DataFrame(
            random.integers([2, 3, 99, top + 1], size=(500, 4)), columns=[*"ab", "user", "y"]
        )
        for top in (1, most)
    ]
    mixed, alike = (
        ts.create_ship(
            *[d.astype({"y": k}) for d, k in zip(sides, kinds, strict=True)][::order], unit=unit
        )
        for kinds in (types, (float, float))
    )
    for column in "ab":
        pd.testing.assert_frame_equal(mixed.table(column), alike.table(column))
    assert str(mixed.test()) == str(alike.test())


@pytest.mark.parametrize("unit", [None, "user"])
def test_a_subgroup_whose_rows_are_all_left_out_has_no_row(unit):
    frame = pd.DataFrame(
        {
            "period": ["before", "after"] * 4 + [None],
            "user": [1, 2, 3, 4, 5, 6, 7, None, 9],
            "y": [1, 0, 0, 1, None, None, 1, None, None],
            "first": [*"aabbccacc"],
            "second": [*"xxyyzzxzz"],
        }
    )
    found = ts.compare(frame, "y", by="period", unit=unit)
    assert sorted(found.table("first")["first"]) == ["a", "b"]
    assert sorted(found.table("second")["second"]) == ["x", "y"]
    assert sorted(found.excluded["rows"]) == ([1, 1, 1, 1] if unit else [1, 1, 2])
