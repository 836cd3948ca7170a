import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import theseus_sql as ts
from tests.builders import by_label, halves


def sizes(values, **options):
    return by_label(halves(values).table("v", continuous=ts.continuous_config(**options)), "n1")


def described(label, values):
    """How many values a label describes, read as a person would read it."""
    if not (found := re.fullmatch(r"([\[(])(.*),(.*)([\])])", label)):
        return np.isnan(values).sum() if label == "(Missing)" else (values == float(label)).sum()
    low, high = float(found[2]), float(found[3])
    above = values >= low if found[1] == "[" else values > low
    return (above & (values <= high if found[4] == "]" else values < high)).sum()


SHAPES = {
    "normal": lambda r, n: r.normal(size=n),
    "tenths": lambda r, n: r.integers(0, 30, n) / 10,
    "long tail": lambda r, n: r.lognormal(0, 6, n),
    "outlier": lambda r, n: np.append(r.random(n), 1e300),
    "zeros": lambda r, n: r.exponential(50, n).round() * (r.random(n) < 0.3),
    "years": lambda r, n: r.integers(1990, 2025, n) * 1.0,
    "latitudes": lambda r, n: r.normal(40.7, 0.05, n),
    "tiny": lambda r, n: r.normal(0, 1e-12, n),
    "odd": lambda r, n: np.append(r.normal(size=n), [np.inf, -np.inf, np.nan]),
}


@settings(max_examples=80)
@given(
    st.sampled_from(sorted(SHAPES)),
    st.integers(0, 99),
    st.sampled_from([15, 400]),
    st.integers(2, 14),
    st.sampled_from(["count", "width", "rate"]),
    st.booleans(),
)
def test_each_bin_holds_the_rows_that_its_label_describes(shape, seed, rows, n, split, pretty):
    values = SHAPES[shape](np.random.default_rng(seed), rows)
    found = sizes(values, n=n, split=split, pretty=pretty)
    assert found == {label: described(label, values) for label in found}
    assert sum(found.values()) == len(values) and len(found) <= n + 1


def test_plain_edges_are_numpy_quantiles_even_if_the_first_rows_mislead():
    values = np.sort(np.random.default_rng(0).lognormal(0, 3, 120_001))
    edges = [float(label[:-1].split(",")[1]) for label in sizes(values, n=7, pretty=False)]
    np.testing.assert_allclose(edges, np.quantile(values, np.arange(1, 8) / 7), rtol=1e-14)


@pytest.mark.parametrize("rows", [2000, 90_000])
@pytest.mark.parametrize("shape", ["normal", "long tail", "outlier", "latitudes", "tiny"])
def test_many_plain_edges_are_numpy_quantiles(shape, rows):
    values = SHAPES[shape](np.random.default_rng(1), rows)
    found = sizes(values, n=23, pretty=False)
    edges = [float(label[:-1].split(",")[1]) for label in found]
    both_groups = np.tile(values, 2)
    np.testing.assert_allclose(edges, np.quantile(both_groups, np.arange(1, 24) / 23), rtol=1e-11)
    assert found == {label: described(label, values) for label in found}


@pytest.mark.parametrize("start, width", [(0, 10**9), (2**62, 10**15), (-(2**62), 2**63)])
def test_far_apart_whole_numbers_fill_bins_evenly(start, width):
    values = np.random.default_rng(2).integers(start, start + width, 3000)
    assert [*sizes(values, n=10, pretty=False).values()] == [300] * 10


def test_the_first_edge_rounds_down():
    found = sizes(np.arange(1000) % 800 + 116)
    assert next(iter(found)).startswith("[110,") and sum(found.values()) == 1000


def test_a_value_that_fills_a_bin_gets_its_own():
    assert sizes([0] * 95 + [1, 2, 3, 4, 5], n=4)["0"] == 95


@pytest.mark.parametrize("offset", [1.7e9, 1_700_000_000, 2**62, np.uint64(2**63)])
def test_an_offset_does_not_merge_bins(offset):
    assert [*sizes(offset + np.arange(20).astype(type(offset)), n=4).values()] == pytest.approx(
        [5] * 4, abs=1
    )


def test_few_values_are_subgroups_themselves():
    assert sizes([True, False, True]) == {"False": 1, "True": 2}
    assert sizes([7.0] * 4) == {"7": 4}
    assert sizes([1, np.inf, 2.5]) == {"1": 1, "2.5": 1, "inf": 1}
    assert sizes(np.array([0.3, 0.1], np.float32)) == {"0.1": 1, "0.3": 1}
    assert sizes([np.nan] * 3) == {"(Missing)": 3}


def test_values_outside_the_breaks_get_bins():
    expected = {"[-inf,0)": 1, "[0,0.3]": 2, "(0.3,1]": 1, "(1,inf]": 1}
    assert sizes([-1, 0, 0.3, 0.1 + 0.2, 2], breaks=[0, 0.3, 1]) == expected
    decimals = pd.arrays.ArrowExtensionArray(pa.array([Decimal("0.30"), Decimal("0.31")]))
    assert sizes(decimals, breaks=[0, 0.3, 1]) == {"[0,0.3]": 1, "(0.3,1]": 1}


def test_the_rate_split_finds_where_the_rate_steps():
    values = np.arange(1000) % 100
    config = ts.continuous_config(n=3, split="rate")
    table = halves(values, y=(values > 20) & (values <= 70)).table("v", continuous=config)
    assert table["rate1"].round(1).tolist() == [0, 1, 0]


def test_numbers_can_be_categories():
    assert len(halves(np.arange(30)).table("v", continuous=False)) == 30


@pytest.mark.parametrize(
    "days, grain, first, count",
    [(9, None, "2024-01-01", 9), (60, None, "Week of 2024-01-01", 9), (200, None, "2024-01", 7)]
    + [(700, None, "2024-Q1", 8), (60, "day", "2024-01-01", 60), (400, "year", "2024", 2)],
)
def test_dates_get_a_calendar_grain(days, grain, first, count):
    found = sizes(pd.date_range("2024-01-01 23:00", periods=days), grain=grain)
    assert (next(iter(found)), len(found), sum(found.values())) == (first, count, days)


def test_zoned_times_are_cut_in_utc_and_it_is_said():
    table = halves(pd.date_range("2024-01-01 08:00", periods=2, freq="2h", tz="Asia/Tokyo")).table(
        "v"
    )
    assert table["v"].tolist() == ["2023-12-31", "2024-01-01"]
    assert "Days begin at midnight UTC." in table.attrs["notes"]


@pytest.mark.parametrize(
    "options",
    [
        {"n": 0},
        {"n": 1001},
        {"split": "equal"},
        {"breaks": [2, 1]},
        {"breaks": [dt.date.today()]},
        {"breaks": [0, np.nan]},
    ],
)
def test_a_bad_configuration_names_its_argument(options):
    with pytest.raises(ts.InputError, match=f"^{next(iter(options))}="):
        ts.continuous_config(**options)
