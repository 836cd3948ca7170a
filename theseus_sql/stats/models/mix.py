"""Splitting a change in a proportion among columns whose mix shifted.

One additive logit is fitted to both groups, with an intercept for each. A set of columns is worth
the mean probability when they are drawn from the comparison group and the rest from the baseline.
A column's part is its Shapley value in that game, in which the intercept is a player too.
"""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from theseus_sql.stats.models.glm import penalised
from theseus_sql.stats.models.links import LOGIT
from theseus_sql.stats.models.newton import Point, gains_under, maximise
from theseus_sql.summaries import Array, Floats

# Just enough to keep a level with no failures finite, and to settle what the data cannot.
_LEVEL_RIDGE, _GROUP_RIDGE = 1e-4, 1e-8
_GRID = 2**13


def mix_effects(codes: Array, successes: Floats, trials: Floats) -> Floats | None:
    """Each column's part, or None if the model does not converge.

    `codes` has each cell's level of each column; the others have the shape (cell, group).
    """
    cell, group = np.nonzero(trials > 0)
    wins, size = successes[cell, group], trials[cell, group]
    sizes = codes.max(axis=0) + 1
    places = codes[cell] + 2 + np.cumsum(sizes) - sizes
    # The ridge is in units of a trial, so tiny fractional ones must not make it strong.
    unit = min(size.mean(), 1.0)
    coefficients = _fit(np.column_stack([group, places]), wins / unit, (size - wins) / unit)
    if coefficients is None:
        return None
    sides = [(coefficients[places[group == g]], size[group == g]) for g in (0, 1)]
    return _shapley(_worths(sides, coefficients[:2]))


def _fit(places: Array, wins: Floats, losses: Floats) -> Floats | None:
    """The coefficients of a model whose rows are 1 at `places` and 0 elsewhere."""
    columns = np.ascontiguousarray(places.T)
    blocks = [slice(column.min(), column.max() + 1) for column in columns]
    size = blocks[-1].stop
    # With huge counts, a fixed ridge would be lost in the rounding of the Hessian.
    ridge = np.full(size, max(_LEVEL_RIDGE, 1e-12 * (wins + losses).sum()))
    ridge[:2] = _GROUP_RIDGE

    def evaluate(b: Floats) -> Point:
        value, residual, weight = LOGIT.likelihood(b[columns].sum(axis=0), wins, losses)
        gradient = np.sum([np.bincount(column, residual, size) for column in columns], axis=0)
        curvature = np.diag(np.sum([np.bincount(c, weight, size) for c in columns], axis=0))
        for (one, down), (other, across) in combinations(zip(columns, blocks, strict=True), 2):
            block = curvature[down, across]
            cell = (one - down.start) * block.shape[1] + (other - across.start)
            block[:] = np.bincount(cell, weight, block.size).reshape(block.shape)
            curvature[across, down] = block.T
        return penalised(Point(b, value, gradient, curvature), ridge)

    start = np.zeros(size)
    start[:2] = math.log((wins.sum() + 0.5) / (losses.sum() + 0.5))
    found = maximise(evaluate, start, gains_under(1e-12), 200)
    return None if found is None else found[0].coefficients + found[1]


def _worths(sides: list[tuple[Floats, Floats]], intercepts: Floats) -> Floats:
    """The worth of each set of columns, numbered by its bits, under each intercept.

    The two draws are independent, so the distribution of their sum is a convolution.
    """
    columns = sides[0][0].shape[1]
    lows = np.minimum(*(effects.min(axis=0) for effects, _ in sides))
    highs = np.maximum(*(effects.max(axis=0) for effects, _ in sides))
    step = max((highs - lows).sum(), 1e-9) / (_GRID - 4)
    sides = [
        (np.asfortranarray(effects - lows) / step, size / size.sum()) for effects, size in sides
    ]
    curves = LOGIT.curve(intercepts + lows.sum() + step * np.arange(_GRID)[:, None])[0]
    worths = np.zeros((2**columns, 2))
    for subset in range(len(worths)):
        swapped = (subset >> np.arange(columns)) & 1
        first, second = (
            np.fft.rfft(_histogram(effects @ chosen, shares))
            for (effects, shares), chosen in zip(sides, (1.0 - swapped, 1.0 * swapped), strict=True)
        )
        worths[subset] = np.fft.irfft(first * second) @ curves
    return worths


def _histogram(positions: Floats, shares: Floats) -> Floats:
    """Each share split between the two nearest points of the grid, which keeps the mean."""
    below = positions.astype(np.intp)
    upper = shares * (positions - below)
    counts = np.bincount(below, shares - upper, _GRID) + np.bincount(below + 1, upper, _GRID)
    return np.asarray(counts, float)


def _shapley(worths: Floats) -> Floats:
    subsets, columns = np.arange(len(worths)), len(worths).bit_length() - 1
    weight = np.array([1 / ((columns + 1) * math.comb(columns, k)) for k in range(columns + 1)])
    parts = []
    for column in range(columns):
        without = subsets[(subsets >> column) & 1 == 0]
        gains = worths[without | 1 << column] - worths[without]
        others = np.bitwise_count(without)
        parts.append(weight[others] @ gains[:, 0] + weight[others + 1] @ gains[:, 1])
    return np.array(parts)
