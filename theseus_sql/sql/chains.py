"""Compiling a plain chain of steps in one pass, where Ibis would rebuild it several times.

Ibis's compiler still writes each value and each clause. Only the nesting is decided here.
"""

from __future__ import annotations

import itertools
import operator
from functools import reduce
from typing import Any

import ibis.expr.operations as ops
import sqlglot.expressions as sge
from ibis.common.patterns import NoMatch

# Ibis rewrites these, or gives them clauses of their own.
_SPECIAL = (ops.Subquery, ops.Unnest, ops.ScalarParameter, ops.Alias, ops.Argument)
_MOST_STEPS = 24  # each may nest the query once more, where Ibis would merge them


class _NotPlainError(Exception):
    pass


def chain_query(op: ops.Relation, compiler: Any) -> sge.Select | None:
    """The query for a few plain steps on one table; None for anything else."""
    if any(kind.is_nested() or kind.is_json() or kind.is_geospatial() for kind in op.schema.types):
        return None
    steps: list[ops.Relation] = []
    while _is_step(op, steps):
        steps.append(op)
        op = op.first.parent if isinstance(op, ops.JoinChain) else op.parent
    if not (0 < len(steps) <= _MOST_STEPS and isinstance(op, ops.DatabaseTable | ops.UnboundTable)):
        return None
    chain = _Chain(op, compiler)
    try:
        for step in reversed(steps):
            chain.add(step)
    except _NotPlainError:
        return None
    return chain.query()


def _is_step(op: ops.Relation, later: list[ops.Relation]) -> bool:
    if isinstance(op, ops.Sort):  # a subquery's order is lost
        return all(isinstance(step, ops.Limit) for step in later)
    if isinstance(op, ops.JoinChain):
        return [(link.how, link.predicates) for link in op.rest] == [("cross", ())]
    return isinstance(op, ops.Project | ops.Filter | ops.Aggregate | ops.Limit)


class _Chain:
    """The SELECT that is being written. A step joins it if it can, and otherwise reads from it."""

    def __init__(self, table: ops.PhysicalTable, compiler: Any) -> None:
        self._compiler, self._aliases = compiler, (f"t{n}" for n in itertools.count())
        self._rules = reduce(operator.or_, [*compiler.lowered_ops.values(), *compiler.rewrites])
        self._last = table
        stored = compiler.visit_node(table, **dict(zip(table.argnames, table.args, strict=True)))
        self._read_from(stored.as_(next(self._aliases), quoted=compiler.quoted, table=True))

    def _read_from(self, source: sge.Expression) -> None:
        self._source = source
        self._names = {name: name for name in self._last.schema}  # each column's, in the source
        self._where: list[sge.Expression] = []
        self._finished: sge.Select | None = None

    def add(self, step: ops.Relation) -> None:
        if isinstance(step, ops.Limit):
            query = self.query()
            if not isinstance(step.n, int) or step.offset != 0 or query.args.get("limit"):
                raise _NotPlainError
            self._finished, self._last = query.limit(step.n, copy=False), step
            return
        if self._finished is not None or isinstance(step, ops.JoinChain):
            self._read_from(self._nested(self.query()))
        if isinstance(step, ops.JoinChain):
            self._finished = self._crossed(step)
        elif isinstance(step, ops.Sort):
            keys = self._values(dict(enumerate(step.keys)), windows=False)
            self._finished = self.query().order_by(*keys.values(), copy=False)
        elif isinstance(step, ops.Filter):
            self._where += self._values(dict(enumerate(step.predicates)), windows=False).values()
        elif isinstance(step, ops.Aggregate):
            groups, metrics = self._values(step.groups), self._values(step.metrics)
            self._finished = self._select(groups | metrics)
            if groups:
                self._finished.group_by(*self._compiler._generate_groups(groups), copy=False)
        elif all(isinstance(value, ops.Field) for value in step.values.values()):
            self._names = {name: self._names[field.name] for name, field in step.values.items()}
        else:
            self._finished = self._select(self._values(step.values))
        self._last = step

    def query(self) -> sge.Select:
        return self._finished or self._select({name: self._column(name) for name in self._names})

    def _crossed(self, step: ops.JoinChain) -> sge.Select:
        other, self._last = step.rest[0].table, step.first
        source = self._nested(self._compiler.to_sqlglot(other.parent.to_expr()))
        query = self._select(self._values(step.values, beside={other: source}))
        return query.join(sge.Join(this=source, kind="cross"), copy=False)

    def _nested(self, query: sge.Query) -> sge.Subquery:
        alias = sge.to_identifier(next(self._aliases), quoted=self._compiler.quoted)
        return query.subquery(alias, copy=False)

    def _column(self, name: str) -> sge.Expression:
        return self._compiler.visit_Field(None, rel=self._source, name=self._names[name])

    def _select(self, values: dict[Any, sge.Expression]) -> sge.Select:
        query = sge.select(*self._compiler._cleanup_names(values), copy=False)
        query = query.from_(self._source, copy=False)
        return query.where(*self._where, copy=False) if self._where else query

    def _values(
        self, values: dict[Any, ops.Value], windows: bool = True, beside: Any = ()
    ) -> dict[Any, Any]:
        done: dict[ops.Node, Any] = {self._last: self._source, **dict(beside)}

        def written(argument: Any) -> Any:
            if isinstance(argument, tuple):
                return tuple(map(written, argument))
            return done[argument] if isinstance(argument, ops.Node) else argument

        # No recursion, since a user's own Ibis expression can be of any depth.
        stack = [(op, False) for op in values.values()]
        while stack:
            op, ready = stack.pop()
            if ready:
                arguments = dict(zip(op.argnames, map(written, op.args), strict=True))
                done[op] = self._compiler.visit_node(op, **arguments)
            elif op in done:
                continue
            elif isinstance(op, ops.Field) and op.rel == self._last:
                done[op] = self._column(op.name)
            elif self._is_plain(op, windows):
                stack += [(op, True), *((child, False) for child in op.__children__)]
            else:
                raise _NotPlainError
        return {name: done[op] for name, op in values.items()}

    def _is_plain(self, op: ops.Node, windows: bool) -> bool:
        if isinstance(op, ops.WindowFunction):
            return windows and isinstance(op.func, ops.Sum | ops.Count | ops.Max)
        if isinstance(op, ops.SortKey) and isinstance(op.arg, ops.Literal):
            return False  # it would be read as a column's position
        special = isinstance(op, (ops.Relation, *_SPECIAL))
        return not special and self._rules.match(op, {}) is NoMatch
