"""What differs between engines. No other module asks which engine it is talking to."""

from __future__ import annotations

import operator
from importlib import import_module
from typing import Any

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir
import sqlglot.expressions as sge
from ibis.backends.sql.dialects import ClickHouse, Postgres, PySpark, Snowflake
from sqlglot.dialects import DuckDB

from theseus_sql.errors import check_choice
from theseus_sql.sql.chains import chain_query
from theseus_sql.sql.functions import balanced

# The names that users give, and Ibis's compiler for each.
DIALECTS = {
    "duckdb": "duckdb",
    "postgres": "postgres",
    "spark": "pyspark",
    "clickhouse": "clickhouse",
    "trino": "trino",
    "sqlite": "sqlite",
    "bigquery": "bigquery",
    "snowflake": "snowflake",
    "databricks": "databricks",
    "athena": "athena",
    "mysql": "mysql",
}
_ALIASES = {"pyspark": "spark", "postgresql": "postgres"}

_SPARKS = ("pyspark", "databricks")
# These read a column so cheaply, or so near, that a statement for each few columns is fastest.
_CHEAP_SCANS = {"duckdb", "sqlite", "clickhouse"}
_SHORT_LIST = 4


@ibis.udf.scalar.builtin
def theseus_md5(text: str) -> str:
    """The MD5 digest in lower-case hex, the one hash that is the same on every engine."""
    raise NotImplementedError


@ibis.udf.scalar.builtin
def substr(text: str, start: int, length: int) -> str:
    """SQL's own, counted from 1. Ibis's computes its text twice."""
    raise NotImplementedError


def shares_scans(table: ir.Table, dialect: str | None = None, costly: bool = False) -> bool:
    """Whether many groupings should share one statement: scans are billed, or a key is `costly`."""
    name = _named(dialect) if dialect else ibis.get_backend(table).name
    # PostgreSQL takes several times as long over the shared statement as over all the single ones.
    return name != "postgres" and (costly or name not in _CHEAP_SCANS)


def is_zoned(value: ir.Value) -> bool:
    """Whether a value is an instant, whose day depends on a zone. Spark's timestamps all are."""
    dtype = value.type()
    return dtype.is_timestamp() and bool(dtype.timezone or ibis.get_backend(value).name in _SPARKS)


def compiled(expr: ir.Table, compiler: Any, pretty: bool = False) -> str:
    """`expr` as SQL, with what Ibis cannot write, or writes wrongly, put right."""
    if compiler.dialect is PySpark:
        expr = expr.op().replace(_spark_bit_or).to_expr()
    # On other engines a statement takes so long that compiling it does not count.
    quick = chain_query(expr.op(), compiler) if compiler.dialect in (DuckDB, Postgres) else None
    query = quick or compiler.to_sqlglot(expr)
    parts = query if isinstance(query, list) else [query]  # BigQuery puts definitions first
    _rewrite(parts[-1], compiler.dialect)
    return ";\n".join(part.sql(compiler.dialect, copy=False, pretty=pretty) for part in parts)


@ibis.udf.agg.builtin(name="bit_or")
def _bit_or(bits: int) -> int:
    raise NotImplementedError


def _spark_bit_or(op: ops.Node, changed: dict[str, Any] | None) -> ops.Node:
    op = op.__recreate__(changed) if changed else op
    return _bit_or(op.arg).cast(op.dtype).op() if isinstance(op, ops.BitOr) else op


def _rewrite(query: sge.Expression, dialect: Any) -> None:
    special = {
        ClickHouse: [_by_character, _shielded],
        Snowflake: [_ordered],
        DuckDB: [_null_if_nan],
        Postgres: [_null_if_nan],
    }.get(dialect, [])
    # Ibis gives equal parts one node, which knows only its last parent; so each parent does it.
    for parent in {id(node): node for node in reversed(list(query.walk()))}.values():
        for key, held in list(parent.args.items()):
            for index, node in enumerate(held) if isinstance(held, list) else [(None, held)]:
                if isinstance(node, sge.Expression):
                    mended = (mend(parent, node) for mend in (_digest, *special, _bracketed))
                    if (new := next((n for n in mended if n is not None), None)) is not None:
                        parent.set(key, new, index)


def _bracketed(parent: Any, node: Any) -> sge.Expression | None:
    """Ibis writes `(NOT a) IS NULL` and `(a < b) IN (c)` without the brackets that they need."""
    if not isinstance(parent, sge.Predicate | sge.Mod) or isinstance(node, sge.SubqueryPredicate):
        return None
    is_operand = node is parent.this or (node is parent.expression and type(parent) is not sge.Is)
    loose = isinstance(node, sge.Not | sge.Predicate | sge.Binary) and type(node) is not sge.Dot
    return sge.Paren(this=node) if is_operand and loose else None


