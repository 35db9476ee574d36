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
# # Where are the cells in my phase-contrast photos?
#
# :::{admonition} In short
# :class: tip
# - Phase contrast shows living cells without a stain, but a cell is hardly darker than its dish,
#   so no threshold finds it.
# - {cite:t}`mota2021` fill the edges of each clump and cut it between its dark centres. A small
#   network, the default here, needs no tuning and is better at touching cells.
# - The network has never seen a mesenchymal stem cell. Both methods therefore run on a few of your
#   fields, and the report says if they disagree.
# - Look at the overlays. Every mask can be corrected, and your corrections are kept.
# :::

# %% tags=["parameters", "hide-input"]
input_path = None  # Your data, or an earlier output_dir. None: the simulated example
output_dir = "results"  # Folder for the results and report.html
pixel_size_um = None  # Width of a pixel. None: from the files, or else lengths stay in pixels (µm)
method = "network"  # How cells are found: network, watershed, or masks to use your own as they are
cell_diameter_px = None  # Width of a disc with a typical cell's area. None: the pixel size, or an estimate (px)
segmenter_path = None  # A network that train_segmenter wrote. None: the shipped one
mask_path = None  # Folder of your own masks or ROI sets, named like their images
true_classes_path = None  # Table of the true cells' image, label and class, to score each class apart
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

step = start("segment_phase", globals())
p = step.parameters

# %% tags=["hide-input"]
from cellnb.plot.phase_scores import Segmented, plot_paired_scores, plot_side_by_side
from cellnb.plot.phase_stages import plot_maps, plot_markers, plot_regions
from cellnb.run.tasks.exclusions import mark_excluded
from cellnb.run.tasks.fields import find_fields
from cellnb.run.tasks.phase import report as tell
from cellnb.run.tasks.phase.example import TRUE_CELLS, write_example
from cellnb.run.tasks.phase.segmenter import LEVELS, choose_segmenter
from cellnb.run.tasks.phase.study import segment_study
from cellnb.run.tasks.quality import report_quality
from cellnb.segment import flows, network, watershed
from cellnb.segment.edges import DENSE
from cellnb.segment.phase import segment_phase
from cellnb.segment.score_tests import paired_test, welch_test
from cellnb.segment.scoring import score
from cellnb.simulate.phase import simulate_field

# %% [markdown]
# ## The photos
#
# The example is a simulated study of three cultures, each photographed on day 2 and on day 4. It
# has the artefacts of real phase contrast: a bright *halo* around each cell, *shade-off* that brings
# the inside of a flat cell back to the grey of the dish, debris, and cells that touch.
#
# All sizes in both methods are in µm. Photos without a pixel size are scaled by one
# `cell_diameter_px` for the whole study, so that small cells in one culture are not enlarged to look
# like the large cells of another.

# %%
images = write_example(step) if step.simulated else None
fields = find_fields(step, path=images, levels=LEVELS, mask_path=p.mask_path)
segmenter = choose_segmenter(step, fields)

pixels, field = tell.close_up(fields, segmenter)
scale_um = segmenter.scale_um(field)

# %% [markdown]
# ## The paper's method: edges, markers and a watershed
#
# First the dish is levelled to mid-grey, edges are sharpened, and noise is smoothed by a diffusion
# that stops at edges. Sobel edges are then closed and filled. The share of the field that they
# cover, its *area fraction*, chooses between settings for sparse and for dense cultures; the dense
# ones accept edges half as steep. Regions that are small, even in brightness or as round as a bubble
# are dropped.

# %%
preprocessed = watershed.preprocess(pixels, scale_um)
regions = watershed.find_regions(preprocessed)

# %% tags=["hide-input"]
step.show(
    plot_regions(pixels, field.pixel_size_um, preprocessed, regions),
    "regions",
    f"From grey values to cell regions, in part of {field.name}. Its area fraction is "
    f"{regions.area_fraction:.2f}, so the {'dense' if regions.settings is DENSE else 'sparse'} "
    "settings apply.",
    report=p.method == "watershed",
)

