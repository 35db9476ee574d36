"""How far a cell lies from every class that a model has seen."""

import numpy as np
from sklearn.covariance import ledoit_wolf

from cellnb.phenotype.features import fill_values

USUAL_NOVELTY = 0.01  # the share of held-out training cells that lie beyond the limit


def distance_from_training(
    values: np.ndarray, training: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Return each cell's Mahalanobis distance to the nearest class, over all its features.

    Covariances are shrunk (Ledoit and Wolf 2004), so small classes work too. A blurred photo or
    another microscope breaks the usual relations between features, which this distance notices
    before any single feature leaves its range.
    """
    centre = fill_values(training)
    training, values = np.nan_to_num(training - centre), np.nan_to_num(values - centre)
    scale = np.where(training.std(axis=0) > 0, training.std(axis=0), 1)
    distances = []
    for code in np.unique(codes):
        own = training[codes == code] / scale
        covariance = ledoit_wolf(own)[0] if len(own) > 2 else np.eye(len(scale))
        offsets = values / scale - own.mean(axis=0)
        precision = np.linalg.inv(covariance + 0.01 * np.eye(len(scale)))
        distances.append(np.sqrt(np.sum(offsets @ precision * offsets, axis=1)))
    return np.min(distances, axis=0)
