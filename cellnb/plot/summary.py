"""The panels of a study's summary: typical cells, SuperPlots, and effects with their intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from cellnb.plot.images import draw_scale_bar
from cellnb.plot.palette import Palette
from cellnb.plot.styling import INK, MUTED, WIDTH, label, wrapped

MOST_POINTS, MOST_MEANS = 400, 60  # of one group in one panel


def summary_panels(
    groups: int, effects: pd.DataFrame, metrics: int
) -> tuple[Figure, Axes | None, Axes, list[Axes]]:
    """Lay out a summary two columns wide. Return it, and its axes for cells, effects and metrics.

    Parameters
    ----------
    groups
        The rows of typical cells. With none, there are no axes for them.
    effects
        What `forest` will be given.
    metrics
        The number of SuperPlots.
    """
    lines = len(effects) + effects["heading"].nunique()
    heights = [max(2.3 if groups else 0, 0.3 + 0.5 * groups, 0.8 + 0.135 * lines), 2.4]
    figure = Figure(figsize=(WIDTH, sum(heights)), layout="constrained")
    above, below = figure.subfigures(2, height_ratios=heights)  # type: ignore[misc]
    halves = above.subfigures(1, 2, width_ratios=[1, 1] if groups else [2, 1])
    top = [half.subplots() for half in halves[: 2 if groups else 1]]
    dots = list(below.subplots(1, max(metrics, 2), squeeze=False)[0])
    for spare in dots[metrics:]:
        spare.set_axis_off()
    for ax, letter in zip([*top, dots[0]], "abc", strict=False):
        ax.set_title(letter, loc="left", weight="bold", size=11)
    return figure, top[0] if groups else None, top[-1], dots[:metrics]


def typical(cells: pd.DataFrame, count: int = 5) -> pd.Index:
    """Return the index of the cells whose ranks lie nearest to the median, the nearest first.

    Parameters
    ----------
    cells
        One group's, with the metrics in which they are to be typical.
    count
        How many to return.
    """
    ranks = (cells.rank() - 0.5) / len(cells)
    return ((ranks - 0.5) ** 2).sum(axis=1).nsmallest(count).index


def silhouettes(
    ax: Axes, outlines: Mapping[str, Sequence[NDArray]], palette: Palette, unit: str | None
) -> Axes:
    """Draw a row of outlines for each group, all to one scale.

    Parameters
    ----------
    ax, palette
        Where, and in which colours.
    outlines, unit
        Each group's (n, 2) x-y outlines, and their unit: "um" or "px".
    """
    turn = slice(None, None, -1 if len(outlines) > 2 else 1)  # many rows of cells lie flat
    rows = {name: [_upright(each)[:, turn] for each in row] for name, row in outlines.items()}
    size = 1.1 * np.max([np.ptp(each, axis=0) for row in rows.values() for each in row], axis=0)
    for name, places in lay_out_rows(ax, rows, size, palette, unit).items():
        placed = [outline + place for outline, place in zip(rows[name], places, strict=True)]
        ax.add_collection(PolyCollection(placed, fc=palette[name], ec=INK, lw=0.3), autolim=False)
    return ax


def lay_out_rows(
    ax: Axes, rows: Mapping[str, Sequence], size: NDArray, palette: Palette, unit: str | None
) -> dict[str, NDArray]:
    """Name rows of cells that are up to `size` large, add a scale bar, and return their centres."""
    width = size[0] * max(3, *map(len, rows.values()))
    line = max(0.055 * width, 0.1 * len(rows) * size[1] / max(len(rows) / 4, 1))  # for a name
    tops = (size[1] + line) * np.arange(len(rows)) + line
    for name, top in zip(rows, tops, strict=True):
        ax.text(0, top, wrapped(palette.name(name), 50, lines=1), va="bottom")
    ax.set(xlim=(0, width), ylim=(tops[-1] + size[1] + 1.9 * line, 0), aspect="equal", anchor="N")
    ax.set_axis_off()
    draw_scale_bar(ax, 1.0 if unit == "um" else None, colour=INK)
    return {
        name: np.c_[size[0] * np.arange(len(row)), np.full(len(row), top)] + size / 2
        for (name, row), top in zip(rows.items(), tops, strict=True)
    }


def _upright(outline: NDArray) -> NDArray:
    centred = outline - outline.mean(axis=0)
    short, _ = np.linalg.eigh(centred.T @ centred)[1].T
    turned = centred @ np.array([[short[0], -short[1]], [short[1], short[0]]])
    return turned - (turned.min(axis=0) + turned.max(axis=0)) / 2


def thinned(values: NDArray, most: int = MOST_POINTS) -> NDArray:
    """Keep an even sample of the rows, so that a figure's size does not grow with the study."""
    return values[np.unique(np.linspace(0, len(values) - 1, most).astype(int))]


