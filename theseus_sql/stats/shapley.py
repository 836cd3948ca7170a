"""Exact Shapley values of the Theseus game, in time linear in the number of subgroups.

docs/method.md derives the double integral that this module evaluates.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from theseus_sql.errors import DataError
from theseus_sql.summaries import Array, Floats, divide

# Below this overlap of shares, a column only restates the grouping.
MIN_OVERLAP = 0.05

_STEP = 0.3
_BLOCK = 1 << 17  # values in a work array: it stays in the processor's cache
_FEW_NODES, _FIRST_NODES = 6, 24
_MOST_NODES = 768


@dataclass(frozen=True)
class Contributions:
    contrib: Floats
    rate_effect: Floats
    mix_effect: Floats


def overlap(n: Floats) -> float:
    """How much of the two groups' shares is common: 1 for the same mix, 0 for none."""
    return float((n / n.sum(axis=0)).min(axis=1).sum())


def contributions(x: Floats, n: Floats, weights: str = "shares") -> Contributions:
    """Each subgroup's part of the change, from its sums of the shape (subgroup, group)."""
    # NumPy is slow along a short last axis, unless that is the outermost in memory.
    x, n = np.asfortranarray(x), np.asfortranarray(n)
    totals = n.sum(axis=0)
    # Besides improving conditioning, this gives the empty ship the mean of the two rates.
    x = x - (x.sum(axis=0) / totals).mean() * n
    size = totals if weights == "shares" else totals.max()
    x, n = x / size, n / size
    no_rate = ((n == 0) & (x != 0)).any(axis=1)
    if no_rate.any() and not n.min(axis=1).any():
        raise DataError(
            "The groups share no subgroup and one subgroup has a numerator but no denominator, "
            "so contributions are infinite; choose a column with subgroups in both groups."
        )

    # A contribution is linear in its own x, so subgroups of the same sizes share all the work.
    sizes, back, copies = _without_copies(n)
    amounts = np.stack([np.bincount(back, column) for column in x.T]).astype(float)
    change = np.diff(x.sum(axis=0) / n.sum(axis=0))[0]
    tolerance = 1e-12 * (np.abs(x).sum(axis=0) / n.sum(axis=0)).sum()
    s, s_weights = _s_rule(n)
    nodes = _FEW_NODES if _is_flat(n) else _FIRST_NODES
    while True:
        t, t_weights, exact = _t_rule(nodes, len(n), *n.sum(axis=0))
        found = _integrate(sizes, amounts, copies, s, s_weights, t, t_weights)
        by_x1, by_x2, rest, size_weight = found[:, back]
        contrib = by_x1 * x[:, 0] + by_x2 * x[:, 1] + rest
        if exact or abs(contrib.sum() - change) <= tolerance or nodes >= _MOST_NODES:
            break
        nodes *= 2

    rate_effect = np.nan_to_num(np.diff(divide(x, n))[:, 0]) * size_weight
    rate_effect[no_rate] = np.nan
    return Contributions(contrib + 0.0, rate_effect + 0.0, contrib - rate_effect)


def _is_flat(n: Floats) -> bool:
    """Whether no swap changes the ship's size by much, so that the integrand barely bends in t."""
    # The error of six nodes is about a thousandth of the sixth power of this sum of squares.
    gaps = n[:, 1] - n[:, 0]
    return bool(abs(gaps.sum()) < 0.01 and gaps @ gaps < 0.005)


def _without_copies(table: Floats) -> tuple[Floats, Array, Floats]:
    """Fewer rows, each row's place among them, and how many rows each stands for."""
    # Equal rows meet when sorted by one mix of their values. A few that do not cost only time.
    order = np.argsort(table[:, 0] * math.sqrt(2) + table[:, 1])
    table, new = table[order], np.ones(len(table), bool)
    new[1:] = (table[1:] != table[:-1]).any(axis=1)
    back = np.empty_like(order)
    back[order] = np.cumsum(new) - 1
    return table[new], back, np.bincount(back).astype(float)


def _s_rule(n: Floats) -> tuple[Floats, Floats]:
    """The trapezoid rule for s in (0, inf), after a double-exponential change of variable."""
    largest = n.max(axis=1).sum()
    smallest = n.min(axis=1).sum() or n[n > 0].min()
    u = np.arange(-3.6, math.log(45 * largest / smallest) + _STEP, _STEP)
    s = np.exp(u - np.exp(-u)) / largest
    return s, _STEP * s * (1 + np.exp(-u))


def _t_rule(nodes: int, players: int, size1: float, size2: float) -> tuple[Floats, Floats, bool]:
    """Gauss-Legendre for t in (0, 1), and whether it is exact for so many players."""
    ratio = size2 / size1
    panels = max(1, math.ceil(abs(math.log(ratio, 8))))
    # The integrand is a polynomial of degree players - 1.
    enough = (players + 1) // 2
    if enough <= nodes * panels:
        return *_legendre(enough), True
    t, weights = _legendre(nodes)
    if panels == 1:
        return t, weights, False
    # It is steep near the smaller group, so the panels shrink towards that end.
    edges = (ratio ** np.linspace(0, 1, panels + 1) - 1) / (ratio - 1)
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * t).ravel(), (widths * weights).ravel(), False


@cache
def _legendre(nodes: int) -> tuple[Floats, Floats]:
    t, weights = np.polynomial.legendre.leggauss(nodes)
    return (t + 1) / 2, weights / 2


def _integrate(
    sizes: Floats,
    x: Floats,
    copies: Floats,
    s: Floats,
    s_weights: Floats,
    t: Floats,
    t_weights: Floats,
) -> Floats:
    """Four rows, with a value for each pair of `sizes`, whose `copies` have the total `x`.

    Three give a contribution: the weights of its own x1 and x2, and the rest. The fourth turns a
    change of rate into a rate effect.
    """
    n1, n2 = sizes.T
    least = np.minimum(n1, n2)
    found = np.zeros((4, len(sizes)))
    for s_block in _blocks(len(s), len(sizes) * len(t)):
        # Work arrays have the shape (s, t, subgroup). exp(-s * least) is factored out of each g.
        here = s[s_block, None]
        e1, e2 = np.exp(-here * (n1 - least)), np.exp(-here * (n2 - least))
        amounts = np.stack([x[0] * e1, x[1] * e2], axis=-1)
        outer = s_weights[s_block, None] * np.exp(-here * (least @ copies))
        once, twice = np.zeros((2, len(e1), 2, len(sizes)))
        for t_block in _blocks(len(t), len(sizes)):
            p = t[t_block]
            odds = np.stack([1 - p, p], axis=-1)
            g = odds @ np.stack([e1, e2], axis=1)
            weight = outer * t_weights[t_block] * np.exp(np.log(g) @ copies)
            inverse = np.reciprocal(g, out=g)
            total = ((inverse @ amounts) * odds).sum(axis=-1)
            once += np.stack([weight, weight * total], axis=1) @ inverse
            twice += (weight[:, None] * odds.T) @ np.square(inverse, out=inverse)
        plain, gap = once[:, 0], e2 - e1
        found[0] -= (e1 * (plain + gap * twice[:, 0])).sum(axis=0)
        found[1] += (e2 * (plain - gap * twice[:, 1])).sum(axis=0)
        found[2] += (gap * once[:, 1]).sum(axis=0)
        found[3] += ((n1 * e1 + n2 * e2) / 2 * plain).sum(axis=0)
    return found


def _blocks(count: int, values_each: int) -> list[slice]:
    step = max(1, _BLOCK // values_each)
    return [slice(start, start + step) for start in range(0, count, step)]
