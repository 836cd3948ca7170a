"""The statements that look at a model's rows before it is fitted."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir

from theseus_sql.limits import MAX_MODEL_TERMS
from theseus_sql.sql import coercion as to
from theseus_sql.sql.functions import balanced
from theseus_sql.sql.models.linear import double
from theseus_sql.sql.models.model import Check, Model, first_failed
from theseus_sql.sql.rows import narrowed

_SMALL_FACTORIALS = 16


def _keys(model: Model) -> dict[str, ir.Value]:
    return {key: f.stored(f.unguarded(model.table)) for key, f in model.factors.items()}


def probe(model: Model, rows: int) -> ir.Table:
    """Among the first `rows` rows: how many there are, are distinct, and are like no other."""
    # Besides sparing rows that will not count, the filter makes DuckDB's LIMIT stop sooner.
    head = narrowed(model.table, [model.successes.notnull()], _keys(model)).limit(rows)
    cells = head.aggregate(by=list(head.columns), n=head.count())
    return cells.aggregate(
        rows=cells.n.sum(), cells=cells.count(), alone=to.number(cells.n == 1).sum()
    )


def cells(model: Model) -> ir.Table:
    """One row for each distinct set of factors. `failed` covers the outcome's checks only."""
    if model.trials is None and not model.units and model.successes.type().is_numeric():
        return _cells_by_outcome(model)
    rows = model.table.select(
        **_keys(model), failed=first_failed(model.outcome_checks), **_outcome(model)
    )
    return rows.aggregate(by=[*model.factors, "failed"], **_totals(rows))


def _cells_by_outcome(model: Model) -> ir.Table:
    """`cells`, with each value of the outcome checked once for a cell and not once for a row."""
    rows = model.table.select(**_keys(model), outcome=model.successes)
    same = rows.aggregate(by=list(rows.columns), rows=rows.count())
    moved = {model.successes.op(): same.outcome.op()}
    failed = first_failed(model.outcome_checks).op().replace(moved, filter=ops.Value)
    return same.aggregate(
        by=[*model.factors, failed.to_expr().name("failed")],
        rows=same["rows"].sum(),
        successes=(to.real(same.outcome) * same["rows"]).sum(),
    )


def overview(model: Model) -> ir.Table:
    """The totals, and plain sums that show quickly if any row needs a closer look."""
    rows = model.table.select(
        **_keys(model), failed=first_failed(model.outcome_checks), **_outcome(model)
    )
    sums = {"failed": rows.failed.max(), **_totals(rows)}
    for key in model.factors:
        # A NULL shows in the count, and NaN or infinity in the sum.
        sums[f"count_{key}"] = rows[key].count()
    floats = [rows[key].abs() for key in model.factors if rows[key].type().is_floating()]
    if floats:
        sums["size"] = balanced(operator.add, [value.sum() for value in floats])
    return rows.aggregate(**sums)


def audit(model: Model, checks: Sequence[Check]) -> ir.Table:
    """The totals of the rows that first fail each check, and at 0 of those that pass."""
    rows = model.table.select(failed=first_failed(checks), **_outcome(model))
    return rows.aggregate(by="failed", **_totals(rows))


def levels(model: Model, key: str) -> ir.Table:
    return model.rows().select(key).distinct().limit(MAX_MODEL_TERMS + 1)


def _outcome(model: Model) -> dict[str, ir.Value]:
    successes = to.number(model.successes)
    if model.trials is None:
        narrow = successes.type().is_integer()
        return {"successes": successes if narrow else to.real(successes)}
    successes, trials = to.real(successes), to.real(model.trials)
    return {"successes": successes, "trials": trials}


def _totals(rows: ir.Table) -> dict[str, ir.Value]:
    totals = {"rows": rows.count(), "successes": rows.successes.sum()}
    if "trials" in rows.columns:
        counts = (rows.trials, rows.successes, rows.trials - rows.successes)
        valid = rows.failed == 0
        # Deviance is measured from the model that fits each row exactly, and AIC includes the
        # binomial coefficients, as in R.
        for name, part in (("saturated", _entropy), ("arrangements", _log_factorial)):
            whole, wins, losses = map(part, counts)
            value = wins + losses - whole if name == "saturated" else whole - wins - losses
            totals[name] = valid.ifelse(value, double(0)).sum()
        totals["trials"] = rows.trials.sum()
    return totals


def _entropy(count: ir.Value) -> ir.Value:
    return count * ibis.greatest(count, double(1)).ln()


def _log_factorial(count: ir.Value) -> ir.Value:
    """A table for small counts, then Stirling's series, whose next term is below 3e-12."""
    large = ibis.greatest(count, double(_SMALL_FACTORIALS))
    square = large * large
    series = (double(1 / 12) - (double(1 / 360) - double(1 / 1260) / square) / square) / large
    stirling = (large + double(0.5)) * large.ln() - large + double(math.log(2 * math.pi) / 2)
    small = ((count <= k, double(math.lgamma(k + 1))) for k in range(1, _SMALL_FACTORIALS))
    return ibis.cases(*small, else_=stirling + series)
