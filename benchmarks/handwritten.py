"""What an analyst who knows SQL would write for the same sums. `{t}` stands for the table."""

import duckdb
import pyarrow

duckdb.execute("SET enable_progress_bar = false")


BY_BUCKET = """SELECT substr(md5(user_id), 1, 3), count(*), sum(x), sum(n), sum(x * x), sum(x * n),
    sum(n * n) FROM (SELECT user_id, CAST(sum(y) AS FLOAT8) AS x, CAST(count(y) AS FLOAT8) AS n
    FROM {t} GROUP BY 1) AS units GROUP BY 1"""


def by_text(column: str) -> str:
    return f"SELECT period, {column}, sum(y), count(y) FROM {{t}} GROUP BY 1, 2"


def by_number(column: str, scale: float = 10) -> str:
    """A histogram, on a grid that its author knows to suit the column."""
    return f"SELECT period, ceil({column} * {scale}), sum(y), count(y) FROM {{t}} GROUP BY 1, 2"


def ranged(column: str, key: str) -> str:
    """A histogram with each cell's range, without which no edge of a bin is known exactly."""
    return f"""SELECT period, {key}, sum(y), count(y), min({column}), max({column})
        FROM {{t}} GROUP BY 1, 2"""


def by_unit(metrics: list[str], unit: str = "user_id") -> str:
    sums = ", ".join(f"CAST(sum({m}) AS FLOAT8) AS {m}" for m in metrics)
    moments = ", ".join(f"sum({m}), sum({m} * {m}), sum({m} * n)" for m in metrics)
    return f"""SELECT variant, count(*), sum(n), sum(n * n), {moments} FROM (
        SELECT variant, {unit}, CAST(count({metrics[0]}) AS FLOAT8) AS n, {sums}
        FROM {{t}} GROUP BY 1, 2) AS units GROUP BY 1"""


def by_text_and_unit(column: str) -> str:
    """What intervals by user need: products of a user's sums in a subgroup, and in all of them."""
    y = ["CASE WHEN period = 'before' THEN y END", "CASE WHEN period = 'after' THEN y END"]
    sums = [f"{add}({value})" for value in y for add in ("sum", "count")]
    own = ", ".join(f"CAST({value} AS FLOAT8) AS z{i}" for i, value in enumerate(sums))
    whole = ", ".join(f"sum(z{i}) OVER (PARTITION BY user_id) AS a{i}" for i in range(4))
    products = [f"sum(z{i} * z{j})" for i in range(4) for j in range(i, 4)]
    products += [f"sum(z{i} * a{j})" for i in range(4) for j in range(4)]
    return f"""SELECT {column}, sum(z0), sum(z1), sum(z2), sum(z3), {", ".join(products)}
        FROM (SELECT *, {whole} FROM (SELECT user_id, {column}, {own} FROM {{t}} GROUP BY 1, 2)
        AS cells) AS units GROUP BY 1"""


def run(queries: list[str], data: object) -> None:
    """Run the queries on DuckDB, over a file or a frame."""
    source = f"'{data}'" if isinstance(data, str) else "frame"
    if not isinstance(data, str):
        # DuckDB reads Arrow far faster than it reads pandas's text.
        duckdb.register("frame", pyarrow.table(data) if hasattr(data, "iloc") else data)
    for query in queries:
        duckdb.execute(query.format(t=source)).to_arrow_table()
