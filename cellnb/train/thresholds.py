"""Choose the thresholds that suit a network's weights."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellnb.segment.flows import Thresholds, cells_from_maps
from cellnb.segment.model import Model
from cellnb.segment.network import predict_maps
from cellnb.segment.scoring import score
from cellnb.train.outlined import UNKNOWN, Example

CHOICES: dict[str, tuple[float, ...]] = {
    "reach": (2, 3, 4, 6),
    # A network sees few false objects in fields that it learnt from. These favour a lower `flow`,
    # which in new fields lets many through.
    "flow": (0.7, 0.75, 0.8, 0.85, 0.9),
    "area": (80.0, 110.0, 150.0, 220.0, 300.0),
    "foreground": (-0.8, -0.4, 0.0, 0.4),
    "sliver": (0.0, 0.2, 0.3, 0.4),
}
LEAST_GAIN = 0.002


def predict_cells(example: Example, maps: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Return the predicted labels, less the objects that lie mostly where the truth is unknown."""
    labels = cells_from_maps(maps, example.labels.shape, thresholds)
    areas = np.bincount(labels.ravel())
    unknown = np.bincount(labels[example.labels == UNKNOWN], minlength=len(areas))
    return labels * (unknown <= areas / 2)[labels]


def _score(
    examples: Sequence[Example], maps: list[np.ndarray], thresholds: Thresholds
) -> pd.Series:
    truths = [np.maximum(example.labels, 0) for example in examples]
    return score(
        truths, [predict_cells(*pair, thresholds) for pair in zip(examples, maps, strict=True)]
    )


def evaluate(model: Model, examples: Sequence[Example]) -> pd.Series:
    """Return a model's pooled counts and rates.

    Parameters
    ----------
    model
        A network.
    examples
        Outlined fields that it has not learnt from.
    """
    return _score(examples, [predict_maps(e.image, model) for e in examples], model.thresholds)


def choose_thresholds(model: Model, examples: Sequence[Example]) -> Thresholds:
    """Change one threshold at a time, where that raises the mean of F1 and average precision.

    Nearer values are tried first, so that of two that do equally well the smaller change is made.
    """
    maps = [predict_maps(example.image, model) for example in examples]

    def merit(thresholds: Thresholds) -> float:
        return float(_score(examples, maps, thresholds)[["f1", "average_precision"]].mean())

    chosen, best = model.thresholds, merit(model.thresholds)
    for name, values in CHOICES.items():
        nearest = np.argsort(np.abs(np.subtract(values, getattr(chosen, name))), kind="stable")
        for trial in [chosen.model_copy(update={name: values[k]}) for k in nearest]:
            if trial != chosen and (value := merit(trial)) > best + LEAST_GAIN:
                chosen, best = trial, value
    return chosen


def predict(model: Model, example: Example) -> np.ndarray:
    """Return the labels that a model gives an example.

    Parameters
    ----------
    model, example
        From `load_model` or `fine_tune`, and from `make_example`.
    """
    return predict_cells(example, predict_maps(example.image, model), model.thresholds)
