"""The guard that makes NaN a NULL, and the places that can do without it.

A guard costs about as much as reading its column, and hides the column from an engine's indexes.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir

_ZERO = ibis.literal(0).op()
_NULL = ibis.null().op()
# Engines put NaN above every number or in no order, so it fails these against any constant.
_FAILED_BY_NAN = (ops.Less, ops.LessEqual, ops.Equals)
_ORDERINGS = (*_FAILED_BY_NAN, ops.Greater, ops.GreaterEqual)
# Each of these is NULL if an operand is.
_STRICT = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Negate, ops.Abs, ops.Cast),
    *(ops.Exp, ops.Ln, ops.Log10, ops.Sqrt, *_ORDERINGS),
)


def without_nan(op: ops.Value) -> ops.Value:
    # SQLite has no isnan(), and MySQL no infinity to compare with.
    return ops.IfElse(ops.LessEqual(ops.Negate(ops.Abs(op)), _ZERO), op, _NULL)


def with_nan(value: ir.Value) -> ir.Value:
    """`value` without an outer guard, for tests that NaN fails anyway, such as `value <= c`."""
    op = value.op()
    if isinstance(op, ops.Cast):
        return with_nan(op.arg.to_expr()).cast(op.to) if op.arg.dtype.is_floating() else value
    return op.true_expr.to_expr() if _is_guard(op) else value


def as_filter(condition: ir.Value) -> ir.Value:
    """A condition that is true for the same rows. It may be false where this one is NULL."""
    return _as_filter(condition.op()).to_expr()


def lean(value: ir.Value, sure: Collection[str] = ()) -> ir.Value:
    """`value` with fewer guards, given the names of columns that hold no NaN."""

    def step(op: ops.Value, changed: dict[str, Any] | None) -> ops.Value:
        op = op.__recreate__(changed) if changed else op
        if _is_guard(op):
            is_sure = isinstance(op.true_expr, ops.Field) and op.true_expr.name in sure
            return op.true_expr if is_sure else op
        if is_partial(op) and _is_guard(op.true_expr) and _is_sign_test(op):
            return ops.IfElse(_as_filter(op.bool_expr), op.true_expr.true_expr, _NULL)
        return op

    return value.op().replace(step, filter=ops.Value).to_expr()


def is_missing(value: ir.Value) -> ir.Value:
    """`value.isnull()`, without taking a logarithm or a root only to see that it exists."""
    op = value.op()
    if isinstance(op, ops.Ln | ops.Log10 | ops.Sqrt) and is_partial(op.arg):
        tested = _is_sign_test(op.arg)
        if tested and (isinstance(op, ops.Sqrt) or isinstance(op.arg.bool_expr, ops.Greater)):
            op = op.arg
    return lean(op.to_expr()).isnull()


def needed(value: ir.Value) -> set[str]:
    """Columns whose NaN or NULL is sure to make `value` NULL."""
    found, stack = set(), [value.op()]
    while stack:
        op = stack.pop()
        if _is_guard(op) and isinstance(op.true_expr, ops.Field):
            found.add(op.true_expr.name)
        elif is_partial(op):
            stack.append(op.true_expr)
        elif isinstance(op, _STRICT):
            stack += op.__children__
    return found


def is_partial(op: ops.Value) -> bool:
    """Whether `op` is some value where a condition holds, and otherwise NULL."""
    return isinstance(op, ops.IfElse) and op.false_null_expr == _NULL


def _is_guard(op: ops.Value) -> bool:
    if not (is_partial(op) and op.dtype.is_floating()):
        return False
    match op.bool_expr:
        case ops.LessEqual(left=ops.Negate(arg=ops.Abs(arg=tested)), right=bound):
            return bool(tested == op.true_expr and bound == _ZERO)
    return False


def _is_sign_test(op: ops.IfElse) -> bool:
    test = op.bool_expr
    is_lower_bound = isinstance(test, ops.Greater | ops.GreaterEqual) and test.right == _ZERO
    return is_lower_bound and test.left == op.true_expr


def _as_filter(op: ops.Value) -> ops.Value:
    if isinstance(op, ops.And | ops.Or):
        return type(op)(_as_filter(op.left), _as_filter(op.right))
    if isinstance(op, _ORDERINGS) and _is_guard(op.left) and isinstance(op.right, ops.Literal):
        test = type(op)(op.left.true_expr, op.right)
        return test if isinstance(op, _FAILED_BY_NAN) else ops.And(test, op.left.bool_expr)
    return op