# %% [markdown]
# A region may hold several cells. Each cell has one dark body, so the image is smoothed, equalised
# and cleared of specks, and its dark basins become *markers*. Deep basins (threshold A) are reliable
# but too few. Shallow ones (threshold B) are added where a region has no marker, or where its
# perimeter shows it to be a cluster. Of two markers that lie close together the smaller goes. The
# watershed then floods each region from its markers.

# %%
markers = watershed.find_markers(preprocessed, regions)
by_watershed = watershed.split_clusters(regions, markers, pixels.shape)

# %% tags=["hide-input"]
step.show(
    plot_markers(pixels, field.pixel_size_um, markers, by_watershed),
    "markers",
    f"From markers to cells. The watershed ends with {by_watershed.max()} objects here, before "
    "those at the border are cleared.",
    report=p.method == "watershed",
)

# %% [markdown]
# The paper gives these stages but few of their values, so the values here are ours. Three stages
# differ from it. The halo is peeled off each region, since its outer slope is an edge too. Basins
# are deepened towards the middle of a region, which puts cuts at its necks. And the border is
# cleared last, cell by cell, so that a cluster is not lost for one cell that touches the frame. Those
# cells stay in the saved masks: they are counted, and never measured.
#
# ## The network
#
# The network predicts, for each pixel, whether it lies in a cell and in which direction that cell's
# centre is, an idea from Cellpose {cite:p}`stringer2021`. Every pixel then follows these directions,
# and pixels that arrive at the same place are one cell. Two cells that touch are told apart because
# their pixels head different ways, even where no edge shows between them. A sliver at
# the frame, a small fraction of a typical cell, cannot be told from debris and is left out. The
# {doc}`model card </book/model-card>` says what it learnt from and where it fails.

# %%
model = segmenter.model
maps = network.predict_maps(network.working_image(pixels, scale_um), model)
by_network = flows.cells_from_maps(maps, pixels.shape, model.thresholds)

# %% tags=["hide-input"]
step.show(
    plot_maps(pixels, field.pixel_size_um, maps, by_network),
    "network",
    f"The network finds {by_network.max()} cells in the same area. In the middle panel the hue is "
    "the direction and the brightness is the network's certainty.",
    report=False,
)

# %% [markdown]
# ## Every field, and a second opinion
#
# Each field is now segmented by the chosen `method`. Its mask goes to `masks/`, an ImageJ ROI set to
# `rois/`, and a picture with numbered outlines to `overlays/`. The two methods work in different
# ways, so their agreement is a check that needs no truth.

# %%
batch = segment_study(step, fields, segmenter)
cells = mark_excluded(step, batch.cells)
tell.tell_counts(step, cells, fields, segmenter, batch.corrected)
tell.tell_agreement(step, batch.agreement)

# %% tags=["hide-input"]
step.show(
    plot_side_by_side(batch.sample[:3]),
    "both_methods",
    "The same fields by the network (left) and by the watershed (right).",
)

# %% [markdown]
# ## How close is each method to the truth?
#
# With true masks, a cell counts as *found* if one object overlaps it by more than half of their
# joint area. Sensitivity is the share of true cells that are found, precision the share of objects
# that are such cells, and F1 balances the two. Dice, from 0 to 1, is how well the found outlines
# fit. Cells within 2 px of the frame are ignored.
#
# The paper counts more leniently: a cluster is right if it holds the right *number* of objects,
# wherever the cuts fall. Both counts are shown. The example flatters the network, which learnt from
# simulated fields too; {doc}`scores on real images </book/figures/phase-segmentation>` are lower.

