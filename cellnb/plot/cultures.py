"""Figures about phenotypes: a classifier's ROC curves and voters, calls, shares and trends."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from cellnb.phenotype.cells import images_of, reported_classes
from cellnb.phenotype.cultures import Assessment
from cellnb.phenotype.roc import auc, fit_binormal
from cellnb.plot.images import draw_scale_bar
from cellnb.plot.overlay import call_colours, paint_calls
from cellnb.plot.palette import Palette
from cellnb.plot.styling import INK, MUTED, WIDTH, class_legend, panels, style, wrapped

MOST_SAMPLES = 30
MOST_SERIES = 12


@style()
def share_plot(
    assessment: Assessment, palette: Palette, truth: pd.DataFrame | None = None
) -> Figure:
    """Show each sample's corrected shares with their intervals, beside the plain count of calls."""
    classes = assessment.classes
    shown = reported_classes(classes)
    table = assessment.shares.head(MOST_SAMPLES * len(classes))
    table = table if truth is None else table.merge(truth, how="left")
    rows = len(table) // len(classes)
    figure, axes = panels(len(shown), columns=2, height=1 + 0.24 * rows)
    for ax, name in zip(axes, shown, strict=True):
        own, colour = table[table["phenotype"] == name], palette[name]
        ax.hlines(range(rows), own["share_low"], own["share_high"], color=colour, linewidth=2)
        ax.plot(own["share"], range(rows), "o", color=colour, label="corrected", clip_on=False)
        ax.plot(
            own["called_share"],
            range(rows),
            "x",
            color=MUTED,
            label="calls as counted",
            clip_on=False,
        )
        if len(doubtful := np.flatnonzero(~own["reliable"])):
            place = own["share"].iloc[doubtful], doubtful
            ax.plot(*place, "o", color=colour, mfc="white", label="not reliable", clip_on=False)
        if truth is not None:
            ax.plot(own["true_share"], range(rows), "|", color=INK, ms=13, label="simulated truth")
        names = [palette.label(sample) for sample in assessment.names(own)]
        ax.set_yticks(range(rows), names)
        ax.set(xlim=(0, 1), ylim=(rows - 0.5, -0.5), xlabel=f"share of {palette.label(name)}")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


@style()
def trend_plot(assessment: Assessment, palette: Palette) -> Figure:
    """Show the shares over days or passages, with a line for each culture."""
    shown, time = reported_classes(assessment.classes), assessment.time
    table = assessment.pooled.dropna(subset="when")
    table["series"] = assessment.names(table[list(assessment.series[0].about)])
    series = list(table["series"].unique()[:MOST_SERIES])
    nudges = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.012 * np.ptp(table["when"])
    colours = Palette(Palette.of(series, palette), palette.names)
    figure, axes = panels(len(shown), columns=2, height=2.8 + 0.1 * len(series))
    for ax, name in zip(axes, shown, strict=True):
        for line, nudge in zip(series, nudges, strict=True):
            own = table[(table["phenotype"] == name) & (table["series"] == line)].sort_values(
                "when"
            )
            reach = own["share"] - own["share_low"], own["share_high"] - own["share"]
            ax.errorbar(own["when"] + nudge, own["share"], reach, fmt="o-", color=colours[line])
        ax.set(ylim=(-0.02, 1.02), xlabel=time, ylabel=f"share of {palette.label(name)}")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        if table["when"].nunique() <= 12:
            ax.set_xticks(table["when"].unique())
    class_legend(figure, colours.legend)
    return figure


@style()
def calls(views: Sequence[tuple[Any, ...]], palette: Palette) -> Figure:
    """Draw photos with their cells coloured by call.

    Parameters
    ----------
    views
        For each panel (title, image, pixel size, label image, its called cells).
    palette
        Of the model's classes.
    """
    tallest = max(view[1].shape[0] / view[1].shape[1] for view in views)
    height = min(tallest, 1.3) * (5 if len(views) == 1 else 3.6) + 0.35
    figure, axes = panels(len(views), columns=2, height=height, width=WIDTH)
    for ax, (title, pixels, pixel_um, labels, cells) in zip(axes, views, strict=True):
        picture = paint_calls(pixels, labels, cells, palette)
        ax.imshow(picture, interpolation_stage="data")
        ax.set_axis_off()
        ax.set_title(wrapped(title, 50))
        draw_scale_bar(ax, pixel_um and pixel_um * pixels.shape[1] / picture.shape[1])
    class_legend(figure, call_colours(palette.legend))
    return figure


def _unit_squares(titles: list[str]) -> tuple[Figure, list[Axes]]:
    """Make a titled square panel with a diagonal for each title."""
    columns = min(len(titles), 3)
    figure, axes = panels(len(titles), columns=columns, height=2.7 if columns > 2 else 3.5)
    for ax, title in zip(axes, titles, strict=True):
        ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.7, linestyle=":")
        ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect=1, title=wrapped(title, 30))
    return figure, axes


def _draw_roc(ax: Axes, cells: pd.DataFrame, name: str, colour: str) -> None:
    positive, scores = (cells["phenotype"] == name).to_numpy(), cells[f"score_{name}"].to_numpy()
    ax.set(xlabel="1 − specificity", ylabel="sensitivity")
    if np.isnan(area := auc(positive, scores)):
        ax.text(1, 0.03, "one class only", ha="right")
        return
    ax.text(1, 0.03, f"AUC {area:.2f}", ha="right")
    ax.plot(*roc_curve(positive, scores)[:2], color=colour)
    if binormal := fit_binormal(positive, scores, images_of(cells)):
        false, true, low, high = binormal.curve().to_numpy().T
        ax.plot(false, true, color=colour, linestyle="--", linewidth=1)
        ax.fill_between(false, low, high, color=colour, alpha=0.15, linewidth=0)
    called = (cells["call"] == name).to_numpy()
    ax.plot(called[~positive].mean(), called[positive].mean(), "o", color=colour, mec=INK, ms=6)


@style()
def roc_curves(groups: Mapping[str, pd.DataFrame], palette: Palette) -> Figure:
    """Show empirical and binormal curves, and the operating point, by group of cells and class."""
    pairs = list(product(groups, reported_classes(list(palette))))[:MOST_SERIES]
    figure, axes = _unit_squares([f"{palette.name(name)}, {group}" for group, name in pairs])
    for ax, (group, name) in zip(axes, pairs, strict=True):
        _draw_roc(ax, groups[group], name, palette[name])
    return figure


@style()
def agreement_plot(groups: Mapping[str, tuple[pd.DataFrame, float]], palette: Palette) -> Figure:
    """Show one voter's score against the other's.

    Each group has a table with two columns of scores and `phenotype`, and the vote's threshold.
    """
    figure, axes = _unit_squares(list(groups)[:MOST_SERIES])
    classes = list(palette)
    for ax, (cells, threshold) in zip(axes, groups.values(), strict=False):
        first, second = cells.columns[0], cells.columns[-2]
        if len(classes) == 2:
            ax.axline((threshold, threshold), slope=-1, color=INK, linewidth=0.8)
        shuffled = cells.sample(frac=1, random_state=0)
        tints = shuffled["phenotype"].map(palette)
        ax.scatter(shuffled[first], shuffled[second], c=tints, s=12, alpha=0.7, linewidths=0)
        ax.set(xlabel=f"{first}: score for {palette.label(classes[0])}", ylabel=second)
    class_legend(figure, palette.legend)
    return figure
