"""First-order brightness features of one cell.

Brightness is measured from the substrate next to the cell, in units of the range within the cell.
So gain, offset, uneven light, and the number and kind of other cells in the field cancel out.
"""

import numpy as np
from numba import njit

from cellnb.measure.features import GREY_LEVELS


@njit(nogil=True, cache=True)
def _moments(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the mean, range, 2nd to 4th central moments and entropy of each row."""
    results = np.zeros((6, len(values)))
    count = values.shape[1]
    for image in range(len(values)):
        mean, low, high = 0.0, values[image, 0], values[image, 0]
        for value in values[image]:
            mean, low, high = mean + value, min(low, value), max(high, value)
        mean /= count
        second = third = fourth = entropy = 0.0
        histogram = np.zeros(GREY_LEVELS)
        for pixel in range(count):
            offset = values[image, pixel] - mean
            second += offset**2
            third += offset**3
            fourth += offset**4
            histogram[levels[image, pixel]] += 1
        for pixels in histogram:
            if pixels:
                entropy -= pixels / count * np.log(pixels / count)
        found = (mean, high - low, second / count, third / count, fourth / count, entropy)
        for row in range(6):
            results[row, image] = found[row]
    return results


def _mean(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1) / (values.shape[1] or np.nan)


def _median(values: np.ndarray) -> np.ndarray:
    middle = values.shape[1] // 2
    return np.partition(values, middle)[:, middle] if values.size else _mean(values)


def brightness_summary(
    inside: np.ndarray, levels: np.ndarray, rim: np.ndarray, halo: np.ndarray, substrate: np.ndarray
) -> np.ndarray:
    """Reduce a cell's pixels, each argument (images, pixels), to the input of `first_order`."""
    return np.vstack([_moments(inside, levels), _mean(rim), _mean(halo), _median(substrate)])


def first_order(summaries: np.ndarray) -> dict[str, np.ndarray]:
    """Return the 7 features, each (cells, images), from stacked `brightness_summary` results.

    A cell of one even brightness, or with no free substrate around it, has NaN where that matters.
    """
    mean, extent, second, third, fourth, entropy, rim, halo, substrate = summaries.swapaxes(0, 1)
    extent, second = (np.where(extent > 0, value, np.nan) for value in (extent, second))
    return {
        "intensity_mean": (mean - substrate) / extent,
        "intensity_sd": np.sqrt(second) / extent,
        "intensity_skewness": third / second**1.5,
        "intensity_kurtosis": fourth / second**2,
        "intensity_entropy": entropy,
        "rim_contrast": (rim - mean) / extent,
        "halo_contrast": (halo - substrate) / extent,
    }
