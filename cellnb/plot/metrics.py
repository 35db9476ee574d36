"""Figures about the shape metrics: what they mean, how they vary, and how they go together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cellnb.measure.anatomy import branch_metrics, outline_metrics
from cellnb.measure.metrics import CATEGORIES, SHAPE_METRICS, names_in
from cellnb.plot.anatomy import Specimen, draw_metric, draw_silhouette
from cellnb.plot.images import draw_scale_bar
from cellnb.plot.style import COLOURS, INK, colours_for, panels, wrapped

SHOWN_CONDITIONS = 12


def value_text(specimen: Specimen, name: str) -> str:
    """Return a cell's value of one metric, with its unit."""
    metric, size = SHAPE_METRICS[name], specimen.pixel_size_um
    values = outline_metrics(specimen.cell) | branch_metrics(specimen.cell.skeleton)
    value = values[name] * (size or 1) ** metric.length_power
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number} {metric.unit('um' if size else 'px')}".strip()


def plot_meanings(specimen: Specimen, names: Sequence[str]) -> Figure:
    """Show on one cell what each of the named metrics measures, and its value."""
    figure, axes = panels(len(names), columns=-(-len(names) // 2), height=2.1)
    for ax, name in zip(axes, names, strict=True):
        draw_metric(ax, specimen, name)
        ax.set_title(f"{name}\n{value_text(specimen, name)}", size=8)
    draw_scale_bar(axes[0], specimen.pixel_size_um, colour=INK)
    return figure


def plot_range(name: str, guide: Specimen, specimens: Sequence[Specimen]) -> Figure:
    """Show what a metric measures, beside cells from its low to its high values at one scale."""
    figure, (first, *axes) = panels(1 + len(specimens), height=1.75)
    draw_metric(first, guide, name).set_title("What is measured", size=8)
    width = max(specimen.width for specimen in specimens)
    for ax, specimen in zip(axes, specimens, strict=True):
        draw_silhouette(ax, specimen, width, COLOURS[0])
        ax.set_title(value_text(specimen, name), size=8)
    draw_scale_bar(axes[0], specimens[0].pixel_size_um, colour=INK)
    return figure


def plot_correlations(correlations: pd.DataFrame) -> Figure:
    """Show a square table of Pearson's r between the 22 metrics, in blocks by category."""
    figure, (ax,) = panels(height=6.9)
    image = ax.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1)
    ticks = np.arange(len(correlations))
    ax.set_xticks(ticks, correlations.columns, rotation=90, size=8)
    ax.set_yticks(ticks, correlations.index, size=8)
    ax.spines[:].set_visible(False)
    start = -0.5
    for category in CATEGORIES:
        end = start + len(names_in(category))
        ax.plot(
            [start, end, end, start, start],
            [start, start, end, end, start],
            color=INK,
            lw=1.2,
            clip_on=False,
        )
        ax.text((start + end) / 2, -0.8, category, ha="center", va="bottom", weight="bold")
        start = end
    figure.colorbar(image, ax=ax, label="Pearson's r", shrink=0.6)
    return figure


def plot_by_condition(cells: pd.DataFrame, names: Sequence[str]) -> Figure:
    """Show some metrics as a dot per cell (at most 300 a condition), with each median."""
    colours = colours_for(cells["condition"])
    groups = list(cells.groupby("condition", sort=False))[:SHOWN_CONDITIONS]
    figure, axes = panels(len(names), height=0.9 + 0.45 * len(groups))
    jitter = np.random.default_rng(0).uniform(-0.28, 0.28, 300)
    for ax, name in zip(axes, names, strict=True):
        for row, (condition, group) in enumerate(groups):
            shown = group[name].iloc[:: -(-len(group) // len(jitter))]
            ax.plot(
                shown, row + jitter[: len(shown)], ".", color=colours[condition], ms=3, alpha=0.6
            )
            ax.plot([group[name].median()] * 2, [row - 0.38, row + 0.38], color=INK)
        unit = SHAPE_METRICS[name].unit(cells["unit"].iloc[0])
        ax.set(
            xlabel=f"{name} ({unit})" if unit else name, yticks=[], ylim=(len(groups) - 0.5, -0.5)
        )
    axes[0].set_yticks(range(len(groups)), [wrapped(condition) for condition, _ in groups])
    return figure
