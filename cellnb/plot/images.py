"""Images, with outlines and a scale bar on them."""

from collections.abc import Iterable
from math import floor, log10

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from cellnb.plot.style import COLOURS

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


def draw_outlines(
    ax: Axes, outlines: Iterable[NDArray], *, colour: str = COLOURS[1], linewidth: float = 0.8
) -> Axes:
    """Draw closed outlines, each an (n, 2) array of row and column, over an image."""
    polygons = [outline[:, ::-1] for outline in outlines]
    drawn = PolyCollection(polygons, facecolors="none", edgecolors=colour, linewidths=linewidth)
    ax.add_collection(drawn, autolim=False)
    return ax


def draw_scale_bar(ax: Axes, um_per_unit: float | None, *, colour: str = "white") -> Axes:
    """Add a bar of a round length, about a fifth of the axes wide; None means pixels."""
    width = abs(np.diff(ax.get_xlim())[0]) * (um_per_unit or 1.0)
    decade = 10.0 ** floor(log10(width / 4))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= width / 4)
    left, right = 0.96 - length / width, 0.96
    halo = [withStroke(linewidth=2, foreground="black" if colour == "white" else "white")]
    placed = {"transform": ax.transAxes, "color": colour}
    ax.plot([left, right], [0.04, 0.04], linewidth=2.5, solid_capstyle="butt", **placed)  # type: ignore[arg-type]
    text = f"{length:g} {'µm' if um_per_unit else 'px'}"
    ax.text(right, 0.06, text, ha="right", va="bottom", size=8, path_effects=halo, **placed)  # type: ignore[arg-type]
    return ax
