"""Drawings of measured cells: curvature, branches, and what each metric looks at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_hex, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Ellipse

from cellnb.geometry.curves import following, principal_axes
from cellnb.measure.anatomy import Anatomy, branch_metrics, curvature_slope, outline_metrics
from cellnb.measure.metrics import SHAPE_METRICS, Category, names_in
from cellnb.measure.shapes import Shapes, anatomy_of, cells_of
from cellnb.plot.images import draw_scale_bar
from cellnb.plot.styling import INK, MUTED, WIDTH, panels, style, wrapped

FILL, MARK, SECOND = "#E4E4E4", "#B2184B", "#44AA99"
CURVATURE_LIMIT = 0.3  # per µm, or per 2 px


@dataclass(frozen=True)
class Specimen:
    """A dissected cell, in pixels, and the size of those pixels."""

    cell: Anatomy
    pixel_size_um: float | None

    @classmethod
    def of(cls, shapes: Shapes, pixel_size_um: float | None, smoothing_um: float = 1) -> "Specimen":
        """Dissect the first cell of a mask or of outlines that can be measured."""
        outline = next(cell.outline for cell in cells_of(shapes) if cell.outline is not None)
        return cls(anatomy_of(outline, pixel_size_um, smoothing_um), pixel_size_um)

    @property
    def width(self) -> float:
        """The longer side of its bounding box, in µm if the pixel size is known."""
        return float(np.ptp(self.cell.outline, axis=0).max()) * (self.pixel_size_um or 1)


def draw_silhouette(ax: Axes, specimen: Specimen, width: float, colour: str = FILL) -> Axes:
    """Fill a cell in the middle of a square whose side is `width`, in the unit of its own."""
    rows, columns = specimen.cell.outline.T
    ax.fill(columns, rows, color=colour, linewidth=0)
    reach = 0.57 * width / (specimen.pixel_size_um or 1)
    x, y = ((values.min() + values.max()) / 2 for values in (columns, rows))
    ax.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), aspect="equal")
    ax.set_axis_off()
    return ax


def draw_curvature(ax: Axes, specimen: Specimen) -> LineCollection:
    """Colour a cell's outline by its curvature: red where convex, blue where concave."""
    size = specimen.pixel_size_um
    limit = CURVATURE_LIMIT if size else CURVATURE_LIMIT / 2
    values = specimen.cell.curvature / (size or 1)
    return _lines(
        ax, _edges(specimen.cell), array=values, cmap="coolwarm", norm=Normalize(-limit, limit)
    )


def draw_branches(ax: Axes, specimen: Specimen) -> Axes:
    """Draw a cell's major branches thick, its other branches thin, and its protrusions as dots."""
    skeleton = specimen.cell.skeleton
    _lines(ax, skeleton.links[~skeleton.major], color=SECOND, linewidth=0.7)
    _lines(ax, skeleton.links[skeleton.major], color=INK)
    _tips(ax, specimen.cell)
    return ax


def _rows(
    groups: Mapping[str, Sequence[Specimen]], colours: Mapping[str, str]
) -> tuple[Figure, list[tuple[Axes, Specimen]]]:
    columns = max(3, *map(len, groups.values()))
    figure, axes = panels(len(groups) * columns, columns=columns, height=0.9 * WIDTH / columns)
    width = max(specimen.width for group in groups.values() for specimen in group)
    drawn = []
    for ax in axes:
        ax.set_axis_off()
    for row, (name, group) in enumerate(groups.items()):
        own = axes[row * columns :]
        fill = to_hex(to_rgba(colours[name], 0.3), keep_alpha=True) if name in colours else FILL
        drawn += [
            (draw_silhouette(ax, s, width, fill), s) for ax, s in zip(own, group, strict=False)
        ]
        own[0].set_title(wrapped(name, 40), loc="left")
    draw_scale_bar(drawn[-1][0], drawn[-1][1].pixel_size_um, colour=INK)
    return figure, drawn


def draw_metric(ax: Axes, specimen: Specimen, name: str) -> Axes:
    """Draw on a cell what the named metric measures."""
    draw_silhouette(ax, specimen, 1.03 * specimen.width, MARK if name == "area" else FILL)
    for draw in _PARTS[name]:
        draw(ax, specimen.cell)
    return ax


def _lines(ax: Axes, segments: np.ndarray, linewidth: float = 1.5, **style: Any) -> LineCollection:
    lines = LineCollection(
        list(segments[..., ::-1]), linewidth=linewidth, capstyle="round", **style
    )
    ax.add_collection(lines, autolim=False)
    return lines


