"""Statements that add rows up by unit, and then add up the units' sums and their products."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import ibis
import ibis.expr.types as ir
import pyarrow as pa

from theseus_sql.sql.coercion import real
from theseus_sql.sql.keys import bucket, constant
from theseus_sql.sql.metric import Metric
from theseus_sql.sql.rows import Rows, all_of, any_of, count_if, numbered, only, status_of

Columns = dict[str, ir.Value]


@dataclass(frozen=True)
class Measure:
    """How one metric's values are treated once they are summed by unit."""

    name: str  # the prefix of its columns
    covariate: bool = False
    caps: tuple[float | None, float | None] = (None, None)
    centres: tuple[float, ...] = (0.0, 0.0)

    @property
    def size(self) -> int:
        return 4 if self.covariate else 2


def inputs(rows: Rows, name: str, metric: Metric, covariate: Metric | None = None) -> Columns:
    """A row's values for a metric, as `<name>z0` to `<name>z3`. A mean has no denominator."""
    values = [*rows.values(metric)]
    if covariate is not None:
        x, n = real(covariate.numerator), covariate.denominator
        # A unit with no history counts as 0 / 0, which leaves it unadjusted.
        values += [x] if n is None else [only(n.notnull(), x), only(x.notnull(), real(n))]
    return {f"{name}z{i}": value for i, value in enumerate(values) if value is not None}


def events(rows: Rows, values: Columns, keys: Sequence[ir.Value] = ()) -> ir.Table:
    """Rows with their group g, unit u0..., keys k0..., and `flawed` if they cannot all be used."""
    faults = [test for metric in rows.metrics for test, _ in rows.faults(metric)]
    flawed = any_of(faults).ifelse(1, 0) if faults else ibis.literal(0)
    units = numbered("u", rows.units)
    return rows.select(g=rows.group(), flawed=flawed, **units, **numbered("k", keys), **values)


def named(table: ir.Table, prefix: str) -> list[str]:
    return [name for name in table.columns if name.startswith(prefix)]


def _has_unit(table: ir.Table) -> ir.Value:
    return all_of([table[name].notnull() for name in named(table, "u")])


def by_unit(table: ir.Table, measures: Sequence[Measure], groups: int, wide: bool) -> ir.Table:
    """One row for each unit, with its sums, its group g, and `several` if it is in more groups.

    If `wide`, each group has its own sums, with the suffix `g<number>`. Otherwise the statement
    is much cheaper, but its sums hold only if no unit is `mixed`: in several groups, or in one
    and also in none.
    """
    # The unit is the only key, so that DuckDB can index by it. One set of bits carries the rest:
    # 1 for a flaw, 2 for no group, and 4, 8, 16... for the groups.
    bits = [ibis.literal(4 << g, "int64" if groups > 28 else "int32") for g in range(groups)]
    flags = ibis.cases(*((table.g == g, bit) for g, bit in enumerate(bits)), else_=2) + table.flawed
    sums = {"bits": flags.bit_or(), "rows": table.count()}
    slots = {f"g{g}": table.g == g for g in range(groups)} if wide else {"": None}
    for measure, (suffix, where) in product(measures, slots.items()):
        for i, value in enumerate(_unit_sums(table, measure, where)):
            sums[f"{measure.name}z{i}{suffix}"] = value
    units = table.aggregate(sums, by=named(table, "u") + named(table, "k"))
    rest = units.bits % 4
    member = units.bits - rest
    several = member.notin([0, *bits])
    group = ibis.cases(*((member == bit, g) for g, bit in enumerate(bits)), (several, 0))
    return units.select(
        *named(units, "k"),
        *named(units, "m"),
        "rows",
        g=only(_has_unit(units), group),
        several=several.ifelse(1, 0),
        mixed=(several | (rest > 1)).ifelse(1, 0),
        flawed=(rest > 0).ifelse(1, 0),
    )


