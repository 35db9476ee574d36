"""The mean of many fitted planes, and how much they wobble around it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TINY = 1e-300


class MeanPlane(NamedTuple):
    """In z-scores, class a is where `normal @ z + offset > 0`."""

    normal: NDArray  # the unit mean of the unit normals
    normal_sd: NDArray
    offset: NDArray
    theta_deg: NDArray  # the arccosine of the mean cosine between a normal and the mean


def mean_plane(planes: NDArray) -> MeanPlane:
    """Average (..., repeats, 4) planes over the repeats."""
    weights, intercepts = planes[..., :3], planes[..., 3]
    lengths = np.sqrt(np.einsum("...k,...k->...", weights, weights))
    units = weights / (lengths[..., None] + TINY)
    mean = np.einsum("...rk->...k", units) / planes.shape[-2]
    mean_cosine = np.linalg.norm(mean, axis=-1)  # the mean of n·n̄ is the length of the mean of n
    normal = mean / (mean_cosine[..., None] + TINY)
    squares = np.einsum("...rk,...rk->...k", units, units) / planes.shape[-2]
    # A ratio of sums, so that a fit with w near 0 cannot throw the boundary far away.
    offset = intercepts.sum(axis=-1) / (np.einsum("...rk,...k->...", weights, normal) + TINY)
    theta = np.degrees(np.arccos(np.minimum(mean_cosine, 1)))
    return MeanPlane(normal, np.sqrt(np.maximum(squares - mean**2, 0)), offset, theta)
