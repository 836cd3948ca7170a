import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr

import theseus_sql as ts

FORMULA = "y ~ plan * x + I(x^2) + log(z):new + I(x / z)"


def by_hand(frame, **shares):
    """The model matrix of FORMULA. `shares` stand in for the indicators."""
    plus, team = (shares.get(name, frame.plan == name) for name in ("plus", "team"))
    x, log, new = frame.x, np.log(frame.z), shares.get("new", frame.new) * 1.0
    columns = 1, plus, team, x, x**2, x / frame.z, plus * x, team * x, log * (1 - new), log * new
    return np.column_stack(np.broadcast_arrays(*columns)).astype(float)


def delta_method(fit, function):
    b, steps = fit.tidy().estimate.to_numpy(), 1e-4 * np.eye(len(fit.covariance))
    jacobian = np.array([(function(b + h) - function(b - h)) / 2e-4 for h in steps]).T
    return function(b), np.sqrt(np.diag(jacobian @ fit.covariance.to_numpy() @ jacobian.T))


def test_wooldridges_probit(route, mroz, mroz_formula):
    fit = ts.probit(mroz, mroz_formula)
    overall, at_mean = (fit.marginal_effects(at).set_index("term") for at in ("overall", "mean"))
    assert_allclose(overall.estimate[["educ", "exper"]], [0.039370, 0.025583], atol=5e-7)
    assert_allclose(at_mean.estimate[["educ", "exper"]], [0.04948, 0.03146], atol=5e-6)
    assert fit.marginal_effects().columns.tolist() == fit.tidy().columns.tolist()


@pytest.mark.parametrize("at", ["overall", "mean"])
def test_linear_terms_agree_with_statsmodels(at, visits):
    ours = ts.logit(visits, "y ~ x + z + k").marginal_effects(at)
    theirs = smf.logit("y ~ x + z + k", visits).fit(disp=0, tol=1e-12).get_margeff(at)
    assert_allclose(ours[["estimate", "std_error"]].T, [theirs.margeff, theirs.margeff_se], 1e-7)


@pytest.mark.parametrize(("link", "curve"), [("logit", expit), ("probit", ndtr)])
@pytest.mark.parametrize("at", ["overall", "mean"])
def test_effects_are_by_variable(link, curve, at, visits):
    fit = getattr(ts, link)(visits, FORMULA, unit="user")
    frame = visits if at == "overall" else visits.assign(x=visits.x.mean(), z=visits.z.mean())

    def effects(b):
        def mean(**changes):
            x = by_hand(frame.assign(**changes))
            return curve((x if at == "overall" else x.mean(axis=0)) @ b).mean()

        plans = [mean(plan=plan) - mean(plan="free") for plan in ("plus", "team")]
        slopes = [
            (mean(**{v: frame[v] + 1e-5}) - mean(**{v: frame[v] - 1e-5})) / 2e-5 for v in "xz"
        ]
        return np.array([*plans, *slopes, mean(new=True) - mean(new=False)])

    found = fit.marginal_effects(at)
    assert found.term.tolist() == ["planplus", "planteam", "x", "z", "newTRUE"]
    assert_allclose(found[["estimate", "std_error"]].T, delta_method(fit, effects), rtol=2e-5)


@pytest.mark.parametrize(
    "term", ["sqrt(z)", "exp(-z)", "abs(z - 2)", "pmin(z, 3)", "log10(z)", "I(2^z)", "I(z^1.5)"]
)
def test_slopes_of_functions(term, visits):
    fit = ts.logit(visits, f"y ~ {term}")
    up, down = (fit.predict(visits.assign(z=visits.z + h)).mean().execute() for h in (1e-6, -1e-6))
    assert fit.marginal_effects().estimate[0] == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_steps_and_infinite_slopes(visits):
    found = ts.logit(visits, "y ~ I(x > 0) + floor(z) + sqrt(k)").marginal_effects()
    assert found.term.tolist() == ["I(x > 0)TRUE", "floor(z)", "k"]
    assert found.estimate.isna().tolist() == [False, False, True]


def test_trials_weigh_as_the_rows_that_they_stand_for(visits):
    cells = visits.groupby(["plan", "k"], as_index=False).agg(y=("y", "sum"), n=("y", "size"))
    rows, summed = ts.logit(visits, "y ~ plan * k"), ts.logit(cells, "y / n ~ plan * k")
    for ask in (
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.marginal_effects("mean"),
        lambda fit: fit.partial_dependence("k").tidy(),
        lambda fit: fit.shap().importance,
        lambda fit: fit.roc().tidy(),
        lambda fit: fit.confusion().tidy(),
    ):
        pd.testing.assert_frame_equal(ask(rows), ask(summed), rtol=1e-9)


