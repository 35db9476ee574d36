"""Figures about assessed cultures: called cells on their images, shares and trends."""

from collections.abc import Mapping

import cv2
import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cellnb.phenotype.cells import reported_classes, time_numbers
from cellnb.phenotype.cultures import Assessment
from cellnb.plot.images import draw_scale_bar
from cellnb.plot.overlay import shrunk_grey
from cellnb.plot.phenotypes import class_legend
from cellnb.plot.style import COLOURS, INK, MUTED, colours_for, panels, wrapped

LEFT_OUT, UNLIKE = "left out", "unlike the training cells"
MOST_SAMPLES = 30
MOST_SERIES = 12
_UNLIKE_COLOUR = "#E8112D"
_FILL = 0.3


def call_colours(classes: list[str]) -> dict[str, str]:
    """Return the colour of each class, of cells that are left out, and of novel cells' outlines."""
    colours = colours_for(classes)
    return {name: colours[name] for name in classes} | {LEFT_OUT: "#DDDDDD", UNLIKE: _UNLIKE_COLOUR}


def paint_calls(
    pixels: np.ndarray, labels: np.ndarray, cells: pd.DataFrame, classes: list[str]
) -> np.ndarray:
    """Return an RGB picture in which `cells` (`label`, `call`, `unlike_training`) are tinted."""
    picture, labels = shrunk_grey(pixels, labels)
    colours = call_colours(classes)
    fills = cells["call"].fillna(LEFT_OUT).map(colours)
    edges = fills.mask(cells["unlike_training"].eq(True).fillna(False), _UNLIKE_COLOUR)
    inside = labels > 0
    row = pd.Index(cells["label"]).get_indexer(labels[inside].astype(int))
    thin, thick = (
        cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((side, side)))[inside] > 0
        for side in (3, 3 + 2 * round(max(labels.shape) / 500))
    )
    is_edge = np.where(np.r_[edges == _UNLIKE_COLOUR, False][row], thick, thin)
    fill, edge = (255 * np.array([*map(to_rgb, names), (1, 1, 1)])[row] for names in (fills, edges))
    picture[inside] = np.where(is_edge[:, None], edge, _FILL * fill + (1 - _FILL) * picture[inside])
    return picture


def call_pictures(
    pictures: Mapping[str, tuple[np.ndarray, float | None]], classes: list[str]
) -> Figure:
    """Show results of `paint_calls`, each with the width of its pixels in µm."""
    columns = min(len(pictures), 2)
    tallest = max(picture.shape[0] / picture.shape[1] for picture, _ in pictures.values())
    height = min(tallest, 1.3) * (6 if columns == 1 else 4) + 0.35
    figure, axes = panels(len(pictures), columns=columns, height=height)
    for ax, (title, (picture, pixel_um)) in zip(axes, pictures.items(), strict=True):
        ax.imshow(picture, interpolation_stage="data")
        ax.set_axis_off()
        ax.set_title(wrapped(title, 50))
        draw_scale_bar(ax, pixel_um)
    class_legend(figure, call_colours(classes))
    return figure


def share_plot(
    assessment: Assessment, classes: list[str], truth: pd.DataFrame | None = None
) -> Figure:
    """Show each sample's corrected shares with their intervals, beside the plain count of calls."""
    shown = reported_classes(classes)
    table = assessment.shares.head(MOST_SAMPLES * len(classes))
    table = table if truth is None else table.merge(truth, how="left")
    rows = len(table) // len(classes)
    figure, axes = panels(len(shown), columns=min(len(shown), 3), height=1.2 + 0.27 * rows)
    for index, (ax, name) in enumerate(zip(axes, shown, strict=True)):
        own, colour = table[table["phenotype"] == name], colours_for(classes)[name]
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
        names = [wrapped(sample, 36) if index % 3 == 0 else "" for sample in assessment.names(own)]
        ax.set_yticks(range(rows), names)
        ax.set(xlim=(0, 1), ylim=(rows - 0.5, -0.5), xlabel=f"share of {wrapped(name)}")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def trend_plot(assessment: Assessment, classes: list[str]) -> Figure:
    """Show the shares over days or passages, with a line for each culture."""
    shown, time = reported_classes(classes), str(assessment.time)
    table = assessment.shares.assign(when=time_numbers(assessment.shares[time])).dropna(
        subset="when"
    )
    table["series"] = assessment.names(table.drop(columns=["day", "passage"], errors="ignore"))
    series = list(table["series"].unique()[:MOST_SERIES])
    nudges = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.012 * np.ptp(table["when"])
    # The first colours stand for the classes.
    colours = dict(zip(series, np.resize(COLOURS[len(classes) :], len(series)), strict=True))
    figure, axes = panels(len(shown), columns=min(len(shown), 3), height=3.2)
    for ax, name in zip(axes, shown, strict=True):
        for line, nudge in zip(series, nudges, strict=True):
            own = table[(table["phenotype"] == name) & (table["series"] == line)].sort_values(
                "when"
            )
            reach = own["share"] - own["share_low"], own["share_high"] - own["share"]
            ax.errorbar(own["when"] + nudge, own["share"], reach, fmt="o-", color=colours[line])
        ax.set(ylim=(-0.02, 1.02), xlabel=time, ylabel=f"share of {wrapped(name)}")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        if table["when"].nunique() <= 12:
            ax.set_xticks(table["when"].unique())
    class_legend(figure, colours)
    return figure
