"""Find again the cells that labels were given to, perhaps after a new segmentation."""

import numpy as np
import pandas as pd

REACH_PX = 3  # a new outline may have moved this far off the stored point
MOST_GROWTH = 1.8  # two like cells that merge, or one that splits, change their area twofold


def cells_at(labels: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the label at each point or, on background, the nearest within reach; else 0."""
    down, right = np.mgrid[-REACH_PX : REACH_PX + 1, -REACH_PX : REACH_PX + 1].reshape(2, -1)
    order = np.argsort(np.hypot(down, right), kind="stable")
    rows, columns = np.rint(y)[:, None] + down[order], np.rint(x)[:, None] + right[order]
    inside = (rows >= 0) & (rows < labels.shape[0]) & (columns >= 0) & (columns < labels.shape[1])
    nearby = np.zeros(rows.shape, int)
    nearby[inside] = labels[rows[inside].astype(int), columns[inside].astype(int)]
    return nearby[np.arange(len(nearby)), np.argmax(nearby > 0, axis=1)]


def tie(points: pd.DataFrame, labels: np.ndarray, pixel_counts: pd.Series) -> pd.DataFrame:
    """Return `points` (`x`, `y`, `pixel_count`) with today's `label`, and `same_outline`.

    The label is 0 if no cell lies there now, or one of quite another size: that is a merger or
    a fragment, and not what the rater saw. `pixel_counts` has today's areas by label.
    """
    found = cells_at(labels, *(points[axis].to_numpy(float) for axis in "xy"))
    growth = pixel_counts.reindex(found).to_numpy(float) / points["pixel_count"].to_numpy(float)
    is_other = (growth > MOST_GROWTH) | (growth < 1 / MOST_GROWTH)
    return points.assign(
        label=np.where(is_other, 0, found), same_outline=(growth == 1) | np.isnan(growth)
    )


def one_per_rater(labels: pd.DataFrame) -> pd.DataFrame:
    """Keep one label per cell and rater.

    Of labels for the same point the last counts. Labels for different points that now lie in one
    cell count only if they agree.
    """
    whose = ["image", "label", "rater"]
    latest = labels.drop_duplicates([*whose, "x", "y"], keep="last")
    agree = latest.groupby(whose)["phenotype"].transform("nunique") == 1
    return latest[agree].drop_duplicates(whose, keep="last")


def covering_values(labels: np.ndarray, painted: np.ndarray) -> pd.Series:
    """Return, by label, the non-zero value of `painted` that covers over half of that cell."""
    inside = labels > 0
    pixels = pd.DataFrame({"label": labels[inside], "value": painted[inside]})
    shares = pixels.groupby("label")["value"].value_counts(normalize=True).reset_index()
    return shares[(shares["proportion"] > 0.5) & (shares["value"] != 0)].set_index("label")["value"]
