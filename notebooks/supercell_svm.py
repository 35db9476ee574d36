# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#       jupytext_version: 1.19.8
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the conditions differ, and how?
#
# > **In short**
# >
# > - A plane through three metrics separates supercells, and its normal says which metric matters.
# > - The paper's training accuracy describes the cells that you imaged. It is not evidence.
# > - The verdict comes from replicates: wells, donors or animals.
# > - The accuracy to quote is the one on held-out replicates.

# %% tags=["hide-input"] jupyter={"source_hidden": true}
from dataclasses import replace

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cellnb import plot, report, stats, supercell
from cellnb.run import Step

step = Step("supercell_svm", globals())

# %% tags=["parameters", "hide-input"]
input_path = None  # Your data, or an earlier output_dir. None: as in study.yml, or the simulated example
output_dir = "results"  # Folder for the results and report.html
condition_column = "as before"  # Column that names each cell's condition. None: one that is plainly named so. With nothing before: None
replicate_column = "as before"  # Column that names the well, donor or mouse. None: one that is plainly named so. With nothing before: None
paired = "as before"  # Whether each replicate is in every condition. None: if it is a donor or batch that is. With nothing before: None
features = "as before"  # Columns to compare. Empty: all that measure the cells. With nothing before: []
control = "as before"  # Compare each condition with this one. None: all pairs. With nothing before: None
factors = "as before"  # Columns or folder levels that were varied on purpose. Empty: those plainly named so. With nothing before: []
condition_order = "as before"  # Order of the conditions, or of a factor's levels. With nothing before: []
pool_by = "as before"  # Factors whose levels are compared too, such as substrate. With nothing before: []
compare_within = "as before"  # Factor, such as the cell line, within whose levels the conditions are compared. With nothing before: None
folder_levels = "as before"  # What the subfolders stand for. None: condition, replicate; for cultures, culture, day. With nothing before: None
file_pattern = "as before"  # What the parts of a name are, as {well}_s{site}_w{channel}. None: the known schemes. With nothing before: None
exclude = "as before"  # Images to leave out, and cells as image:label. With nothing before: []
exclude_path = "as before"  # Table of what to leave out, with the columns image and, for single cells, label. With nothing before: None
supercell_size = "as before"  # Cells averaged into a supercell. With nothing before: 5
pooled_supercell_size = "as before"  # The same for pooled groups. With nothing before: 10
supercells = "as before"  # Supercells per class in a set. With nothing before: 120
repeats = "as before"  # Sets of supercells for each triple. With nothing before: 100
svm_cost = "as before"  # The SVM's cost C of a margin violation. With nothing before: 1.0
filter_p = "as before"  # A metric enters the search below this p-value. With nothing before: 0.01
max_theta_deg = "as before"  # A stable boundary wobbles less than this (°). With nothing before: 8.1
max_metrics = "as before"  # A wider table is narrowed to this many metrics for the search. With nothing before: 30
alpha = 0.05  # Conditions are called different below this adjusted p
target_power = 0.8  # Power to plan the next experiment for
seed = "as before"  # Seed of all random draws. With nothing before: 0
n_jobs = -1  # Threads to use. -1: one per core
scheduler = None  # Address of a Dask scheduler. None: this machine

# %% tags=["hide-input"] jupyter={"source_hidden": true}
step.start()

# %% [markdown]
# The comparisons and the search are those of the last chapter. They are loaded from your copy of
# `select_features`, with any change that you made there.

# %%
find_pairs, settings_for, search = step.load(
    "select_features", "find_pairs", "settings_for", "search"
)
measured = step.input.cells()
experiment, pairs = find_pairs(measured, step.simulated)

# %% tags=["hide-input"] jupyter={"source_hidden": true}
step.report(
    "design", report.design(experiment, pairs, in_full=not step.earlier("select_features"))
)
shown = supercell.by_difference(pairs)[:9]
colours = plot.group_colours(experiment, pairs)

# %% [markdown] tags=["lesson"]
# ## One fit that you can see
#
# Take two made-up groups of cells, and two metrics. An SVM draws the line that leaves the
# widest empty strip between the groups. Points inside the strip, or on the wrong side, cost a
# penalty; these *support vectors* alone decide where the line goes. With labels $y = \pm 1$ it
# minimises
#
# $$\tfrac12 \lVert \mathbf w \rVert^2 + C \sum_i \max\bigl(0,\ 1 - y_i(\mathbf w \cdot \mathbf x_i + b)\bigr).$$

