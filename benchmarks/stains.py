"""Nuclear, channel and alignment metrics beside cp_measure and Nyxus: python -m benchmarks.stains

Each side starts from what it has once cells are measured: we from outlines, the peers from label
images. Nyxus is asked only for what the metric needs; cp_measure for the family that holds it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.crowded import NEUROBLASTOMA_PIXEL_UM, ht29, neuroblastoma
from benchmarks.shapes import cp_measure_shapes
from benchmarks.timing import print_speedup, timed
from cellnb import measure, segment_fluorescence
from cellnb.geometry.tracing import labels_from
from cellnb.measure.shapes import cells_of
from cellnb.segment.nuclei import find_nuclei

SIZES = ["AREA_PIXELS_COUNT", "CENTROID_X", "CENTROID_Y", "MAJOR_AXIS_LENGTH", "MINOR_AXIS_LENGTH"]


def nyxus(features: list[str], stain: np.ndarray, *parts: np.ndarray) -> Callable[[], object]:
    from nyxus import Nyxus

    peer, (stain, *masks) = Nyxus(features, n_feature_calc_threads=1), np.uint32([stain, *parts])
    return lambda: [peer.featurize(stain, mask) for mask in masks]


def one_field(name: str, stain: np.ndarray, dna: np.ndarray, size: float | None) -> None:
    from cp_measure.core.measureobjectintensity import get_intensity

    labels = labels_from(segment_fluorescence(stain, size, nuclei=dna), stain.shape)
    cells, nuclei = list(cells_of(labels)), np.asarray(find_nuclei(dna))
    parts, scaled = (nuclei, labels * (nuclei == 0)), stain / stain.max()
    for what, ours, peers in [
        (
            "nuclei",
            partial(measure.measure_nuclei, cells, nuclei, size),
            (
                nyxus(SIZES, stain, labels, nuclei),
                lambda: [cp_measure_shapes(part) for part in (labels, nuclei)],
            ),
        ),
        (
            "a channel",
            partial(measure.measure_stain, cells, stain, nuclei, size),
            (nyxus(["MEAN"], stain, *parts), lambda: [get_intensity(p, scaled) for p in parts]),
        ),
        (
            "alignment",
            partial(measure.measure_alignment, cells),
            (nyxus(["ORIENTATION"], stain, labels), partial(cp_measure_shapes, labels)),
        ),
    ]:
        for peer, theirs in zip(("Nyxus", "cp_measure"), peers, strict=True):
            print_speedup(
                f"{name}, {len(cells)} cells: {what}, {peer}", timed(ours), timed(theirs), 2
            )


def speed() -> None:
    """Time the fullest field of neuroblastoma, and ht29."""
    actin, nuclei, _ = max(neuroblastoma("train"), key=lambda field: field[2].max())
    one_field("neuroblastoma", actin, nuclei, NEUROBLASTOMA_PIXEL_UM)
    one_field("ht29", *ht29(), None)


if __name__ == "__main__":
    speed()
