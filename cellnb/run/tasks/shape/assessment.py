"""The part of assess_culture that applies a shape study's classifier."""

import pandas as pd

from cellnb.errors import InputError
from cellnb.run.sections import read_section
from cellnb.run.step import Step
from cellnb.run.tasks.exclusions import mark_excluded
from cellnb.run.tasks.shape.comparison import load_cells
from cellnb.run.tasks.shape.comparison_report import MOST_SENTENCES
from cellnb.supercell.classifier import Classifier
from cellnb.supercell.wording import listed


def new_shape_cells(step: Step, classifier: Classifier) -> pd.DataFrame:
    """Read the new cells, and refuse them if they were outlined or measured in another way."""
    cells = load_cells(step, [])
    for notebook in ("segment_fluorescence", "measure_shapes"):
        folder = step.earlier(notebook)
        used = section.parameters if folder and (section := read_section(folder)) else {}
        for name, trained in classifier.measured_with.items():
            if used.get(name, trained) != trained:
                raise InputError(
                    f"These cells were measured with {name} {used[name]}, and the classifier's "
                    f"with {trained}. Give the images to culture-check, which matches them."
                )
    listing = step.parameters.exclude or step.parameters.exclude_path
    return mark_excluded(step, cells) if listing else cells


def tell_calls(step: Step, classifier: Classifier, samples: pd.DataFrame, left_out: int) -> None:
    """Put each sample's call on top of the report, with what limits it."""
    a, b = classifier.a.name, classifier.b.name
    step.say(
        f"The classifier tells '{a}' from '{b}' by {listed(classifier.metrics)}. It was right for "
        f"{classifier.held_out_accuracy:.0%} of held-out supercells of "
        f"{classifier.supercell_size} cells. {left_out:,} new cell(s) were excluded or incomplete."
    )
    if classifier.verdict != "different":
        why = "was inconclusive" if classifier.verdict == "inconclusive" else "had no replicates"
        step.flag(f"The study behind this classifier {why}: it may tell only its own wells apart.")
    for row in samples.head(MOST_SENTENCES).to_dict("records"):
        name = f"{row['sample']} ({row['cells']:,} cells)"
        chance = "over 99%" if row["probability"] > 0.99 else f"{row['probability']:.0%}"
        if row["resembles_neither"]:
            step.answer(f"{name} resembles neither '{a}' nor '{b}'. It is nearer '{row['call']}'.")
        elif row["clear"]:
            step.answer(f"{name} is like '{row['call']}' (probability {chance}).")
        else:
            step.answer(f"{name} leans to '{row['call']}' (probability {chance}): no clear call.")
    if strange := int(samples["resembles_neither"].sum()):
        step.flag(f"{strange} sample(s) resemble neither class. Check their outlines and units.")
    step.show_table(samples, "The calls. A score is in z-scores, with its 95% interval.")
