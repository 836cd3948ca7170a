"""Whether a split of the rows explains a change: by unequal changes of rate, or by a shift in mix.

Every function takes many tables at once. Arrays have the shape (table, subgroup, group), and those
of buckets of units (table, subgroup, group, bucket). docs/method.md gives the reasoning.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri, rel_entr

from theseus_sql.stats.delta import residual_squares
from theseus_sql.summaries import Array, Floats, Sums, divide

_MIN_EVENTS = 5  # expected in each group of a subgroup, for the chi-square law to hold
_MIN_ROWS = 10
_ROUNDS = 6
_SIGN = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Signal:
    """A sum of squares, which chance alone makes `noise` times F(df, df_noise)."""

    squares: Floats
    noise: Floats
    df: Floats
    df_noise: Floats
    weight: Floats  # squares / weight is the square of a size in the metric's units

    @property
    def ratio(self) -> Floats:
        return divide(self.squares, self.noise, 0.0)

    @property
    def p_value(self) -> Floats:
        few = np.isfinite(self.df_noise)
        small = fdtrc(self.df, np.where(few, self.df_noise, 1), self.ratio)
        return np.where(few, small, chdtrc(self.df, self.df * self.ratio))

    def size(self, level: float) -> Floats:
        """The size that is left after taking off what chance reaches with probability `level`."""
        few = np.isfinite(self.df_noise)
        small = fdtri(self.df, np.where(few, self.df_noise, 1), 1 - level)
        reach = self.noise * np.where(few, small, chdtri(self.df, level) / self.df)
        left = np.where(self.noise > 0, np.maximum(self.squares - reach, 0), 0)
        return np.sqrt(divide(left, self.weight, 0.0))


@dataclass(frozen=True)
class Evidence:
    """The rates' departure from a common change in points and in proportion; and the mix effect."""

    points: Signal
    proportion: Signal
    mix: Signal

    @property
    def rate_p(self) -> Floats:
        return np.maximum(self.points.p_value, self.proportion.p_value)

    @property
    def p_value(self) -> Floats:
        return np.minimum(2 * np.minimum(self.rate_p, self.mix.p_value), 1)

    @property
    def rate_ratio(self) -> Floats:
        return np.minimum(self.points.ratio, self.proportion.ratio)

    def sizes(self, level: float) -> tuple[Floats, Floats]:
        """The parts by rate and by mix that pass a test at `level`, in the metric's units."""
        rate = np.minimum(self.points.size(level / 2), self.proportion.size(level / 2))
        return rate, self.mix.size(level / 2)


def _large(sums: Sums, binary: bool) -> Array:
    """Which subgroups can stand alone. It looks at both groups together, never at their gap."""
    rows, x = sums.rows.sum(axis=-1), sums.x.sum(axis=-1)
    if not binary:
        return rows >= 2 * _MIN_ROWS
    rate = divide(_total(x), _total(rows), 0.0)
    expected, seen = rows * np.minimum(rate, 1 - rate), np.minimum(x, rows - x)
    return np.maximum(expected, seen) >= 2 * _MIN_EVENTS


def pooling(sums: Sums, binary: bool) -> tuple[Array, int]:
    """A place for each subgroup of one table, with the small ones together; and how many places."""
    (large,) = _large(sums[None], binary)
    return np.where(large, np.cumsum(large) - 1, large.sum()), int(large.sum()) + 1


def weigh(sums: Sums, binary: bool, buckets: Sums | None = None) -> Evidence:
    """The evidence in each table. With `buckets`, noise is measured between buckets of units."""
    # NumPy is slow along a short last axis, unless that is the outermost in memory.
    sums = Sums(np.asfortranarray(sums.values), sums.centre)
    in_both = (sums.rows.min(axis=-1) >= _MIN_ROWS / 2) & (sums.n.min(axis=-1) > 0)
    tested = in_both & _large(sums, binary)
    # Next to no events are in proportion to anything, so there points alone can tell.
    events = sums.x.sum(axis=1) if binary else np.where(sums.x.any(axis=1), np.inf, 0)
    scalable = (events.min(axis=-1) >= _MIN_EVENTS)[:, None]
    points, proportion = (
        _unequal(sums, binary, tested, buckets, scaled) for scaled in (scalable & False, scalable)
    )
    return Evidence(points, proportion, _mix(sums, buckets))


