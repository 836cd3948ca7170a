"""The derivative of a factor with respect to one of the table's columns, as an expression."""

from __future__ import annotations

import math
from typing import TypeAlias

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir

from theseus_sql.sql.coercion import real
from theseus_sql.sql.guards import is_partial
from theseus_sql.sql.models.linear import double
from theseus_sql.sql.parse import columns_of
from theseus_sql.sql.syntax import Refusal

_STEPS = (ops.Floor, ops.Ceil, ops.Sign, ops.Round, ops.FloorDivide)

# None is a slope of zero everywhere.
Slope: TypeAlias = ir.Value | None


def slope(value: ir.Value, column: str) -> Slope:
    """NULL where the slope is infinite, as for a square root at 0."""
    op = value.op()
    if column not in columns_of(value) or not op.dtype.is_numeric() or isinstance(op, _STEPS):
        return None
    if isinstance(op, ops.Field):
        return double(1)

    def of(operand: ops.Value) -> Slope:
        return slope(operand.to_expr(), column)

    if isinstance(op, ops.Cast | ops.TryCast | ops.NullIf | ops.Alias):
        return of(op.arg)
    if is_partial(op):
        return of(op.true_expr)
    if isinstance(op, ops.Modulus):
        return of(op.left)
    if isinstance(op, ops.Add | ops.Subtract | ops.Multiply | ops.Divide | ops.Power):
        by_left, by_right = _partials(op, real(op.left.to_expr()), real(op.right.to_expr()))
        return _chain((of(op.left), by_left), (of(op.right), by_right))
    if isinstance(op, ops.Negate | ops.Abs | ops.Ln | ops.Log10 | ops.Exp | ops.Sqrt):
        return _chain((of(op.arg), _derivative(op, real(op.arg.to_expr()))))
    branches = [(test, of(result)) for test, result in _branches(op)]
    if all(found is None for _, found in branches):
        return None
    filled = [(test, double(0) if found is None else found) for test, found in branches]
    return ibis.cases(*filled[:-1], else_=filled[-1][1]) if len(filled) > 1 else filled[0][1]


def _chain(*links: tuple[Slope, ir.Value]) -> Slope:
    parts = [inner * outer for inner, outer in links if inner is not None]
    return sum(parts[1:], parts[0]) if parts else None


def _partials(op: ops.Value, left: ir.Value, right: ir.Value) -> tuple[ir.Value, ir.Value]:
    if isinstance(op, ops.Add | ops.Subtract):
        return double(1), double(1 if isinstance(op, ops.Add) else -1)
    if isinstance(op, ops.Multiply):
        return right, left
    if isinstance(op, ops.Divide):
        return double(1) / right, -left / (right * right)
    base = ((left != 0) | (right >= 1)).ifelse(left, ibis.null())
    return right * base ** (right - 1), op.to_expr() * (left > 0).ifelse(left, double(1)).ln()


def _derivative(op: ops.Value, operand: ir.Value) -> ir.Value:
    if isinstance(op, ops.Negate | ops.Abs):
        return double(-1) if isinstance(op, ops.Negate) else operand.sign()
    if isinstance(op, ops.Exp):
        return op.to_expr()
    if isinstance(op, ops.Sqrt):
        return double(0.5) / op.to_expr().nullif(0)
    return double(1 if isinstance(op, ops.Ln) else 1 / math.log(10)) / operand


def _branches(op: ops.Value) -> list[tuple[ir.Value | None, ops.Value]]:
    """The values that a choice can take, each with its test. The last needs none."""
    if isinstance(op, ops.IfElse):
        return [(op.bool_expr.to_expr(), op.true_expr), (None, op.false_null_expr)]
    if isinstance(op, ops.SearchedCase):
        tests = [case.to_expr() for case in op.cases]
        return [*zip(tests, op.results, strict=True), (None, op.default)]
    if isinstance(op, ops.Coalesce):
        return [(arg.to_expr().notnull(), arg) for arg in op.arg]
    if isinstance(op, ops.Least | ops.Greatest):
        return [(arg.to_expr() == op.to_expr(), arg) for arg in op.arg]
    raise Refusal("its slope is not known; compute it as a column first")
