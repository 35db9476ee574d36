"""From the network's maps to cells: pixels follow the flows, and those that meet are one cell."""

import cv2
import numpy as np
import pydantic
from scipy import sparse

from cellnb.segment.normalise import NEIGHBOURS
from cellnb.segment.tidy import one_piece_each

FLOW_STEPS = 5
DOUBLINGS = 7  # of the path that FLOW_STEPS began, to 640 steps
FOREGROUND, BOUNDARY, DOWN, RIGHT = range(4)


class Thresholds(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What counts as a cell. A model file carries the values that suit its weights.

    Pixels need a foreground logit above `foreground`. Neighbouring pieces are joined if the flows
    part by less than `parting` along their border. A cell needs a mean flow strength of `flow`,
    and `area` pixels at the working pixel size.
    """

    foreground: float = 0.0
    parting: float = 0.0
    flow: float = 0.5
    area: float = 150.0


def _grid(shape: tuple[int, ...]) -> np.ndarray:
    """Return each pixel's x and y, as OpenCV's `remap` takes them."""
    return np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in shape[::-1])))


def _pieces(inside: np.ndarray, flows: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Label the pixels by where their paths end.

    Only the first steps are integrated. After them, a path goes on as the path of the pixel that
    it has reached, so each look-up doubles its length.
    """
    height, width = inside.shape
    direction = flows / np.maximum(strength, 0.05)[..., None]
    places = _grid(inside.shape)
    for _ in range(FLOW_STEPS):
        places += 0.8 * cv2.remap(direction, places, None, cv2.INTER_LINEAR)
    x, y = np.rint(places).astype(np.int32).transpose(2, 0, 1)
    reached = (y.clip(0, height - 1) * width + x.clip(0, width - 1)).ravel()
    reached = np.where(inside.ravel()[reached], reached, np.arange(inside.size, dtype=np.int32))
    for _ in range(DOUBLINGS):
        reached = reached[reached]
    ends = np.zeros(inside.shape, np.uint8)
    ends.ravel()[reached[inside.ravel()]] = 1
    _, sinks = cv2.connectedComponents(cv2.dilate(ends, np.ones((2, 2), np.uint8)))
    return sinks.ravel()[reached].reshape(inside.shape) * inside


def _join(pieces: np.ndarray, flows: np.ndarray, parting: float) -> np.ndarray:
    """Join the pieces of a long cell, in whose middle the flows hesitate and do not part."""
    count = int(pieces.max()) + 1
    codes, gaps = [], []
    for before, after in NEIGHBOURS:
        a, b = pieces[before], pieces[after]
        border = np.nonzero((a != b) & (a > 0) & (b > 0))
        low, high = np.sort([a[border], b[border]], axis=0).astype(np.int64)
        codes.append(low * count + high)
        gaps.append(np.linalg.norm(flows[after][border] - flows[before][border], axis=1))
    pairs, index, lengths = np.unique(
        np.concatenate(codes), return_inverse=True, return_counts=True
    )
    weak = pairs[np.bincount(index, np.concatenate(gaps)) < parting * lengths]
    graph = sparse.coo_array((np.ones(len(weak)), np.divmod(weak, count)), shape=(count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1][pieces]


def coarse_cells(maps: np.ndarray, thresholds: Thresholds) -> tuple[np.ndarray, np.ndarray]:
    """Return labels at the maps' resolution, and the strength of the flow at each pixel."""
    flows = cv2.merge([maps[RIGHT], maps[DOWN]])
    strength = cv2.magnitude(maps[RIGHT], maps[DOWN])
    pieces = _pieces(maps[FOREGROUND] > thresholds.foreground, flows, strength)
    cells = _join(pieces, flows, thresholds.parting)
    areas = np.bincount(cells.ravel())
    sure = np.bincount(cells.ravel(), strength.ravel()) >= thresholds.flow * areas
    return cells * (sure & (4 * areas >= thresholds.area))[cells], strength


def cells_from_maps(maps: np.ndarray, shape: tuple[int, ...], thresholds: Thresholds) -> np.ndarray:
    """Return labels of the given `shape`, from maps that cover the same field more coarsely."""
    cells = coarse_cells(maps, thresholds)[0].astype(np.float32)
    cells = np.where(cells > 0, cells, cv2.dilate(cells, np.ones((3, 3), np.uint8)))
    # A fine pixel takes the label one step along its flow, so borders are not staircases.
    ahead = _grid(cells.shape) + cv2.merge([maps[RIGHT], maps[DOWN]])
    ahead = cv2.resize(ahead, shape[::-1])
    labels = cv2.remap(cells, ahead, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    labels *= cv2.resize(maps[FOREGROUND], shape[::-1]) > thresholds.foreground
    fine_per_working_pixel = labels.size / (4 * cells.size)
    return one_piece_each(
        labels.astype(np.int32), least_area=thresholds.area * fine_per_working_pixel
    )