def _null_if_nan(parent: Any, node: Any) -> sge.Expression | None:
    """The guard of `guards.without_nan`, several times as fast, where NaN equals itself."""
    match node:
        case sge.If(
            this=sge.LTE(
                this=sge.Neg(this=sge.Paren(this=sge.Abs(this=tested))),
                expression=sge.Literal(name="0"),
            ),
            args={"true": value, "false": sge.Null()},
        ) if tested == value:
            return sge.Nullif(this=value, expression=sge.cast(sge.convert("NaN"), "double"))
    return None


def _by_character(parent: Any, node: Any) -> sge.Expression | None:
    """ClickHouse's plain text functions count bytes, and would cut a character in two."""
    if isinstance(node, sge.Anonymous) and node.name.lower() == "position":
        return sge.Anonymous(this="positionUTF8", expressions=list(node.expressions))
    if not isinstance(node, sge.Length | sge.Lower | sge.Upper | sge.Substring):
        return None
    arguments = [node.args[key] for key in ("this", "start", "length") if node.args.get(key)]
    return sge.Anonymous(this=f"{node.key}UTF8", expressions=arguments)


def _shielded(parent: Any, node: Any) -> sge.Expression | None:
    """ClickHouse fails to cast NaN to an integer, even behind a NULL or in a branch not taken."""
    if not (isinstance(node, sge.Cast) and node.to.is_type("bigint")):
        return None
    if not node.this.find(sge.Floor, sge.Ceil):
        return None
    return sge.Anonymous(this="accurateCastOrNull", expressions=[node.this, sge.convert("Int64")])


def _digest(parent: Any, node: Any) -> sge.Expression | None:
    marked = isinstance(node, sge.Anonymous) and node.name.lower() == "theseus_md5"
    if not marked:
        return None
    # Trino hashes bytes, and sqlglot converts only what it knows to be text.
    text = node.expressions[0]
    text.type = sge.DataType.build("varchar")
    return sge.MD5(this=text)


def _ordered(parent: Any, node: Any) -> sge.Expression | None:
    """Snowflake numbers rows only in an order, be it none."""
    if isinstance(node, sge.RowNumber) and not parent.args.get("order"):
        parent.set("order", sge.Order(expressions=[sge.Null()]))
    return None


def to_sql(expr: ir.Table, dialect: str | None = None) -> str:
    """The statement for `expr`, formatted for people, in its own engine's dialect or another."""
    return compiled(expr.unbind() if dialect else expr, _compiler(expr, dialect), pretty=True)


def _compiler(expr: ir.Table, dialect: str | None) -> Any:
    if dialect is None:
        return ibis.get_backend(expr).compiler
    name = _named(dialect)
    # Spark's compiler reads an option that is set only once pyspark itself has been loaded.
    if name == "spark" and ibis.options.pyspark is None:
        ibis.options.pyspark = _SparkOptions()
    return import_module(f"ibis.backends.sql.compilers.{DIALECTS[name]}").compiler


class _SparkOptions(ibis.config.Config):
    treat_nan_as_null: bool = False


def _named(dialect: str) -> str:
    name = str(dialect).lower()
    name = _ALIASES.get(name, name)
    check_choice("dialect", name, DIALECTS)
    return name


def order_keeping(value: ir.Value) -> ir.Value:
    """`value` without long IN lists. DuckDB makes a join of one, and so shuffles the rows."""

    def split(op: ops.Value, changed: dict[str, Any] | None) -> ops.Value:
        op = op.__recreate__(changed) if changed else op
        if not isinstance(op, ops.InValues) or len(op.options) <= _SHORT_LIST:
            return op
        starts = range(0, len(op.options), _SHORT_LIST)
        lists = [ops.InValues(op.value, op.options[i : i + _SHORT_LIST]).to_expr() for i in starts]
        return balanced(operator.or_, lists).op()

    return value.op().replace(split, filter=ops.Value).to_expr()


def computed_once(table: ir.Table) -> ir.Table:
    """`table`, such that a later step does not compute its columns again for each use."""
    # These two paste a subquery's expressions into the query above, unless it has a LIMIT.
    return table.limit(2**62) if ibis.get_backend(table).name in ("postgres", "sqlite") else table


@ibis.udf.scalar.builtin(name="rand")
def _rand(seed: int) -> float:
    """Spark's seeded random number; Ibis passes a seed on only for a stored table."""
    raise NotImplementedError


def sampled(table: ir.Table, fraction: float, seed: int) -> ir.Table:
    """About `fraction` of the rows, and the same ones while the engine reads them in one order."""
    if ibis.get_backend(table).name in _SPARKS:
        return table.filter(_rand(seed) < fraction)
    # Elsewhere a seed is missing or ignored. Multiples of the golden ratio spread out evenly.
    prime, golden = 2_147_483_647, 1_327_217_885
    place = (ibis.row_number() * golden + seed * 48_271_003 % prime) % prime
    placed = table.mutate(theseus_place=place)
    return placed.filter(placed.theseus_place < int(fraction * prime)).drop("theseus_place")