def _edges(cell: Anatomy) -> np.ndarray:
    return np.stack([cell.smoothed, following(cell.smoothed)], axis=1)


def _centroid(cell: Anatomy) -> np.ndarray:
    return shapely.get_coordinates(shapely.polygons(cell.outline).centroid)[0]


Part = Callable[[Axes, Anatomy], object]


def _outline(ax: Axes, cell: Anatomy) -> None:
    _lines(ax, _edges(cell), color=MARK, linewidth=1.1)


def _tips(ax: Axes, cell: Anatomy) -> None:
    ax.plot(*cell.skeleton.tips.T[::-1], "o", color=MARK, markersize=2.8)


def _hull(ax: Axes, cell: Anatomy) -> None:
    hull = shapely.get_coordinates(shapely.polygons(cell.outline).convex_hull)
    _lines(ax, hull[None], color=SECOND, linewidth=1.1)


def _filled(ax: Axes, cell: Anatomy) -> None:
    ax.fill(*cell.outline.T[::-1], color=MARK, linewidth=0)


def _equal_circle(ax: Axes, cell: Anatomy) -> None:
    """The disc of the cell's area; its rim is far shorter than the cell's."""
    radius = np.sqrt(shapely.polygons(cell.outline).area / np.pi)
    ax.add_patch(Circle(tuple(_centroid(cell)[::-1]), radius, fill=False, color=SECOND))


def _widest(ax: Axes, cell: Anatomy) -> None:
    row, column, radius = cell.skeleton.widest
    ax.add_patch(Circle((column, row), radius, fill=False, color=MARK, linewidth=1.3))
    _lines(ax, np.array([[[row, column], [row, column + radius]]]), color=MARK)


def _axis(which: int) -> Part:
    def draw(ax: Axes, cell: Anatomy) -> None:
        *lengths, heading = principal_axes(cell.outline)
        centre, angle = _centroid(cell), heading + which * np.pi / 2
        turned = 90 - np.degrees(heading)
        ax.add_patch(Ellipse(tuple(centre[::-1]), *lengths, angle=turned, fill=False, color=MUTED))
        half = lengths[which] / 2 * np.array([np.cos(angle), np.sin(angle)])
        _lines(ax, np.array([[centre - half, centre + half]]), color=MARK)

    return draw


def _along_outline(values: Callable[[Anatomy], np.ndarray], colour: str) -> Part:
    def draw(ax: Axes, cell: Anatomy) -> None:
        strength = np.maximum(values(cell), 0)
        widths = 3 * np.minimum(strength / (np.percentile(strength, 98) + 1e-12), 1)
        _lines(ax, _edges(cell), color=colour).set_linewidth(widths)

    return draw


def _skeleton(part: str | None = None) -> Part:
    def draw(ax: Axes, cell: Anatomy) -> None:
        links = cell.skeleton.links
        _lines(ax, links, color=MUTED, linewidth=0.7)
        _lines(
            ax, links[getattr(cell.skeleton, part)] if part else links, color=MARK, linewidth=1.2
        )

    return draw


def _discs(major_only: bool) -> Part:
    def draw(ax: Axes, cell: Anatomy) -> None:
        skeleton, placed = cell.skeleton, list[tuple[np.ndarray, float]]()
        links = np.flatnonzero(skeleton.major | (not major_only))
        for link in links[np.argsort(-skeleton.half_widths[links])]:
            centre, radius = skeleton.links[link].mean(axis=0), skeleton.half_widths[link]
            if all(np.hypot(*(centre - c)) > 0.9 * (radius + r) + 1 for c, r in placed):
                placed.append((centre, radius))
                ax.add_patch(Circle(tuple(centre[::-1]), radius, fill=False, color=SECOND, lw=0.6))

    return draw


def _orders(ax: Axes, cell: Anatomy) -> None:
    for order, colour in enumerate([SECOND, MARK, INK], start=1):
        chosen = np.minimum(cell.skeleton.orders, 3) == order
        _lines(ax, cell.skeleton.links[chosen], color=colour, linewidth=0.8 * order)


def _forks(ax: Axes, cell: Anatomy) -> None:
    joints, counts = np.unique(
        cell.skeleton.links[cell.skeleton.lengths > 1e-9, 1], axis=0, return_counts=True
    )
    ax.plot(*joints[counts > 1].T[::-1], "o", color=INK, markersize=2.2)


