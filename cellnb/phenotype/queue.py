"""Which cell to show a rater next: one drawn at random, or the one that is least certain."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from cellnb.phenotype.features import choose_features, fill_values, model_inputs

RANDOM, UNCERTAIN = "random", "uncertain"
_LEAST_TO_LEARN = 5  # labels of each of two classes, before any cell can be called uncertain
_MOST_CANDIDATES = 5000


class LabelQueue:
    """Offers the rows of a table of cells, by position.

    The cells are shuffled once and split into two pools. Random draws take one pool in order, the
    same for every rater, and the hardest cells come from the other. Were there one pool, taking
    the hard cells out would leave easy ones for the random draws, and flatter the error rates.
    """

    def __init__(
        self, cells: pd.DataFrame, columns: list[str], *, uncertain_share: float, seed: int = 0
    ) -> None:
        order = np.random.default_rng(seed).permutation(len(cells))
        self._random, self._other = np.split(order, [round(len(order) * (1 - uncertain_share))])
        self._uncertain_share, self._columns = uncertain_share, columns
        values = model_inputs(cells, columns)
        self._values = np.where(np.isnan(values), fill_values(values), values)

    def next(self, seen: Collection[int], classes: Mapping[int, str]) -> tuple[int, str] | None:
        """Return a cell that is not among `seen` and how it was drawn, or None if all are seen.

        `classes` holds the classes that are known so far, by position.
        """
        random, other = (pool[~np.isin(pool, list(seen))] for pool in (self._random, self._other))
        share = self._uncertain_share
        is_due = int((len(seen) + 1) * share) > int(len(seen) * share)
        if len(other) and (is_due or not len(random)):
            hardest = self._least_certain(other[:_MOST_CANDIDATES], classes)
            if hardest is not None or not len(random):
                return int(other[0] if hardest is None else hardest), UNCERTAIN
        return (int(random[0]), RANDOM) if len(random) else None

    def _least_certain(self, candidates: np.ndarray, classes: Mapping[int, str]) -> int | None:
        """Return the candidate whose two likeliest classes a logistic regression finds closest."""
        rows, (codes, _) = list(classes), pd.factorize(np.array(list(classes.values()), str))
        if np.sum(np.bincount(codes) >= _LEAST_TO_LEARN) < 2:
            return None
        from cellnb.phenotype.classifiers import Panel  # scikit-learn is slow to import

        chosen = choose_features(self._values[rows], codes, self._columns)
        values = self._values[
            :, pd.Index(self._columns).get_indexer(chosen["column"][chosen["kept"]])
        ]
        (scores,) = (
            Panel(values[rows], codes, ["logistic regression"]).scores(values[candidates]).values()
        )
        scores = np.sort(scores, axis=1)
        return candidates[np.argmin(scores[:, -1] - scores[:, -2])]