@pytest.mark.parametrize(
    ("column", "values"), [("x", None), ("z", [0.5, 4]), ("plan", None), ("new", [True])]
)
def test_partial_dependence(column, values, visits):
    fit = ts.logit(visits, FORMULA)
    found = fit.partial_dependence(column, values, n=5).tidy()
    assert len(found) == {"x": 5, "z": 2, "plan": 3, "new": 1}[column]

    def means(b):
        return np.array(
            [expit(by_hand(visits.assign(**{column: v})) @ b).mean() for v in found[column]]
        )

    assert_allclose(found[["estimate", "std_error"]].T, delta_method(fit, means), rtol=1e-6)


def test_partial_dependence_where_a_term_is_undefined_or_the_question_is_wrong(visits):
    fit = ts.logit(visits, "y ~ log(z) + plan")
    assert fit.partial_dependence("z", [-1, 1]).tidy().estimate.isna().tolist() == [True, False]
    for arguments, message in [
        (["x"], "not in the model"),
        (["plan", ["gold"]], "which plan never is"),
        (["z", ["a"]], "finite numbers"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            fit.partial_dependence(*arguments)


@pytest.mark.parametrize(("link", "curve"), [("logit", expit), ("probit", ndtr)])
def test_predictions_are_accurate_into_the_tails(link, curve, visits):
    fit = getattr(ts, link)(visits, "y ~ x")
    (a, b), eta = fit.tidy().estimate, np.linspace(-19, 19, 381)
    table = ts.table(pd.DataFrame({"x": (eta - a) / b}))
    found = table.select(p=fit.predict(table), eta=fit.predict(table, type="link")).execute()
    assert_allclose(found.eta, eta, atol=1e-13)
    assert_allclose(found.p, curve(eta), rtol=1e-12)


def test_no_prediction_for_a_null_or_a_new_category(visits):
    fit = ts.probit(visits, "y ~ x + plan")
    new = pd.DataFrame(
        {"x": [0, np.nan, 0, 0, 1e300], "plan": ["free", "free", "gold", None, "team"]}
    )
    assert fit.predict(new).execute().isna().tolist() == [False, True, True, True, False]
    with pytest.raises(ts.InputError, match="x is text here but was a number"):
        fit.predict(new.astype(str))


@pytest.mark.parametrize(("link", "curve"), [("logit", expit), ("probit", ndtr)])
@pytest.mark.parametrize(("outcome", "weight"), [("y", None), ("wins / tries", "tries")])
@pytest.mark.parametrize(
    ("column", "values"),
    [("x", [-40.0, -1.0, 0.3, 9.0]), ("x", [0.0, 1e6]), ("z", [0.01, 5.0]), ("user", [0, 7, 59])],
)
def test_an_additive_variable_against_every_row(
    link, curve, outcome, weight, column, values, visits
):
    fit = getattr(ts, link)(visits, f"{outcome} ~ x + log(z) + I(z^2) + factor(user)")

    def means(b):
        frames = (visits.assign(**{column: value}) for value in values)
        etas = (
            b[0] + b[1] * f.x + b[2] * np.log(f.z) + b[3] * f.z**2 + np.append(0, b[4:])[f.user]
            for f in frames
        )
        return np.array([np.average(curve(eta), weights=visits.get(weight)) for eta in etas])

    found = fit.partial_dependence(column, values).tidy()
    expected, errors = delta_method(fit, means)
    assert_allclose(found.estimate, expected, rtol=0, atol=1e-12)
    assert_allclose(found.std_error, errors, rtol=1e-4, atol=1e-11)


@pytest.mark.parametrize("term", ["z", "log(z)", "sqrt(z)", "I(x / z)", "I(coalesce(z, 1))"])
def test_nan_is_null_in_every_question(route, term, visits):
    holes = visits.assign(z=visits.z.mask(visits.k == 0))
    nan = pa.table(holes).set_column(2, "z", pa.array(holes.z.to_numpy()))
    assert nan["z"].null_count == 0

    def answers(data):
        fit = ts.logit(data, f"y ~ plan + {term}")
        tables = fit.tidy(), fit.marginal_effects(), fit.partial_dependence("plan").tidy()
        numbers = fit.rows, fit.roc().auc, fit.predict().mean().execute(), fit.shap().base_value
        return np.concatenate([numbers, *(table.estimate for table in tables)])

    assert_allclose(answers(nan), answers(holes), rtol=1e-8)