_PARTS: dict[str, Sequence[Part]] = {
    "area": [],
    "perimeter": [_outline],
    "major_axis_length": [_axis(0)],
    "minor_axis_length": [_axis(1)],
    "mean_boundary_distance": [_skeleton(), _discs(major_only=False)],
    "max_boundary_distance": [_widest],
    "mean_major_branch_width": [_skeleton("major"), _discs(major_only=True)],
    "total_branch_length": [_skeleton()],
    "longest_path_length": [_skeleton("trunk")],
    "aspect_ratio": [_axis(0), _axis(1)],
    "solidity": [_filled, _hull],
    "circularity": [_outline, _equal_circle],
    "convexity": [_outline, _hull],
    "major_branch_count": [_skeleton("major")],
    "mean_major_branch_length": [_skeleton("major")],
    "mean_branch_order": [_orders],
    "mean_positive_curvature": [_along_outline(lambda cell: cell.curvature, MARK)],
    "mean_negative_curvature": [_along_outline(lambda cell: -cell.curvature, SECOND)],
    "tortuosity": [_along_outline(lambda cell: np.abs(curvature_slope(cell)), MARK)],
    "tiny_protrusion_count": [_tips],
    "branch_count": [_skeleton(), _forks],
    "mean_branch_length": [_skeleton(), _forks],
}


def value_text(specimen: Specimen, name: str) -> str:
    """Return a cell's value of one metric, with its unit."""
    metric, size = SHAPE_METRICS[name], specimen.pixel_size_um
    values = outline_metrics(specimen.cell) | branch_metrics(specimen.cell.skeleton)
    value = values[name] * (size or 1) ** metric.length_power
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number} {metric.unit('um' if size else 'px')}".strip()


@style()
def plot_range(name: str, guide: Specimen, specimens: Sequence[Specimen]) -> Figure:
    """Show what a metric measures, beside cells from its low to its high values at one scale."""
    figure, (first, *axes) = panels(1 + len(specimens), height=1.75)
    draw_metric(first, guide, name).set_title("What is measured", size=8)
    width = max(specimen.width for specimen in specimens)
    for ax, specimen in zip(axes, specimens, strict=True):
        draw_silhouette(ax, specimen, width, "C0")
        ax.set_title(value_text(specimen, name), size=8)
    draw_scale_bar(axes[0], specimens[0].pixel_size_um, colour=INK)
    return figure


@style()
def cell_anatomy(
    groups: Mapping[str, Sequence[tuple[Shapes, float | None]]],
    show: str,
    smoothing_um: float = 1,
    colours: Mapping[str, str] | None = None,
) -> Figure:
    """Show a row of cells for each group, all at one scale.

    Parameters
    ----------
    groups
        Each cell as a mask or an outline, with its pixel size.
    show
        "curvature" to colour the outlines, or "branches" to draw the skeletons.
    smoothing_um
        As for `measure_shapes`.
    colours
        By group. Without one, a cell is grey.
    """
    figure, drawn = _rows(
        {
            name: [Specimen.of(*cell, smoothing_um) for cell in cells]
            for name, cells in groups.items()
        },
        colours or {},
    )
    if show == "branches":
        for ax, specimen in drawn:
            draw_branches(ax, specimen)
        return figure
    lines = [draw_curvature(ax, specimen) for ax, specimen in drawn]
    label = f"Curvature (1/{'µm' if drawn[0][1].pixel_size_um else 'px'})"
    figure.colorbar(
        lines[0], ax=figure.axes, label=label, shrink=min(2 / len(groups), 1), extend="both"
    )
    return figure


@style()
def metric_meanings(cell: Shapes, pixel_size_um: float | None, category: Category) -> Figure:
    """Show on one cell what each metric of a category measures, and its value.

    Parameters
    ----------
    cell, pixel_size_um
        A mask or an outline, and the side of its pixels.
    category
        "size", "global" or "local".
    """
    specimen, names = Specimen.of(cell, pixel_size_um), names_in(category)
    figure, axes = panels(len(names), columns=-(-len(names) // 2), height=2.1)
    for ax, name in zip(axes, names, strict=True):
        draw_metric(ax, specimen, name)
        ax.set_title(f"{name}\n{value_text(specimen, name)}", size=8)
    draw_scale_bar(axes[0], pixel_size_um, colour=INK)
    return figure
