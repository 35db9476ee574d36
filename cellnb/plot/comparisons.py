"""Figures of a comparison, and the tables that they are drawn from."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cellnb.plot.palette import Palette
from cellnb.plot.styling import INK, label, panels, style
from cellnb.plot.summary import finish_superplot, swarm, thinned
from cellnb.stats.experiment import Experiment
from cellnb.stats.pairs import Group, Pair
from cellnb.supercell.classifier import Classifier
from cellnb.supercell.sampling import supercell_sets
from cellnb.supercell.settings import Settings

MOST_GROUPS = 8  # in a summary


def main_groups(pairs: Sequence[Pair], ranked: Sequence[Pair]) -> dict[str, tuple[Pair, Group]]:
    """Choose the groups that a summary shows, each with a pair that it is in.

    Parameters
    ----------
    pairs, ranked
        All pairs, in the study's order and by their difference. The groups keep the former.
    """
    alike = [pair for pair in ranked if pair.pooled == ranked[0].pooled]
    chosen: dict[str, tuple[Pair, Group]] = {}
    for pair in alike:
        if len(chosen.keys() | {pair.a.name, pair.b.name}) <= MOST_GROUPS:
            chosen = {side.name: (pair, side) for side in pair.sides} | chosen
    return {s.name: chosen[s.name] for pair in pairs for s in pair.sides if s.name in chosen}


def main_metrics(effects: Sequence[pd.DataFrame], count: int) -> list[str]:
    """Name the metrics that change most: each pair's leading ones in turn, and then the others.

    Parameters
    ----------
    effects, count
        Each pair's `effect_sizes`, and the most to name.
    """
    rows = pd.concat(effects, ignore_index=True).assign(size=lambda own: -own["effect_sd"].abs())
    led = rows.dropna(subset="leading").sort_values("leading", kind="stable")
    rest = rows.assign(signed=rows["ratio"].isna()).sort_values(["signed", "size"])
    return list(dict.fromkeys([*led["metric"], *rest["metric"]]))[:count]


def points_of(
    experiment: Experiment, groups: Mapping[str, tuple[Pair, Group]], metrics: Sequence[str]
) -> pd.DataFrame:
    """Return the `swarm` of some groups, with the means that the test compared.

    Parameters
    ----------
    experiment, groups, metrics
        From `prepare`, `main_groups` and `main_metrics`.
    """
    tables = {}
    for name, (pair, side) in groups.items():
        values = side.values[:, [pair.metrics.index(metric) for metric in metrics]]
        cells = pd.DataFrame(values, columns=metrics)
        means = cells[:0]
        if pair.level != "cell":
            firsts = side.rows[np.unique(side.units, return_index=True)[1]]
            units = experiment.cells.filter([pair.level, "field_group"]).iloc[firsts, 0]
            means = pd.DataFrame(side.unit_means(values), units, metrics)
        tables[name] = cells, means
    return swarm(tables)


def effect_rows(
    pairs: Sequence[Pair],
    effects: Sequence[pd.DataFrame],
    metrics: Sequence[str],
    palette: Palette,
    alpha: float,
    *,
    ratios: bool = True,
) -> tuple[pd.DataFrame, float]:
    """Return the rows of a `forest` and its line: ratios if all metrics have one, or else SDs.

    Parameters
    ----------
    pairs, effects, metrics
        The pairs, their `effect_sizes`, and the metrics to show of each.
    palette, alpha
        For the pairs' names, and the adjusted p-value below which an effect is `certain`.
    ratios
        Without it, the effects are always in SDs between cells.
    """
    rows = pd.concat(
        own.set_index("metric")
        .filter(metrics, axis=0)
        .assign(heading=palette.name(pair.title), group=pair.a.name)
        for pair, own in zip(pairs, effects, strict=True)
    )
    as_ratios = ratios and rows["ratio"].notna().all()
    ends = ["ratio", "ratio_low", "ratio_high"]
    ends = ends if as_ratios else ["effect_sd", "effect_low", "effect_high"]
    scale = "times as large" if as_ratios else "difference, in SDs between cells"
    shown = rows[["heading", "group", *ends]].set_axis(
        ["heading", "group", "value", "low", "high"], axis=1
    )
    shown.insert(1, "name", [label(name, width=200) for name in rows.index])
    shown["certain"] = rows["p_adjusted"].fillna(rows["p_within_sample"]) < alpha
    return shown.assign(scale=f"{scale} (95% interval)").reset_index(drop=True), float(as_ratios)


@style()
def superplot(experiment: Experiment, pair: Pair, palette: Palette) -> tuple[Figure, pd.DataFrame]:
    """Show each metric's cells with the replicates' means on top. Return it with its points.

    Parameters
    ----------
    experiment, pair, palette
        The pair has only the few metrics to show.
    """
    points = points_of(experiment, main_groups([pair], [pair]), pair.metrics)
    figure, axes = panels(len(pair.metrics), height=2.4)
    cells, means = (points[points["point"] == kind] for kind in ("cell", "mean"))
    for ax, metric in zip(axes, pair.metrics, strict=True):
        where = {"x": "place", "y": metric, "hue": "group", "palette": palette, "legend": False}
        sns.scatterplot(cells, s=6, alpha=0.35, linewidth=0, ax=ax, **where)
        if len(means):
            sns.scatterplot(means, s=30, edgecolor=INK, zorder=3, ax=ax, **where)
        finish_superplot(ax, points, metric, palette, experiment.unit, pair.paired)
    return figure, points


@style()
def boundaries(
    pairs: Sequence[Pair],
    classifiers: Mapping[str, Classifier],
    thetas: Mapping[str, float],
    palette: Palette,
) -> tuple[Figure, pd.DataFrame]:
    """Look along each boundary: cells pale, supercells solid. Return the figure and its points.

    Parameters
    ----------
    pairs, palette
        A panel each, and their groups' colours.
    classifiers, thetas
        Each pair's classifier and wobble in degrees, by its title.
    """
    figure, axes = panels(len(pairs), columns=3, height=3.3 if len(pairs) < 3 else 2.6)
    drawn = []
    for ax, whole in zip(axes, pairs, strict=True):
        classifier = classifiers[whole.title]
        pair = whole.only(classifier.metrics)
        one_set = Settings(supercell_size=classifier.supercell_size, repeats=2)
        sets = supercell_sets(pair.a.values, pair.b.values, one_set, chances=pair.chances())
        cells = [thinned(side.values) for side in (pair.a, pair.b)]
        z, normal = classifier.z_scores(np.concatenate(cells)), np.array(classifier.normal)
        along = np.linalg.svd(z - np.outer(z @ normal, normal), full_matrices=False)[2][0]
        for side, single, means in zip(
            (pair.a, pair.b), cells, np.split(sets[0].T, 2), strict=True
        ):
            for point, values, alpha in (("cell", single, 0.25), ("supercell", means, 1)):
                x, y = classifier.scores(values), classifier.z_scores(values) @ along
                name = palette.label(side.name) if values is means else None
                ax.scatter(x, y, 7, palette[side.name], lw=0, alpha=alpha, label=name)
                about = {"comparison": pair.title, "group": side.name, "point": point}
                drawn.append(pd.DataFrame(about | {"x": x, "y": y}))
        ax.axvline(0, color=INK, lw=1)
        for sign in (-1, 1):
            lean = sign * np.tan(np.radians(min(thetas[whole.title], 89)))
            ax.axline((0, 0), (lean, 1), color=INK, lw=0.7, linestyle="--")
        ax.set(xlim=(-3.5, 3.5), ylim=(-3.5, 4.5), aspect="equal")
        ax.set(xlabel="from the boundary (z-scores)", ylabel="along the boundary")
        ax.legend(loc="upper left", frameon=True, edgecolor="none", handletextpad=0)
    return figure, pd.concat(drawn)