def units_by_group(table: ir.Table, measure: Measure) -> ir.Table:
    """The x and n of each unit with usable rows, once for each group that it is in."""
    measure = Measure(measure.name)
    known = (table[name].notnull() for name in ("g", *named(table, "u")))
    usable = table.filter(has_rows(table, measure), *known)
    if "u0" not in table.columns:
        x, n = unit_values(usable, measure)
        return usable.select(x=x, n=n)
    x, n = _unit_sums(usable, measure, None)
    return usable.aggregate(by=["g", *named(table, "u")], x=x, n=n)


def _unit_sums(table: ir.Table, measure: Measure, where: ir.Value | None) -> list[ir.Value]:
    sums = []
    for pair in range(0, measure.size, 2):
        names = [f"{measure.name}z{i}" for i in (pair, pair + 1)]
        columns = [only(where, table[name]) for name in names if name in table.columns]
        totals = [column.sum() for column in columns]
        if len(columns) == 1:
            totals.append(real(columns[0].count()))
        if pair:
            # A covariate that a join has repeated on each of a unit's rows counts once.
            lows = [column.min() for column in columns]
            differs = any_of([c.max() > low for c, low in zip(columns, lows, strict=True)])
            once = [*lows, lows[0].notnull().ifelse(1.0, 0.0)]
            totals = [differs.ifelse(total, one) for total, one in zip(totals, once, strict=False)]
        sums += totals
    return sums


def unit_values(units: ir.Table, measure: Measure, suffix: str = "") -> list[ir.Value]:
    """A unit's z, capped and centred. The first two are NULL or 0 if it has no usable row."""
    z: list[ir.Value] = []
    for i in range(measure.size):
        name = f"{measure.name}z{i}{suffix}"
        value = units[name] if name in units.columns else real(z[-1].notnull())
        if i < 2 and (cap := measure.caps[i]) is not None:
            value = (value > constant(cap)).ifelse(real(constant(cap)), value)
        z.append(value if i < 2 else only(has_rows(units, measure, suffix), value))
    for i, centre in zip(range(0, len(z), 2), measure.centres, strict=False):
        if centre:
            z[i] = z[i] - z[i + 1] * centre
    return z


def has_rows(units: ir.Table, measure: Measure, suffix: str = "") -> ir.Value:
    return units[f"{measure.name}z0{suffix}"].notnull()


def moments(units: ir.Table, measures: Sequence[Measure], groups: int, wide: bool) -> ir.Table:
    """The sums of `summaries.Moments`, for each g and key, from `by_unit` or from `events`."""
    sums = {"flawed": units.flawed.max(), "count": units.count()}
    if "several" in units.columns:
        sums |= {"several": units.several.sum(), "mixed": units.mixed.max()}
        sums["rows"] = units["rows"].sum()
    suffixes = [f"g{g}" for g in range(groups)] if wide else [""]
    for measure, suffix in product(measures, suffixes):
        sums |= _sums(units, measure, suffix)
    return units.aggregate(sums, by=["g", *named(units, "k")])


def _sums(units: ir.Table, measure: Measure, suffix: str) -> Columns:
    name, z = measure.name + suffix, unit_values(units, measure, suffix)
    sums = {f"{name}units": units[f"{measure.name}z0{suffix}"].count()}
    sums |= {f"{name}s{i}": value.sum() for i, value in enumerate(z)} | _products(f"{name}p", z)
    if suffix not in ("", "g0"):
        both = has_rows(units, measure, suffix) & has_rows(units, measure, "g0")
        sums[f"{name}shared"] = count_if(both)
        sums |= _products(f"{name}c", unit_values(units, measure, "g0"), z)
    return sums


