"""From a formula and a table to a route: grouped cells if they are few, else passes in SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from theseus_sql import sources
from theseus_sql.analyses.arrays import floats
from theseus_sql.analyses.regression.accounts import Account, audit, settle
from theseus_sql.analyses.regression.engine import InEngine
from theseus_sql.analyses.regression.routes import Held, InMemory, Route
from theseus_sql.analyses.study import Unit, group_column, unit_specs
from theseus_sql.errors import DataError, InputError
from theseus_sql.formatting import counted, value_text
from theseus_sql.limits import MAX_MODEL_TERMS
from theseus_sql.sources.execute import fetch
from theseus_sql.sql.models import census
from theseus_sql.sql.models.design import Design
from theseus_sql.sql.models.model import LARGEST, Factor, Model

# The most cells, or sampled rows, that come into Python, and the most entries of their matrix.
MAX_CELLS = 200_000
_MAX_ENTRIES = 12_000_000
# Grouping is tried if no more than this share of the first rows are unlike every other.
_RARELY_NEW = 0.1


def read_model(data: Any, formula: str, unit: Unit = None) -> Model:
    table = sources.Source(data).table((formula, unit))
    units = tuple(unit_specs(unit))
    for spec in units:
        group_column(table, spec, "unit")
    return Model.read(table, formula, units)


def choose_route(model: Model) -> Route:
    room = _room(len(model.factors))
    repeats = _repeats(model, max(room // 2, 1))
    if repeats and (route := _grouped(model, room)):
        return route
    account = _counted(model)
    if not repeats and account.rows <= room and (route := _grouped(model, room)):
        return route
    categories = [key for key, factor in model.factors.items() if factor.is_category]
    values = {key: fetch(census.levels(account.model, key))[key] for key in categories}
    design = _design(model, account, values)
    return InEngine(account, design, _room(len(design.columns)))


def _room(width: int) -> int:
    return min(MAX_CELLS, _MAX_ENTRIES // max(width, 1))


def _repeats(model: Model, rows: int) -> bool:
    """Whether the first rows suggest that there are few cells."""
    # The limit on terms leaves two categories few cells, so they are spared a statement.
    if len(model.factors) <= 2 and all(factor.is_category for factor in model.factors.values()):
        return True
    (seen,) = fetch(census.probe(model, rows)).to_pylist()
    return bool((seen["rows"] or 0) < rows or seen["alone"] <= _RARELY_NEW * rows)


def _counted(model: Model) -> Account:
    totals = fetch(census.overview(model))
    (found,) = totals.to_pylist()
    complete = all(found[f"count_{key}"] == found["rows"] for key in model.factors)
    finite = (size := found.get("size", 0)) is not None and size <= LARGEST
    if complete and finite and found["failed"] == 0:
        return settle(model, [], totals, np.zeros(1, int))
    return audit(model, model.checks)


def _grouped(model: Model, room: int) -> InMemory | None:
    query = census.cells(model)
    cells = fetch(query.limit(room + 1))
    if len(cells) > room:
        return None
    # In a fixed order, so that rounding is the same on every run.
    cells = cells.sort_by([(name, "ascending") for name in (*model.factors, "failed")])
    failed = floats(cells, "failed").astype(int)
    for number, (key, check) in enumerate(model.factor_checks, len(model.outcome_checks) + 1):
        if check.remedy:
            fails = np.abs(floats(cells, key)) > LARGEST
        else:
            fails = pc.is_null(cells[key], nan_is_null=True).to_numpy()
        failed[fails & (failed == 0)] = number
    account = settle(model, model.checks, cells, failed)
    cells = cells.filter(failed == 0)
    design = _design(
        model, account, {k: cells[k].unique() for k, f in model.factors.items() if f.is_category}
    )
    if len(cells) > _room(len(design.columns)):
        return None
    held = Held.read(cells, design)
    return InMemory(account, held.centred(design), held, query)


def _design(model: Model, account: Account, values: dict[str, pa.Array]) -> Design:
    levels = {key: _levels(model.factors[key], found.to_pylist()) for key, found in values.items()}
    names = {key: factor.name for key, factor in model.factors.items()}
    design = Design(model.terms, model.intercept, names, levels, {})
    if len(design.columns) > account.rows:
        raise DataError(
            f"The model has {len(design.columns):,} coefficients and only "
            f"{counted(account.rows, 'usable row')}; remove terms, or use more rows."
        )
    return design


def _levels(factor: Factor, values: Sequence[Any]) -> dict[Any, str]:
    if len(values) > MAX_MODEL_TERMS:
        raise DataError(
            f"{factor.name} has more than {MAX_MODEL_TERMS:,} categories, which is the limit on a "
            "model's terms; remove it, or pool its rare categories."
        )
    levels = labelled(factor.value, values)
    if len(levels) < 2:
        raise DataError(
            f"{factor.name} is {next(iter(levels.values()))!r} in every usable row, so it can "
            "explain nothing; remove it from the formula."
        )
    if (wanted := factor.piece.reference) is None:
        return levels
    reference = {value: label for value, label in levels.items() if label == wanted}
    if not reference:
        some = ", ".join(map(repr, list(levels.values())[:8]))
        raise InputError(f"formula: {factor.name} has no value {wanted!r}; use one such as {some}.")
    return reference | levels


def labelled(column: Any, values: Sequence[Any]) -> dict[Any, str]:
    """A category's values and labels, in its own order or else as R sorts them."""
    own = {value: place for place, value in enumerate(sources.category_order(column) or ())}
    if column.type().is_boolean():
        return {value: "TRUE" if value else "FALSE" for value in sorted(values)}
    if column.type().is_string():
        values = sorted(values, key=lambda text: (text.casefold(), text.swapcase()))
    else:
        values = sorted(values)
    single = column.type().is_float32()  # its 0.1 is not a double's
    return {
        value: value_text(float(str(np.float32(value))) if single else value)
        for value in sorted(values, key=lambda value: own.get(value, 0))
    }
