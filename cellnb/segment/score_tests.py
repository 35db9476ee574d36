"""Statistical tests on per-image segmentation scores, as in Mota et al. 2021 (section 3.1)."""

import numpy as np
import pandas as pd
from scipy import special

MEASURES = ("f1", "sensitivity", "precision", "dice")


def _two_sided(difference: float, error: float, freedom: float) -> float:
    """Return a t test's p value; NaN if the scores do not vary, which leaves nothing to test."""
    return float(2 * special.stdtr(freedom, -abs(difference) / error)) if error > 1e-12 else np.nan


def paired_test(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """Compare two methods' scores of the same images, which index both: a row per measure."""
    rows = []
    for measure in MEASURES:
        both = pd.concat([a[measure], b[measure]], axis=1, keys=["a", "b"]).dropna()
        gain = both["a"] - both["b"]
        p_value = _two_sided(gain.mean(), gain.sem(), len(gain) - 1)
        rows.append([measure, len(both), both["a"].mean(), both["b"].mean(), p_value])
    return pd.DataFrame(rows, columns=["measure", "images", "mean_a", "mean_b", "p_value"])


def welch_test(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """Compare the scores of two sets of images by Welch's t test: a row per measure."""
    rows = []
    for measure in MEASURES:
        x, y = a[measure].dropna(), b[measure].dropna()
        p_value = np.nan
        if min(len(x), len(y)) > 1 and (variance := x.sem() ** 2 + y.sem() ** 2) > 0:
            freedom = variance**2 / (x.sem() ** 4 / (len(x) - 1) + y.sem() ** 4 / (len(y) - 1))
            p_value = _two_sided(x.mean() - y.mean(), np.sqrt(variance), freedom)
        rows.append([measure, len(x), len(y), x.mean(), y.mean(), p_value])
    columns = ["measure", "images_a", "images_b", "mean_a", "mean_b", "p_value"]
    return pd.DataFrame(rows, columns=columns)
