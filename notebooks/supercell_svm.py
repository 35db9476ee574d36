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
# :::{admonition} In short
# :class: tip
# - A plane through three metrics separates supercells, and its normal says which metric matters.
# - The paper's training accuracy describes the cells that you imaged. It is not evidence.
# - The verdict comes from replicates: wells, donors or animals.
# - The accuracy to quote is the one on held-out replicates.
# :::

# %% tags=["parameters", "hide-input"]
input_path = None  # Your data, or an earlier output_dir. None: the simulated example
output_dir = "results"  # Folder for the results and report.html
condition_column = None  # Column that names each cell's condition. None: one that is plainly named so
replicate_column = None  # Column that names the well, donor or mouse. None: one that is plainly named so
paired = False  # Whether each replicate, such as a donor, is in every condition
features = []  # Columns to compare. Empty: all that measure the cells
control = None  # Compare each condition with this one. None: all pairs
pool_by = []  # Factors whose levels are compared too, such as substrate
compare_within = None  # Factor, such as the cell line, within whose levels the conditions are compared
folder_levels = None  # What the subfolders stand for. None: condition, replicate; for cultures, culture, day
exclude = []  # Images to leave out, and cells as image:label
exclude_path = None  # Table of what to leave out, with the columns image and, for single cells, label
supercell_size = 5  # Cells averaged into a supercell
pooled_supercell_size = 10  # The same for pooled groups
supercells = 120  # Supercells per class in a set
repeats = 100  # Sets of supercells for each triple
svm_cost = 1.0  # The SVM's cost C of a margin violation
filter_p = 0.01  # A metric enters the search below this p-value
max_theta_deg = 8.1  # A stable boundary wobbles less than this (°)
max_metrics = 30  # A wider table is narrowed to this many metrics for the search
alpha = 0.05  # Conditions are called different below this adjusted p
target_power = 0.8  # Power to plan the next experiment for
seed = 0  # Seed of all random draws
n_jobs = -1  # Threads to use. -1: one per core
scheduler = None  # Address of a Dask scheduler. None: this machine

# %% tags=["hide-input"]
from dataclasses import replace

import numpy as np
from sklearn.svm import SVC

from cellnb.plot import boundaries, groups, verdict
from cellnb.run.step import start
from cellnb.run.tasks.shape import classifiers as stored
from cellnb.run.tasks.shape import comparison_report as tell
from cellnb.run.tasks.shape.comparison import (
    cell_outlines,
    open_study,
    outlines_of,
    own_choices,
    settings_of,
)
from cellnb.supercell import comparison, per_pair, sampling, wording
from cellnb.supercell.classifier import canonical_cells

step = start("supercell_svm", globals())
p = step.parameters
settings = settings_of(step)
study, pairs = open_study(step)
tell.tell_design(step, study, pairs)
shown = per_pair.by_difference(pairs)[:9]
colours = groups.group_colours(study, pairs)

# %% [markdown]
# ## One fit that you can see
#
# Take the pair that differs most and two of its metrics. An SVM draws the line that leaves the
# widest empty strip between the groups. Points inside the strip, or on the wrong side, cost a
# penalty; these *support vectors* alone decide where the line goes. With labels $y = \pm 1$ it
# minimises
#
# $$\tfrac12 \lVert \mathbf w \rVert^2 + C \sum_i \max\bigl(0,\ 1 - y_i(\mathbf w \cdot \mathbf x_i + b)\bigr).$$

# %%
two = per_pair.most_telling(shown[0], 2)
z = sampling.scaling(two.a.values, two.b.values)

fits = {}
for size in (1, p.supercell_size):
    one_set = replace(settings, supercell_size=size, repeats=1)
    points = z.z_scores(sampling.supercell_sets(two.a.values, two.b.values, one_set)[0].T)
    labels = np.repeat([1, -1], p.supercells)
    svc = SVC(kernel="linear", C=p.svm_cost).fit(points, labels)
    fits[f"supercell size {size}: {svc.score(points, labels):.0%} right"] = points, svc

# %% tags=["hide-input"]
step.show(
    boundaries.visible_fits(fits, two, colours),
    "one_fit",
    "One SVM on single cells and one on supercells. The dashed lines are the margins.",
    report=False,
)

# %% [markdown]
# ## Every pair, as in the paper
#
# One comparison repeats that fit up to 154,000 times, so cellnb has its own compiled solver for
# the same objective. `compare_pair` does everything for one pair: the search of the last chapter,
# and the tests further down. The table follows Table 1 of {cite:t}`chen2016`.

# %%
tests, chosen = comparison.count_tests(pairs), own_choices(step, pairs)
results = list(
    step.map(
        comparison.compare_pair,
        pairs,
        settings=settings,
        tests=tests,
        own_choices=chosen,
        label="Comparing",
    )
)
comparisons = comparison.comparison_table(results, settings).set_axis(
    [pair.title for pair in pairs]
)
classifiers = stored.build_classifiers(step, study, pairs, results, comparisons)
result_of = dict(zip(comparisons.index, results, strict=True))

# %% tags=["hide-input"]
step.heading("The paper's procedure")
step.show_table(
    tell.paper_table(comparisons),
    "The mean normal of each boundary, in z-scores. A positive weight points to the first group.",
)
if (comparisons["outcome"] == comparison.CHOSEN_BY_USER).any():
    step.flag(
        "You chose some triples yourself. Held-out accuracy is still that of the search."
    )
