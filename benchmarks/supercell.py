"""The SVM solver against scikit-learn: agreement, closed forms and speed.

python -m benchmarks.supercell
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.svm import SVC, LinearSVC

import cellnb
from benchmarks.timing import Cost, print_figure, print_speedup, timed
from cellnb.simulate.tables import simulate_table
from cellnb.stats import power
from cellnb.supercell import subsampling
from cellnb.supercell.ranking import contenders, standardised_sets
from cellnb.supercell.sampling import scaling
from cellnb.supercell.settings import Settings
from cellnb.supercell.solver import fit_svms

LABELS = np.repeat([1, -1], Settings.supercells)
SAMPLED_FITS = 400


def two_classes(shift: float, cells: int = 120, n_metrics: int = 22) -> list[pd.DataFrame]:
    table = simulate_table({"a": 0, "b": shift}, cells=cells // 3, n_metrics=n_metrics, seed=11)
    return [group.iloc[:, 2:] for _, group in table.groupby("condition")]


def sets_of(a: pd.DataFrame, b: pd.DataFrame, size: int = 5) -> np.ndarray:
    values = a.to_numpy(), b.to_numpy()
    return standardised_sets(*values, scaling(*values), Settings(size), (None, None))


def loop_over(model: object, sets: np.ndarray, fits: int) -> Cost:
    """Time a sample of the fits, without scoring or sampling, and extrapolate to `fits`."""
    rng = np.random.default_rng(0)
    sample = [
        sets[rng.integers(len(sets)), rng.choice(sets.shape[1], 3, replace=False)].T.copy()
        for _ in range(SAMPLED_FITS)
    ]
    spent = timed(lambda: [model.fit(points, LABELS) for points in sample], repeats=2)
    return spent.times(fits / SAMPLED_FITS)


def agreement() -> None:
    a, b = two_classes(1.5)
    cases = {
        "separable": sets_of(*two_classes(8), size=10),
        "overlapping": sets_of(*two_classes(0), size=1),
        "typical": sets_of(a, b),
        "collinear": sets_of(a.iloc[:, [0, 0, 1, 1, 2]], b.iloc[:, [0, 0, 1, 1, 2]]),
    }
    rng = np.random.default_rng(0)
    for name, sets in cases.items():
        excess, angles = [], []
        for points in sets:
            triple = rng.choice(len(points), 3, replace=False)
            ours, x = fit_svms(points[None], triple[None]).planes[0, 0], points[triple].T
            svc = SVC(kernel="linear", tol=1e-7).fit(x, LABELS)
            planes = np.array([ours, [*svc.coef_[0], *svc.intercept_]])
            w, lengths = planes[:, :3], np.linalg.norm(planes[:, :3], axis=1)
            hinge = np.maximum(0, 1 - LABELS * (w @ x.T + planes[:, 3:])).sum(axis=1)
            excess.append(abs(np.divide(*(lengths**2 / 2 + hinge)) - 1))
            angles.append(np.degrees(np.arccos(min(w[0] @ w[1] / lengths.prod(), 1))))
        worst, turned = max(excess), max(angles)
        print_figure(
            f"Objective against SVC, {name}, worst of 100", f"{worst:.1e}", "< 1e-3", worst < 1e-3
        )
        print_figure("  angle between the normals", f"{turned:.4f}°", "< 0.5°", turned < 0.5)


def closed_form() -> None:
    rng = np.random.default_rng(0)
    for distance in (0.5, 1, 2):
        a, b = rng.standard_normal((2, 20_000, 3))
        a[:, 0] += distance
        grid = subsampling.subsample(a, b, Settings(), sizes=[2000], largest_supercell=10)
        for size in (1, 5, 10):
            ranking = cellnb.rank_combinations(pd.DataFrame(a), pd.DataFrame(b), size)
            expected = ndtr(distance * np.sqrt(size) / 2)
            errors = (
                ranking["training_accuracy"][0] - expected,
                grid["accuracy"][size - 1] - expected,
            )
            what = f"Accuracy less Φ(d√N/2), d {distance}, N {size}: training, subsampled"
            print_figure(
                what,
                "{:+.4f}, {:+.4f}".format(*errors),
                "within 0.01",
                np.abs(errors).max() <= 0.01,
            )


def races(count: int = 200) -> None:
    """Race the triples of simulated tables, and look for the winner of the full search."""
    triples, lost = np.array(list(combinations(range(14), 3))), 0
    for seed in range(count):
        shift, size = (0, 0.5, 1.5, 4)[seed % 4], (1, 5, 15)[seed % 3]
        table = simulate_table({"a": 0, "b": shift}, cells=(8, 60), n_metrics=14, seed=seed)
        sets = sets_of(*(group.iloc[:, 2:] for _, group in table.groupby("condition")), size)
        accuracy = fit_svms(sets, triples).accuracy.mean(axis=1).round(9)
        winners = set(map(tuple, triples[accuracy == accuracy.max()]))
        lost += not winners <= set(map(tuple, contenders(sets, triples, 1.0)))
    print_figure("Races that drop the most accurate triple", f"{lost} of {count}", "0", not lost)


def first_compare(table: pd.DataFrame) -> None:
    power._draws.cache_clear()  # or a repeat would be faster than a user's first call
    cellnb.compare(table, n_jobs=1)


def speed() -> None:
    for cells, n_metrics in ((120, 22), (30, 8), (20_000, 30)):
        a, b = two_classes(1.5, cells, n_metrics)
        fits = len(list(combinations(a, 3))) * Settings.repeats
        cellnb.rank_combinations(a, b, repeats=2)
        ours = timed(lambda a=a, b=b: cellnb.rank_combinations(a, b, n_jobs=1))
        svc = loop_over(SVC(kernel="linear"), sets_of(a, b), fits)
        print_speedup(f"Search, {cells} cells, {n_metrics} metrics, SVC", ours, svc, 400)
        print_speedup("  LinearSVC", ours, loop_over(LinearSVC(), sets_of(a, b), fits))
        if cells == 120:
            both = ours.wall / timed(lambda a=a, b=b: cellnb.rank_combinations(a, b, n_jobs=2)).wall
            print_figure("  two threads against one", f"{both:.2f}x wall", ">= 1.7x", both >= 1.7)
            for shift in (0, 1.5):
                table = simulate_table({"a": 0, "b": shift}, seed=11)
                whole = timed(lambda table=table: first_compare(table))
                print_speedup(f"  compare, shift {shift}, against one SVC search", whole, svc, 250)
    for cells in (120, 20_000):
        subsampling_speed(*two_classes(1.5, cells, 3))


def subsampling_speed(a: pd.DataFrame, b: pd.DataFrame) -> None:
    """The peer does a sample of the same map with numpy and SVC, testing included."""
    values = a.to_numpy(), b.to_numpy()
    grid = subsampling.subsample(*values, Settings(), repeats=2)
    ours = timed(lambda: subsampling.subsample(*values, Settings()), repeats=2)
    cells, rng = [scaling(*values).z_scores(x) for x in values], np.random.default_rng(0)

    def peer() -> None:
        for count, size in zip(grid["training_cells"], grid["supercell_size"], strict=True):
            parts = zip(*(np.split(rng.permutation(len(x)), [count]) for x in cells), strict=True)
            training, test = (
                np.concatenate(
                    [
                        x[rng.choice(rows, (120, size))].mean(axis=1)
                        for x, rows in zip(cells, part, strict=True)
                    ]
                )
                for part in parts
            )
            SVC(kernel="linear").fit(training, LABELS).score(test, LABELS)

    once = timed(peer, repeats=2)
    print_speedup(f"Subsampling map, {len(a)} cells, SVC", ours, once.times(200), 100)


if __name__ == "__main__":
    agreement()
    closed_form()
    races()
    speed()
