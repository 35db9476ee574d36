"""What the paper's procedure and the verdict make of experiments with no effect."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cellnb.plot.style import COLOURS, INK, MUTED, panels


def null_experiments(results: pd.DataFrame, alpha: float) -> Figure:
    """Show, by `spread` between wells, each experiment's `training_accuracy` and `p_value`."""
    figure, (left, right) = panels(2, height=3.1)
    rng = np.random.default_rng(0)
    groups = list(results.groupby("spread"))
    for place, (_, runs) in enumerate(groups):
        x = place + rng.uniform(-0.28, 0.28, len(runs))
        accuracy, called = runs["training_accuracy"], runs["p_value"] < alpha
        left.scatter(x, accuracy, 16, COLOURS[5], lw=0)
        right.scatter(x, runs["p_value"], 16, np.where(called, COLOURS[5], MUTED), lw=0)
        for ax, count in ((left, accuracy.count()), (right, called.sum())):
            ax.text(place, 1.06, f"{count} of {len(runs)}", ha="center", color=COLOURS[5])
    left.set(title="The paper: stable classifiers found", ylabel="training accuracy")
    right.set(title="The rotation test: called different", ylabel="p-value")
    for ax, line, bottom in ((left, 0.5, 0.45), (right, alpha, -0.03)):
        ax.axhline(line, color=INK, linestyle=":", lw=1)
        ax.set_xticks(range(len(groups)), [f"{spread:g}" for spread, _ in groups])
        ax.set(xlabel="SD between wells, over SD between cells", ylim=(bottom, 1.14))
        ax.set(xlim=(-0.6, len(groups) - 0.4), yticks=np.linspace(round(bottom * 2) / 2, 1, 6))
    left.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
