"""Epithelial sheets, in which cells are told apart by their nuclei more than by their borders."""

import cv2
import numpy as np
from scipy import ndimage

from cellnb.geometry.normalise import standardise
from cellnb.simulate.phase_cells import smooth_noise
from cellnb.train.crops import blur, log_uniform, rotation
from cellnb.train.empty_fields import SHAPE, SIDE
from cellnb.train.outlined import Example
from data.training.collages import Donor


def _tiles(rng: np.random.Generator, spacing: float) -> np.ndarray:
    """Return labels of uneven, wavy Voronoi tiles that cover patches of the field."""
    steps = np.arange(0, SIDE, spacing)
    seeds = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    seeds = np.clip(seeds + rng.normal(0, 0.33 * spacing, seeds.shape), 0, SIDE - 1).astype(int)
    elsewhere = np.ones(SHAPE, np.uint8)
    elsewhere[seeds[:, 0], seeds[:, 1]] = 0
    _, labels = cv2.distanceTransformWithLabels(
        elsewhere, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    wavy = [
        axis + 0.09 * spacing * smooth_noise(rng, SHAPE, spacing / 1.5)
        for axis in np.indices(SHAPE)
    ]
    covered = smooth_noise(rng, SHAPE, 4 * spacing)[elsewhere == 0] > rng.uniform(-1.5, 0.4)
    labels = ndimage.map_coordinates(labels, wavy, order=0, mode="nearest")
    labels = (labels * np.r_[False, covered][labels]).astype(np.int16)
    rounded = cv2.GaussianBlur((labels > 0).astype(np.float32), (0, 0), spacing / 8) > 0.55
    return labels * rounded


def _islands(rng: np.random.Generator, spacing: float) -> np.ndarray:
    """Return tiles, stretched and bent, with some taken out so that small colonies remain."""
    labels = _tiles(rng, spacing)
    y, x = np.indices(SHAPE, dtype=np.float32)
    x = x * rng.uniform(0.6, 1) + 0.5 * spacing * smooth_noise(rng, SHAPE, 4 * spacing)
    y = y + 0.5 * spacing * smooth_noise(rng, SHAPE, 4 * spacing)
    labels = np.asarray(cv2.remap(labels, x, y, cv2.INTER_NEAREST), np.int16)
    if rng.random() < 0.3:
        fertile = np.bincount(labels.ravel(), smooth_noise(rng, SHAPE, 2 * spacing).ravel() + 0.2)
        labels *= (fertile > 0)[labels]
    return labels


def _seams(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """Return thin lines along the borders, which fade out here and there."""
    lines = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    return blur(lines.astype(np.float32), 0.7) * np.clip(
        0.8 + 0.6 * smooth_noise(rng, SHAPE, 18), 0, None
    )


def _offsets(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.array([columns - columns.mean(), rows - rows.mean()])


def real_sheet(rng: np.random.Generator, donors: list[Donor]) -> Example:
    """Fill each tile with the middle of a large flat cell, shrunk to fit."""
    flat = [
        d for d in donors if d[1].elongation < 2 and d[1].length / d[1].elongation > 50
    ] or donors
    labels = _islands(rng, log_uniform(rng, 24, 60))
    image = np.zeros(SHAPE, np.float32)
    for rows, columns in ndimage.value_indices(labels, ignore_value=0).values():
        example, cell = flat[rng.integers(len(flat))]
        reach = rng.uniform(0.6, 0.85) * cell.length / cell.elongation / np.sqrt(len(rows) + 100)
        x, y = reach * rotation(rng.uniform(0, 2 * np.pi)) @ _offsets(rows, columns)
        values = ndimage.map_coordinates(
            example.image, [y + cell.centre[1], x + cell.centre[0]], order=1
        )
        image[rows, columns] = np.arcsinh(values - np.median(values)) - 0.7
    image += _seams(rng, labels) * log_uniform(rng, 0.5, 2.2)
    image -= rng.uniform(0.85, 1) * blur(image, log_uniform(rng, 1.3, 5))
    image += log_uniform(rng, 0.03, 0.2) * smooth_noise(rng, SHAPE, 1.3)
    return Example(standardise(image), labels)
