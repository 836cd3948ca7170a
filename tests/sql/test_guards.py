import math

import pyarrow as pa
import pytest

import theseus_sql as ts
from theseus_sql.sources.execute import fetch
from theseus_sql.sql.parse import resolve_condition

VALUES = [-math.inf, -1.0, 0.0, 2.0, math.inf, math.nan, None]


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("x < 2", [0, 1, 2]),
        ("x <= 0", [0, 1, 2]),
        ("x = 2", [3]),
        ("x > 0", [3, 4]),
        ("x >= -1", [1, 2, 3, 4]),
        ("x <> 0", [0, 1, 3, 4]),
        ("0 < x", [3, 4]),
        ("NOT x < 2", [3, 4]),
        ("NOT (x > 0 OR x = 0)", [0, 1]),
        ("x > 0 OR x < 0", [0, 1, 3, 4]),
        ("x > -1 AND x < 3", [2, 3]),
        ("(x < 2) IS NULL", [5, 6]),
    ],
)
def test_a_filter_takes_nan_for_null(condition, kept):
    table = ts.table(pa.table({"place": range(len(VALUES)), "x": VALUES}))
    rows = fetch(table.filter(resolve_condition(table, condition, "condition")))
    assert sorted(rows["place"].to_pylist()) == kept
