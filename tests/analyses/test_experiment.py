import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import theseus_sql as ts
from tests.builders import statements

METRICS = {"ctr": "y", "spend": "spend / items"}


@pytest.fixture(scope="module")
def events():
    data, random = ts.datasets.simulate(900, seed=3), np.random.default_rng(0)
    arm = np.array(["control", "blue", "red"])[data["user_id"] % 3]
    return data.assign(
        arm=arm,
        device=random.choice(["ios", "web", None], len(data)),
        items=random.integers(0, 4, len(data)),
        spend=random.exponential(5, len(data)) + 2 * (arm == "red"),
    )


@pytest.mark.parametrize("shared", [False, True])
def test_each_row_is_the_two_group_test(events, shared):
    unit = "user_id % 400" if shared else "user_id"
    tidy = ts.experiment(events, METRICS, "arm", unit, segment="device").tidy()
    assert len(tidy) == 2 * 2 * 4
    for row in tidy.itertuples():
        inside = events["device"].fillna("(Missing)") == row.segment
        data = events if row.segment == "(All)" else events[inside]
        test = ts.deltatest(data, METRICS[row.metric], "arm", ("control", row.arm), unit)
        assert (row.estimate, row.std_error) == pytest.approx((test.estimate, test.std_error))


def test_one_pass_gives_adjusted_p_values_and_the_detectable_effect(events):
    with statements() as seen:
        result = ts.experiment(events, METRICS, "arm", "user_id")
    assert sum("user_id" in statement for *_, statement in seen) == 1
    tidy = result.tidy()
    assert tidy["p_adjusted"].min() == pytest.approx(4 * tidy["p_value"].min())
    assert tidy.loc[tidy["significant"], ["metric", "arm"]].values.tolist() == [["spend", "red"]]
    np.testing.assert_allclose(tidy["mde"], tidy["std_error"] * norm.ppf([0.975, 0.8]).sum())
    assert result.arms["units"].tolist() == [300] * 3 and result.sample_ratio_p_value == 1


def test_a_wrong_split_is_the_first_thing_said(events):
    data = events[(events["arm"] != "red") | (events["user_id"] % 2 == 0)]
    assert (
        ts.experiment(data, "y", "arm", "user_id").sentences[0].startswith("Sample-ratio mismatch")
    )
    planned = ts.experiment(
        data, "y", "arm", "user_id", expected={"control": 2, "blue": 2, "red": 1}
    )
    assert planned.sample_ratio_p_value == 1


def test_an_arm_missing_from_a_segment_gives_no_estimate(events):
    data = events[(events["arm"] != "red") | (events["device"] != "ios")]
    result = ts.experiment(data, "y", "arm", "user_id", segment="device")
    assert result.tidy().query("segment == 'ios'")["estimate"].isna().tolist() == [False, True]
    assert "y in ios: There is no estimate, since red has no rate." in result.notes


def test_many_metrics_are_split_over_statements(events):
    metrics = {f"m{i}": f"items > {i % 3}" for i in range(130)}
    tidy = ts.experiment(events, metrics, "arm", "user_id").tidy().set_index(["metric", "arm"])
    np.testing.assert_allclose(tidy.loc["m129", "std_error"], tidy.loc["m0", "std_error"])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"by": "device"}, "not clear which is the control"),
        ({"control": "green"}, "'green' is not an arm"),
        ({"by": "user_id"}, "2 to 50 arms"),
        ({"expected": {"control": 1}}, "a share above 0 for each arm"),
        ({"segment": "CAST(session_id AS TEXT)"}, "more than 1,000 values"),
        ({"metrics": ["y"] * 201}, "give 1 to 200"),
        ({"covariate": {"other": "y_before"}}, "'other' is not a metric"),
        ({"cap": 0}, "a quantile such as 0.99"),
    ],
)
def test_bad_arguments(events, options, message):
    with pytest.raises(ts.TheseusError, match=message):
        ts.experiment(events, **{"metrics": METRICS, "by": "arm", "unit": "user_id", **options})


def test_aa_splits_come_from_one_query_and_expose_the_plain_test():
    data = ts.datasets.simulate(2000, user_sd=0.25)
    users = data.groupby("user_id", as_index=False)["y"].agg(clicks="sum", views="size")
    with statements() as seen:
        test = ts.aa_test(data, "y", "user_id", n_splits=2000)
    assert len(seen) == 1
    assert 0.035 < np.mean(test.p_values < 0.05) < 0.065 < 0.2 < np.mean(test.naive_p_values < 0.05)
    again = ts.aa_test(users, "clicks / views", "user_id", n_splits=2000)
    pd.testing.assert_frame_equal(again.tidy(), test.tidy())
    assert ts.aa_test(data, "y", "user_id", 5, seed=1).p_values[0] != test.p_values[0]


@pytest.mark.parametrize("level, column", [("user", "user_id"), ("session", "session_id")])
def test_the_simulator_randomises_where_it_says(level, column):
    data = ts.datasets.simulate(4000, randomise=level, outcome="normal", effect=0.3, effect_sd=0.2)
    assert data.groupby(column)["group"].nunique().max() == 1
    assert data.groupby("group")["y"].mean().diff().iloc[1] == pytest.approx(0.3, abs=0.04)
    assert len(data) == pytest.approx(4000 * 9, rel=0.05)
    pd.testing.assert_frame_equal(ts.datasets.simulate(50), ts.datasets.simulate(50))


@pytest.mark.parametrize(("users", "left_out"), [([1, 2], [2]), ([1, None], [1, 1])])
def test_random_splits_count_the_rows_left_out(users, left_out):
    frame = pd.DataFrame({"user": [*range(20), *users], "y": [*range(20), None, None]})
    assert ts.aa_test(frame, "y", "user", 10).excluded["rows"].tolist() == left_out
