"""The simulated phase-contrast studies, written to disk as a user's would be."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import tifffile

from cellnb.io.masks import write_mask
from cellnb.run.step import Step
from cellnb.simulate.phase import SimulatedField, example_fields

SHEET = "example/samples.csv"
TRUE_CELLS = "example/true_cells.csv"


def write_fields(step: Step, fields: Iterable[tuple[dict[str, str], SimulatedField]]) -> Path:
    """Write images, true masks and true classes, and return their sample sheet.

    Each field comes with its row of the sheet, in which `image` is its name.
    """
    rows, cells = [], []
    for row, field in fields:
        files = {"file": f"images/{row['image']}.tif", "mask": f"masks/{row['image']}.tif"}
        with step.writing(f"example/{files['file']}") as path:
            tifffile.imwrite(path, field.pixels)
        with step.writing(f"example/{files['mask']}") as path:
            write_mask(field.labels, path)
        rows.append(files | row | {"pixel_size_um": field.pixel_size_um})
        cells.append(field.cells.assign(image=row["image"]))
    step.save_table(TRUE_CELLS, pd.concat(cells)[["image", *cells[0].columns[:-1]]])
    return step.save_table(SHEET, pd.DataFrame(rows).drop(columns="image"))


def write_example(step: Step) -> Path:
    """Write the example culture, and return its sample sheet."""
    return write_fields(
        step,
        (
            ({"image": each.name, "culture": each.culture, "day": str(each.day)}, each.render())
            for each in example_fields(step.parameters.seed)
        ),
    )