# %% tags=["lesson"]
from sklearn.svm import SVC

rng = np.random.default_rng(0)
side = np.repeat([1, -1], 120)
fits = {}
for size in (1, 5):
    points = rng.normal(size=(240, size, 2)).mean(axis=1) + np.outer(side, [0.55, 0.35])
    fits[size] = points, SVC(kernel="linear").fit(points, side)

# %% tags=["lesson", "hide-input"] jupyter={"source_hidden": true}
from sklearn.inspection import DecisionBoundaryDisplay

with plot.style():
    lesson, its_axes = plot.panels(2, height=3.7)
    for panel, (size, (points, svc)) in zip(its_axes, fits.items(), strict=True):
        sns.scatterplot(
            x=points[:, 0],
            y=points[:, 1],
            hue=side,
            palette=["C0", "C1"],
            s=14,
            legend=False,
            ax=panel,
        )
        panel.scatter(
            *svc.support_vectors_.T,
            s=34,
            facecolor="none",
            edgecolor="black",
            linewidth=0.3,
        )
        DecisionBoundaryDisplay.from_estimator(
            svc,
            fits[1][0],
            plot_method="contour",
            levels=[-1, 0, 1],
            colors="black",
            linestyles=["--", "-", "--"],
            linewidths=1,
            xlabel="first metric",
            ylabel="second metric",
            ax=panel,
        )
        panel.set_title(f"supercell size {size}: {svc.score(points, side):.0%} right")
report.figure(
    lesson,
    "One SVM on simulated single cells and one on supercells. The dashed lines are the margins, "
    "and rings mark the support vectors.",
)


# %% [markdown]
# ## Every pair, as in the paper
#
# One comparison fits an SVM up to 154,000 times, so cellnb has its own compiled solver.
# `compare_pair` does everything for one pair: the search, and the tests that the sections below
# explain. `tests` counts the p-values that are adjusted together, and `own_choice` is any metrics
# that you typed into `selection.csv`.


# %%
def compare_pair(pair, own_choice, tests):
    settings = settings_for(pair)
    return supercell.Comparison(
        boundary=search(pair, settings).boundary(pair, settings, own_choice),
        held_out=supercell.hold_out(pair, settings, search),
        test=stats.pair_test(pair, seed),
        effects=stats.effect_sizes(pair, alpha),
        detectable=stats.detectable_shifts(
            pair, alpha=alpha / tests, power=target_power, seed=seed
        ),
        supercell_size=settings.supercell_size,
    )


# %%
choices, tests = (
    step.input.own_choices(pairs),
    max(sum(pair.level == "replicate" for pair in pairs), 1),
)
(trial,) = step.map(compare_pair, pairs[:1], choices[:1], tests=tests)
report.table(
    trial.held_out[["fold", "side", "accuracy", "metrics"]],
    f"The folds of {pairs[0].title}.",
    max_rows=6,
)

# %% [markdown]
# The table for all pairs follows Table 1 of Chen et al. (2016).

# %%
results = list(step.map(compare_pair, pairs, choices, tests=tests))
settings = replace(settings_for(pairs[0]), alpha=alpha, target_power=target_power)
comparisons = supercell.comparison_table(results, settings)
classifiers = supercell.make_classifiers(
    pairs, results, comparisons, unit=experiment.unit, **step.input.measured_with()
)

# %% tags=["hide-input"] jupyter={"source_hidden": true}
result_of = dict(zip(comparisons.index, results, strict=True))
wobbles = {title: result.boundary["theta_deg"] for title, result in result_of.items()}
step.report(
    "boundaries",
    report.paper_table(comparisons),
    report.figure(
        plot.boundaries(shown, classifiers, wobbles, colours),
        "Each boundary seen edge-on, with its wobble dashed. Pale dots are cells and solid dots are "
        "supercells. Where no triple is stable, the most accurate unfiltered one is drawn.",
    ),
)

# %% [markdown]
# A weight says how a metric helps *given the other two*. With correlated metrics its sign can be
# opposite to that metric's own difference, so the sentences below use the differences instead.
#
# ## What the difference looks like
#
# *Canonical cells* are those that every one of the fitted planes puts on their own side and
# outside the margin. They are the clear cases, so they exaggerate the typical difference.

