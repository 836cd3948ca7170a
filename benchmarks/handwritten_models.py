"""SQL that gives the answers of a model's methods, on DuckDB and PostgreSQL alike.

The model is `FORMULA`, with coefficients that are typed in.
"""

FORMULA = "y ~ period + spare0 + log(latency)"


def _number(value: float) -> str:
    return f"CAST({value} AS FLOAT8)"


def _logistic(eta: str) -> str:
    return f"1 / (1 + exp(-({eta})))"


_SHIFT = _number(0.0082050039)
_SCORED = f"""(SELECT *, rest + {_SHIFT} * x1 AS eta FROM (
    SELECT *, -3 - {_number(0.0000389224)} * x2 - {_number(0.0101287484)} * x3 AS rest FROM (
        SELECT y, latency, (period = 'before')::INT AS x1, spare0 AS x2, ln(latency) AS x3
        FROM {{t}} WHERE y IS NOT NULL AND latency IS NOT NULL) AS x) AS r) AS scored"""

PREDICT = f"SELECT avg({_logistic('eta')}) FROM {_SCORED}"
CONFUSION = f"SELECT eta > 0, sum(y), count(*) FROM {_SCORED} GROUP BY 1"

# Without the gradients, which an interval for each of the twenty points would need.
_POINTS = ", ".join(f"avg({_logistic(f'eta + {i}')})" for i in range(20))
DEPENDENCE = f"SELECT {_POINTS} FROM {_SCORED}"

# Two slopes and one contrast, with the gradients behind their standard errors.
_GRADIENTS = [
    *(f"{part} * {x}" for part in ("bend", "bend / latency") for x in ("1", "x1", "x2", "x3")),
    *(f"(p1 * (1 - p1) - p0 * (1 - p0)) * {x}" for x in ("1", "x2", "x3")),
]
_MEANS = ["slope", "slope / latency", "p1 - p0", "p1 * (1 - p1)", *_GRADIENTS]
EFFECTS = f"""SELECT {", ".join(f"avg({mean})" for mean in _MEANS)} FROM (
    SELECT *, p * (1 - p) AS slope, p * (1 - p) * (1 - 2 * p) AS bend FROM (
        SELECT *, {_logistic("eta")} AS p, {_logistic("rest")} AS p0,
            {_logistic(f"rest + {_SHIFT}")} AS p1 FROM {_SCORED} OFFSET 0) AS curves) AS slopes"""

# The area with ties counted as halves, and the least balanced error, in one sort.
ROC = f"""SELECT sum(wins * (beaten - losses / 2.0)), max(beaten / 19.0 - missed) FROM (
    SELECT wins, losses, sum(wins) OVER below AS missed, sum(losses) OVER below AS beaten FROM (
        SELECT eta, sum(y::FLOAT8) AS wins, sum(1 - y::FLOAT8) AS losses FROM {_SCORED} GROUP BY 1
    ) AS ties WINDOW below AS (ORDER BY eta ROWS UNBOUNDED PRECEDING)) AS ranked"""

# The means, and then the mean distances from them.
IMPORTANCE = [
    f"SELECT avg(x1), avg(x2), avg(x3) FROM {_SCORED}",
    f"SELECT avg(abs(x1 - 0.3)), avg(abs(x2 - 50)), avg(abs(x3 - 3.5)) FROM {_SCORED}",
]
SAMPLE = f"SELECT x2, x3, x1 FROM {_SCORED} ORDER BY random() LIMIT 2000"

# A row sets the state (3), flips it (2), keeps it (1) or resets it (0).
LATCH = """SELECT sum((mark + flips) % 2) FROM (
    SELECT flips, max(CASE WHEN act IN (0, 3) THEN place * 2 + (flips + (act = 3)::INT) % 2 ELSE 0
        END) OVER (PARTITION BY user_id ORDER BY place ROWS UNBOUNDED PRECEDING) AS mark FROM (
        SELECT user_id, act, row_number() OVER past AS place,
            count(CASE WHEN act = 2 THEN 1 END) OVER past AS flips FROM (
            SELECT user_id, spare0, 2 * coalesce(y, 0) + (spare1 < 90)::INT AS act FROM {t}) AS acts
        WINDOW past AS (PARTITION BY user_id ORDER BY spare0, act ROWS UNBOUNDED PRECEDING)
    ) AS counted) AS marked"""
