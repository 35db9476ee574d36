"""Close-ups of single cells, all at one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellnb.errors import InputError
from cellnb.geometry.tracing import borders_of
from cellnb.measure.cell_images import cell_images
from cellnb.measure.features import IMAGES
from cellnb.plot.images import KEPT, draw_image, draw_outlines
from cellnb.plot.palette import Palette
from cellnb.plot.styling import WIDTH, panels, style
from cellnb.plot.summary import lay_out_rows
from cellnb.study.fields import Field


@dataclass(frozen=True)
class CloseUp:
    """A square of an image, and the mask of the cell at its centre."""

    pixels: np.ndarray
    mask: np.ndarray
    pixel_size_um: float | None

    @classmethod
    def cut(
        cls, pixels: np.ndarray, mask: np.ndarray, side_px: float, pixel_size_um: float | None
    ) -> "CloseUp":
        """Cut `side_px` around a cell, or more if it is larger; beyond the frame lies grey."""
        spans = [np.flatnonzero(mask.any(axis=axis))[[0, -1]] for axis in (1, 0)]
        side = round(max(side_px, *(1.1 * np.ptp(span) + 4 for span in spans)))
        starts = [int(span.mean() - side / 2) for span in spans]
        window = tuple(slice(max(start, 0), start + side) for start in starts)
        beyond = [
            (max(-start, 0), max(start + side - size, 0))
            for start, size in zip(starts, mask.shape, strict=True)
        ]
        grey = np.pad(pixels[window], beyond, constant_values=np.median(pixels[window]))
        return cls(grey, np.pad(mask[window], beyond), pixel_size_um)


def draw_cell(
    ax: Axes, cell: CloseUp, *, colour: str = KEPT, title: str = "", scale_bar: bool = True
) -> Axes:
    """Show one cell with its outline."""
    draw_image(ax, cell.pixels, pixel_size_um=cell.pixel_size_um, scale_bar=scale_bar)
    ax.set_title(title, size=8)
    return draw_outlines(ax, borders_of(cell.mask), colour=colour, linewidth=0.7)


@style()
def cell_rows(
    rows: Mapping[str, Sequence[tuple[CloseUp, str]]],
    palette: Palette | None = None,
    *,
    columns: int = 6,
) -> Figure:
    """Show a named row of titled cells for each entry of `rows`."""
    figure, axes = panels(len(rows) * columns, columns=columns, height=WIDTH / columns + 0.15)
    palette = palette or Palette({})
    for ax in axes:
        ax.set_axis_off()
    for index, (name, cells) in enumerate(rows.items()):
        own, colour = axes[index * columns :], palette.get(name, KEPT)
        for place, (cell, title) in enumerate(cells[:columns]):
            is_other_scale = cell.mask.shape != cells[place - 1][0].mask.shape
            draw_cell(
                own[place], cell, colour=colour, title=title, scale_bar=not place or is_other_scale
            )
        side = {"rotation": 90, "ha": "right", "va": "center", "transform": own[0].transAxes}
        own[0].text(-0.05, 0.5, palette.label(name, 18), **side)  # type: ignore[arg-type]
    return figure


_SIDE_IN_DIAMETERS = 3.4  # times the root of a large cell's area: room for a long spindle


@lru_cache(maxsize=2)
def pixels_and_mask(field: Field) -> tuple[np.ndarray, np.ndarray]:
    """Read a field, with its cells dark, and keep the last few."""
    pixels = field.read_image()
    return -pixels.astype(np.float32) if field.bright_cells else pixels, field.read_mask()


class CloseUps:
    """Cuts cells out at one scale, since a cell's size is part of what it is judged by.

    Parameters
    ----------
    fields
        Each with its mask.
    cells
        Their `area` sets the scale.
    """

    def __init__(self, fields: Sequence[Field], cells: pd.DataFrame) -> None:
        self._fields = {field.name: field for field in fields}
        self._side = _SIDE_IN_DIAMETERS * np.sqrt(cells["area"].astype(float).quantile(0.75))

    def one(self, image: str, label: int) -> CloseUp:
        """Return the close-up of one cell."""
        field = self._fields[image]
        pixels, labels = pixels_and_mask(field)
        if label not in labels:
            raise InputError("An outline has changed since it was measured. Run all cells again.")
        side_px = self._side / (field.pixel_size_um or 1)
        return CloseUp.cut(pixels, labels == label, side_px, field.pixel_size_um)

    def figure(
        self,
        groups: Mapping[str, pd.DataFrame],
        title: str | None = None,
        palette: Palette | None = None,
    ) -> Figure:
        """Show a row of each group's first six cells, titled by their column `title`."""
        rows = {
            name: [
                (self.one(cell["image"], cell["label"]), cell[title] if title else "")
                for cell in cells.head(6).to_dict("records")
            ]
            for name, cells in groups.items()
            if len(cells)
        }
        return cell_rows(rows, palette)

    def draw(self, ax: Axes, groups: Mapping[str, pd.DataFrame], palette: Palette) -> Axes:
        """Show a row of each group's cells in one axes, with one scale bar."""
        rows = {
            name: list(map(self.one, cells["image"], cells["label"]))
            for name, cells in groups.items()
        }
        cells = [cell for row in rows.values() for cell in row]
        pitch = 1.04 * max(len(cell.mask) * (cell.pixel_size_um or 1) for cell in cells)
        unit = "um" if cells[0].pixel_size_um else "px"
        places = lay_out_rows(ax, rows, np.array([pitch, pitch]), palette, unit)
        for name, row in rows.items():
            for cell, centre in zip(row, places[name], strict=True):
                size, (low, high) = cell.pixel_size_um or 1, np.percentile(cell.pixels, [0.2, 99.8])
                side = size * len(cell.mask)
                left, top = centre - side / 2
                extent = left, left + side, top + side, top
                ax.imshow(cell.pixels, "gray", vmin=low, vmax=high, extent=extent)
                borders = [(each + 0.5) * size + (top, left) for each in borders_of(cell.mask)]
                draw_outlines(ax, borders, colour=palette[name], linewidth=0.7)
        return ax

    @style()
    def versions(self, image: str, label: int, pixel_um: float) -> Figure:
        """Show the three images of one cell that brightness and texture are measured on."""
        cell = self.one(image, label)
        figure, axes = panels(len(IMAGES), height=2.9)
        versions = cell_images(
            cell.pixels.astype("float32"), cell.mask, cell.pixel_size_um or pixel_um
        )
        for ax, name, pixels in zip(axes, IMAGES, versions, strict=True):
            alone = np.where(cell.mask, pixels, np.median(pixels[cell.mask]))
            draw_cell(ax, replace(cell, pixels=pixels if name == "grey" else alone), title=name)
        return figure