# %%
canonical = pd.concat(
    supercell.canonical_cells(
        pair.only(classifiers[pair.title].metrics), settings_for(pair)
    ).assign(comparison=pair.title)
    for pair in pairs
)
listed = (
    canonical.groupby(["comparison", "side"]).head(500).join(experiment.cells, on="row")
)
step.save("canonical_cells.csv", listed[["comparison", "side", *experiment.cells]])

# %% tags=["hide-input"] jupyter={"source_hidden": true}
firsts = (
    listed[listed["comparison"].isin([pair.title for pair in shown[:3]])]
    .groupby(["comparison", "side"])
    .head(8)
)
outlines = step.input.outlines_of(experiment.cells.loc[firsts["row"].unique()])
for number, pair in enumerate(shown[:3], start=1):
    sides, own = pair.sides, canonical[canonical["comparison"] == pair.title]
    rows = {group.name: own.loc[own["side"] == group.name, "row"] for group in sides}
    drawn = {
        name: [outlines[row] for row in each.head(8) if row in outlines]
        for name, each in rows.items()
    }
    counts = " and ".join(
        f"{len(rows[group.name]):,} of {len(group.rows):,}" for group in sides
    )
    caption = f"{pair.title}: {counts} cells are canonical. The most typical are drawn."
    step.report(
        f"canonical_{number}",
        report.figure(plot.silhouettes(drawn, colours, experiment.unit), caption)
        if any(drawn.values())
        else None,
    )

# %% [markdown]
# ## Where it fails: training accuracy is not evidence
#
# Cells in one well share its seeding, its coating and its staining. Supercells average away the
# differences between cells and leave that shared offset standing, so two *identical* conditions
# can give a stable and accurate classifier. *A later chapter*<!-- the_trap --> of the book shows it happen. The question
# that matters is whether the replicates differ, so look at their means.

# %% tags=["hide-input"] jupyter={"source_hidden": true}
step.report("evidence", report.heading("The evidence"))
marks = {
    "replicate": " Large dots are the replicates' means.",
    "image": " Squares are the images' means.",
}
for number, pair in enumerate(shown[:3], start=1):
    step.report(
        f"superplot_{number}",
        report.figure(
            plot.superplot(
                pair.only(classifiers[pair.title].metrics), colours, experiment.unit
            ),
            f"{pair.title}, in its classifier's metrics. Small dots are cells.{marks.get(pair.level, '')}",
            on_top=number == 1 and len(pairs) <= 3,
        ),
    )

# %% tags=["hide-input"] jupyter={"source_hidden": true}
effects = {
    pair.title: result_of[pair.title].effects.set_index("metric") for pair in shown[:3]
}
every = pd.concat(effects.values())
order = every["effect_sd"].abs().groupby("metric").max().nlargest(30).index
as_ratios = every.loc[order, "ratio"].notna().all()
middle, low, high = (
    ("ratio", "ratio_low", "ratio_high")
    if as_ratios
    else ("effect_sd", "effect_low", "effect_high")
)
with plot.style():
    figure, axes = plot.panels(len(effects), height=1.2 + 0.19 * len(order))
    for ax, (title, sizes) in zip(axes, effects.items(), strict=True):
        sizes, places = sizes.reindex(order), np.arange(len(order))
        supported = sizes["p_adjusted"].fillna(sizes["p_within_sample"]) < alpha
        tints = np.where(supported, "C0", "grey").tolist()
        ax.hlines(places, sizes[low], sizes[high], colors=tints)
        ax.scatter(sizes[middle], places, s=16, c=tints, zorder=3)
        ax.axvline(1 if as_ratios else 0, color="black", linewidth=0.8)
        ax.set_yticks(
            places, [plot.label(name, width=60) if ax is axes[0] else "" for name in order]
        )
        ax.set(title=plot.label(title), ylim=(len(order) - 0.3, -0.7))
        if as_ratios:
            ax.set_xscale("log", base=2)
            ax.set_xlim(
                max(ax.get_xlim()[0], sizes[middle].min() / 8),
                min(ax.get_xlim()[1], sizes[middle].max() * 8),
            )
            if ax.get_xlim()[1] < 4 * ax.get_xlim()[0]:
                ax.xaxis.set_major_locator(MaxNLocator(4))
            ax.xaxis.set_major_formatter("{x:.3g}")
    figure.supxlabel(
        f"{'first over second' if as_ratios else 'first less second, in SDs of single cells'} (95% interval)",
        size=9,
    )
