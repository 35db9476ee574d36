"""Tell from a photo alone whether its cells are bright or dark, and about how large they are.

A small network looks at the photo at every magnification. It has learnt to say where it sees whole
cells of 11 to 64 pixels across, how wide they are, and whether they are brighter than their rims.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from cellnb.geometry.normalise import resize, standardise
from cellnb.segment.model import open_session

NETWORK = Path(__file__).with_name("phase_probe.onnx")
DIAMETERS_PX, USUAL_DIAMETER_PX = (11, 64), 30
STRIDE, LEAST_SIDE, MOST_SIDE = 16, 48, 640
LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Probe:
    """What the probe saw. Without cells `bright` is 0, and the diameter None.

    `bright` is the log odds that the cells are bright, and `weight` grows with the area in which
    cells were seen.
    """

    bright: float
    diameter_px: float | None
    weight: float


@cache
def _session() -> Any:
    return open_session(NETWORK.read_bytes())


def _maps(image: np.ndarray) -> np.ndarray:
    """Return a row per place in the middle of an image: the weight, log size and log odds there."""
    middle = image[
        tuple(np.s_[max(n - MOST_SIDE, 0) // 2 : (n + MOST_SIDE) // 2] for n in image.shape)
    ]
    seen, size, bright = _session().run(
        None, {"image": np.arcsinh(standardise(middle))[None, None]}
    )[0][0]
    return np.array([expit(seen) ** 4 / seen.size, size, bright]).reshape(3, -1).T


def probe(image: np.ndarray) -> Probe:
    """Look at a float32 photo without a frame."""
    places, zoom = [], 1.0
    while min(image.shape) >= LEAST_SIDE:
        places.append(_maps(image) - [0, np.log(zoom), 0])
        image, zoom = resize(image, tuple(n // 2 for n in image.shape)), zoom / 2
    weights, sizes, odds = np.concatenate([np.zeros((0, 3)), *places]).T
    if weights.sum() < LEAST_WEIGHT:
        return Probe(0.0, None, 0.0)
    size = np.quantile(sizes, 0.5, weights=weights, method="inverted_cdf")
    bright = float(np.average(odds, weights=weights))
    return Probe(bright, USUAL_DIAMETER_PX * float(np.exp(size)), float(weights.sum()))
