"""Train a phenotype model, with every choice made on held-out parts of the training cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted

from cellnb.phenotype.cells import LabelledCells, require_enough, shortage
from cellnb.phenotype.classifiers import CLASSIFIERS, Panel
from cellnb.phenotype.features import choose_features
from cellnb.phenotype.model import ALL_DAYS, Classifier, PhenotypeModel, Reference, Treatment
from cellnb.phenotype.novelty import USUAL_NOVELTY, distance_from_training, drift_limit, unexplained
from cellnb.phenotype.roc import corner_threshold, mean_auc
from cellnb.phenotype.splits import assign_folds


@dataclass(frozen=True)
class Settings:
    """The options of training."""

    folds: int = 5
    max_correlation: float = 0.8
    seed: int = 0


@dataclass(frozen=True)
class OutOfFold:
    """For each cell: its fold, and its scores and novelty as judged by the other folds."""

    fold: np.ndarray
    scores: dict[str, np.ndarray]
    distance: np.ndarray


def _chosen(cells: LabelledCells, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of each feature's best variant, and of those that survive pruning."""
    ranked = choose_features(
        cells.values, cells.codes, cells.columns, max_correlation=settings.max_correlation
    )
    best = pd.Index(cells.columns).get_indexer(ranked["column"])
    return best, best[ranked["kept"]]


def score_out_of_fold(cells: LabelledCells, settings: Settings) -> OutOfFold:
    """Score every cell with the five classifiers, from features chosen without its fold."""
    fold = assign_folds(cells, folds=settings.folds, seed=settings.seed)
    scores = {name: np.zeros((len(cells), len(cells.classes))) for name in CLASSIFIERS}
    distance = np.zeros(len(cells))
    for number in np.unique(fold):
        held = fold == number
        training, values = cells[~held], cells.values[held]
        best, used = _chosen(training, settings)
        panel = Panel(training.values[:, used], training.codes, CLASSIFIERS, seed=settings.seed)
        for name, score in panel.scores(values[:, used]).items():
            scores[name][held] = score
        distance[held] = distance_from_training(
            values[:, best], training.values[:, best], training.codes
        )
    return OutOfFold(fold, scores, distance)


def fold_aucs(codes: np.ndarray, scores: np.ndarray, fold: np.ndarray) -> pd.Series:
    """Return the AUC within each fold; NaN where a fold holds one class only.

    Pooling folds first would compare scores of different classifiers, which biases the AUC down.
    """
    return pd.Series({f: mean_auc(codes[fold == f], scores[fold == f]) for f in np.unique(fold)})


def train_classifier(
    cells: LabelledCells, settings: Settings, held: OutOfFold | None = None
) -> Classifier:
    """Choose features, the best two classifiers and the thresholds, from `cells` alone.

    `held` saves the work of `score_out_of_fold(cells, settings)` if that is already done.
    """
    held = held or score_out_of_fold(cells, settings)
    has_every_class = len(set(cells.codes[cells.is_random])) == len(cells.classes)
    judges = cells.is_random if has_every_class else np.ones(len(cells), bool)
    codes, fold = cells.codes[judges], held.fold[judges]
    areas = pd.Series(
        {name: fold_aucs(codes, score[judges], fold).mean() for name, score in held.scores.items()}
    )
    vote = list(areas.sort_values(ascending=False, kind="stable").index[:2])
    scores = np.mean([held.scores[name] for name in vote], axis=0)
    thresholds = [corner_threshold(codes == k, own) for k, own in enumerate(scores[judges].T)]
    if len(thresholds) == 2:
        thresholds[1] = 1 - thresholds[0]
    best, used = _chosen(cells, settings)
    rows = cells.values[:, best]
    return Classifier(
        columns=[cells.columns[index] for index in best],
        used=[cells.columns[index] for index in used],
        vote=vote,
        thresholds=np.maximum(thresholds, 1e-6),
        novelty_limit=max(np.quantile(held.distance, 1 - USUAL_NOVELTY), 1e-6),
        drift_limit=drift_limit(unexplained(rows, rows, cells.codes), cells.images),
        seed=settings.seed,
        rows=rows,
        codes=cells.codes,
        reference=Reference.of(cells, scores),
    )


def training_sets(
    cells: LabelledCells, settings: Settings, *, per_day: bool = False
) -> dict[str, np.ndarray]:
    """Return which cells train each classifier: all, and with `per_day` each day with enough."""
    require_enough(cells, folds=settings.folds)
    sets = {ALL_DAYS: np.ones(len(cells), bool)}
    days = natsorted(set(cells.days) - {""})
    for day in days if per_day and len(days) > 1 else ():
        if not shortage(cells[cells.days == day], folds=settings.folds):
            sets[f"day {day}"] = cells.days == day
    return sets


def train_model(
    cells: LabelledCells,
    settings: Settings,
    *,
    per_day: bool = False,
    treatment: Treatment | None = None,
) -> PhenotypeModel:
    """Train the classifier for all days and, with `per_day`, one for each day."""
    sets = training_sets(cells, settings, per_day=per_day)
    return PhenotypeModel(
        classes=cells.classes,
        treatment=treatment or Treatment(),
        classifiers={name: train_classifier(cells[own], settings) for name, own in sets.items()},
    )
