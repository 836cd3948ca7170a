"""A ship or a fit parses a large CSV file for its first question, and at most once more."""

import numpy as np
import pandas as pd
import pytest
from ibis import _

import theseus_sql as ts
from theseus_sql.sources import texts


@pytest.fixture
def path(tmp_path):
    random, size = np.random.default_rng(0), 30_000
    rows = {
        "id": np.arange(size),
        "period": random.choice(["after", "before"], size),
        "y": random.integers(2, size=size),
        "region": random.choice(["east", "west", "north"], size),
        "plan": random.choice(["free", "paid"], size),
        "spend": random.lognormal(size=size).round(2),
        "day": np.datetime64("2024-01-01") + random.integers(14, size=size),
    }
    pd.DataFrame(rows).to_csv(tmp_path / "events.csv", index=False)
    return tmp_path / "events.csv"


@pytest.fixture
def parses(monkeypatch):
    """For each parse so far, whether it was asked for every column."""
    seen, store = [], texts.store

    def watched(cells, label, shown, options):
        seen.append(options.words is None)
        return store(cells, label, shown, options)

    monkeypatch.setattr(texts, "store", watched)
    return seen


QUESTIONS = {
    "table": lambda ship: ship.table(["region", "spend"]),
    "expression": lambda ship: ship.table(_.spend > 1),
    "filters": lambda ship: ship.filter("spend > 1").filter("plan = 'free'").table("day"),
    "test": lambda ship: ship.test().tidy(),
    "rank": lambda ship: ship.rank(),
    "some ranks": lambda ship: ship.rank(["plan", "day"]),
    "drivers": lambda ship: ship.drivers(["plan", "spend"]),
}


@pytest.mark.parametrize("first", QUESTIONS)
def test_every_answer_is_that_of_the_whole_file(path, parses, first):
    ship, known = (
        ts.compare(data, "y", "period") for data in (path, pd.read_csv(path, parse_dates=["day"]))
    )
    pd.testing.assert_frame_equal(QUESTIONS[first](ship), QUESTIONS[first](known))
    assert parses == [first in ("rank", "expression")]
    for ask in QUESTIONS.values():
        pd.testing.assert_frame_equal(ask(ship), ask(known))
    assert parses in ([True], [False, True])


def test_a_question_on_the_same_columns_parses_nothing(path, parses):
    ship = ts.compare(path, "y", "period")
    ship.table("region")
    ship.filter("region <> 'east'").table("region", n=2)
    assert ship.headline()
    assert parses == [False]


def test_two_ships_of_one_file_share_its_parse(path, parses):
    assert ts.create_ship(path, path).table("plan")["contrib"].abs().max() < 1e-15
    assert parses == [False]


def test_a_fit_still_has_every_column_of_its_rows(path, parses):
    fit = ts.logit(path, "y ~ plan + log(spend - 1)")
    assert fit.roc(path).auc == pytest.approx(fit.roc().auc)
    assert True not in parses
    shap, frame = fit.shap(), pd.read_csv(path).query("spend > 1")
    for row in frame["id"][:2]:
        shap.plot_row(f"id = {row}")
    assert shap.table().order_by("id").to_pandas()["region"].tolist() == frame["region"].tolist()
    assert parses.count(True) == 1


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("change", [lambda p: p.unlink(), lambda p: p.write_text("y,period\n")])
def test_other_rows_never_stand_in_for_those_of_the_ship(path, asked, change):
    ship = ts.compare(path, "y", "period")
    if asked:
        ship.table("plan")
    change(path)
    with pytest.raises(ts.DataError, match="has changed or gone"):
        ship.table("region")
    if asked:
        assert len(ship.table("plan")) == 2
