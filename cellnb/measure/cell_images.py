"""The preprocessed and reconstructed images of one cell, made from that cell alone.

Made from the whole photo, their contrast would follow the number and kind of the other cells. A
classifier would then read the same cell differently in a sparse and in a crowded culture.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from cellnb.geometry.filters import reconstructed_image, sharpened
from cellnb.measure.features import IMAGES

_DARKEST, _BRIGHTEST = 0.15, 0.85  # which leaves sharpening room to overshoot
_PAD_UM = 2.6


def cell_images(
    grey: np.ndarray, mask: np.ndarray, pixel_um: float, images: Sequence[str] = IMAGES
) -> np.ndarray:
    """Return the named versions, (images, rows, columns), of a float32 crop around one cell.

    Inside `mask` they depend on no pixel outside it. Outside, they show the photo with the
    contrast that the cell was given, so that its halo and substrate can still be measured.
    """
    versions = np.empty((len(images), *grey.shape), np.float32)
    planes = dict(zip(images, versions, strict=True))
    if "grey" in planes:
        planes.pop("grey")[:] = grey
    if planes:
        as_bytes = mask.view(np.uint8)
        left, top, width, height = cv2.boundingRect(as_bytes)
        box, pad = np.s_[top : top + height, left : left + width], round(_PAD_UM / pixel_um) + 1
        low, high, _, _ = cv2.minMaxLoc(grey[box], as_bytes[box])
        levelled = (grey - low) * ((_BRIGHTEST - _DARKEST) / ((high - low) or 1)) + _DARKEST
        mean = cv2.mean(levelled, as_bytes)[0]
        alone = np.full((height + 2 * pad, width + 2 * pad), mean, np.float32)
        cv2.copyTo(levelled[box], as_bytes[box], alone[pad:-pad, pad:-pad])

        made = {"preprocessed": (smooth := sharpened(alone, pixel_um))}
        if "reconstructed" in planes:
            made["reconstructed"] = reconstructed_image(smooth, pixel_size_um=pixel_um)
        for name, plane in planes.items():
            plane[:] = levelled
            cv2.copyTo(made[name][pad:-pad, pad:-pad], as_bytes[box], plane[box])
    return versions
