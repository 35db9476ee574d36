"""Parameters of phase-contrast segmentation."""

from pathlib import Path
from typing import Literal

from cellnb.run.parameters.declaring import Group, declare


class Phase(Group):
    """Segmenting phase contrast."""

    method: Literal["network", "watershed", "masks"] = declare(
        "network", "How cells are found: network, watershed, or masks to use your own as they are"
    )
    cell_diameter_px: float | None = declare(
        None, "Width of a disc with a typical cell's area. None: the pixel size, or an estimate",
        unit="px", ge=4, le=2000,
    )  # fmt: skip
    segmenter_path: Path | None = declare(
        None, "A network that train_segmenter wrote. None: the shipped one"
    )
    mask_path: Path | None = declare(
        None, "Folder of your own masks or ROI sets, named like their images"
    )
    true_classes_path: Path | None = declare(
        None, "Table of the true cells' image, label and class, to score each class apart"
    )
    training_steps: int | None = declare(
        None, "Length of fine-tuning. None: 1800 steps, or 100 for the example", ge=1, le=100_000
    )
    all_cells_outlined: bool | None = declare(
        None, "Whether the training masks hold every cell. None: judge each field"
    )
