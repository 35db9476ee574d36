"""The five classifiers of Mota et al. (2021), fitted to scaled and balanced cells."""

from collections.abc import Callable, Iterable

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cellnb.phenotype.cells import SMOTE_NEIGHBOURS
from cellnb.phenotype.features import fill_values


def _logistic() -> LogisticRegression:
    return LogisticRegression(solver="newton-cholesky")


class _ProbableSvm:
    """An SVM whose margins become probabilities through a logistic curve (Platt 1999)."""

    def __init__(self, kernel: str) -> None:
        self.svm, self.curve = SVC(kernel=kernel), _logistic()

    def _margins(self, values: np.ndarray) -> np.ndarray:
        return self.svm.decision_function(values).reshape(len(values), -1)

    def fit(self, values: np.ndarray, codes: np.ndarray) -> "_ProbableSvm":
        self.svm.fit(values, codes)
        self.curve.fit(self._margins(values), codes)
        return self

    def predict_proba(self, values: np.ndarray) -> np.ndarray:
        return self.curve.predict_proba(self._margins(values))


# Each is made for a number of training cells.
CLASSIFIERS: dict[str, Callable[[int], BaseEstimator]] = {
    "linear SVM": lambda cells: _ProbableSvm("linear"),
    "radial SVM": lambda cells: _ProbableSvm("rbf"),
    "LDA": lambda cells: LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.01),
    "KNN": lambda cells: KNeighborsClassifier(round(np.sqrt(cells)), algorithm="brute"),
    "logistic regression": lambda cells: _logistic(),
}


def balance(values: np.ndarray, codes: np.ndarray, *, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Add cells between neighbours of each smaller class until all classes are equal (SMOTE).

    Uneven images can leave a fold few cells of a class; fewer neighbours are then used.
    """
    neighbours = min(SMOTE_NEIGHBOURS, np.bincount(codes).min() - 1)
    if neighbours < 1:
        return values, codes
    return SMOTE(k_neighbors=neighbours, random_state=seed).fit_resample(values, codes)


class Panel:
    """Classifiers that share the filling of gaps, the scaling and SMOTE of one training set."""

    def __init__(
        self, values: np.ndarray, codes: np.ndarray, names: Iterable[str], *, seed: int = 0
    ) -> None:
        self._fill = fill_values(values)
        self._scaler = StandardScaler().fit(self._filled(values))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            scaled, codes = balance(self._scaler.transform(self._filled(values)), codes, seed=seed)
            self._fitted = {n: CLASSIFIERS[n](len(codes)).fit(scaled, codes) for n in names}

    def _filled(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self._fill, values)

    def scores(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Return each classifier's probabilities, (cells, classes), as if classes were even."""
        scaled = self._scaler.transform(self._filled(values))
        return {name: fitted.predict_proba(scaled) for name, fitted in self._fitted.items()}
