"""Sums of any smooth function of the linear predictor, from moments within narrow bands of it.

A band's moments give the exact sum of any quartic, as weights on five points. Over so narrow a
band, a link's curve differs from its quartic by under 1e-13.
"""

from __future__ import annotations

import numpy as np

from theseus_sql.summaries import Floats

BANDS_PER_UNIT = 32
MOMENTS = 5
_POINTS = np.polynomial.chebyshev.chebpts1(MOMENTS) / 2


def points_and_weights(bands: Floats, moments: Floats) -> tuple[Floats, Floats]:
    """Values of the predictor, and each one's weight in each sum.

    `moments[b, k, j]` is sum j's share in band b, with each row weighted by the power k of its
    distance from the band's middle, in bands.
    """
    weights = np.linalg.inv(np.vander(_POINTS, increasing=True).T) @ moments
    points = (bands[:, None] + _POINTS) / BANDS_PER_UNIT
    return points.ravel(), weights.reshape(points.size, -1)
