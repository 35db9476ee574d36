"""Speed and exactness of the phase-contrast features: python -m benchmarks.phase_features"""

from collections.abc import Callable
from functools import partial

import imageio.v3 as iio
import numpy as np
import tifffile
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops

from benchmarks.timing import Cost, print_figure, print_speedup, real_data, timed
from cellnb.geometry.tracing import label_boxes, trace_labels
from cellnb.measure.cell_images import cell_images
from cellnb.measure.features import GREY_LEVELS, OFFSETS, PHASE_COLUMNS
from cellnb.measure.phase import appearance, cell_patches, measure_phase
from cellnb.measure.phase_shapes import measure_geometry
from data.training.usiigaci import PIXEL_SIZE_UM

Cut = tuple[np.ndarray, np.ndarray, np.ndarray]
IN_SKIMAGE = (
    *("contrast", "dissimilarity", "homogeneity", "energy"),
    *("correlation", "mean", "variance", "entropy"),
)


def graycomatrix_loop(cells: list[Cut]) -> np.ndarray:
    """Return scikit-image's 8 of the 12 texture features, (cells, features, images, offsets).

    Pixels outside the cell get a level of their own, which is dropped from the matrix.
    """
    distances = sorted({right for down, right in OFFSETS.values() if down == 0})
    straight = (distances, [0, np.pi / 2])
    diagonal = (np.sqrt(2) * np.array(distances), [np.pi / 4, 3 * np.pi / 4])
    found = []
    for versions, with_margin, _ in cells:
        (box,) = ndimage.find_objects(with_margin.view(np.uint8))
        mask, by_image = with_margin[box], []
        for plane in versions:
            inside = plane[box][mask].astype(float)
            levels = np.full(mask.shape, GREY_LEVELS, np.uint8)
            scaled = (inside - inside.min()) * GREY_LEVELS / (np.ptp(inside) or 1) + 1e-4
            levels[mask] = np.minimum(scaled, GREY_LEVELS - 1)
            both = [
                graycomatrix(levels, *offsets, GREY_LEVELS + 1, symmetric=True)
                for offsets in (straight, diagonal)
            ]
            matrices = np.stack(both, axis=-1)[:-1, :-1].reshape(GREY_LEVELS, GREY_LEVELS, -1, 4)
            by_image.append([graycoprops(matrices, name).ravel() for name in IN_SKIMAGE])
        found.append(np.swapaxes(by_image, 0, 1))
    return np.array(found)


def cut_out(pixels: np.ndarray, labels: np.ndarray) -> list[Cut]:
    """Prepare what both sides start from: each cell's three images, mask and free pixels."""
    grey, cells = pixels.astype(np.float32), measure_geometry(labels, list(trace_labels(labels)))
    boxes = dict(label_boxes(labels))
    return [
        (
            cell_images(grey[each.window], each.mask, PIXEL_SIZE_UM),
            each.mask,
            labels[each.window] == 0,
        )
        for _, each in cell_patches(labels, boxes, cells, PIXEL_SIZE_UM)
    ]


def our_loop(cells: list[Cut]) -> list[np.ndarray]:
    """Return all 12 texture features, and the 7 of brightness as well."""
    return [appearance(*cell, PIXEL_SIZE_UM) for cell in cells]


def cp_measure_features(pixels: np.ndarray, labels: np.ndarray) -> int:
    """Measure shape, intensity and texture with cp_measure, and count the features."""
    from cp_measure.bulk import get_core_measurements

    measure, scaled = get_core_measurements(), pixels / 65535
    return sum(len(measure[name](labels, scaled)) for name in ("sizeshape", "intensity", "texture"))


def nyxus_features(pixels: np.ndarray, labels: np.ndarray) -> int:
    """Measure shape, intensity and texture with Nyxus on one thread, and count the features."""
    from nyxus import Nyxus

    families = ["*BASIC_MORPHOLOGY*", "*ALL_INTENSITY*", "*ALL_GLCM*"]
    nyxus = Nyxus(families, n_feature_calc_threads=1, coarse_gray_depth=GREY_LEVELS)
    table = nyxus.featurize(pixels.astype(np.uint32), labels.astype(np.uint32))
    return table.select_dtypes("number").shape[1] - 1


def _fields() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    folder = real_data() / "usiigaci"
    pixels = tifffile.imread(folder / "images" / "set01.tif")
    labels = iio.imread(folder / "masks" / "set01.png").astype(np.int32)
    copies = [np.where(labels > 0, labels + n * labels.max(), 0) for n in range(9)]
    tiled = np.block([copies[:3], copies[3:6], copies[6:]])
    return {"66 cells": (pixels, labels), "594 cells": (np.tile(pixels, (3, 3)), tiled)}


def _per_feature(work: Callable[[], int]) -> Cost:
    count = work()
    return timed(work).times(1 / count)


def speed() -> None:
    """Time the features beside a graycomatrix loop, cp_measure and Nyxus."""
    for size, (pixels, labels) in _fields().items():
        cells = cut_out(pixels, labels)
        measure_phase(pixels, labels, PIXEL_SIZE_UM)
        whole = timed(partial(measure_phase, pixels, labels, PIXEL_SIZE_UM))
        loop, own = (timed(partial(side, cells)) for side in (graycomatrix_loop, our_loop))
        print_speedup(f"{size}: brightness and texture, graycomatrix loop", own, loop, 4)
        print_speedup(f"{size}: all of measure_phase, graycomatrix loop", whole, loop, 4)
        ours = whole.times(1 / len(PHASE_COLUMNS))
        for name, peer in (("cp_measure", cp_measure_features), ("Nyxus", nyxus_features)):
            theirs = _per_feature(partial(peer, pixels, labels))
            print_speedup(f"{size}: per feature, {name}", ours, theirs, 2)


def exactness() -> None:
    """Compare with scikit-image on real cells, and change every pixel outside them."""
    pixels, labels = _fields()["66 cells"]
    table = measure_phase(pixels, labels, PIXEL_SIZE_UM)
    ours = np.stack([table.filter(like=f"texture_{name}__") for name in IN_SKIMAGE], axis=1)
    gap = np.nanmax(np.abs(ours - graycomatrix_loop(cut_out(pixels, labels)).reshape(ours.shape)))
    print_figure(
        "Haralick features, largest gap to scikit-image", f"{gap:.1e}", "equal", gap < 1e-9
    )
    noise = np.random.default_rng(0).integers(0, 65535, pixels.shape, np.uint16)
    changed = measure_phase(np.where(labels > 0, pixels, noise), labels, PIXEL_SIZE_UM)
    texture = table[table["flags"] == ""].filter(regex="^texture")  # filled holes count as inside
    gap = np.nanmax((changed[texture.columns] - texture).abs())
    print_figure("Haralick features, change from outside pixels", f"{gap:g}", "0", gap == 0)


if __name__ == "__main__":
    exactness()
    speed()
