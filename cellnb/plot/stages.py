"""Pictures of each stage of the snake, the watershed and the network, for the chapters' lessons."""

from collections.abc import Sequence

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba
from matplotlib.figure import Figure

from cellnb.geometry.curves import signed_area
from cellnb.geometry.tracing import borders_of, outlines_of
from cellnb.plot.images import GAMMA, GUIDE, KEPT, draw_outlines, image_panels
from cellnb.plot.styling import style
from cellnb.segment import snake, watershed
from cellnb.segment.background import Flattened
from cellnb.segment.flows import DOWN, FOREGROUND, RIGHT, cells_from_maps
from cellnb.segment.model import load_model
from cellnb.segment.network import predict_maps, working_image
from cellnb.segment.patches import Patch
from cellnb.segment.scoring import frame_labels
from cellnb.segment.watershed import Markers, Regions

REGION, MARKER = KEPT, GUIDE


def _cover(ax: Axes, layer: np.ndarray) -> None:
    """Lay an RGB or RGBA picture of any resolution over the whole of a panel's image."""
    ax.imshow(layer, extent=ax.images[0].get_extent(), interpolation_stage="data")


def _tint(ax: Axes, mask: np.ndarray, colour: str, alpha: float) -> None:
    _cover(ax, np.where(mask[..., None], to_rgba(colour, alpha), to_rgba(colour, 0)))


def _regions(
    pixels: np.ndarray, pixel_size_um: float | None, preprocessed: np.ndarray, regions: Regions
) -> Figure:
    """Show the way from the grey image to the cell regions."""
    shown = cv2.resize(preprocessed, pixels.shape[::-1])
    titles = ["Preprocessed", "Sobel edges", "Closed and filled", "Halo peeled off", "Filtered"]
    figure, axes = image_panels(
        [("Grey", pixels, pixel_size_um), *((title, shown, pixel_size_um) for title in titles)],
        columns=3,
    )
    masks = regions.edges, regions.initial, regions.peeled, regions.filtered
    for ax, mask in zip(axes[2:], masks, strict=True):
        _tint(ax, mask, REGION, 0.6)
    return figure


def _markers(
    pixels: np.ndarray, pixel_size_um: float | None, markers: Markers, labels: np.ndarray
) -> Figure:
    """Show the way from the reconstructed image to single cells."""
    relief = cv2.resize(markers.reconstructed, pixels.shape[::-1])
    titles = ["Reconstructed", "Deep minima (A)", "Shallow minima (B)", "Merged markers"]
    images = [(title, relief, pixel_size_um) for title in titles]
    images += [(title, pixels, pixel_size_um) for title in ("Watershed", "Border cleared")]
    figure, axes = image_panels(images, columns=3)
    for ax, mask in zip(axes[1:4], (markers.deep, markers.shallow, markers.merged), strict=True):
        _tint(ax, mask, MARKER, 0.9)
    outlines, cut = outlines_of(labels), frame_labels(labels)
    draw_outlines(axes[4], outlines.values())
    draw_outlines(axes[5], [outline for label, outline in outlines.items() if label not in cut])
    return figure


def _maps(pixels: np.ndarray, pixel_size_um: float) -> Figure:
    """Show what the network predicts, and the cells that follow from it."""
    model = load_model()
    maps = predict_maps(working_image(pixels, pixel_size_um), model)
    labels = cells_from_maps(maps, pixels.shape, model.thresholds)
    titles = ["Chance of lying in a cell", "Direction to the cell's centre", "Cells"]
    figure, axes = image_panels([(title, pixels, pixel_size_um) for title in titles], columns=3)
    chance = (1 + np.tanh(maps[FOREGROUND] / 2)) / 2
    _cover(axes[0], np.dstack([chance] * 3))
    flow = maps[RIGHT] + 1j * maps[DOWN]
    hue = np.angle(flow) / (2 * np.pi) % 1
    _cover(axes[1], hsv_to_rgb(np.dstack([hue, np.full_like(hue, 0.7), np.minimum(abs(flow), 1)])))
    draw_outlines(axes[2], outlines_of(labels).values())
    return figure


@style()
def phase_stages(pixels: np.ndarray, pixel_size_um: float) -> tuple[Figure, Figure, Figure]:
    """Draw the watershed's way to regions, its way from markers to cells, and the network's maps.

    Parameters
    ----------
    pixels, pixel_size_um
        A small image from `clean_image`, and the side of its pixels.
    """
    preprocessed = watershed.preprocess(pixels, pixel_size_um)
    regions = watershed.find_regions(preprocessed)
    markers = watershed.find_markers(preprocessed, regions)
    labels = watershed.split_clusters(regions, markers, pixels.shape)
    return (
        _regions(pixels, pixel_size_um, preprocessed, regions),
        _markers(pixels, pixel_size_um, markers, labels),
        _maps(pixels, pixel_size_um),
    )


@style()
def snake_stages(
    actin: np.ndarray, flat: Flattened, patches: Sequence[Patch]
) -> tuple[Figure, Figure, Figure]:
    """Draw a field's patches, the flow around the most indented one, and its snake on the way.

    Parameters
    ----------
    actin, flat, patches
        An image, and what `flatten` and `find_patches` made of it.
    """
    size = flat.pixel_um
    shown = [("As imaged", actin, size), ("Less its background", np.maximum(flat.signal, 0), size)]
    field, axes = image_panels(shown, columns=2, gamma=GAMMA)
    borders = [border + patch.origin for patch in patches for border in borders_of(patch.inside)]
    draw_outlines(axes[1], borders, colour=GUIDE, linewidth=0.6)

    whole = [patch for patch in patches if not patch.excluded]
    patch = min(whole, key=lambda p: p.inside.sum() / abs(signed_area(snake.convex_hull(p.inside))))
    inside, hull = patch.cellness, snake.convex_hull(patch.inside)
    edges = snake.edge_map(inside)
    flow = snake.gradient_vector_flow(edges)
    images = {
        "The start: the convex hull": patch.signal,
        "Edge map": edges,
        "Gradient vector flow": edges,
    }
    arrows, axes = image_panels([(*each, size) for each in images.items()], columns=3, gamma=GAMMA)
    draw_outlines(axes[0], [hull], colour=GUIDE, linewidth=1.2)
    stride = max(max(edges.shape) // 28, 2)
    rows, columns = np.mgrid[: edges.shape[0] : stride, : edges.shape[1] : stride]
    pull = flow[rows, columns]
    down, across = np.moveaxis(
        0.8 * stride * pull / (np.linalg.norm(pull, axis=2, keepdims=True) + 1e-12), 2, 0
    )
    axes[2].quiver(columns, rows, across, down, color=KEPT, angles="xy", scale_units="xy", scale=1)

    kinds = {
        "From the hull to the edge": snake.Snake(),
        "Without pressure": snake.Snake(pressure=0),
    }
    snakes, axes = image_panels(
        [(title, patch.signal, size) for title in kinds], columns=2, gamma=GAMMA
    )
    on_the_way = [
        snake.fit_snake(hull, flow, inside, snake.Snake(), max_steps=n)[0] for n in (1, 5, 10, 16)
    ]
    draw_outlines(axes[0], on_the_way, colour=GUIDE, linewidth=0.6)
    for ax, kind in zip(axes, kinds.values(), strict=True):
        points = snake.spaced(snake.fit_snake(hull, flow, inside, kind)[0], *kind.spacing_px)
        draw_outlines(ax, [points], colour=KEPT)
        ax.plot(*points.T[::-1], ".", color=KEPT, markersize=2.5, scalex=False, scaley=False)
    return field, arrows, snakes
