"""Figures about a phenotype classifier: its features, its ROC curves, its voters and raters."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from sklearn.metrics import roc_curve

from cellnb.measure.features import IMAGES
from cellnb.phenotype.cells import images_of, reported_classes
from cellnb.phenotype.roc import auc, fit_binormal
from cellnb.plot.single_cells import CloseUp, draw_cell
from cellnb.plot.style import COLOURS, INK, MUTED, colours_for, panels, wrapped

MOST_PANELS = 12


def image_panels(versions: np.ndarray, cell: CloseUp) -> Figure:
    """Show the images of one cell that brightness and texture are measured on."""
    figure, axes = panels(len(IMAGES), height=2.9)
    for ax, name, pixels in zip(axes, IMAGES, versions, strict=True):
        alone = np.where(cell.mask, pixels, np.median(pixels[cell.mask]))
        draw_cell(ax, replace(cell, pixels=pixels if name == "grey" else alone), title=name)
    return figure


def feature_ranking(chosen: pd.DataFrame) -> Figure:
    """Show the AUC of each feature's best variant, and which were pruned."""
    figure, (ax,) = panels(height=0.9 + 0.165 * len(chosen))
    names = chosen["column"].str.replace("__", ": ").str.replace("_", " ")
    colours = np.where(chosen["kept"], COLOURS[0], "#C8C8C8")
    ax.barh(names, chosen["auc"] - 0.5, left=0.5, color=colours)
    ax.set(xlim=(0.5, 1), ylim=(len(chosen) - 0.4, -0.6), xlabel="AUC of the feature alone")
    ax.tick_params(axis="y", labelsize=8, length=0)
    keys = [
        Patch(color=COLOURS[0], label="kept"),
        Patch(color="#C8C8C8", label="repeats a better one"),
    ]
    ax.legend(handles=keys, loc="lower right")
    return figure


def _unit_squares(titles: list[str]) -> tuple[Figure, list[Axes]]:
    """Make a titled square panel with a diagonal for each title."""
    columns = min(len(titles), 3)
    height, width = (2.9, 8.0) if columns > 2 else (3.8, 4.0 * columns)
    figure, axes = panels(len(titles), columns=columns, height=height, width=width)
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


def roc_curves(groups: Mapping[str, pd.DataFrame], classes: list[str]) -> Figure:
    """Show empirical and binormal curves, and the operating point, by group of cells and class."""
    pairs = list(product(groups, reported_classes(classes)))[:MOST_PANELS]
    figure, axes = _unit_squares([f"{name}, {group}" for group, name in pairs])
    for ax, (group, name) in zip(axes, pairs, strict=True):
        _draw_roc(ax, groups[group], name, colours_for(classes)[name])
    return figure


def agreement_plot(groups: Mapping[str, tuple[pd.DataFrame, float]], classes: list[str]) -> Figure:
    """Show one voter's score against the other's.

    Each group has a table with two columns of scores and `phenotype`, and the vote's threshold.
    """
    figure, axes = _unit_squares(list(groups)[:MOST_PANELS])
    colours = colours_for(classes)
    for ax, (cells, threshold) in zip(axes, groups.values(), strict=False):
        first, second = cells.columns[:2]
        if len(classes) == 2:
            ax.axline((threshold, threshold), slope=-1, color=INK, linewidth=0.8)
        shuffled = cells.sample(frac=1, random_state=0)
        tints = shuffled["phenotype"].map(colours)
        ax.scatter(shuffled[first], shuffled[second], c=tints, s=12, alpha=0.7, linewidths=0)
        ax.set(xlabel=f"{first}: score for {wrapped(classes[0])}", ylabel=second)
    class_legend(figure, {name: colours[name] for name in classes})
    return figure


def class_legend(figure: Figure, colours: Mapping[str, str]) -> None:
    """Name the colours above a figure."""
    handles = [Patch(color=colour) for colour in colours.values()]
    names = [wrapped(name) for name in colours]
    figure.legend(handles, names, loc="outside upper center", ncols=min(len(names), 5))


def rater_plot(cells: pd.DataFrame, by_confidence: pd.DataFrame, first_class: str) -> Figure:
    """Show the average phenotype scores, and the sensitivity in each confidence category."""
    figure, (left, right) = panels(2)
    left.hist(cells["phenotype_score"].dropna(), 15, range=(0, 1), color=COLOURS[0])
    left.set(xlabel=f"share of raters who did not say {wrapped(first_class)}", ylabel="cells")
    value, low, high = by_confidence.filter(like="sensitivity").to_numpy(float).T
    names = [
        f"{wrapped(name, 11)}\n({count})"
        for name, count in by_confidence[["confidence", "cells"]].to_numpy()
    ]
    right.errorbar(names, value, np.abs([value - low, high - value]), fmt="o", color=COLOURS[0])
    right.set(ylim=(0, 1.03), ylabel="called as most raters did")
    right.tick_params(axis="x", labelsize=7.5, rotation=90 * (len(names) > 5))
    return figure