def explained_share(sums: Sums) -> float:
    """How much of the variance within the groups one table's subgroups account for."""
    within, total = (residual_squares(s.products, _centred(s)).sum() for s in (sums, sums.total()))
    return float(1 - within / total) if total else 0.0


def _centred(sums: Sums) -> Floats:
    return divide(sums.centred, sums.n, 0.0)


def _unequal(
    sums: Sums, binary: bool, tested: Array, buckets: Sums | None, scaled: Array
) -> Signal:
    """Cochran's Q against rate2 = rate1 + a, or where `scaled` against rate2 = k * rate1."""
    rates, centre = _centred(sums), sums.centre
    pooled = divide(sums.centred.sum(axis=-1), sums.n.sum(axis=-1), 0.0)
    fitted, k = np.broadcast_to(pooled[..., None], rates.shape), np.ones((len(rates), 1))
    lever = np.where(scaled, rates[..., 0] + centre, 1.0)
    variances_at, counted = _variances(sums, binary, tested), tested * 1.0
    for _ in range(_ROUNDS):
        variances = variances_at(fitted)
        weights = divide(counted, variances[..., 1] + k**2 * variances[..., 0], 0.0)
        slope = np.where(scaled, fitted[..., 0] + centre, 1.0)
        gaps = rates[..., 1] - k * rates[..., 0] + (1 - k) * centre
        leaning = weights * slope
        step = divide(_total(leaning * gaps), _total(leaning * lever), 0.0)
        gaps, k = gaps - step * lever, k + step * scaled
        weights = divide(counted, variances[..., 1] + k**2 * variances[..., 0], 0.0)
        pulls = variances * (weights * gaps)[..., None]
        pulls[..., 0] *= -k
        fitted = rates - pulls

    squares, weight = (weights * gaps**2).sum(axis=1), weights.sum(axis=1)
    if binary:
        # A few events where fewer were expected inflate Q, but not the deviance.
        squares = np.minimum(squares, (_deviance(sums, fitted) * tested).sum(axis=1))
    df = np.maximum((weights > 0).sum(axis=1) - 1.0, 0)
    if buckets is None:
        return Signal(squares, df, np.maximum(df, 1), np.full(len(df), np.inf), weight)
    shares = divide(_residuals(sums, buckets, fitted), sums.n[..., None], 0.0)
    z = np.sqrt(weights)[..., None] * (shares[:, :, 1] - k[..., None] * shares[:, :, 0])
    common = np.sqrt(weights) * slope
    common = divide(common, np.sqrt(_total(common**2)), 0.0)[..., None]
    z -= common * (common * z).sum(axis=1, keepdims=True)
    return _clustered(squares, z * (df > 0)[:, None, None], df, df, weight)


def _chances(sums: Sums) -> Callable[[Floats], Floats]:
    """Fitted rates, kept half an event from 0 and 1."""
    floor = divide(np.array(0.5), sums.n.sum(axis=-1, keepdims=True), 0.5)
    ceiling = 1 - floor
    return lambda fitted: np.minimum(np.maximum(fitted, floor), ceiling)


def _deviance(sums: Sums, fitted: Floats) -> Floats:
    chance = _chances(sums)(fitted)
    terms = rel_entr(sums.x, sums.n * chance) + rel_entr(
        np.maximum(sums.n - sums.x, 0), sums.n * (1 - chance)
    )
    return 2 * terms.sum(axis=-1)


def _variances(sums: Sums, binary: bool, tested: Array) -> Callable[[Floats], Floats]:
    """The variance of each rate, if given rates were true and rows independent."""
    if binary:
        chances, inverse = _chances(sums), divide(np.ones(1), sums.n, 0.0)
        return lambda fitted: (chance := chances(fitted)) * (1 - chance) * inverse
    products, n = sums.products * tested[..., None, None, None], sums.n * tested[..., None]
    size, inverse = n.sum(axis=-1, keepdims=True), divide(np.ones(1), n**2, 0.0)
    rate = divide(_total(sums.x.sum(axis=-1, keepdims=True)), _total(size), 0.0)

    def variances(fitted: Floats) -> Floats:
        squares = residual_squares(products, fitted)
        both = squares.sum(axis=-1, keepdims=True)
        overall = divide(_total(both), _total(size), 0.0)
        # A skewed metric shows its variance only when a large value turns up. So take the largest
        # of the group's own, that of both groups, and what one usual event would give.
        one_event = overall * np.minimum(divide(overall, size * rate**2, 1.0), 1)
        return np.maximum(squares, n * np.maximum(divide(both, size, 0.0), one_event)) * inverse

    return variances


