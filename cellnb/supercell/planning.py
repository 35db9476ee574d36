"""How many cells a new sample needs for a right call, from the held-out replicates' margins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

TARGET_ACCURACY = 0.95


@dataclass(frozen=True)
class Margins:
    """Where new replicates fall along a classifier's normal, in SDs of single cells."""

    mean: float  # distance from the boundary, on the right side
    spread: float  # SD between replicates; imaging more cells does not average it away

    def accuracy(self, cells: float, replicates: int = 1) -> float:
        """The chance of a right call from `cells` cells in each of some new replicates."""
        error = np.sqrt((self.spread**2 + 1 / cells) / replicates)
        return float(special.ndtr(self.mean / max(error, 1e-12)))

    def cells_needed(self, target: float) -> float:
        """Count the cells of one replicate that reach an accuracy; NaN if no number does."""
        room = (max(self.mean, 0) / special.ndtri(target)) ** 2 - self.spread**2
        return float(np.ceil(1 / room)) if room > 1e-6 else np.nan

    def replicates_needed(self, target: float, cells: float) -> float:
        """Count the replicates whose joint mean reaches an accuracy; NaN if no number does."""
        if self.mean <= 0:
            return np.nan
        return float(
            np.ceil((self.spread**2 + 1 / cells) * (special.ndtri(target) / self.mean) ** 2)
        )


def describe_margins(held: pd.DataFrame) -> Margins:
    """Summarise the table of `held_out.hold_out`."""
    mean = held.groupby("side")["margin"].mean().mean()
    variance = ((held["margin"] - mean) ** 2).sum() / (len(held) - 1)
    return Margins(float(mean), float(np.sqrt(max(variance - (1 / held["cells"]).mean(), 0))))
