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
# # How do I put a number on a cell's shape?
#
# :::{admonition} In short
# :class: tip
# - Each cell gets 22 metrics: nine of size, seven of its global form, and six of the local detail
#   of its edge.
# - Twelve come from the outline and ten from a skeleton that reaches every protrusion. None depends
#   on how the cell lies in the image.
# - Many of them say nearly the same, which is why the next chapter picks three.
# - Metrics of local detail depend on how sharp the images are. Image all conditions alike.
# :::

# %% tags=["parameters", "hide-input"]
input_path = None  # Your data, or an earlier output_dir. None: the simulated example
output_dir = "results"  # Folder for the results and report.html
pixel_size_um = None  # Width of a pixel. None: from the files, or else lengths stay in pixels (µm)
smoothing_um = 1.0  # Smaller features do not count as curvature, protrusions or branches (µm)
mask_path = None  # Folder of your own masks or ROI sets, named like their images
folder_levels = None  # What the subfolders stand for. None: condition, replicate; for cultures, culture, day
condition_column = None  # Column that names each cell's condition. None: one that is plainly named so
channel = None  # Channel that shows the cells, by name or number from 1. None: the only likely one
stack_axis = None  # What the planes are in a stack without metadata: z, channel or time
exclude = []  # Images to leave out, and cells as image:label
exclude_path = None  # Table of what to leave out, with the columns image and, for single cells, label
seed = 0  # Seed of all random draws
n_jobs = -1  # Threads to use. -1: one per core
scheduler = None  # Address of a Dask scheduler. None: this machine

# %% tags=["hide-input"]
from cellnb.run.step import start

step = start("measure_shapes", globals())
p = step.parameters

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from cellnb.measure.metrics import SHAPE_METRICS
from cellnb.measure.shapes import measure_shapes
from cellnb.plot.anatomy import Specimen, plot_branches, plot_curvature
from cellnb.plot.metrics import plot_by_condition, plot_correlations
from cellnb.run.tasks.exclusions import mark_excluded
from cellnb.run.tasks.quality import report_counts, report_quality
from cellnb.run.tasks.shape import measuring as study
from cellnb.simulate.cell_shapes import Build, draw_cell
from cellnb.simulate.geometry import as_mask, ellipse, rectangle, star, turned

# %% [markdown]
# ## Shapes with known answers
#
# A measurement earns trust on shapes whose answers can be worked out on paper. These three are
# drawn as masks, at an angle to the pixel grid. A disc of radius 20 µm has an area of 1,257 µm², a
# perimeter of 126 µm and a circularity of 1. A bar of 60 × 20 µm has a perimeter of 160 µm.

# %%
known = {"disc": ellipse(80, 80), "bar": rectangle(120, 40), "five-armed star": star(5, 60)}
masks = {name: as_mask(turned(outline, 25)) for name, outline in known.items()}
trial = pd.concat(measure_shapes(mask, pixel_size_um=0.5) for mask in masks.values())


# %% tags=["hide-input"]
step.show(
    plot_branches({"Known shapes": [Specimen.of(mask, 0.5) for mask in masks.values()]}),
    "known_shapes",
    "A disc, a bar and a star, with their skeletons and protrusions. A disc has no protrusion, so its "
    "skeleton is any two radii.",
    report=False,
)
step.show_table(
    trial.set_axis(list(known))[["area", "perimeter", "circularity", "tiny_protrusion_count"]],
    "Their measurements, in µm.",
    report=False,
)

# %% [markdown]
# Counting pixel edges would make these perimeters up to 41 % too long. A mask is therefore traced
# between its pixels, and the staircase is smoothed away wherever it is no larger than the grid can
# explain, which leaves corners sharp. The area stays the number of pixels.
#
# ## The cells
#
# Cells can come from the last chapter, from label images, from ImageJ ROI sets, or from lists of
# points. On its own, this notebook takes the true outlines of the simulated example. The same rules
# apply to all:
#
# | A cell that | Is |
# |---|---|
# | touches the frame | marked in `excluded`, and not compared |
# | is one pixel wide | marked in `excluded`, and not measured |
# | has holes or detached pieces | measured as its largest piece with the holes filled, and marked in `flags` |
# | has an outline that crosses itself | measured by what that encloses, and marked in `flags` |

# %%
shapes = study.find_shapes(step)
cells = mark_excluded(step, study.measure_study(step, shapes))
step.save_table("cells.csv", cells)

kept = cells[cells["excluded"] == ""]
study.tell_measured(step, cells)

# %% [markdown]
# ## Curvature
#
# Curvature $\kappa$ is how fast the outline turns: $1/R$ on a convex arc of radius $R$, and negative
# in a bay. It magnifies noise, so features under `smoothing_um` are first smoothed away by a
# Gaussian. The default is the paper's 1 µm {cite:p}`chen2016`.

# %%
typical = study.typical_cells(shapes, cells, count=4, smoothing_um=p.smoothing_um)

# %% tags=["hide-input"]
step.show(
    plot_curvature(typical),
    "curvature",
    "Typical cells of each condition, at one scale. Tips are red and bays blue.",
)

