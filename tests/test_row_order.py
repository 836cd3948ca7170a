"""Rows keep their order, on enough of them that DuckDB shares the work between threads."""

import numpy as np
import pandas as pd
import pytest

import theseus_sql as ts

SIZE = 600_000


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(SIZE),
            "store": random.choice([f"store {i}" for i in range(12)], SIZE),
            "hour": random.integers(24, size=SIZE),
            "y": pd.array(random.choice([0, 1, None], SIZE), "Int64"),
        }
    )


@pytest.mark.parametrize("na_values", [(), [*"abcdef"]])
def test_a_csv_file(frame, tmp_path, na_values):
    frame.to_csv(tmp_path / "a.csv", index=False)
    found = ts.table(tmp_path / "a.csv", na_values=na_values).id.to_pyarrow()
    np.testing.assert_array_equal(found, frame.id)


def test_totals_at_the_end_of_a_long_file_are_found(frame, tmp_path):
    (tmp_path / "a.csv").write_text(frame.to_csv(index=False) + ",Total,1,1\n")
    with pytest.raises(ts.DataError, match="may hold totals"):
        ts.table(tmp_path / "a.csv")


def test_predictions_and_shap_values(frame):
    fit = ts.logit(frame, "y ~ store + I(hour IN (0, 1, 2, 3, 4, 5))")
    terms = fit.tidy().set_index("term").estimate
    by_store = ("store" + frame.store).map(terms).fillna(0)
    wanted = terms.iloc[0] + by_store + terms.iloc[-1] * (frame.hour < 6)
    np.testing.assert_allclose(fit.predict(frame, "link").to_pyarrow(), wanted, atol=1e-12)
    own = fit.predict(type="link").to_pyarrow()
    np.testing.assert_allclose(own, wanted[frame.y.notna()], atol=1e-12)
    np.testing.assert_array_equal(fit.shap().table(frame).to_pyarrow()["id"], frame.id)
