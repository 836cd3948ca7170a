import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import theseus_sql as ts


def test_mroz(route, mroz, mroz_formula):
    fit = ts.logit(mroz, mroz_formula)
    assert fit.roc().auc == pytest.approx(0.8014378, abs=1e-7)
    found = fit.confusion()
    assert (found.true_negatives, found.false_negatives) == (207, 81)
    assert (found.false_positives, found.true_positives) == (118, 347)
    assert found.matrix.loc[0, 1] == 118 and found.accuracy == 554 / 753


@pytest.mark.parametrize("terms", ["x + z", "plan + k", "I(z > 2)", "tries", "1"])
def test_held_out_rows_against_every_pair_and_every_threshold(terms, visits):
    fit, held = ts.probit(visits[:600], f"y ~ {terms}"), visits[600:]
    score = fit.predict(held).execute().to_numpy()
    wins, losses = score[held.y == 1], score[held.y == 0]
    roc = fit.roc(held)
    assert roc.auc == pytest.approx((np.sign(wins[:, None] - losses).mean() + 1) / 2, abs=1e-12)
    best = min((wins < cut).mean() + (losses >= cut).mean() for cut in score) / 2
    assert roc.balanced_error == pytest.approx(best, abs=1e-12)
    assert fit.confusion(roc.threshold, held).balanced_error == pytest.approx(best, abs=1e-12)
    curve = roc.tidy()
    rates = [[(losses >= cut).mean(), (wins >= cut).mean()] for cut in curve.threshold]
    assert_allclose(curve.iloc[:, 1:], rates, atol=1e-12)
    assert "300 held-out rows" in repr(roc)


def test_held_out_rows_that_cannot_be_scored_are_counted(visits):
    fit, held = ts.logit(visits, "y ~ x + plan"), visits[:100].copy()
    held.loc[:2, "x"], held.loc[10:11, "plan"] = np.nan, "gold"
    found = fit.confusion(data=held)
    assert found.matrix.to_numpy().sum() == 95
    assert dict(found.excluded.values) == {
        "x is NULL": 3,
        "plan has a value that the fit did not see": 2,
    }
    with pytest.raises(ts.DataError, match="no ROC curve"):
        fit.roc(held[held.y == 1])
    with pytest.raises(ts.InputError, match="threshold=50"):
        fit.confusion(50)


def test_a_weak_model_has_a_smooth_curve():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40_000), "y": rng.integers(2, size=40_000)})
    assert len(ts.logit(frame, "y ~ x").roc().tidy()) > 200
