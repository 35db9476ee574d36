"""Images, with outlines and a scale bar on them."""

from collections.abc import Iterable, Mapping, Sequence
from math import floor, log10
from typing import Any

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from cellnb.geometry.tracing import box_around, outlines_of, pixel_edges
from cellnb.plot.styling import WIDTH, class_legend, panels, style, wrapped
from cellnb.segment.fluorescence import Outlined
from cellnb.segment.scoring import match_labels
from cellnb.study.fields import Field
from cellnb.study.objects import as_outlined

# None of these is a condition's colour.
KEPT, LEFT_OUT, GUIDE = "#F0E442", "#FFFFFF", "#FF5FD2"
OUTCOMES = {"found": KEPT, "missed cell": "#00E5E5", "false object": "#FF3B30"}
GAMMA = 0.5  # brings out dim lamellae
SHOWN_SIDE_PX = 1200  # more pixels than this cannot be seen in a figure


def draw_image(
    ax: Axes,
    pixels: NDArray,
    *,
    pixel_size_um: float | None = None,
    title: str | None = None,
    gamma: float = 1.0,
    scale_bar: bool = True,
) -> Axes:
    """Show a grey (row, column) image. A `gamma` under 1 brings out dim structures."""
    rows, columns = pixels.shape
    stride = max(1, max(rows, columns) // SHOWN_SIDE_PX)
    shown = pixels[::stride, ::stride].astype(np.float32)
    sample = shown[::3, ::3] if shown.size > 100_000 else shown
    low, high = np.nanpercentile(sample, [0.2, 99.8])
    shown = np.clip((shown - low) / ((high - low) or 1.0), 0, 1) ** gamma
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    ax.imshow(shown, cmap="gray", vmin=0, vmax=1, extent=extent, interpolation_stage="data")
    ax.set_axis_off()
    if title:
        ax.set_title(title)
    if scale_bar:
        draw_scale_bar(ax, pixel_size_um)
    return ax


def bright(colour: str) -> str:
    """Return a colour as it is or, if it would be lost on a dark image, a lighter shade of it."""
    rgb = np.array(to_rgb(colour))
    return to_hex(tuple(rgb + max(0.6 - rgb.max(), 0)))


def draw_outlines(
    ax: Axes, outlines: Iterable[NDArray], *, colour: str = KEPT, linewidth: float = 0.8
) -> Axes:
    """Draw closed outlines, each an (n, 2) array of row and column, over an image."""
    polygons = [outline[:, ::-1] for outline in outlines]
    dashes = (0, (2.5, 2)) if colour == LEFT_OUT else "solid"
    drawn = PolyCollection(polygons, fc="none", ec=bright(colour), lw=linewidth, ls=dashes)
    ax.add_collection(drawn, autolim=False)
    return ax


def draw_scale_bar(ax: Axes, um_per_unit: float | None, *, colour: str = "white") -> Axes:
    """Add a bar of a round length, about a fifth of the axes wide; None means pixels."""
    width = abs(np.diff(ax.get_xlim())[0]) * (um_per_unit or 1.0)
    decade = 10.0 ** floor(log10(width / 4))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= width / 4)
    left, right = 0.96 - length / width, 0.96
    shade = {"fc": "black", "alpha": 0.45 if colour == "white" else 0, "lw": 0, "pad": 1}
    placed = {"transform": ax.transAxes, "color": colour}
    ax.plot([left, right], [0.04, 0.04], linewidth=2.5, solid_capstyle="butt", **placed)  # type: ignore[arg-type]
    text = f"{length:g} {'µm' if um_per_unit else 'px'}"
    ax.text(right, 0.06, text, ha="right", va="bottom", bbox=shade, **placed)  # type: ignore[arg-type]
    return ax


def image_panels(
    images: Sequence[tuple[str, np.ndarray, float | None]], *, columns: int, gamma: float = 1.0
) -> tuple[Figure, list[Axes]]:
    """Draw each (title, grey image, pixel size) in a panel of its own."""
    columns = min(columns, len(images))
    tallest = min(max(image.shape[0] / image.shape[1] for _, image, _ in images), 1.5)
    width = min(WIDTH, 5.5 * columns)
    figure, axes = panels(
        len(images), columns=columns, height=tallest * width / columns + 0.2, width=width
    )
    for ax, (title, image, pixel_size_um) in zip(axes, images, strict=True):
        draw_image(ax, image, pixel_size_um=pixel_size_um, title=wrapped(title, 40), gamma=gamma)
    return figure, axes