def _mix(sums: Sums, buckets: Sums | None) -> Signal:
    """The change, less the change that is left with the subgroups held equal."""
    rates, n = _centred(sums), sums.n
    totals, both = _total(n), n.sum(axis=-1)
    pairs = divide(n[..., 0] * n[..., 1], both, 0.0)
    pairs = divide(pairs, _total(pairs), 0.0)
    shift = _total(pairs * (rates[..., 1] - rates[..., 0]))
    levels = divide(sums.centred.sum(axis=-1) - shift * n[..., 1], both, 0.0)[..., None]
    fitted = levels + shift[..., None] * np.array([0, 1])
    means = divide(_total(levels * n), totals, 0.0)
    effect = means[:, 0] @ _SIGN
    rounding = np.abs(effect) <= 1e-12 * np.abs(rates).max(axis=(1, 2))
    effect = np.where(rounding | (pairs.sum(axis=1) == 0), 0, effect)

    by_x = _SIGN * (divide(np.ones(1), totals, 0.0) - divide(pairs[..., None], n, 0.0))
    by_n = _SIGN * divide(levels - means, totals, 0.0)
    # A small subgroup with no events, or no rows in a group, is not thereby certain.
    squares, sizes = residual_squares(sums.products, fitted), sums.products[..., 1, 1]
    squares = np.maximum(squares, n * _per_n(_total(squares), totals))
    sizes = np.maximum(sizes, totals * _per_n(sizes, totals))
    noise, one = (by_x**2 * squares + by_n**2 * sizes).sum(axis=(1, 2)), np.ones(len(effect))
    if buckets is None:
        rows = sums.rows.sum(axis=(1, 2))
        df = np.where(rows < 1000, np.maximum(rows - 4, 1), np.inf)
        return Signal(effect**2, noise, one, df, one)
    z = by_x[..., None] * _residuals(sums, buckets, fitted) + by_n[..., None] * _spread(buckets.n)
    return _clustered(effect**2, z.sum(axis=(1, 2))[:, None], noise, one, one)


def _per_n(values: Floats, totals: Floats) -> Floats:
    return divide(values.sum(axis=-1), totals.sum(axis=-1), 0.0)[..., None]


def _spread(n: Floats) -> Floats:
    """Each bucket's denominators, less what its size and the group's mix would give."""
    sizes = _total(n)
    return n - sizes * divide(n.sum(axis=-1, keepdims=True), sizes.sum(axis=-1, keepdims=True), 0.0)


def _residuals(sums: Sums, buckets: Sums, fitted: Floats) -> Floats:
    """Each bucket's residual, raised for its pull on the rate that it is measured from."""
    pull = divide(buckets.n, sums.n[..., None], 0.0)
    # Where one bucket makes up a subgroup, only the fitted rate leaves it a residual.
    alone = pull.max(axis=-1, keepdims=True) > 0.5
    rate = np.where(alone, fitted[..., None], _centred(sums)[..., None])
    return (buckets.centred - rate * buckets.n) / np.sqrt(np.where(alone, 1, 1 - pull))


def _clustered(squares: Floats, z: Floats, least: Floats, df: Floats, weight: Floats) -> Signal:
    """Rao and Scott's second-order correction, from each bucket's part `z` of the departures."""
    gram = z.transpose(0, 2, 1) @ z
    own = np.einsum("tbb->tb", gram)
    noise, fourth = own.sum(axis=1), (own**2).sum(axis=1)
    between = (gram**2).sum(axis=(1, 2)) - fourth
    df = np.clip(divide(noise**2 - fourth, between, 1.0), 1, np.maximum(df, 1))
    count = np.minimum(divide(noise**2, fourth, 0.0) * (1 + 2 / df), (own > 0).sum(axis=1))
    # Buckets with few events show too little noise, so it is never taken below that of rows.
    return Signal(squares, np.maximum(noise, least), df, df * np.maximum(count - 2, 1), weight)


def _total(values: Floats) -> Floats:
    return values.sum(axis=1, keepdims=True)
