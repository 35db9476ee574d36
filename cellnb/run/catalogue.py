"""The notebooks and workflows that there are."""

from pathlib import Path

# In the order of the report's sections. A notebook builds only on those before it.
NOTEBOOKS = {
    "segment_fluorescence": "Cell outlines",
    "measure_shapes": "Shape metrics",
    "select_features": "Choice of metrics",
    "supercell_svm": "Comparison of conditions",
    "subsampling_validation": "Cells and replicates needed",
    "segment_phase": "Cells in phase contrast",
    "train_segmenter": "Fine-tuned segmenter",
    "label_cells": "Labels",
    "classify_phenotypes": "Phenotype classifier",
    "assess_culture": "Assessment",
}

WORKFLOWS = {
    "shape-study": [
        "segment_fluorescence",
        "measure_shapes",
        "select_features",
        "supercell_svm",
        "subsampling_validation",
    ],
    "phase-study": ["segment_phase", "label_cells", "classify_phenotypes"],
    "culture-check": ["assess_culture"],
}

# Whose answers lead the report; the others follow in the order above.
LEADING_ANSWERS = [
    "assess_culture",
    "supercell_svm",
    "subsampling_validation",
    "classify_phenotypes",
]


def notebook_folder() -> Path:
    """Find the notebooks: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    packaged = package / "notebooks"
    return packaged if packaged.is_dir() else package.parent / "notebooks"
