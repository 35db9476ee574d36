"""Which way cells point."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cellnb.plot.palette import Palette
from cellnb.plot.styling import COLUMN, MUTED, WIDTH, style

PETALS = 12  # in half a turn
MOST_ROSES = 12


@style()
def roses(
    orientations: pd.Series, conditions: pd.Series, palette: Palette
) -> tuple[Figure, pd.DataFrame]:
    """Draw a rose for each of the first conditions. Return it with the `share` of each petal.

    Parameters
    ----------
    orientations, conditions
        Of each cell, in degrees and by name.
    palette
        Of the conditions.
    """
    found = dict(list(orientations.dropna().groupby(conditions)))
    groups = [(name, found[name]) for name in palette if name in found][:MOST_ROSES]
    columns = min(len(groups), 4)
    rows = -(-len(groups) // columns)
    figure = Figure(figsize=(WIDTH if columns > 2 else COLUMN, 2 * rows), layout="constrained")
    width = np.pi / PETALS
    petals = [np.round(np.radians(angles) / width).astype(int) % PETALS for _, angles in groups]
    radii = [np.sqrt(np.bincount(own, minlength=PETALS) / len(own)) for own in petals]
    for k, ((name, angles), radius) in enumerate(zip(groups, radii, strict=True)):
        ax = figure.add_subplot(rows, columns, k + 1, projection="polar")
        places = width * np.arange(2 * PETALS)
        ax.bar(places, np.tile(radius, 2), width, color=palette[name], ec="white", lw=0.5)
        ax.plot(np.linspace(0, 2 * np.pi, 100), np.full(100, PETALS**-0.5), "--", c=MUTED, lw=1)
        ax.set(ylim=(0, np.max(radii)), yticks=[], xticks=np.radians([0, 90, 180]))
        ax.set_xlabel(f"{palette.label(name)}\n{len(angles):,} cells")
        ax.tick_params(pad=-1, labelsize=7.5)
    degrees = pd.Index(np.arange(PETALS) * 180 / PETALS, name="direction")
    shares = {name: pd.Series(r**2, degrees) for (name, _), r in zip(groups, radii, strict=True)}
    return figure, pd.concat(shares, names=["condition"]).reset_index(name="share")