def _products(name: str, left: list[ir.Value], right: list[ir.Value] | None = None) -> Columns:
    """Sums of left[i] * right[j] as `<name><i><j>`; of `left` by itself, the upper triangle."""
    positions = range(len(left))
    pairs = product(positions, repeat=2) if right else combinations_with_replacement(positions, 2)
    return {f"{name}{i}{j}": (left[i] * (right or left)[j]).sum() for i, j in pairs}


def subgroup_moments(table: ir.Table, measure: Measure) -> ir.Table:
    """The sums of `summaries.SubgroupMoments` for each key, from `events` of two groups."""
    keys, unit = named(table, "k"), named(table, "u")
    sums = [value for g in (0, 1) for value in _unit_sums(table, measure, table.g == g)]
    names = [f"{measure.name}z{i}g{g}" for g in (0, 1) for i in (0, 1)]
    units = table.filter(_has_unit(table)).aggregate(
        dict(zip(names, sums, strict=True)), by=unit + keys
    )
    own = [value for suffix in ("g0", "g1") for value in unit_values(units, measure, suffix)]
    window = ibis.window(group_by=unit)
    both = units.select(
        *keys, **numbered("own", own), **numbered("all", [z.sum().over(window) for z in own])
    )
    own, whole = ([both[name] for name in named(both, prefix)] for prefix in ("own", "all"))
    counts = {"units0": own[0].count(), "units1": own[2].count()}
    return both.aggregate(counts | _products("p", own) | _products("c", own, whole), by=keys)


def bucket_moments(table: ir.Table, centre: float, digits: int) -> ir.Table:
    """For each bucket k0 of units: their `moments`, and as `row...` those of their rows."""
    measure, unit = Measure("m0", centres=(centre,)), named(table, "u")
    x, n = _unit_sums(table, measure, None)
    products = _products("rowp", unit_values(table, measure))
    # A mean's rows have n = 1, so their count and their other products are the units' sums.
    of_rows = {"rowunits": table.m0z0.count(), **products}
    if "m0z1" not in table.columns:
        of_rows = {"rows": table.count(), "rowp00": products["rowp00"]}
    else:
        of_rows["flawed"] = table.flawed.max()
    units = table.aggregate(by=unit, m0z0=x, m0z1=n, **of_rows)
    units = units.mutate(k0=only(_has_unit(units), bucket([units[u] for u in unit], digits)))
    sums = {name: units[name].sum() for name in of_rows} | _sums(units, measure, "")
    return units.aggregate(sums, by="k0")


def condensed(table: ir.Table, digits: int) -> ir.Table:
    """`events` with each bucket of units added up into one row, as if it were one unit."""
    units = [table[name] for name in named(table, "u")]
    table = table.mutate(u0=only(_has_unit(table), bucket(units, digits)))
    x, n = _unit_sums(table, Measure("m0"), None)
    return table.aggregate(
        by=["g", "u0", *named(table, "k")], flawed=table.flawed.max(), m0z0=x, m0z1=n
    )


def audit(rows: Rows) -> ir.Table:
    """For each group: its rows, and as `m<metric>s<status>` those that have each fault."""
    statuses = [status_of(rows.faults(metric)) for metric in rows.metrics]
    table = rows.select(g=rows.group(), **numbered("m", statuses))
    counts = {
        f"m{i}s{status:d}": count_if(table[f"m{i}"] == int(status))
        for i, metric in enumerate(rows.metrics)
        for _, status in rows.faults(metric)
    }
    return table.aggregate({"rows": table.count(), **counts}, by="g")


def beyond_binary(table: ir.Table) -> ir.Table:
    """For each column, how many of its values are neither 0 nor 1."""
    return table.aggregate({name: count_if(table[name].notin([0, 1])) for name in table.columns})


def joined(tables: Sequence[ir.Table], schema: pa.Schema) -> ir.Table:
    """The rows of all the tables, whose columns may differ in width, in the types of `schema`."""
    types = ibis.Schema.from_pyarrow(schema)
    return ibis.union(*(table.cast(types) for table in tables), distinct=False)