step.report(
    "effects",
    report.figure(
        figure,
        "How much each metric differs. The intervals come from the units of evidence, one metric at a time. "
        "Blue marks a change that holds after adjusting for the number of metrics.",
    ),
)

# %% [markdown]
# ## Accuracy on a replicate that the classifier never saw
#
# One replicate of each condition is set aside (a donor leaves both). The scaling, the filter, the
# search and the training are redone without them, and then their own supercells are classified.
# Each replicate takes a turn. If a fold has no stable triple, it uses the most accurate unfiltered one.
# The interval is wide when replicates are few, however many cells they hold.

# %% tags=["hide-input"] jupyter={"source_hidden": true}
held = pd.concat(
    result_of[pair.title].held_out.assign(title=pair.title, y=y)
    for y, pair in enumerate(shown)
)
overall = comparisons.loc[[pair.title for pair in shown]].assign(y=range(len(shown)))
with plot.style():
    figure, (ax,) = plot.panels(height=1.2 + 0.42 * len(shown))
    ax.scatter(
        held["accuracy"],
        held["y"] + 0.2,
        12,
        "grey",
        linewidth=0,
        label="one held-out unit",
    )
    ax.hlines(overall["y"], overall["held_out_low"], overall["held_out_high"], color="C0")
    ax.scatter(
        overall["held_out_accuracy"],
        overall["y"],
        color="C0",
        label="held out, 95% interval",
    )
    ax.scatter(
        overall["training_accuracy"],
        overall["y"] - 0.2,
        22,
        "C1",
        marker="D",
        label="training (the paper's)",
    )
    ax.axvline(0.5, color="black", linestyle=":", linewidth=1)
    ax.set_yticks(overall["y"], [plot.label(title, width=34) for title in overall.index])
    ax.set(
        xlim=(-0.02, 1.02),
        ylim=(len(shown) - 0.4, -0.6),
        xlabel="supercells classified correctly",
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3)
caption = "Held-out accuracy beside the paper's training accuracy. The dotted line is a coin toss."
step.report("held_out", report.figure(figure, caption))

# %% tags=["hide-input"] jupyter={"source_hidden": true}
folds = held[held["y"] < 3].drop_duplicates(["title", "fold"])
chosen = folds.explode("metrics", ignore_index=True)
shares = pd.crosstab(chosen["metrics"], chosen["title"]) / folds["title"].value_counts()
shares = shares.loc[shares.sum(axis=1).nlargest(30).index, folds["title"].unique()]
with plot.style():
    figure, axes = plot.panels(shares.shape[1], height=1.2 + 0.19 * len(shares))
    for ax, title in zip(axes, shares, strict=True):
        sns.barplot(x=shares[title], y=shares.index, orient="h", saturation=1, ax=ax)
        ax.set_yticks(
            range(len(shares)),
            [plot.label(name, width=60) if ax is axes[0] else "" for name in shares.index],
        )
        ax.set(title=plot.label(title), xlim=(0, 1), xticks=[0.5, 1], xlabel="", ylabel="")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("share of folds that chose the metric", size=9)
step.report(
    "choices",
    report.figure(
        figure, "A metric that most folds choose does not depend on any one replicate."
    ),
)

# %% [markdown]
# ## The verdict
#
# Three wells against three can be relabelled in only ten ways, too few for a permutation test
# to reach $p < 0.05$. A *rotation test* (Langsrud, 2005) turns the replicate means through
# random angles instead. It looks at **all** metrics, so nothing has been picked beforehand.
#
# 1. Skewed metrics become logarithms, and each cell is clipped to 3 robust SDs around its well's
#    median, so that one wild cell hides nothing.
# 2. Each well becomes its means, with the weight $1/(\tau^2 + 1/n)$ for $n$ cells and a variance
#    $\tau^2$ between wells. A condition with fewer wells is assumed to vary at least as much as
#    the other, so three wells can be set against twelve.
# 3. One statistic is the mean evidence over the metrics, for a broad change. Another is the
#    strongest single metric, once what it shares with the others is taken out. Their ranks among
#    the rotations are combined.
# 4. Holm's method adjusts for the number of pairs.
#
# Whether cells *vary* more in one condition is a separate question. It gets the same test, on
# the cells' distances from their well's mean, and never changes the verdict.
#
# A result that is not significant is *inconclusive*, not "the same": the report gives the
# shift that this design could have found. Without replicates there is no verdict at all.