step.show(
    boundaries.boundary_plots(
        shown,
        classifiers,
        {t: r["plane"]["theta_deg"] for t, r in result_of.items()},
        colours,
    ),
    "boundaries",
    "Each boundary seen edge-on, with its wobble dashed. Pale dots are cells and solid dots are "
    "supercells. Where no triple is stable, the most accurate unfiltered one is drawn.",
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
canonical = {
    pair.title: canonical_cells(
        pair.only(classifiers[pair.title].metrics), settings.for_pair(pair.pooled)
    )
    for pair in pairs
}
step.save_table("canonical_cells.csv", tell.with_cells(study, canonical));

# %% tags=["hide-input"]
points = cell_outlines(step)
for number, pair in enumerate(shown[:3] if points is not None else [], start=1):
    found = canonical[pair.title]
    rows = {
        side.name: found.loc[found["side"] == side.name, "row"] for side in (pair.a, pair.b)
    }
    drawn = {
        name: outlines_of(points, study.cells.iloc[r.head(8)]) for name, r in rows.items()
    }
    counts = " and ".join(
        f"{len(rows[s.name]):,} of {len(s.rows):,}" for s in (pair.a, pair.b)
    )
    if any(drawn.values()):
        caption = f"{pair.title}: {counts} cells are canonical. The most typical are drawn."
        step.show(
            boundaries.gallery(drawn, colours, study.unit), f"canonical_{number}", caption
        )

# %% [markdown]
# ## Where it fails: training accuracy is not evidence
#
# Cells in one well share its seeding, its coating and its staining. Supercells average away the
# differences between cells and leave that shared offset standing, so two *identical* conditions
# can give a stable and accurate classifier. {doc}`A later chapter <the_trap>` shows it happen. The question
# that matters is whether the replicates differ, so look at their means.

# %% tags=["hide-input"]
step.heading("The evidence")
for number, pair in enumerate(shown[:3], start=1):
    means = {
        "replicate": " Large dots are the replicates' means.",
        "image": " Squares are the images' means.",
    }
    step.show(
        verdict.superplot(pair.only(classifiers[pair.title].metrics), colours, study.unit),
        f"superplot_{number}",
        f"{pair.title}, in its classifier's metrics. Small dots are cells.{means.get(pair.level, '')}",
        on_top=number == 1 and len(pairs) <= tell.MOST_ANSWERS,
    )
step.show(
    verdict.effect_plots(
        {pair.title: result_of[pair.title]["effects"] for pair in shown[:3]}
    ),
    "effects",
    "Effect sizes, blue where the interval leaves out zero. The intervals come from the units of "
    "evidence, and are not adjusted for the number of metrics.",
)

# %% [markdown]
# ## Accuracy on a replicate that the classifier never saw
#
# One replicate of each condition is set aside (a donor leaves both). The scaling, the filter, the
# search and the training are redone without them, and then their own supercells are classified.
# Each replicate takes a turn. If a fold has no stable triple, it uses the most accurate unfiltered one.
# The interval is wide when replicates are few, however many cells they hold.

# %% tags=["hide-input"]
held = {pair.title: result_of[pair.title]["held_out"] for pair in shown}
step.show(
    verdict.held_out_plots(comparisons.loc[list(held)], list(held.values())),
    "held_out",
    "Held-out accuracy beside the paper's training accuracy. The dotted line is a coin toss.",
)
step.show(
    verdict.choice_plots(dict(list(held.items())[:3])),
    "choices",
    "A metric that most folds choose does not depend on any one replicate.",
)

# %% [markdown]
# ## The verdict
#
# Three wells against three can be relabelled in only ten ways, too few for a permutation test
# to reach $p < 0.05$. A *rotation test* {cite:p}`langsrud2005` turns the replicate means through
# random angles instead. Its statistic is the mean over **all** metrics of $-\log(1 - r^2)$, where
# $r$ is a metric's correlation with the condition, so nothing has been picked beforehand. Holm's
# method adjusts for the number of pairs.
#
# A result that is not significant is *inconclusive*, not "the same": the report gives the
# shift that this design could have found. Without replicates there is no verdict at all.

# %%
tell.tell_verdict(step, comparisons)
step.show_table(
    tell.verdict_table(comparisons),
    "The comparisons, strongest first.",
    on_top=len(pairs) > 1,
)

# %% tags=["hide-input"]
if len(matrix := comparisons[[not pair.pooled for pair in pairs]]) > tell.MOST_ANSWERS:
    caption = (
        "All pairs. A dot marks a difference that holds across replicates after adjustment."
    )
    step.show(verdict.pair_matrix(matrix), "matrix", caption, on_top=True)

# %% [markdown]
# ## For your paper, and for the next sample
#
# Each classifier is saved as plain JSON, which `assess_culture` applies to new cells.

# %%
comparisons["classifier"] = stored.save_classifiers(step, classifiers)
step.save_table("comparisons.csv", stored.flattened(comparisons))
step.save_table("effects.csv", comparison.stacked(results, "effects"))
step.save_table("held_out.csv", stored.flattened(tell.held_out_table(study, results)))
step.heading("Methods paragraph")
step.say(wording.methods(comparisons, settings, len(study.metrics)))

# %% [markdown]
# ## On your own data
#
# ```bash
# cellnb run supercell_svm -p input_path cells.csv -p output_dir results
# ```
#
# Add `-p paired true` if each donor is in every condition, and `-p control NAME` to compare each
# condition with a control only, which leaves more power. In Python, `cellnb.compare(table)`
# returns the same rows.

# %% tags=["hide-input"]
step.finish()
