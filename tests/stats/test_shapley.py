import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.builders import brute_force
from theseus_sql import DataError
from theseus_sql.stats.shapley import contributions

sizes = st.sampled_from([0, 1, 2, 7, 10, 300, 1000, 10_000])
subgroup = st.tuples(sizes, sizes, st.floats(0, 1), st.floats(0, 1))


@st.composite
def tables(draw):
    drawn = np.array(draw(st.lists(subgroup, min_size=1, max_size=5)))
    n = drawn[:, :2] * [1, draw(st.sampled_from([1, 3, 1000]))]
    assume(n.sum(axis=0).all())
    return np.round(n * drawn[:, 2:]), n


@settings(max_examples=250)
@given(tables(), st.sampled_from(["shares", "counts"]))
def test_equals_brute_force(table, weights):
    found = contributions(*table, weights).contrib
    np.testing.assert_allclose(found, brute_force(*table, weights), rtol=0, atol=1e-9)


@given(tables(), st.sampled_from(["shares", "counts"]))
def test_swapping_the_groups_negates_everything(table, weights):
    x, n = table
    there, back = contributions(x, n, weights), contributions(x[:, ::-1], n[:, ::-1], weights)
    for name in ("contrib", "rate_effect", "mix_effect"):
        np.testing.assert_allclose(getattr(there, name), -getattr(back, name), atol=1e-10)


@pytest.mark.parametrize("weights", ["shares", "counts"])
@pytest.mark.parametrize("ratio", [1, 1000])
def test_many_subgroups_sum_to_the_change(weights, ratio):
    random = np.random.default_rng(0)
    n = np.floor(random.lognormal(1, 2, (3000, 2))) * [1, ratio]
    x = random.binomial(n.astype(int), [0.3, 0.4])
    change = np.diff(x.sum(axis=0) / n.sum(axis=0))[0]
    assert contributions(x, n, weights).contrib.sum() == pytest.approx(change, abs=1e-11)


@pytest.mark.parametrize("weights", ["shares", "counts"])
@pytest.mark.parametrize("gap", [15, 300])
def test_equals_the_sum_over_subsets_where_the_nodes_are_too_few_to_be_exact(weights, gap):
    n = np.column_stack([np.full(14, 400), 400 + gap * np.tile([1, -1], 7)])
    x = np.random.default_rng(0).integers(n)
    subsets = np.arange(2**14)
    sides = (subsets[:, None] >> np.arange(14)) & 1
    rates = x[np.arange(14), sides].sum(axis=1) / n[np.arange(14), sides].sum(axis=1)
    chances = np.array([1 / (14 * math.comb(13, size)) for size in range(14)])
    wanted = []
    for j in range(14):
        others = subsets[sides[:, j] == 0]
        gains = rates[others | 1 << j] - rates[others]
        wanted.append(chances[sides[others].sum(axis=1)] @ gains)
    np.testing.assert_allclose(contributions(x, n, weights).contrib, wanted, rtol=0, atol=1e-12)


def test_a_numerator_without_a_denominator_has_no_rate():
    x, n = np.array([[5.0, 8], [3, 1]]), np.array([[10.0, 10], [0, 10]])
    found = contributions(x, n)
    np.testing.assert_allclose(found.contrib, brute_force(x, n, "shares"), atol=1e-12)
    assert np.isnan([found.rate_effect[1], found.mix_effect[1]]).all()
    with pytest.raises(DataError, match="share no subgroup"):
        contributions(x, np.array([[10.0, 0], [0, 10]]))