# %%
scores, has_truth = batch.scores, not batch.scores.empty
if has_truth:
    step.heading("Against the true masks")
    step.save_table("scores.csv", scores)
    step.show(
        plot_side_by_side(batch.sample[-2:], errors=True),
        "errors",
        "Errors of both methods. A merged pair shows as one false object over two missed cells.",
    )
    strict, lenient = tell.pooled_tables(scores)
    step.show_table(strict, "All cells pooled, matched one to one.")
    step.show_table(lenient, "All cells pooled, by the paper's count.")
else:
    step.say("There are no true masks to score against. Give some as mask_path.", report=False)

# %% [markdown]
# Cells of one image share its focus and its crowding, so the image is the unit of a fair test. As
# the paper did with its U-Net, a paired *t* test compares the two methods image by image.

# %%
if has_truth:
    of = {name: rows.set_index("image") for name, rows in scores.groupby("method")}
    step.show(
        plot_paired_scores(scores),
        "paired",
        "Each grey line is an image, and the black one the mean.",
    )
    step.show_table(tell.per_image_table(scores), "Mean ± SD over images.")
    tell.tell_paired(step, paired_test(of["network"], of["watershed"]))

# %% [markdown]
# Two kinds of unevenness would distort a study. If crowded fields are segmented worse, a growing
# culture seems to change; Welch's test compares the sparser half of the images with the denser half.
# And if one class of cells is lost more often than another, the class shares are biased before any
# classifier has seen them.

# %%
if has_truth:
    scored = "watershed" if p.method == "watershed" else "network"
    sparser, denser = tell.by_density(of[scored])
    tell.tell_density(step, welch_test(sparser, denser), scored)

    classes_path = step.folder / TRUE_CELLS if step.simulated else p.true_classes_path
    true_cells = tell.with_true_classes(step, batch.true_cells, fields, classes_path)
    step.save_table("true_cells.csv", true_cells)
    tell.tell_classes(step, true_cells, scored)

# %% [markdown]
# ## Are the fields fit to use?
#
# Blank, saturated, blurred and confluent fields are flagged. They are not dropped for you: name any
# that should go in `exclude`.

# %%
quality = report_quality(step, fields, cells)

# %% [markdown]
# ## Where it fails
#
# Both methods trust the scale. Here a simulated field is segmented with its true pixel size, and
# with one that is four times too large, as when a file keeps the calibration of another objective.

# %%
trial = simulate_field(p.seed, cell_count=12, shape=(260, 320))
outcomes = {
    f"{size:g} µm per pixel": segment_phase(trial.pixels, pixel_size_um=size) for size in (1, 4)
}
right, wrong = (score([trial.labels], [labels])["f1"] for labels in outcomes.values())

# %% tags=["hide-input"]
step.show(
    plot_side_by_side(
        [Segmented("Simulated", trial.pixels, 1.0, outcomes, trial.labels)], errors=True
    ),
    "wrong_scale",
    f"The network's F1 is {right:.2f} with the right pixel size and {wrong:.2f} with the wrong one.",
    report=False,
)

# %% [markdown]
# Confluent sheets, cells that cross each other and unfamiliar optics are the other common failures.
# For those, correct a few masks and {doc}`teach the network <train_segmenter>`.
#
# ## On your own data
#
# Lay the photos out as `culture/day/image`, or list them in a sample sheet.
#
# ```bash
# cellnb run segment_phase -p input_path my-photos -p output_dir results
# ```
#
# Add `-p pixel_size_um 0.64` if the files do not record it, and `-p method watershed` for the paper's
# method. Masks that you drew yourself can be the truth to score against, or can stand in for the
# segmentation:
#
# ```bash
# cellnb run segment_phase -p input_path my-photos -p mask_path my-photo-masks -p output_dir results
# cellnb run segment_phase -p input_path my-photos -p mask_path my-photo-masks -p method masks -p output_dir results
# ```
#
# To correct a field, edit its file in `masks/` (napari, Fiji) or in `rois/` (Fiji's ROI Manager) and
# save it under the same name. Later notebooks use your version, and a rerun keeps it.

# %% tags=["hide-input"]
step.finish()
