"""An outlined field in the form that training uses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from skimage.measure import regionprops

UNKNOWN = -1


@dataclass(frozen=True)
class Cell:
    """Where an outlined cell lies: its centre (x, y), its long axis and that axis's angle."""

    label: int
    centre: np.ndarray
    length: float
    elongation: float
    angle: float
    whole: bool


@dataclass(frozen=True)
class Example:
    """A standardised image at the working pixel size, and its labels.

    Labels are int16: 0 is background and `UNKNOWN` marks pixels that nothing is learnt from.
    """

    image: np.ndarray
    labels: np.ndarray

    @cached_property
    def cells(self) -> list[Cell]:
        """The outlined cells, less specks."""
        height, width = self.labels.shape
        return [
            Cell(
                label=region.label,
                centre=np.array(region.centroid[::-1]),
                length=region.axis_major_length,
                elongation=region.axis_major_length / max(region.axis_minor_length, 1),
                angle=np.pi / 2 - region.orientation,
                whole=min(*region.bbox[:2], height - region.bbox[2], width - region.bbox[3]) > 0,
            )
            for region in regionprops(np.maximum(self.labels, 0))
            if region.area >= 30
        ]
