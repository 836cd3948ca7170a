"""Group keys: a category as it is, a number's cell or bin, a unit's bucket."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import ibis
import ibis.expr.types as ir

from theseus_sql.sql.coercion import real
from theseus_sql.sql.engines import substr, theseus_md5
from theseus_sql.sql.functions import balanced
from theseus_sql.sql.guards import with_nan
from theseus_sql.sql.portable import portable
from theseus_sql.sql.rows import LARGEST, all_of, any_of, day_of
from theseus_sql.summaries import Cut, Grid, Piece


def kind_of(column: ir.Value) -> str | None:
    """How a column is cut into subgroups: `number`, `date` or `category`; None if it cannot be."""
    dtype = column.type()
    if dtype.is_boolean() or dtype.is_string() or dtype.is_time() or dtype.is_uuid():
        return "category"
    if dtype.is_date() or dtype.is_timestamp():
        return "date"
    return "number" if dtype.is_numeric() else "category" if dtype.is_null() else None


def category(column: ir.Value) -> ir.Value:
    """A column in a type that every driver can return."""
    dtype = column.type()
    if dtype.is_boolean():
        return column.cast("int32")
    return column.cast("string") if dtype.is_uuid() or dtype.is_null() else column


def ordinal(column: ir.Value) -> ir.Value:
    """The value that bins compare: a day, a whole number or a 64-bit float."""
    if kind_of(column) == "date":
        return day_of(column)
    return column if column.type().is_integer() else real(column)


def constant(value: Any) -> ir.Value:
    unsigned = isinstance(value, int) and value >= 2**63
    return portable(ibis.literal(value, "uint64" if unsigned else None).op())


def bin_number(value: ir.Value, cuts: Sequence[Cut]) -> ir.Value:
    """How many of `cuts` lie below the value."""
    return choose(value, cuts, [ibis.literal(i, "int32") for i in range(len(cuts) + 1)])


def cell_number(value: ir.Value, grid: Grid) -> ir.Value:
    """The value's cell in a histogram; NULL where the grid skips it."""
    return choose(value, grid.cuts, [_cell(with_nan(value), piece) for piece in grid.pieces])


def choose(
    value: ir.Value, cuts: Sequence[Cut], results: Sequence[ir.Value], flat: int = 2
) -> ir.Value:
    """The result for the stretch between cuts in which the value lies; NULL for NULL.

    Up to `flat` cuts make one CASE, which reads well; more make a binary search, which is fast.
    """

    def search(first: int, last: int) -> ir.Value:
        if last - first > flat:
            half = (first + last) // 2
            return below(value, cuts[half]).ifelse(search(first, half), search(half + 1, last))
        tests = [(below(value, cuts[i]), results[i]) for i in range(first, last)]
        # NULL and NaN are below no cut, so only the last stretch has to turn them away.
        if last == len(cuts):
            return ibis.cases(*tests, (value.notnull(), results[last]))
        return ibis.cases(*tests, else_=results[last])

    return search(0, len(cuts))


def below(value: ir.Value, cut: Cut) -> ir.Value:
    value, at, inclusive = with_nan(value), cut.at, cut.inclusive
    # Not every engine can write an infinity, or a whole number past 64 bits.
    if isinstance(at, float) and math.isinf(at):
        at, inclusive = math.copysign(LARGEST, at), at > 0
    elif isinstance(at, int) and not -(2**63) < at < 2**63 + 2**63 * value.type().is_uint64():
        at = float(at)
    return value <= constant(at) if inclusive else value < constant(at)


def _cell(value: ir.Value, piece: Piece | None) -> ir.Value:
    if piece is None:
        return ibis.null("int64")
    if not piece.scale:
        return ibis.literal(piece.first, "int64")
    offset = value - constant(piece.origin) if piece.origin else value
    if value.type().is_integer() and piece.scale == 1:
        cell = offset.cast("int64")
    else:
        # The margin keeps a round value, such as 0.3, in the cell that it closes.
        cell = (real(offset) * piece.scale - 1e-6).ceil()
    return cell + piece.first


def like(key: ir.Value, value: Any) -> ir.Value:
    """One of a key's values, as a constant of its type."""
    return constant(value) if key.type().is_floating() else ibis.literal(value, key.type())


def among(keys: Sequence[ir.Value], rows: Sequence[tuple[Any, ...]]) -> ir.Value:
    """Whether the keys have one of these rows of values, in which None stands for NULL."""
    if len(keys) == 1:
        known = [like(keys[0], value) for (value,) in rows if value is not None]
        tests = [keys[0].isin(known)] if known else []
        tests += [keys[0].isnull()] * (len(known) < len(rows))
    else:
        tests = [
            all_of(
                [
                    k.isnull() if v is None else k == like(k, v)
                    for k, v in zip(keys, row, strict=True)
                ]
            )
            for row in rows
        ]
    return any_of(tests)


def bucket(units: Sequence[ir.Value], digits: int) -> ir.Value:
    """One of 16 ** digits texts for each unit, the same on every engine."""
    texts = [category(unit).cast("string") for unit in units]
    whole = (
        texts[0] if len(texts) == 1 else texts[0].concat(*(p for t in texts[1:] for p in ("|", t)))
    )
    return substr(theseus_md5(whole), 1, digits)


def coarse_bucket(units: Sequence[ir.Value]) -> ir.Value:
    """One of about sixty values for each unit. Numbers and days are spared the hash."""
    unit = units[0]
    if len(units) == 1 and unit.type().is_date():
        unit = unit.year() * 365 + unit.day_of_year()
    if len(units) == 1 and unit.type().is_integer():
        return (unit % 61).abs()
    # One hex digit and two bits of the next.
    digest = bucket(units, 2)
    bits = (substr(digest, 2, 1).isin([*digits]) for digits in ("01234567", "012389ab"))
    return substr(digest, 1, 1).concat(*(bit.cast("int32").cast("string") for bit in bits))


def mask(conditions: Sequence[ir.Value]) -> ir.Value:
    """A number whose bit i is set where condition i holds."""
    return balanced(
        operator.add, [c.ifelse(ibis.literal(1 << i, "int32"), 0) for i, c in enumerate(conditions)]
    )
