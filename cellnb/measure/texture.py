"""Haralick features from the pixel pairs that lie wholly inside a cell.

Haralick, Shanmugam and Dinstein (1973), doi 10.1109/TSMC.1973.4309314.
"""

import numpy as np
from numba import njit
from scipy.special import entr

from cellnb.measure.features import GREY_LEVELS, OFFSETS

_STEPS = np.array(list(OFFSETS.values()))
_LEVELS = np.arange(GREY_LEVELS, dtype=float)
_FIRST, _SECOND = np.divmod(np.arange(GREY_LEVELS**2), GREY_LEVELS)
# Multiplying a flattened matrix by these gives the distributions of i, |i − j| and i + j.
_BY_LEVEL = np.eye(GREY_LEVELS)[_FIRST]
_BY_DIFFERENCE = np.eye(GREY_LEVELS)[np.abs(_FIRST - _SECOND)]
_BY_SUM = np.eye(2 * GREY_LEVELS - 1)[_FIRST + _SECOND]


@njit(nogil=True, cache=True)
def quantise(values: np.ndarray) -> np.ndarray:
    """Spread each row of `values` (images, pixels) over the grey levels, from its least to most.

    The range is the cell's own, so gain, offset and the pixels around the cell have no say.
    """
    levels = np.zeros(values.shape, np.uint8)
    for image in range(values.shape[0]):
        low = high = values[image, 0]
        for value in values[image]:
            low, high = min(low, value), max(high, value)
        scale = GREY_LEVELS / (high - low) if high > low else 0.0
        for pixel in range(values.shape[1]):
            # The small lift keeps whole numbers that fall on a boundary on one side of it.
            level = int((values[image, pixel] - low) * scale + 1e-4)
            levels[image, pixel] = min(level, GREY_LEVELS - 1)
    return levels


@njit(nogil=True, cache=True)
def _count_pairs(levels: np.ndarray, places: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    # Pixels outside the cell hold one extra level, so the inner loop needs no test.
    counts = np.zeros((len(levels), len(shifts), GREY_LEVELS, GREY_LEVELS + 1), np.int32)
    canvas = np.full(places[-1] + shifts.max() + 1, GREY_LEVELS, np.uint8)
    for image in range(len(levels)):
        own = levels[image]
        for pixel in range(len(places)):
            canvas[places[pixel]] = own[pixel]
        for offset in range(len(shifts)):
            matrix, shifted = counts[image, offset], canvas[shifts[offset] :]
            for pixel in range(len(places)):
                matrix[own[pixel], shifted[np.uintp(places[pixel])]] += 1
    return counts


def cooccurrence(levels: np.ndarray, mask: np.ndarray, *, stride: int = 1) -> np.ndarray:
    """Count the pairs of grey levels inside one cell, at each of the 24 offsets.

    `levels` (images, pixels) are the cell's pixels in the order of `image[mask]`. `stride`
    multiplies every offset. Returns symmetric counts, (images, offsets, levels, levels).
    """
    steps = _STEPS * stride
    width = mask.shape[1] + np.abs(steps).max()
    rows, columns = np.nonzero(mask)
    counts = _count_pairs(levels, rows * width + columns, steps @ [width, 1])[..., :GREY_LEVELS]
    return counts + counts.swapaxes(-1, -2)


def haralick(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return the 12 features of symmetric matrices (..., levels, levels), each shaped (...).

    Entropies are in nats. A matrix without pairs, from a cell thinner than the offset, gives NaN.
    """
    flat = counts.reshape(-1, GREY_LEVELS**2)
    pairs = flat.sum(axis=1).astype(float)
    pairs[pairs == 0] = np.nan
    joint = flat / pairs[:, None]
    level, difference, total = joint @ _BY_LEVEL, joint @ _BY_DIFFERENCE, joint @ _BY_SUM

    mean = level @ _LEVELS
    variance = np.einsum("ml,ml->m", level, (_LEVELS - mean[:, None]) ** 2)
    contrast = difference @ _LEVELS**2
    centred_sum = np.arange(total.shape[1]) - 2 * mean[:, None]
    # Counts are small whole numbers, so their logarithms are looked up.
    entropy = entr(np.arange(flat.max(initial=0) + 1.0))[flat].sum(axis=1) / pairs + np.log(pairs)
    level_entropy = entr(level).sum(axis=1)
    is_flat = variance < 1e-12
    features = {
        "contrast": contrast,
        "dissimilarity": difference @ _LEVELS,
        "homogeneity": difference @ (1 / (1 + _LEVELS**2)),
        "energy": np.sqrt(np.einsum("ml,ml->m", joint, joint)),
        "correlation": 1 - contrast / np.where(is_flat, np.inf, 2 * variance),
        "mean": mean,
        "variance": variance,
        "entropy": entropy,
        "sum_entropy": entr(total).sum(axis=1),
        "difference_entropy": entr(difference).sum(axis=1),
        "cluster_shade": np.einsum("ml,ml->m", total, centred_sum * centred_sum * centred_sum),
        "information": (2 * level_entropy - entropy) / np.where(is_flat, np.inf, level_entropy),
    }
    return {f"texture_{name}": value.reshape(counts.shape[:-2]) for name, value in features.items()}