@style()
def outlines(
    views: Sequence[tuple[Any, ...]], *, columns: int = 2, colours: Sequence[str] = ()
) -> Figure:
    """Draw images with what was found in them.

    Parameters
    ----------
    views
        For each panel (title, image, pixel size, found). Objects that were left out are dashed
        in white. A label image may be followed by the true one, to show its errors.
    columns
        The most panels in a row.
    colours
        Of each panel's cells. By default they are yellow.
    """
    is_dark = any(not isinstance(view[3], np.ndarray) for view in views)  # fluorescence
    figure, axes = image_panels(
        [view[:3] for view in views], columns=columns, gamma=GAMMA if is_dark else 1
    )
    tints = colours or [KEPT] * len(views)
    for ax, (_, _, _, found, *truth), colour in zip(axes, views, tints, strict=True):
        if truth:
            _draw_errors(ax, truth[0], found)
        elif outlined := as_outlined(found):
            draw_outlines(ax, outlined.cells.values(), colour=colour)
            draw_outlines(ax, [outline for _, outline in outlined.left_out], colour=LEFT_OUT)
        else:
            draw_outlines(ax, outlines_of(found).values(), colour=colour)
    if any(len(view) > 4 for view in views):
        class_legend(figure, OUTCOMES)
    return figure


def _draw_errors(ax: Axes, truth: np.ndarray, labels: np.ndarray) -> None:
    matching = match_labels(truth, labels)
    cells, objects = (table[table["counted"]] for table in (matching.cells, matching.objects))
    true, predicted = outlines_of(truth), outlines_of(labels)
    drawn = {
        "found": [predicted[label] for label in objects["label"][objects["match"] > 0]],
        "missed cell": [true[label] for label in cells["label"][cells["match"] == 0]],
        "false object": [predicted[label] for label in objects["label"][objects["match"] == 0]],
    }
    for outcome, outlines in drawn.items():
        draw_outlines(ax, outlines, colour=OUTCOMES[outcome], linewidth=0.9)


def left_out(fields: Sequence[Field], found: Iterable[Any], most: int = 4) -> Figure | None:
    """Show the first few objects that each reason removed; None if nothing was left out.

    Parameters
    ----------
    fields, found
        The fields, and what `outline_field` returned for each.
    most
        Close-ups for each reason.
    """
    views: list[tuple[Any, ...]] = []
    for field, outlined in zip(fields, map(as_outlined, found), strict=True):
        for reason, outline in outlined.left_out if outlined else ():
            if sum(view[0] == reason for view in views) < most:
                pixels = field.read_image()
                centre, reach = (
                    (outline.min(axis=0) + outline.max(axis=0)) / 2,
                    0.55 * np.ptp(outline, axis=0).max() + 4,
                )
                centre = np.maximum(np.minimum(centre, np.subtract(pixels.shape, reach)), reach)
                rows, columns = box_around(np.stack([centre - reach, centre + reach]), pixels.shape)
                alone = Outlined({}, [(reason, outline - (rows.start, columns.start))])
                views.append((reason, pixels[rows, columns].copy(), field.pixel_size_um, alone))
    return outlines(sorted(views, key=lambda view: view[0]), columns=most) if views else None


@style()
def contact_sheet(fields: Mapping[str, tuple[Field, str]], dropped: pd.DataFrame) -> Figure:
    """Draw titled fields, each in a colour. `dropped` has the `image` and `label` of some cells."""
    columns = min(len(fields), 3)
    figure, axes = panels(len(fields), columns=columns, height=0.88 * min(WIDTH / columns, 4))
    for ax, (title, (field, tint)) in zip(axes, fields.items(), strict=True):
        labels, pixel_um = field.read_mask(), field.pixel_size_um
        pixels = labels > 0 if field.mask and field.mask.path == field.path else field.read_image()
        scale = min(1.0, SHOWN_SIDE_PX / columns / max(pixels.shape))
        size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
        small = cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        draw_image(
            ax,
            small,
            pixel_size_um=pixel_um and pixel_um / scale,
            gamma=0.7,
            scale_bar=bool(pixel_um),
        )
        ax.set_title(wrapped(title, 40), size=8)
        cells, lost = pixel_edges(labels), set(dropped["label"][dropped["image"] == field.name])
        for colour, chosen in [(tint, cells.keys() - lost), (LEFT_OUT, cells.keys() & lost)]:
            pieces = [(piece + 0.5) * scale - 0.5 for label in chosen for piece in cells[label]]
            draw_outlines(ax, pieces, colour=colour, linewidth=0.7)
    return figure
