"""One p-value over all metrics: a rotation test on a contrast between replicates.

Three replicates against three can be relabelled in only ten ways, so permutations cannot give
p < 0.05. If there is no effect, the contrast and the residuals are alike, and every rotation of
them is as likely as the one observed (Langsrud 2005), whatever the correlations between metrics.
"""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import special

from cellnb.stats.contrasts import Question, fit
from cellnb.stats.wells import Correlation

RIDGES = (1.0, 0.1)  # of the whitening: for a change in many metrics, and for one in few
USUAL_METRICS = 22  # with more, the first ridge grows, or their own noise would bury a broad change
PRIOR_FREEDOM = 6  # the weight of the typical variance over metrics in each metric's own
FEWEST_TO_MODERATE = 5  # metrics, where each is tested on its own
ROTATIONS = (999, 9_999, 99_999)  # more only while p is too small to be known well
ENOUGH_EXCEEDANCES = (100, 30, 0)  # fix p to a tenth of itself near 0.05, and a fifth far below
BATCH_VALUES = 100_000  # stays in the CPU's cache
FACTORS_PER_LOG = 60  # each is below 1e5, so their product is a float
TIE = 1e-5  # a rotation this close below the observed counts against it


def rotation_test(question: Question, correlation: Correlation | None, seed: int = 0) -> float:
    """Return the p-value of a question, over all its metrics."""
    varies = np.abs(question.values).max(axis=(0, 1)) > 1e-9
    if not varies.any():
        return 1.0
    views = whitened(question.values, correlation)[:, :, :, varies]
    independent = correlation.independent_metrics if correlation else 1
    fits = [fit(question, view, independent) for view in views]
    effects = np.stack([found.effects for found in fits], axis=1)
    residuals = np.stack([found.residuals for found in fits], axis=1)
    freedom, tested = fits[0].freedom, len(effects)
    rows = np.concatenate([effects, _condensed(residuals, freedom)])
    if (scale := np.abs(rows).max()) < 1e-9:
        return 1.0
    rows = np.moveaxis(rows / scale, 0, -1).astype(np.float32)

    rng, kept = np.random.default_rng(seed), rows.shape[-1]
    batch = max(BATCH_VALUES // (tested * max(rows.size // kept, freedom)), 1)
    found = [statistics(rows, np.eye(tested, kept, dtype=np.float32)[None], freedom)]
    done = 0
    for count, enough in zip(ROTATIONS, ENOUGH_EXCEEDANCES, strict=True):
        while done < count:
            frames = random_frames(rng, min(batch, count - done), tested, kept, freedom)
            found.append(statistics(rows, frames, freedom))
            done += len(frames)
        p = float(combined_p(np.concatenate(found, axis=-1)))
        if p * (count + 1) >= enough:
            break
    # Wells may agree by luck, as counts often do, but are never surer than their cells allow.
    plain = fit(question, question.values[:, :, varies], independent)
    return max(p, min(p_from_cells(each.effects, each.noise).min() for each in (plain, *fits)))


def metric_tests(question: Question) -> NDArray:
    """Return a p-value for each metric, adjusted over the metrics by Holm's method.

    Each is an F test whose variance is moderated towards the other metrics', as far as they
    agree, and by `PRIOR_FREEDOM` at most.
    """
    found = fit(question, question.values, independent_metrics=1)
    responses = found.effects.shape[1]
    explained, residual = ((x**2).sum(axis=(0, 1)) for x in (found.effects, found.residuals))
    # A replicate's responses may be correlated, so they add no degrees of freedom.
    tested, freedom = len(found.effects), found.freedom
    varies = residual > 1e-18
    prior_freedom, prior = 0.0, 0.0
    if varies.sum() >= FEWEST_TO_MODERATE:
        excess = np.log(residual[varies]).var(ddof=1) - special.polygamma(1, freedom / 2)
        prior_freedom = 2 / max(excess, 2 / PRIOR_FREEDOM)
        prior = np.median(residual[varies]) / special.chdtri(freedom * responses, 0.5) * responses
    variance = (residual + prior_freedom * prior) / (freedom + prior_freedom) + 1e-18
    p = special.fdtrc(tested, freedom + prior_freedom, explained / tested / variance)
    return holm(np.maximum(p, p_from_cells(found.effects, found.noise)))


def either(p: float, other: float) -> float:
    """Combine two tests of one question on overlapping data, by Simes's rule."""
    return min(2 * min(p, other), max(p, other))


def holm(p: NDArray) -> NDArray:
    """Adjust p-values by Holm's method. statsmodels' takes a garbage collection per call."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def whitened(values: NDArray, correlation: Correlation | None) -> NDArray:
    """Stack the two views of the values that the two statistics are taken on."""
    ridges = RIDGES[0] * max(values.shape[-1] / USUAL_METRICS, 1), RIDGES[1]
    return np.stack([correlation.whiten(values, r) if correlation else values for r in ridges])


def statistics(rows: NDArray, frames: NDArray, freedom: int) -> NDArray:
    """Return the mean evidence in the first view and the largest F in the second, per rotation.

    `rows` holds effects and residuals as (views, ..., responses, metrics, rows), and `frames` the
    (rotations, effects, rows). The result is (2, ..., rotations).
    """
    *leading, responses, metrics, kept = rows.shape
    turned = rows.reshape(-1, kept) @ frames.transpose(2, 1, 0).reshape(kept, -1)
    squares = np.square(turned, out=turned).reshape(*leading, responses, metrics, -1, len(frames))
    single = responses == frames.shape[1] == 1
    explained = squares[..., 0, :, 0, :] if single else squares.sum(axis=(-4, -2))
    total = (rows**2).sum(axis=(-3, -1)) * (1 + 1e-5)  # no residual falls below 0 by rounding
    found = np.zeros((*leading, len(frames)))
    _moderated(
        np.ascontiguousarray(explained).reshape(-1, metrics, len(frames)),
        total.reshape(-1, metrics),
        np.float32(PRIOR_FREEDOM / (freedom * responses) / metrics**2),
        found.reshape(-1, len(frames)),
    )
    return found


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _moderated(explained: NDArray, total: NDArray, weight: np.float32, found: NDArray) -> None:
    """Find the mean log(1 + F) for the first half of the experiments, and else the largest F."""
    experiments, metrics, rotations = explained.shape
    prior, product = np.empty(rotations, np.float32), np.empty(rotations)
    for e in range(experiments):
        prior[:], product[:] = 0, 1
        for m in range(metrics):
            for r in range(rotations):
                prior[r] += np.sqrt(total[e, m] - explained[e, m, r])
        for r in range(rotations):
            prior[r] = prior[r] * prior[r] * weight + np.float32(1e-20)
        broad = e < experiments // 2
        for m in range(metrics):
            for r in range(rotations):
                f = explained[e, m, r] / (total[e, m] - explained[e, m, r] + prior[r])
                if broad:
                    product[r] *= 1 + f
                else:
                    found[e, r] = max(found[e, r], f)
            if broad and (metrics - 1 - m) % FACTORS_PER_LOG == 0:
                for r in range(rotations):
                    found[e, r] += np.log(product[r]) / metrics
                    product[r] = 1


def combined_p(found: NDArray, weights: NDArray | None = None) -> NDArray:
    """Take the harmonic mean of the two statistics' ranks, and rank the observed by that.

    `found` is (2, ..., rotations), with the observed first. Each counts `weights` times.
    """
    weights = np.ones(found.shape[-1]) if weights is None else weights
    found = found.copy()
    found[..., 0] *= 1 - TIE
    order = np.argsort(-found, axis=-1)
    ranks = np.empty(found.shape)
    np.put_along_axis(ranks, order, np.cumsum(weights[order], axis=-1), axis=-1)
    both = (1 / ranks).sum(axis=0)
    return (both >= both[..., :1]) @ weights / weights.sum()


def count_significant(found: NDArray, weights: NDArray, alpha: float) -> int:
    """Count the experiments whose `combined_p` is at most alpha, ranking only where in doubt.

    A rotation that is higher in both statistics ranks higher, and one lower in both ranks lower.
    """
    broad, few = found >= found[..., :1] * (1 - TIE)
    alpha, shares = alpha * (1 + 1e-9), weights / weights.sum()
    sure, possible = (broad | few) @ shares <= alpha, (broad & few) @ shares <= alpha
    return int(sure.sum() + np.sum(combined_p(found[:, possible & ~sure], weights) <= alpha))


def p_from_cells(effects: NDArray, noise: NDArray) -> NDArray:
    """Return each metric's p-value if replicates differed only by the sampling of their cells."""
    squares = (effects**2).sum(axis=(0, 1)) / (noise + 1e-200)
    return special.chdtrc(effects.shape[0] * effects.shape[1], squares)


def random_frames(
    rng: np.random.Generator, count: int, effects: int, kept: int, freedom: int
) -> NDArray:
    """Draw the top left corners of random rotations, as (count, effects, kept)."""
    if effects > 1:
        normal = rng.standard_normal((count, effects + freedom, effects))
        return np.linalg.qr(normal)[0].mT[:, :, :kept].astype(np.float32)
    normal = rng.standard_normal((count, kept))
    rest = rng.chisquare(1 + freedom - kept, count) if 1 + freedom > kept else 0
    lengths = np.sqrt(np.einsum("ij,ij->i", normal, normal) + rest)
    return (normal / lengths[:, None])[:, None].astype(np.float32)


def _condensed(residuals: NDArray, freedom: int) -> NDArray:
    """Return at most `freedom` rows with the same lengths, and angles between the metrics."""
    flat = residuals.reshape(len(residuals), -1)
    lengths = np.linalg.norm(flat, axis=0)
    _, singular, axes = np.linalg.svd(flat / (lengths + 1e-300), full_matrices=False)
    rows = (singular[:, None] * axes)[:freedom]
    rows *= lengths / (np.linalg.norm(rows, axis=0) + 1e-300)
    return rows.reshape(-1, *residuals.shape[1:])
