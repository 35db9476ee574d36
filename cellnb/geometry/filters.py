"""The preprocessed and the reconstructed image of Mota et al. 2021 (sections 2.3 and 2.5).

The watershed segments them, and intensity and texture features are measured on them. Both are
float32 from 0 to 1, and free of the camera's bit depth, offset and gain.
"""

import cv2
import numpy as np
from numba import njit

from cellnb.geometry.binary import disc
from cellnb.geometry.normalise import WORKING_PIXEL_UM, resize, standardise

CONTRAST_SDS = 4.0
UNSHARP_SIGMA_UM = 0.9
UNSHARP_AMOUNT = 0.6
DIFFUSION_ROUNDS = 2
DIFFUSION_EDGE = 0.08
MARKER_PIXEL_UM = 2.6  # markers are found in a smoothed image, for which this is fine enough
MARKER_SIGMA_UM = 2.6
CLAHE_TILE_UM = 110.0
CLAHE_LIMIT = 2.0
SPECK_RADIUS_UM = 2.6


def adjust_contrast(pixels: np.ndarray) -> np.ndarray:
    """Put the substrate at 0.5 everywhere, and stretch `CONTRAST_SDS` SDs to black and white."""
    return np.clip(standardise(pixels) / np.float32(2 * CONTRAST_SDS) + 0.5, 0, 1)


def median_diffusion(image: np.ndarray) -> np.ndarray:
    """Smooth within regions but not across edges (Ling and Bovik 2002).

    Each round lets brightness diffuse between neighbours that differ by less than
    `DIFFUSION_EDGE`, weighted by Tukey's biweight, and then takes a 3 × 3 median.
    """
    for _ in range(DIFFUSION_ROUNDS):
        image = cv2.medianBlur(_diffused(image), 3)
    return image


@njit(nogil=True, cache=True, inline="always")
def _flux(step: np.float32) -> np.float32:
    nearness = max(np.float32(1) - (step / np.float32(DIFFUSION_EDGE)) ** 2, np.float32(0))
    return np.float32(0.25) * step * nearness**2


@njit(nogil=True, cache=True, error_model="numpy")
def _diffused(image: np.ndarray) -> np.ndarray:
    changed = image.copy()
    for row in range(len(image)):
        own, new = image[row], changed[row]
        above, below = image[max(row - 1, 0)], image[min(row + 1, len(image) - 1)]
        for x in range(len(own)):
            new[x] += _flux(below[x] - own[x]) + _flux(above[x] - own[x])
        for x in range(len(own) - 1):
            new[x] += _flux(own[x + 1] - own[x])
        for x in range(len(own) - 1):
            new[x + 1] += _flux(own[x] - own[x + 1])
    return changed


def sharpened(image: np.ndarray, pixel_size_um: float) -> np.ndarray:
    """Apply the unsharp mask and median diffusion to an image that runs from 0 to 1."""
    blurred = cv2.GaussianBlur(image, (0, 0), UNSHARP_SIGMA_UM / pixel_size_um)
    return median_diffusion((image + UNSHARP_AMOUNT * (image - blurred)).clip(0, 1))


def preprocessed_image(pixels: np.ndarray, *, pixel_size_um: float | None = None) -> np.ndarray:
    """Return a grey image after contrast adjustment, unsharp masking and median diffusion.

    Without a pixel size, filters have the width in pixels that they have at 0.87 µm per pixel.
    """
    return sharpened(adjust_contrast(pixels), pixel_size_um or WORKING_PIXEL_UM)


def coarse_reconstruction(preprocessed: np.ndarray, pixel_size_um: float) -> np.ndarray:
    """Return the reconstructed image at `MARKER_PIXEL_UM`, where it costs a fraction as much."""
    shape = tuple(max(round(n * pixel_size_um / MARKER_PIXEL_UM), 1) for n in preprocessed.shape)
    smooth = cv2.GaussianBlur(
        resize(preprocessed, shape), (0, 0), MARKER_SIGMA_UM / MARKER_PIXEL_UM
    )
    levels = cv2.medianBlur(np.rint(smooth.clip(0, 1) * 255).astype(np.uint8), 3)
    tiles = [max(round(n * MARKER_PIXEL_UM / CLAHE_TILE_UM), 1) for n in shape[::-1]]
    equalised = cv2.createCLAHE(CLAHE_LIMIT, tiles).apply(levels)
    without_specks = cv2.dilate(
        equalised, disc(round(SPECK_RADIUS_UM / MARKER_PIXEL_UM), slack=0.3)
    )
    return drained(without_specks, equalised).astype(np.float32) / 255


@njit(nogil=True, cache=True)
def drained(water: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Lower `water` in place by reconstruction by erosion, in raster sweeps (Vincent 1993)."""
    last, lowest = water.shape[1] - 1, np.empty_like(water[0])
    level, floor, still = water[::1, ::1], ground[::1, ::1], 0
    while still < 2:  # until sweeps in both directions would change nothing
        still += 1
        for row in range(len(level)):
            own, above = level[row], level[max(row - 1, 0)]
            for x in range(last + 1):
                lowest[x] = min(own[x], above[max(x - 1, 0)], above[x], above[min(x + 1, last)])
            value = own[0]
            for x in range(last + 1):
                value = max(min(value, lowest[x]), floor[row, x])
                if value != own[x]:
                    own[x], still = value, 1
        level, floor = level[::-1, ::-1], floor[::-1, ::-1]
    return water


def reconstructed_image(
    preprocessed: np.ndarray, *, pixel_size_um: float | None = None
) -> np.ndarray:
    """Return the image in which markers are sought, with the shape of `preprocessed`.

    It is smoothed by Gaussian and median filters, equalised by CLAHE, and closed by
    reconstruction, which fills dark specks and leaves the dark body of each cell.
    """
    coarse = coarse_reconstruction(preprocessed, pixel_size_um or WORKING_PIXEL_UM)
    return resize(coarse, preprocessed.shape).clip(0, 1)
