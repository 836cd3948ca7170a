"""A column name, SQL text or Ibis expression to a value for each row of a table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import ibis.expr.operations as ops
import ibis.expr.types as ir
from ibis.common.annotations import ValidationError
from ibis.common.deferred import Deferred
from ibis.common.exceptions import IbisError

from theseus_sql.errors import InputError, TheseusError
from theseus_sql.sql import coercion
from theseus_sql.sql.guards import as_filter
from theseus_sql.sql.names import match_column, near_matches, shown
from theseus_sql.sql.portable import bottom_up, check_size, portable
from theseus_sql.sql.syntax import NOT_ROW_LEVEL, TOO_DEEP, Refusal, read
from theseus_sql.sql.translate import translate

Spec: TypeAlias = str | Deferred | ir.Value

_NOT_ROW_LEVEL = (ops.WindowFunction, ops.Analytic, ops.Subquery, ops.Unnest)
_IBIS_REFUSES = (IbisError, ValidationError, TypeError, ValueError, LookupError, ArithmeticError)


def resolve(table: ir.Table, spec: Spec, argument: str) -> ir.Column:
    """The row-level value that `spec` describes. `argument` names it in errors."""
    with refusing(spec, argument):
        return row_level(bind(table, spec))


def resolve_condition(table: ir.Table, spec: Spec, argument: str) -> ir.BooleanColumn:
    """As `resolve`, for a condition whose NULL means no more than false."""
    with refusing(spec, argument):
        value = row_level(bind(table, spec))
        if not value.type().is_boolean():
            raise Refusal(f"it is {coercion.kind(value)}, not a condition; compare it with a value")
        return as_filter(value)


def describe(spec: Spec) -> str:
    """A short name for `spec`, for titles and table headers."""
    if isinstance(spec, str):
        return spec if "\n" not in spec else " ".join(spec.split())
    if isinstance(spec, ir.Value):
        return _describe_op(spec.op())
    try:
        written = repr(spec)
    except RecursionError:
        return "expression"
    if named := re.search(r"\.name\('([^']*)'\)$", written):
        return named[1]
    # Quoted text is matched first, so that nothing inside it is changed.
    written = re.sub(
        r"""(?<!\w)_\['([^']*)'\]|('[^']*'|"[^"]*")|(?<!\w)_\.""",
        lambda found: found[1] or found[2] or "",
        written,
    )
    return _unwrapped(written)


def columns_of(value: ir.Value) -> frozenset[str]:
    """The columns of its table that `value` reads."""
    return frozenset(op.name for op in bottom_up(value.op()) if isinstance(op, ops.Field))


@contextmanager
def refusing(spec: object, argument: str) -> Iterator[None]:
    """Turn whatever is wrong with an expression into one InputError that names it."""
    try:
        yield
    except TheseusError:
        raise
    except (Refusal, RecursionError, AttributeError, *_IBIS_REFUSES) as error:
        if isinstance(error, Refusal | RecursionError):
            reason = str(error) if isinstance(error, Refusal) else TOO_DEEP
        else:
            detail = " ".join(str(error).split())[:160].rstrip(".")
            reason = f"its parts do not fit together ({detail}); check their types"
        written = describe(spec) if isinstance(spec, Deferred | ir.Value) else spec
        raise InputError(f"{argument}={shown(written)}: {reason}.") from None


def bind(table: ir.Table, spec: Spec) -> ops.Value:
    """`spec` as an operation on `table`, as typed: aggregates allowed, nothing made portable."""
    if isinstance(spec, str):
        if (name := match_column(table, spec)) is not None:
            return ops.Field(table, name)
        return _bind_text(table, spec)
    value = _bind_deferred(table, spec) if isinstance(spec, Deferred) else spec
    if not isinstance(value, ir.Value):
        raise Refusal("give a column name, SQL text or an Ibis expression such as _.price > 0")
    check_size(value.op())
    if any(isinstance(op, _NOT_ROW_LEVEL) for op in bottom_up(value.op())):
        raise Refusal(NOT_ROW_LEVEL)
    if any(isinstance(op, ops.RandomScalar | ops.RandomUUID) for op in bottom_up(value.op())):
        raise Refusal("a random value changes from one query to the next; store it as a column")
    if value.op().relations - {table.op()}:
        # A column of the table before it was filtered is still a column of this one.
        (value,) = table.bind(value)
        if value.op().relations - {table.op()}:
            raise Refusal("it belongs to another table; write it with ibis._ or as text")
    return value.op()


def row_level(op: ops.Value) -> ir.Column:
    """`op` as a portable column, if it has one value for each row."""
    if any(isinstance(node, ops.Reduction) for node in bottom_up(op)):
        raise Refusal("it holds an aggregate where a value for each row is needed; remove it")
    if not op.shape.is_columnar():
        raise Refusal("it reads no column; name one, in double quotes if its name is unusual")
    return portable(op)


def _bind_text(table: ir.Table, text: str) -> ops.Value:
    try:
        tree = read(text)
    except Refusal:
        # Plain words that do not parse were meant as a name.
        if re.fullmatch(r"\w[\w ]{0,80}", text) and not re.search(r" (AND|OR|IS|IN)\b", text):
            raise Refusal(f"it is not a column; {near_matches(table, text)}") from None
        raise
    return translate(table, tree).op()


def _bind_deferred(table: ir.Table, spec: Deferred) -> object:
    try:
        return spec.resolve(table)
    except (AttributeError, IbisError) as error:
        unknown = re.match(r"(?:'Table' object has no attribute|Column) '(.*?)'", str(error))
        if unknown is None:
            raise
        remedy = near_matches(table, unknown[1])
        raise Refusal(f"{unknown[1]!r} is not a column; {remedy}") from None


_SYMBOLS = {
    ops.Add: "+",
    ops.Subtract: "-",
    ops.Multiply: "*",
    ops.Divide: "/",
    ops.Equals: "==",
    ops.NotEquals: "!=",
    ops.Less: "<",
    ops.LessEqual: "<=",
    ops.Greater: ">",
    ops.GreaterEqual: ">=",
    ops.And: "&",
    ops.Or: "|",
}


def _describe_op(op: ops.Value, depth: int = 0) -> str:
    if isinstance(op, ops.Field | ops.Alias | ops.Literal):
        return str(op.name)
    if depth > 4:
        return "..."
    parts = [_describe_op(a, depth + 1) for a in op.__children__ if isinstance(a, ops.Value)]
    if type(op) not in _SYMBOLS:
        return f"{type(op).__name__.lower()}({', '.join(parts[:4])})"
    written = f" {_SYMBOLS[type(op)]} ".join(parts)
    return f"({written})" if depth else written


def _unwrapped(written: str) -> str:
    """Without the brackets that enclose all of it."""
    depth = 0
    for index, character in enumerate(written):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return written[1:-1] if 0 < index == len(written) - 1 else written
    return written