# %%
step.report("verdict", report.verdict(comparisons, settings, len(experiment.metrics)))

# %% tags=["hide-input"] jupyter={"source_hidden": true}
plain = comparisons[[not pair.pooled for pair in pairs]]
if len(plain) > 3:
    cells = plain.pivot(
        index="condition_a", columns="condition_b", values=["held_out_accuracy", "verdict"]
    )
    cells = cells.loc[plain["condition_a"].unique()].reindex(
        columns=plain["condition_b"].unique(), level=1
    )
    accuracy, marked = (
        cells["held_out_accuracy"].astype(float),
        np.where(cells["verdict"] == "different", "●", ""),
    )
    if len(accuracy) > 3 * accuracy.shape[1]:  # against a control: one wide strip
        accuracy, marked = accuracy.T, marked.T
    cell_size = min(0.6, 5.5 / accuracy.shape[1])
    with plot.style():
        figure, (ax,) = plot.panels(
            height=2 + cell_size * len(accuracy), width=3.2 + cell_size * accuracy.shape[1]
        )
        sns.heatmap(
            accuracy.rename(index=plot.label, columns=plot.label),
            annot=marked,
            fmt="",
            annot_kws={"color": "C1"},
            cmap="Blues",
            vmin=0.5,
            vmax=1,
            linewidths=1,
            xticklabels=True,
            yticklabels=True,
            ax=ax,
            cbar_kws={
                "label": "held-out accuracy",
                "format": PercentFormatter(1, decimals=0),
            },
        )
        ax.set(xlabel="", ylabel="")
        ax.tick_params("x", labelrotation=90)
        ax.tick_params("y", labelrotation=0)
    caption = (
        "All pairs. A dot marks a difference that holds across replicates after adjustment."
    )
    step.report("matrix", report.figure(figure, caption, on_top=True))

# %% [markdown]
# ## Or is it only crowding?
#
# A treatment that slows growth leaves cells more room, and room alone changes their shape. If two
# conditions differ in `contact` or `local_density`, the test is repeated on cells that match in both.

# %%
crowding = stats.crowding_checks(measured, experiment, pairs, seed)
if len(crowding):
    step.save("crowding.csv", crowding)
step.report("crowding", report.crowding_checks(crowding, alpha))

# %% [markdown]
# ## For your paper, and for the next sample
#
# `replicates.csv` has a row per replicate, to paste into Prism or read into R. Each classifier is
# saved as plain JSON, which `assess_culture` applies to new cells.

# %%
files = [
    each.file_name(number, len(pairs))
    for number, each in enumerate(classifiers.values(), start=1)
]
for file, classifier in zip(files, classifiers.values(), strict=True):
    step.save(file, classifier)

held_out = stats.stacked(pairs, (result.held_out for result in results))
if "replicate" in experiment.cells:
    held_out.insert(4, "replicate", held_out["row"].map(experiment.cells["replicate"]))

step.save("comparisons.csv", comparisons.assign(classifier=files))
step.save("effects.csv", stats.stacked(pairs, (result.effects for result in results)))
step.save("replicates.csv", stats.replicate_means(experiment))
if experiment.has_factors:
    step.save("factor_levels.csv", experiment.factors.reset_index(names="condition_name"))
step.save("held_out.csv", held_out.drop(columns=["row", "unit"]))

# %% [markdown]
# ## On your own data
#
# ```bash
# cellnb run supercell_svm -p input_path cells.csv -p output_dir results
# ```
#
# Add `-p control NAME` to compare each condition with a control only, which leaves more power, and
# `-p paired true` if replicates that are not called donors or batches are in every condition. In
# Python, `cellnb.compare(table)` returns the same rows.

# %% tags=["hide-input"] jupyter={"source_hidden": true}
step.finish()
