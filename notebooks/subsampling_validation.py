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
# # How many cells must I image?
#
# :::{admonition} In short
# :class: tip
# - Training on some cells and testing on the rest shows how many make the boundary hold still.
# - Larger supercells buy accuracy; more training cells buy stability.
# - That answer is for more cells from the *same* wells. A new well brings an offset of its own.
# - Once wells differ, more wells help and more cells do not.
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
largest_supercell = 15  # Supercell sizes from 1 to this are scanned
subsampling_repeats = 200  # Random splits into training and test cells
alpha = 0.05  # Conditions are called different below this adjusted p
target_accuracy = 0.95  # Accuracy to plan the next experiment for
target_power = 0.8  # Power to plan the next experiment for
planned_effect_sd = None  # Effect to plan for. None: the one seen here (single-cell SDs)
seed = 0  # Seed of all random draws
n_jobs = -1  # Threads to use. -1: one per core
scheduler = None  # Address of a Dask scheduler. None: this machine

# %% tags=["hide-input"]
import pandas as pd

from cellnb.plot import sample_size
from cellnb.run.step import start
from cellnb.run.tasks.shape import comparison_report as tell
from cellnb.run.tasks.shape.classifiers import current_classifiers, flattened
from cellnb.run.tasks.shape.comparison import open_study, settings_of
from cellnb.supercell import per_pair, subsampling

step = start("subsampling_validation", globals())
p = step.parameters
settings = settings_of(step)
study, pairs = open_study(step)
classifiers = current_classifiers(step, study, pairs)
shown = per_pair.by_difference(pairs)[:9]

# %% [markdown]
# ## Train on some cells, test on the others
#
# Each repeat shuffles the cells of each group. The first few make the training supercells and the
# rest make the test supercells, so no cell is on both sides. The metrics are those of the last
# chapter's classifier. This is done for every number of training cells and every supercell size.

# %%
chosen = [pair.only(classifiers[pair.title].metrics) for pair in pairs]
scan = {"largest": p.largest_supercell, "repeats": p.subsampling_repeats}
results = step.map(
    per_pair.subsample_pair, chosen, settings=settings, label="Subsampling", **scan
)
grids = {pair.title: result["grid"] for pair, result in zip(pairs, results, strict=True)}
step.save_table("map.csv", pd.concat(grids.values()));

# %% [markdown]
# With few training cells, the boundary depends on which ones were drawn.

# %% tags=["hide-input"]
first = shown[0].title
step.heading("The paper's subsampling")
step.show(
    sample_size.stability_curves(grids[first], p.max_theta_deg),
    "stability",
    f"{first}: the boundary is stable below the dotted line.",
)

# %% [markdown]
# ## The map
#
# A usable design is both stable and accurate. Following {cite:t}`chen2016`, we take the smallest
# supercell that reaches the target anywhere in the stable region, and then the fewest cells.

# %%
summaries = pd.DataFrame(
    [
        pair.names
        | {"metrics": pair.metrics}
        | subsampling.summarise(grids[pair.title], p.target_accuracy)
        for pair in chosen
    ],
    index=list(grids),
)
step.save_table("least_cells.csv", flattened(summaries));

# %% tags=["hide-input"]
step.show(
    sample_size.accuracy_maps({pair.title: grids[pair.title] for pair in shown}, summaries),
    "maps",
    f"Darkened means unstable. A star marks the least design that is {p.target_accuracy:.0%} accurate.",
)
step.show_table(
    tell.subsampling_table(summaries, p.target_accuracy),
    "The rest of the paper's Table 1. These figures hold for more cells from the same wells.",
)
step.answer(
    f"{first}. {tell.least_cells_sentence(summaries.loc[first], p.target_accuracy)}"
)

# %% [markdown]
# ## Why supercells generalise
#
# A boundary that needs many support vectors runs through a crowd. With single cells (size 1),
# each added cell is as likely to land in that crowd as the last, so the count keeps growing. With
# supercells it levels off, and falls as they get larger.

# %% tags=["hide-input"]
step.show(
    sample_size.support_vector_curves(grids[first]),
    "support_vectors",
    f"{first}: support vectors among the single cells, or among {2 * p.supercells} supercells.",
)

# %% [markdown]
# ## Where it fails: the next well is not this well
#
# Above, the training and test cells come from the same wells, and the metrics were chosen with
# all of them. A new well is harder. Measure along the classifier's normal, in SDs of single
# cells: held-out replicates lie a distance $\mu$ from the boundary, and differ from each other
# by $\sigma$. The mean of $n$ cells from each of $k$ new replicates is then called right with
# probability
#
# $$\Phi\!\left(\frac{\mu \sqrt k}{\sqrt{\sigma^2 + 1/n}}\right).$$
#
# For one replicate this never passes $\Phi(\mu/\sigma)$, however large $n$ is.
#
# The power to *establish* a difference comes from running the rotation test on experiments
# simulated with this study's correlations and spread between replicates. The effect seen here is
# first shrunk by what noise alone would add, and the spread is taken at its upper 80 % limit. A
# few replicates fix both only roughly, so treat the counts as a floor.

# %%
jobs = [(pair, classifiers[pair.title]) for pair in pairs]
planned = dict(
    zip(
        grids,
        step.map(per_pair.plan_pair, jobs, settings=settings, label="Planning"),
        strict=True,
    )
)
plans = pd.DataFrame([result["row"] for result in planned.values()], index=list(planned))
step.save_table("plan.csv", plans)
step.save_table(
    "power.csv", pd.concat([result["power"] for result in planned.values()])
);

# %% tags=["hide-input"]
step.heading("The next experiment")
step.show(
    sample_size.plan_plots(
        classifiers[first].margins,
        planned[first]["power"],
        p.target_accuracy,
        p.target_power,
    ),
    "plan",
    f"{first}: what more cells and more replicates would buy. The dotted lines are the targets.",
)
for number, pair in enumerate(shown):
    sentence = tell.plan_sentence(plans.loc[pair.title], classifiers[pair.title], settings)
    (step.say if number else step.answer)(f"Next experiment, {pair.title}. {sentence}")

# %% [markdown]
# ## On your own data
#
# ```bash
# cellnb run subsampling_validation -p input_path cells.csv -p output_dir results -p target_power 0.9
# ```
#
# To plan for the smallest effect that would matter to you, and not the one that a pilot happened
# to show, set `planned_effect_sd`.

# %% tags=["hide-input"]
step.finish()
