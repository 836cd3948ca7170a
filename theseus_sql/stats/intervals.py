"""Standard errors of contributions.

A contribution depends on its subgroup's four sums and, very nearly, on the others only through
their totals. So a unit's influence on it is linear in eight numbers.
"""

from __future__ import annotations

import numpy as np

from theseus_sql.stats.delta import FEW_EVENTS, events, residual_squares, welch_df
from theseus_sql.summaries import Floats, SubgroupMoments, Sums, divide

_GAUSS = np.polynomial.legendre.leggauss(4)


def row_moments(sums: Sums) -> SubgroupMoments:
    """The moments when each row is a unit, and so lies in one subgroup of one group."""
    own = np.zeros((len(sums), 4, 4), order="F")
    products = sums.products
    own[:, :2, :2], own[:, 2:, 2:] = products[:, 0], products[:, 1]
    return SubgroupMoments(sums.rows, own, own)


def standard_errors(sums: Sums, moments: SubgroupMoments, weights: str) -> tuple[Floats, Floats]:
    """Each subgroup's standard error and degrees of freedom; NaN where there can be none."""
    own, total = _gradients(sums, weights)
    units = moments.units
    correction = np.sqrt(divide(units, np.maximum(units - 1, 0), 1.0)).T.repeat(2, axis=0)
    # The subgroup's own units pay for its estimated rate; the others' are many, or no fewer.
    own = (own + total) * correction - total

    everyone = moments.cross.sum(axis=0)
    blocks, size = np.zeros((2, 2, len(units))), np.zeros(len(units))
    for i, j in np.argwhere(moments.cross.any(axis=0)):
        for term in (
            own[i] * moments.own[:, i, j] * own[j],
            2 * own[i] * moments.cross[:, i, j] * total[j],
            total[i] * everyone[i, j] * total[j],
        ):
            blocks[i // 2, j // 2] += term
            size += np.abs(term)
    blocks[[0, 1], [0, 1]] += (own + total)[::2] ** 2 * _lacking(sums, moments).T
    variance = blocks.sum(axis=(0, 1))
    usable = (variance > 1e-12 * size) & (units[:, 0] != 1) & (units[:, 1] != 1)
    df = welch_df(np.maximum(blocks.diagonal(), 0) * (units > 0), units)
    # Units that are in both groups are not twice as many.
    paired = moments.own[:, 1, 3] > 0
    df = np.where(paired & np.isfinite(df), np.minimum(df, np.maximum(*units.T) - 1), df)
    return np.sqrt(np.where(usable, variance, np.nan)), np.where(usable, df, np.inf)


def _lacking(sums: Sums, moments: SubgroupMoments) -> Floats:
    """The squares that a group with few events in a subgroup would have, at the other's spread."""
    products = np.stack([moments.own[:, :2, :2], moments.own[:, 2:, 2:]], axis=1)
    squares, n = residual_squares(products, divide(sums.centred, sums.n, 0.0)), sums.n
    expected = events(sums.x, n, squares)[:, ::-1] * divide(n, n[:, ::-1], 0.0)
    pooled = divide(squares[:, 0] + squares[:, 1], n[:, 0] + n[:, 1], 0.0)[:, None] * n
    few = (squares == 0) | ((2 * n <= n[:, ::-1]) & (expected < FEW_EVENTS))
    return np.maximum(pooled - squares, 0) * few


def _gradients(sums: Sums, weights: str) -> tuple[Floats, Floats]:
    """Derivatives of each contribution by its own (x1, n1, x2, n2), and by their totals."""
    totals = sums.n.sum(axis=0)
    size = (totals if weights == "shares" else np.full(2, totals.max()))[:, None, None]
    z = np.stack([sums.centred.T, sums.n.T], axis=1).copy() / size  # (group, x or n, subgroup)
    whole = z.sum(axis=-1, keepdims=True)
    rest = whole - z

    # The share of the rest that is swapped first is uniform if the rest is in many small
    # subgroups, and 0 or 1 if it is in one. Mix the two by how concentrated it is.
    mass = z[0, 1] + z[1, 1]
    lumpy = np.clip(divide((mass**2).sum() - mass**2, (mass.sum() - mass) ** 2, 1.0), 0, 1)
    rule = [(0.0, lumpy / 2), (1.0, lumpy / 2)]
    rule += [((t + 1) / 2, (1 - lumpy) * w / 2) for t, w in zip(*_GAUSS, strict=True)]

    by_own, by_rest = np.zeros_like(z), np.zeros_like(z)
    for t, weight in rule:
        others = (1 - t) * rest[0] + t * rest[1]
        for group, sign in enumerate((-1, 1)):
            x, n = z[group] + others
            inverse = divide(np.ones(1), n, 0.0)
            by_x = inverse * weight * sign
            slope = np.stack([by_x, -x * inverse * by_x])
            by_own[group] += slope
            by_rest[1] += t * slope
    by_rest[0] = by_own[0] + by_own[1] - by_rest[1]

    own, total = by_own - by_rest, by_rest
    if weights == "shares":
        total[:, 1] -= (own * z + by_rest * whole).sum(axis=1)
    return (own / size).reshape(4, -1), (total / size).reshape(4, -1)