# %% [markdown]
# ## Protrusions and branches
#
# Roll the largest possible disc along the inside of a cell, and its centre traces the *medial axis*.
# That has a twig for every bump, so it is pruned to the *protrusions*: convex tips that stick out by
# at least half the smoothing length, and are either slender or set off by bays. What remains is the
# skeleton, and the disc's radius along it is the *boundary distance*, a local half-width.
#
# The longest path, and each branch that sticks out by a tenth of that length, are *major* branches.

# %% tags=["hide-input"]
step.show(
    plot_branches(typical),
    "branches",
    "The same cells. Every protrusion (dot) is reached by a major (black) or minor (blue) branch.",
)

# %% [markdown]
# ## The 22 metrics
#
# The paper names 12 of its 22 metrics in its text, and its table of them was not available to us.
# The others, and all exact definitions, are ours. The {doc}`atlas <atlas_shapes>` gives each
# formula, with cells at low and high values.

# %% tags=["hide-input"]
cell = study.most_branched(typical)

# %% [markdown]
# ### Size
#
# These grow when a cell is enlarged without changing its form.

# %% tags=["hide-input"]
study.explain(step, cell, "size")

# %% [markdown]
# ### Global form
#
# These tell a round cell from a spindle or a star.

# %% tags=["hide-input"]
study.explain(step, cell, "global")

# %% [markdown]
# ### Local detail
#
# These describe the edge itself, and ignore which way it leads.

# %% tags=["hide-input"]
study.explain(step, cell, "local")

# %% [markdown]
# ## Do the conditions look different?
#
# One metric from each category gives a first impression. A cloud of cells is no test, because the
# cells of one well resemble each other; {doc}`supercell_svm` does that properly.

# %% tags=["hide-input"]
step.show(
    plot_by_condition(kept, ["area", "solidity", "mean_negative_curvature"]),
    "by_condition",
    "A dot per cell, and a line at each condition's median.",
)

# %% [markdown]
# ## Twenty-two metrics are not 22 facts
#
# A larger cell is also longer and wider. Pearson's correlation over all kept cells shows which
# metrics go together.

# %%
correlations = kept[list(SHAPE_METRICS)].corr()
step.save_table("correlations.csv", correlations.reset_index(names="metric"))
close_pairs = np.triu(correlations.abs() > 0.8, k=1).sum()

# %% tags=["hide-input"]
step.show(
    plot_correlations(correlations),
    "correlations",
    f"Correlations over {len(kept):,} cells, by category. {close_pairs} of the 231 pairs of metrics "
    "have |r| above 0.8.",
)

# %% [markdown]
# ## Were the same kinds of cell kept everywhere?
#
# A condition that loses more of its cells to the frame has a biased sample.

# %%
if shapes.fields:
    report_quality(step, shapes.fields, cells)
elif (cells["excluded"] != "").any():
    report_counts(step, cells)
else:
    step.say("No cell was dropped at this step.", report=False)

# %% [markdown]
# ## Where it fails
#
# Pixels cannot show a spike that is thinner than they are. Here one simulated cell is drawn with
# ever coarser pixels.

# %%
spiky = draw_cell(Build(roughness=2), np.random.default_rng(1)).outline
coarser = {size: as_mask(spiky / size) for size in (0.25, 0.5, 1.0, 2.0)}
by_size = pd.concat(
    measure_shapes(mask, size).nlargest(1, "area") for size, mask in coarser.items()
)

# %% tags=["hide-input"]
step.show(
    plot_branches(
        {"Pixels of 0.25, 0.5, 1 and 2 µm": [Specimen.of(m, s) for s, m in coarser.items()]}
    ),
    "coarse_pixels",
    f"The same simulated cell has {by_size['tiny_protrusion_count'].iloc[0]:.0f} protrusions in the "
    f"finest pixels and {by_size['tiny_protrusion_count'].iloc[-1]:.0f} in the coarsest.",
    report=False,
)
step.show_table(
    by_size.set_axis(pd.Index(coarser, name="pixel (µm)"))[
        ["area", "minor_axis_length", "solidity", "tiny_protrusion_count", "tortuosity"]
    ],
    "Size and global form hold up far better than local detail.",
    report=False,
)

# %% [markdown]
# Poor focus does the same. If conditions were imaged at different magnifications, set `smoothing_um`
# to twice the coarsest pixel or more, and distrust a difference that only local metrics show.
#
# ## On your own data
#
# Give a folder of label images laid out as `condition/well/mask`, such as Cellpose or CellProfiler
# write:
#
# ```bash
# cellnb run measure_shapes -p input_path my-masks -p pixel_size_um 0.65 -p output_dir results
# ```
#
# `input_path` can also be the `output_dir` of `segment_fluorescence`, a folder of ImageJ ROI sets, a
# table with the columns `condition`, `label`, `x` and `y`, or text files of `x y` lines with a blank
# line between cells. In Python, `cellnb.measure_shapes(labels, pixel_size_um=0.65)` returns the same
# table for one image.

# %% tags=["hide-input"]
step.finish()
