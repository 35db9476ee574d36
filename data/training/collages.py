"""Fields that the outlined ones lack: crowds, empty dishes and simulated cultures."""

from collections.abc import Sequence

import cv2
import numpy as np

from cellnb.geometry.normalise import standardise
from cellnb.simulate.phase_cells import Build, settle
from cellnb.simulate.phase_optics import debris, photograph
from cellnb.train.crops import log_uniform, rotation
from cellnb.train.empty_fields import SHAPE, SIDE, any_optics, empty_dish
from cellnb.train.outlined import Cell, Example

Donor = tuple[Example, Cell]


def _window(rng: np.random.Generator, examples: Sequence[Example], side: int) -> Example:
    example = examples[int(rng.integers(len(examples)))]
    top, left = rng.integers(0, np.array(example.labels.shape) - side + 1)
    window = np.s_[top : top + side, left : left + side]
    return Example(example.image[window].copy(), example.labels[window].copy())


def _cut_out(rng: np.random.Generator, donor: Donor, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a cell with its halo, and its mask, slimmed and with its long axis at `angle`."""
    example, cell = donor
    axes = np.diag([rng.uniform(0.8, 1.25), rng.choice([-1, 1]) * rng.uniform(0.6, 1.1)])
    matrix = rotation(angle) @ axes @ rotation(-cell.angle)
    side = min(int(1.7 * cell.length) + 30, SIDE - 1)
    affine = np.column_stack([matrix, side / 2 - matrix @ cell.centre])
    image = cv2.warpAffine(example.image, affine, (side, side))
    labels = cv2.warpAffine(example.labels, affine, (side, side), flags=cv2.INTER_NEAREST)
    mask = labels == cell.label
    away = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    # Only the bright halo comes along from outside the cell, and no neighbour does.
    halo = np.maximum(image, 0) * np.clip(1.4 - away / 7, 0, 1)
    return np.where(away <= 1, image, halo), mask


def crowd(rng: np.random.Generator, examples: Sequence[Example], donors: list[Donor]) -> Example:
    """Paste real cells, most of them elongated and roughly parallel, against those of a field."""
    field = _window(rng, examples, SIDE)
    elongation = np.array([cell.elongation for _, cell in donors])
    heading, disorder = rng.uniform(0, np.pi), rng.uniform(0.1, 1)
    for index in rng.choice(len(donors), rng.integers(15, 60), p=elongation / elongation.sum()):
        image, mask = _cut_out(rng, donors[index], rng.normal(heading, disorder))
        for attempt in range(30):
            top, left = rng.integers(0, SIDE - len(mask), 2)
            window = np.s_[top : top + len(mask), left : left + len(mask)]
            taken = field.labels[window] > 0
            if (attempt < 25) <= taken[mask].sum() <= 0.12 * mask.sum():
                free = mask & ~taken
                under = field.image[window]
                under += (1 - 0.7 * taken) * image - 0.7 * free * under
                np.minimum(under, 7, out=under)
                field.labels[window][free] = field.labels.max() + 1
                break
    return field


def simulated(rng: np.random.Generator) -> Example:
    """Simulate a culture of any build, from small rounded cells to large flat ones and needles."""
    area, aspect = log_uniform(rng, 450, 5000), log_uniform(rng, 1.2, 5)
    thickness, rounded = log_uniform(rng, 0.3, 0.9), rng.uniform(0, 0.6) ** 2
    builds = [
        Build(rng.uniform(250, 600), rng.uniform(1, 1.4), rng.uniform(1.2, 4.5), spikiness=0.1)
        if rng.random() < rounded
        else Build(
            area * rng.lognormal(0, 0.45),
            max(aspect * rng.lognormal(0, 0.45), 1),
            thickness * rng.lognormal(0, 0.35),
            spikiness=rng.uniform(0.3, 1.3),
        )
        for _ in range(int(log_uniform(rng, 0.12, 0.6) * SIDE**2 / area) + 1)
    ]
    labels, phase, _ = settle(
        rng, builds, SHAPE, clustering=rng.uniform(0.3, 0.9), overlap=rng.uniform(0.1, 0.35)
    )
    phase += debris(rng, SHAPE, int(log_uniform(rng, 3, 150)))
    return Example(standardise(photograph(rng, phase, any_optics(rng))), labels.astype(np.int16))


def empty(rng: np.random.Generator, examples: Sequence[Example]) -> Example:
    """Return a dish without cells: a real cell-free patch, or a simulated one."""
    if rng.random() < 0.6:
        for _ in range(500):
            patch = _window(rng, examples, SIDE // 2)
            if not patch.labels.any():
                mirrored = np.pad(patch.image, (0, SIDE // 2), mode="reflect")
                return Example(standardise(mirrored), np.zeros(SHAPE, np.int16))
    return empty_dish(rng)
