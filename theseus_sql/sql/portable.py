"""Making a row-level value mean the same on every engine, whether it was text or a deferred."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import ibis
import ibis.expr.datatypes as dtypes
import ibis.expr.operations as ops
import ibis.expr.types as ir

from theseus_sql.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH
from theseus_sql.sql import coercion as to
from theseus_sql.sql.guards import without_nan
from theseus_sql.sql.syntax import TOO_DEEP, Refusal

# One level as typed becomes a few operations. Compilers overflow the stack at about twice this.
_MAX_HEIGHT = 3 * MAX_EXPRESSION_DEPTH + 10
# Operations whose SQL, in some dialect, holds an operand more than once.
_REPEATING = (ops.Substring, ops.RegexExtract, ops.Sign, ops.TimestampTruncate)
_BRANCHES = {
    ops.IfElse: ("true_expr", "false_null_expr"),
    ops.SearchedCase: ("results", "default"),
    **dict.fromkeys((ops.Coalesce, ops.Least, ops.Greatest), ("arg",)),
}


def portable(op: ops.Value) -> ir.Value:
    """`op` with NaN and division by zero as NULL, and its arithmetic in 64 bits."""
    if isinstance(op, ops.Field):
        return _mend(op, None).to_expr()
    mended = op.replace(_mend, filter=ops.Value)
    check_size(mended)
    return mended.to_expr()


def check_size(op: ops.Value) -> None:
    """Refuse what would overflow the compiler's stack, or be enormous once written out."""
    sizes: dict[ops.Value, tuple[int, int]] = {}
    for node in bottom_up(op):
        below = [sizes[child] for child in _operands(node)]
        height = 1 + max((height for height, _ in below), default=0)
        # SQL repeats a shared operand, so each nested round() multiplies the statement's length.
        size = 1 + sum(size for _, size in below) * _copies(node)
        if height > _MAX_HEIGHT:
            raise Refusal(TOO_DEEP)
        if size > 3 * MAX_EXPRESSION_LENGTH:
            raise Refusal("its SQL would be too long; compute a part of it as a column first")
        sizes[node] = height, size


def _copies(op: ops.Value) -> int:
    """How many times the SQL for `op` may hold an operand."""
    makes_whole = isinstance(op, ops.Floor | ops.Ceil | ops.Cast) and op.dtype.is_integer()
    return 3 if isinstance(op, _REPEATING) else 1 + (makes_whole and op.arg.dtype.is_floating())


def bottom_up(op: ops.Value) -> Iterator[ops.Value]:
    """Each distinct value in `op`, after its operands. Tables are not entered."""
    seen, stack = set(), [(op, False)]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((child, False) for child in _operands(node))


def _operands(op: ops.Value) -> list[ops.Value]:
    return [child for child in op.__children__ if isinstance(child, ops.Value)]


def _mend(op: ops.Value, changed: dict[str, Any] | None) -> ops.Value:
    if changed:
        op = op.__recreate__(changed)
    if isinstance(op, ops.Alias):
        return op.arg
    if isinstance(op, ops.Field) or (
        isinstance(op, ops.Cast | ops.TryCast) and op.arg.dtype.is_string()
    ):
        return without_nan(op) if op.dtype.is_floating() else op
    if isinstance(op, ops.Literal):
        return op if op.value is None else _exact(op)
    if isinstance(op, ops.Divide | ops.FloorDivide | ops.Modulus):
        return _division(op)
    if isinstance(op, ops.Add | ops.Subtract | ops.Multiply):
        return _arithmetic(op)
    if type(op) in _BRANCHES and op.dtype.is_floating():
        return op.copy(**{name: _floats(getattr(op, name)) for name in _BRANCHES[type(op)]})
    if isinstance(op, ops.IsNan):
        raise Refusal("NaN counts as NULL here, so isnan() is never true; use isnull()")
    return op


def _floats(branch: Any) -> Any:
    # ClickHouse has no common type for a 64-bit integer and a float.
    if isinstance(branch, tuple):
        return tuple(map(_floats, branch))
    return to.real(branch.to_expr()).op() if branch.dtype.is_integer() else branch


def _exact(op: ops.Literal) -> ops.Value:
    if op.dtype.is_decimal():  # ClickHouse reads a bare 19.99 as a float, and cuts it to 19.98
        return ops.Cast(ibis.literal(f"{op.value:f}"), op.dtype)
    if not op.dtype.is_floating():
        return op
    if math.isnan(op.value):
        return ibis.null("float64").op()
    written = repr(op.value)
    # Engines read 0.1 as a decimal, and may round a long one to the float beside it.
    if len(written) > 16 and "e" not in written:
        return ops.Cast(ibis.literal(written), dtypes.float64)
    return op


def _division(op: ops.Value) -> ops.Value:
    left, right = to.number(op.left.to_expr()), to.number(op.right.to_expr())
    if not (isinstance(op.right, ops.Literal) and op.right.value):
        right = right.nullif(0)
    if isinstance(op, ops.Modulus) and left.type().is_integer() and right.type().is_integer():
        return ops.Modulus(left, right)
    left, right = _double(left), to.real(right)
    if isinstance(op, ops.Modulus):  # PostgreSQL and SQLite have no remainder of floats
        return (left - right * to.truncated(left / right)).op()
    return type(op)(left, right)


def _arithmetic(op: ops.Value) -> ops.Value:
    sides = [to.number(side.to_expr()) for side in (op.left, op.right)]
    types = [side.type() for side in sides]
    if all(dtype.is_integer() and not dtype.is_uint64() for dtype in types):
        # One wide operand widens the result; a literal is as narrow as the engine likes.
        index = int(isinstance(op.left, ops.Literal))
        if isinstance(sides[index].op(), ops.Literal):
            sides[index] = ops.Cast(sides[index], dtypes.int64)
        elif not types[index].is_int64():
            sides[index] = sides[index].cast("int64")
        return type(op)(*sides)
    if not isinstance(op, ops.Multiply) and len(set(types)) == 1 and types[0].is_decimal():
        return op
    left, right = sides
    return type(op)(
        _double(left) if right.op().shape.is_scalar() else to.real(left), to.real(right)
    )


def _double(value: ir.Value) -> ir.Value:
    """A float that the engine, too, takes for one: it reads a bare 0.5 as a decimal."""
    value = to.real(value)
    is_literal = isinstance(value.op(), ops.Literal)
    return ops.Cast(value, dtypes.float64).to_expr() if is_literal else value
