"""The wiring, crops and loss of the small network that tells a photo's polarity and scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.nn import functional

from cellnb.geometry.normalise import resize, standardise
from cellnb.segment.probe import DIAMETERS_PX, STRIDE, USUAL_DIAMETER_PX
from cellnb.train.crops import Source, log_uniform
from cellnb.train.empty_fields import as_jpeg
from cellnb.train.unet import Layers

STEPS, BATCH, RATE = 12_000, 16, 3e-3
VIEWS, CROP = 4000, 128


def wire(layers: Layers, image: Any) -> Any:
    """Connect the layers, from the arcsinh of a standardised image to the probe's three maps."""
    x = image
    for level, (width, further) in enumerate([(16, 0), (32, 1), (48, 1), (64, 2)]):
        x = layers.convolve(f"down{level}", x, width, size=3 if level else 4, stride=2)
        x = layers.apply("Relu", x)
        for number in range(further):
            x = layers.apply("Relu", layers.convolve(f"encode{level}_{number}", x, width))
    return layers.convolve("head", x, 3)


@dataclass(frozen=True)
class View:
    """A whole field through one microscope, where its cells lie, and their median diameter."""

    image: np.ndarray
    covered: np.ndarray
    diameter: float


def draw_views(rng: np.random.Generator, sources: Sequence[Source], count: int) -> list[View]:
    """Photograph fields of the outlining network's sources."""
    shares, views = np.sqrt([source.share for source in sources]), []
    for index in rng.choice(len(sources), count, p=shares / shares.sum()):
        source = sources[index]
        example = source.examples[rng.integers(len(source.examples))]
        side = min(*example.labels.shape, 640)
        top, left = rng.integers(0, np.array(example.labels.shape) - side + 1)
        window = np.s_[top : top + side, left : left + side]
        image, areas = example.image[window], np.bincount(example.labels[example.labels > 0])
        image = source.look(rng, image) if rng.random() < source.foreign else image
        diameter = 2 * np.sqrt(np.median(areas[areas > 0]) / np.pi) if areas.any() else 0.0
        views.append(View(image.astype(np.float16), example.labels[window] > 0, diameter))
    return views


def _crop(rng: np.random.Generator, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Return a crop at any magnification and of either polarity, and the maps to be learnt."""
    diameter = log_uniform(rng, 3, 300) if rng.random() < 0.45 else log_uniform(rng, *DIAMETERS_PX)
    zoom = diameter / (view.diameter or 44)
    reach = round(CROP / zoom)
    side = min(reach, len(view.image))
    top, left = rng.integers(0, len(view.image) - side + 1, 2)
    size, turn = min(round(side * zoom) + 1, CROP), rng.integers(4)
    image, covered = (
        np.pad(
            np.rot90(
                resize(part[top:, left:][:side, :side].astype(np.float32), (size, size)), turn
            ),
            (0, CROP - size),
            mode="reflect",
        )
        for part in (view.image, view.covered)
    )
    image = image + log_uniform(rng, 0.01, 0.2) * rng.standard_normal(image.shape, np.float32)
    if rng.random() < 0.3:
        image = as_jpeg(rng, image, log_uniform(rng, 4, 25)).astype(np.float32)
    image = standardise(image) * np.float32(log_uniform(rng, 0.5, 2))
    is_bright = rng.random() < 0.5
    near = cv2.blur(resize(covered, (CROP // STRIDE,) * 2), (3, 3)) * 6
    seen = near.clip(0, 1) * (DIAMETERS_PX[0] <= diameter <= DIAMETERS_PX[1])
    maps = np.broadcast_arrays(seen, np.log(diameter / USUAL_DIAMETER_PX), is_bright)
    return -image if is_bright else image, np.array(maps, np.float32)


def draw_batch(rng: np.random.Generator, views: Sequence[View]) -> list[torch.Tensor]:
    """Return a batch of images and their targets."""
    images, maps = zip(
        *(_crop(rng, views[k]) for k in rng.integers(len(views), size=BATCH)), strict=True
    )
    return [torch.from_numpy(np.arcsinh(images)[:, None]), torch.from_numpy(np.array(maps))]


def loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Cross-entropy of where cells are seen and, there, the errors of their size and polarity."""
    entropy = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
    misfit = (outputs[:, 1] - targets[:, 1]).abs()
    return (entropy[:, 0] + targets[:, 0] * (misfit + entropy[:, 2])).mean()
