"""The look that all figures share."""

import textwrap
from collections.abc import Iterable
from itertools import cycle
from math import ceil

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colour-blind-safe set, then Tol's muted one.
COLOURS = [
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7A7A7A", "#C9BD1E"),
    *("#332288", "#117733", "#882255", "#44AA99", "#999933", "#AA4499", "#CC6677", "#88CCEE"),
]
INK = "#222222"
MUTED = "#8A8A8A"
WIDTH = 8.0  # inches: a page of the book

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a condition named $a_$ stays text
        "font.size": 9,
        "axes.titlesize": 9.5,
        "axes.titley": 1.0,  # finding a title's place takes as long as drawing the figure
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "legend.frameon": False,
        "figure.dpi": 125,
    }
)


def colours_for(names: Iterable[str]) -> dict[str, str]:
    """Give each name a colour. Pass all of a study's names, so that all its figures agree."""
    return dict(zip(sorted(set(names)), cycle(COLOURS)))


def panels(
    count: int = 1, *, columns: int | None = None, height: float = 3.0, width: float = WIDTH
) -> tuple[Figure, list[Axes]]:
    """Make a figure of `count` axes in rows of `columns`, each row `height` inches high.

    The figure is unknown to pyplot: it needs no closing, and `Step.show` displays it.
    """
    columns = columns or max(count, 1)
    rows = max(ceil(count / columns), 1)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def wrapped(text: str, width: int = 24) -> str:
    """Break a user's name into at most three lines, so that it fits a title or a tick."""
    return textwrap.fill(str(text), width, max_lines=3, placeholder="…")
