"""First-order brightness features of one cell.

Brightness is measured from the substrate next to the cell, in units of the range within the cell.
So gain, offset, uneven light, and the number and kind of other cells in the field cancel out.
"""

import numpy as np
from numba import njit

from cellnb.measure.features import GREY_LEVELS


@njit(nogil=True, cache=True)
def _moments(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the mean, range, SD, skewness, kurtosis and entropy of each row."""
    results = np.full((6, len(values)), np.nan)
    count = values.shape[1]
    for image in range(len(values)):
        mean, low, high = 0.0, values[image, 0], values[image, 0]
        for value in values[image]:
            mean, low, high = mean + value, min(low, value), max(high, value)
        mean /= count
        second = third = fourth = entropy = 0.0
        histogram = np.zeros(GREY_LEVELS, np.int64)
        for pixel in range(count):
            offset = values[image, pixel] - mean
            second += offset**2
            third += offset**3
            fourth += offset**4
            histogram[levels[image, pixel]] += 1
        for pixels in histogram:
            if pixels:
                entropy -= pixels / count * np.log(pixels / count)
        results[0, image], results[5, image] = mean, entropy
        if high > low:
            sd = np.sqrt(second / count)
            results[1, image], results[2, image] = high - low, sd
            results[3, image], results[4, image] = third / count / sd**3, fourth / count / sd**4
    return results


def first_order(
    inside: np.ndarray, levels: np.ndarray, rim: np.ndarray, halo: np.ndarray, beyond: np.ndarray
) -> np.ndarray:
    """Return the brightness features (7, images), in the order of `PHASE_FEATURES`.

    Each argument is (images, pixels); the substrate is the median of `beyond`. A cell of one even
    brightness, or with no free substrate around it, has NaN where that matters.
    """
    mean, extent, sd, skewness, kurtosis, entropy = _moments(inside, levels)
    rim_mean, halo_mean = (zone.sum(axis=1) / (zone.shape[1] or np.nan) for zone in (rim, halo))
    substrate = np.sort(beyond)[:, beyond.shape[1] // 2] if beyond.size else np.nan
    return np.array(
        [
            (mean - substrate) / extent,
            sd / extent,
            skewness,
            kurtosis,
            entropy,
            (rim_mean - mean) / extent,
            (halo_mean - substrate) / extent,
        ]
    )
