"""A ship or a fit parses a large CSV file for its first question, and at most once more."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from ibis import _

import theseus_sql as ts
from theseus_sql import sources
from theseus_sql.sources import repeats, texts
from theseus_sql.sources.execute import fetch
from theseus_sql.sources.origins import origin_of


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


@pytest.fixture
def counting(monkeypatch):
    """Our small file counts as large."""
    monkeypatch.setattr(repeats, "_LARGE_BYTES", 0)
    monkeypatch.setattr(repeats, "_HALF", 5000)


def is_counted(path, columns):
    return origin_of(sources.table_for(path, columns).op()).shuffled


@pytest.mark.parametrize("question", QUESTIONS)
def test_counted_rows_give_the_same_answers(path, counting, question):
    assert is_counted(path, ["y", "period", "region", "spend"])
    found = QUESTIONS[question](ts.compare(path, "y", by="period"))
    wanted = QUESTIONS[question](ts.compare(pd.read_csv(path, parse_dates=["day"]), "y", "period"))
    pd.testing.assert_frame_equal(found, wanted)


def test_counted_rows_are_cleaned_and_all_kept(tmp_path, counting):
    rows = ["n,a,1"] * 9000 + ["n, a ,1"] * 64 + ["n,b,NA"] * 65 + ["n,b,?", "n,,2", "n,b,"]
    (tmp_path / "a.csv").write_text("\n".join(["note,group,y", *rows]))
    table = sources.table_for(tmp_path / "a.csv", ["group", "y"], na_values="?")
    assert origin_of(table.op()).shuffled
    found = Counter(zip(*fetch(table.select("group", "y")).to_pydict().values(), strict=True))
    assert found == {("a", 1): 9064, ("b", None): 67, (None, 2): 1}


def test_a_late_type_is_found_among_counted_rows(tmp_path, counting):
    (tmp_path / "a.csv").write_text("note,y\n" + "n,1\n" * 9000 + "n,0.5\n")
    assert sources.table_for(tmp_path / "a.csv", "y").y.sum().execute() == 9000.5


def test_ids_are_not_counted_even_in_runs(tmp_path, counting):
    place = np.arange(60_000)
    pd.DataFrame({"runs": place // 10, "cycle": place % 2000}).to_csv(tmp_path / "a.csv")
    assert is_counted(tmp_path / "a.csv", "cycle")
    assert not is_counted(tmp_path / "a.csv", "runs")


def test_values_for_each_row_come_in_the_order_of_the_file(path, counting, parses):
    fit, wanted = (ts.logit(data, "y ~ region + plan") for data in (path, pd.read_csv(path)))
    pd.testing.assert_frame_equal(fit.marginal_effects(), wanted.marginal_effects())
    assert len(parses) == 1
    for values in (lambda f: f.predict(), lambda f: f.shap().columns()["plan"]):
        np.testing.assert_allclose(values(fit).execute(), values(wanted).execute())
    assert len(parses) == 2
