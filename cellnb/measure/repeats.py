"""Recognise a cell that was imaged twice, as happens where neighbouring fields overlap."""

from collections import deque

import numpy as np
import shapely
from shapely import affinity

REMEMBERED = 500  # overlapping fields are taken close together, so only recent cells are compared


class RecentCells:
    """Remembers outlines, and tells whether a new one has the same size, shape and direction."""

    def __init__(self) -> None:
        self._cells: deque[tuple[str, str, np.ndarray, shapely.Geometry]] = deque(maxlen=REMEMBERED)

    def earlier_sighting(self, image: str, name: str, outline: np.ndarray) -> str | None:
        """Remember a cell, and return the name of the same cell in another image, if there is one.

        Round and symmetric cells look too much alike to be recognised.
        """
        shape = shapely.make_valid(shapely.Polygon(outline), method="structure")
        shape = affinity.translate(shape, -shape.centroid.x, -shape.centroid.y)
        if _overlap(shape, affinity.scale(shape, -1, -1, origin=(0, 0))) > 0.85:
            return None
        bounds, slack = np.array(shape.bounds), 0.1 * np.sqrt(shape.area)
        alike = (
            other_name
            for other_image, other_name, other_bounds, other in self._cells
            if other_image != image
            and abs(other_bounds[0] - bounds[0]) < slack
            and np.abs(other_bounds - bounds).max() < slack
            and _overlap(shape, other) > 0.93
        )
        found = next(alike, None)
        self._cells.append((image, name, bounds, shape))
        return found


def _overlap(a: shapely.Geometry, b: shapely.Geometry) -> float:
    shared = a.intersection(b).area
    return shared / (a.area + b.area - shared)
