"""Simulated phase-contrast cultures of spindle-shaped (RS) and flat (SR) cells, with truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellnb.simulate.phase_cells import Build, settle
from cellnb.simulate.phase_optics import Optics, debris, photograph

PIXEL_SIZE_UM = 1.0
FIELD_SHAPE = (576, 704)
CLASSES = ("RS", "SR")
CLASS_SEPARATION = 2.8  # between the classes' mean spindle scores, in SDs of one class

EXAMPLE_CELLS_PER_FIELD = {2: 18, 4: 42}
EXAMPLE_RS_SHARES = {
    ("culture1", 2): 0.70,
    ("culture1", 4): 0.62,
    ("culture2", 2): 0.60,
    ("culture2", 4): 0.48,
    ("culture3", 2): 0.66,
    ("culture3", 4): 0.55,
}


@dataclass(frozen=True)
class SimulatedField:
    """A 16-bit image, its true labels, and a row per label.

    `cells` has the columns `label`, `phenotype` ("RS" or "SR") and `spindle_score`, the hidden
    trait behind a cell's looks: normal with SD 1 in each class, and above 0 where RS is likelier.
    """

    pixels: np.ndarray
    labels: np.ndarray
    cells: pd.DataFrame
    pixel_size_um: float = PIXEL_SIZE_UM


def _build(rng: np.random.Generator, score: float, day: int) -> Build:
    """Spindles are smaller, longer and thicker than flat cells, and all cells spread with time."""
    score = float(np.clip(score, -3, 3))
    return Build(
        area=1400 * np.exp(-0.25 * score + 0.05 * (day - 3) + rng.normal(0, 0.22)),
        aspect=1 + 1.3 * np.exp(0.42 * score + rng.normal(0, 0.3)),
        thickness=0.55 * np.exp(0.13 * score + rng.normal(0, 0.15)),
        spikiness=rng.uniform(0.6, 1.3),
    )


def simulate_field(
    seed: int | Sequence[int],
    *,
    cell_count: int = 30,
    rs_share: float = 0.6,
    day: int = 3,
    shape: tuple[int, int] = FIELD_SHAPE,
    clustering: float = 0.45,
    overlap: float = 0.12,
    debris_count: int = 30,
) -> SimulatedField:
    """Simulate one field with halo, shade-off, debris and clusters.

    The cells' centres lie in the field, so some are cut by the frame. In a crowded field a cell
    that finds no room is left out.

    Parameters
    ----------
    seed
        Fixes the random draws.
    cell_count, debris_count
        How many of each to place.
    rs_share
        The chance that a cell is of the spindle-shaped RS kind.
    day
        Cells spread as the days pass.
    shape
        Rows and columns of the image.
    clustering
        The share of cells that settle beside another.
    overlap
        The share of its area that a cell may give up to others. 0.4 lets them cover 80 %.
    """
    rng = np.random.default_rng(seed)
    spindle = rng.random(cell_count) < rs_share
    scores = rng.normal(CLASS_SEPARATION * (spindle - 0.5))
    builds = [_build(rng, score, day) for score in scores]
    labels, phase, placed = settle(rng, builds, shape, clustering=clustering, overlap=overlap)
    optics = Optics(halo_width=rng.uniform(3.6, 4.4), blur=rng.uniform(0.6, 0.8))
    brightness = photograph(rng, phase + debris(rng, shape, debris_count), optics)
    cells = pd.DataFrame(
        {
            "label": np.arange(1, len(placed) + 1),
            "phenotype": np.where(spindle[placed], *CLASSES),
            "spindle_score": scores[placed],
        }
    )
    pixels = np.clip(brightness * rng.uniform(1500, 1900), 0, 4095).astype(np.uint16)
    return SimulatedField(pixels, labels, cells)


def on_grooves(pixels: np.ndarray) -> np.ndarray:
    """Show a simulated field on a grooved substrate, whose stripes look like long, thin cells."""
    rows, columns = np.indices(pixels.shape)
    stripes = np.tanh(3 * np.sin(0.28 * rows + 0.1 * columns))
    return np.clip(pixels + 1.5 * pixels.std() * stripes, 0, 4095).astype(np.uint16)


@dataclass(frozen=True)
class ExampleField:
    """One field of the example study, which `render` makes when it is needed."""

    culture: str
    day: int
    number: int
    seed: int

    @property
    def name(self) -> str:
        """A name that is unique in the study and safe as a file name."""
        return f"{self.culture}_day{self.day}_f{self.number}"

    def render(self) -> SimulatedField:
        """Return the image and its truth."""
        dish = self.culture, self.day
        return simulate_field(
            [self.seed, list(EXAMPLE_RS_SHARES).index(dish), self.number],
            cell_count=EXAMPLE_CELLS_PER_FIELD[self.day],
            rs_share=EXAMPLE_RS_SHARES[dish],
            day=self.day,
        )


def example_fields(seed: int = 0, *, fields_per_dish: int = 4) -> list[ExampleField]:
    """Return the example study: three cultures, each on a sparse day 2 and a denser day 4."""
    return [
        ExampleField(culture, day, number, seed)
        for culture, day in EXAMPLE_RS_SHARES
        for number in range(1, fields_per_dish + 1)
    ]