def swarm(groups: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> pd.DataFrame:
    """Return the points of SuperPlots: `group`, `point` ("cell", "mean" or "bar") and `place`.

    Parameters
    ----------
    groups
        The cells of each, and the means of its replicates or images under their names. Both have a
        column for each metric. The bar is the mean of those means, or else of the cells.
    """
    rng, parts = np.random.default_rng(0), []
    for centre, (name, (cells, means)) in enumerate(groups.items()):
        bar = (means if len(means) else cells).mean().to_frame().T
        cells = cells.iloc[thinned(np.arange(len(cells)))]
        means = means.iloc[thinned(np.arange(len(means)), MOST_MEANS)] if len(means) else means
        across = np.linspace(-0.3, 0.3, len(means) + 2)[1:-1]
        own = [
            cells.assign(point="cell", mean_of="", place=rng.uniform(-0.3, 0.3, len(cells))),
            means.assign(point="mean", mean_of=means.index.astype(str), place=across),
            bar.assign(point="bar", mean_of="", place=0.0),
        ]
        parts += [part.assign(group=name, place=(centre + part["place"]).round(3)) for part in own]
    points = pd.concat(parts, ignore_index=True)
    first = ["group", "point", "mean_of", "place"]
    return points[[*first, *points.columns.drop(first)]]


def finish_superplot(
    ax: Axes, points: pd.DataFrame, metric: str, palette: Palette, unit: str | None, paired: bool
) -> Axes:
    """Add a SuperPlot's bars and labels. Cells that would flatten the rest are counted instead.

    Parameters
    ----------
    ax, points, metric
        The axes on which that column of a `swarm` was drawn.
    palette, unit
        For the groups' names, and the unit of length.
    paired
        Whether lines join the means of one donor.
    """
    bars, means = (points[points["point"] == kind] for kind in ("bar", "mean"))
    ax.hlines(bars[metric], bars["place"] - 0.36, bars["place"] + 0.36, color=INK, lw=1.2, zorder=2)
    for _, own in means.groupby("mean_of") if paired else ():
        ax.plot(own["place"], own[metric], color=MUTED, lw=0.6, zorder=0)
    low, high = points[metric].quantile([0.02, 0.98])
    top = max(high + 1.5 * (high - low), points[metric][points["point"] != "cell"].max())
    if high > low and (beyond := (points[metric] > top).sum()):
        ax.set_ylim(points[metric].min() - 0.1 * (high - low), top + 0.1 * (high - low))
        ax.text(1, 1, f"{beyond} above", ha="right", size="small", transform=ax.transAxes)
    inches = WIDTH / ax.get_gridspec().ncols - 0.55  # type: ignore[union-attr]
    room = max(int(17 * inches / len(bars)), 1)  # letters for each name
    is_tight = (
        max(len(word) for name in bars["group"] for word in palette.name(name).split()) > room
    )
    fit = (24, 1) if is_tight else (room, 3)
    names = [wrapped(palette.name(name), *fit) for name in bars["group"]]
    slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    ax.set_xticks(bars["place"], names, **slanted)  # type: ignore[arg-type]
    ax.set(xlabel="", ylabel=label(metric, unit, 28), xlim=(-0.6, len(bars) - 0.4))
    return ax


def forest(ax: Axes, effects: pd.DataFrame, palette: Palette, no_effect: float | None) -> Axes:
    """Draw estimates with their intervals, a row each. An open dot is one that is not `certain`.

    Parameters
    ----------
    ax, palette
        Where, and the colours of the column `group`.
    effects
        `heading`, `name`, `group`, `value`, `low`, `high`, `certain`, and the `scale` in words.
    no_effect
        Where to draw a line, if anywhere. With 1, the values are ratios, on a logarithmic axis.
    """
    starts = effects["heading"] != effects["heading"].shift()
    y = np.arange(len(effects)) + 1.15 * starts.cumsum().to_numpy()
    colours = [palette.get(group, INK) for group in effects["group"]]
    ax.hlines(y, effects["low"], effects["high"], colors=colours, lw=1.3)
    fills = np.where(effects["certain"], colours, "white").tolist()
    ax.scatter(effects["value"], y, 18, fills, edgecolors=colours, zorder=3, clip_on=False)
    ax.set_yticks(y, [wrapped(name, 42, lines=1) for name in effects["name"]])
    behind = {"fc": "white", "ec": "none", "pad": 0.8}
    for place, heading in zip(y[starts], effects["heading"][starts], strict=True):
        text = " against ".join(wrapped(side, 26, lines=1) for side in heading.split(" against "))
        across = ax.get_yaxis_transform()
        written = ax.text(1, place - 0.95, text, transform=across, ha="right", va="center")
        written.set(weight="bold", size="small", bbox=behind, in_layout=False)
    ax.set_ylim(y[-1] + 0.7, -0.4)
    ax.set_xlabel(effects["scale"].iloc[0], loc="right")
    ax.spines["left"].set_visible(False)
    ax.tick_params("y", length=0)
    if no_effect is not None:
        ax.axvline(no_effect, color=INK, lw=0.6, zorder=0)
    if no_effect == 1:
        _as_ratios(ax, effects)
    return ax


def _as_ratios(ax: Axes, effects: pd.DataFrame) -> None:
    low = min(max(effects["low"].min(), effects["value"].min() / 8), 1)
    high = max(min(effects["high"].max(), effects["value"].max() * 8), 1)
    margin = max((high / low) ** 0.05, 1.001)
    ax.set_xscale("log")
    ax.set_xlim(low / margin, high * margin)
    doublings = 2.0 ** (np.arange(-12, 13) * np.ceil(np.log2(high / low + 1) / 5))
    ax.xaxis.set_major_locator(
        FixedLocator(doublings) if high > 5 * low else MaxNLocator(5, steps=[1, 2, 5])
    )
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter("{x:.3g}")
