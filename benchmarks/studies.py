"""The public images as studies of a chosen size."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import real_data

MEF_PIXEL_UM = 0.5789


def mef(count: int = 24) -> pd.DataFrame:
    """Return a sample sheet of actin images, from both conditions in turn."""
    files = sorted((real_data() / "mef" / "images").resolve().glob("*/*.tif"))
    sheet = pd.DataFrame({"file": files, "condition": [file.parent.name for file in files]})
    return _in_turn(sheet, "condition", count)


def usiigaci(count: int = 28) -> pd.DataFrame:
    """Return a sample sheet of the train fields, flat and spindle-shaped cells in turn."""
    fields = pd.read_csv(Path(__file__).parents[1] / "data" / "usiigaci_fields.csv")
    fields = fields[fields["split"] == "train"]
    photos = (real_data() / "usiigaci" / "images").resolve()
    sheet = fields.assign(
        file=[photos / f"{name}.tif" for name in fields.iloc[:, 0]],
        phenotype=np.where(fields["population"] == "A", "flat", "spindle"),
    )
    return _in_turn(sheet[["file", "field_group", "phenotype"]], "phenotype", count)


def _in_turn(sheet: pd.DataFrame, column: str, count: int) -> pd.DataFrame:
    return sheet.groupby(column).head(count // 2) if count < len(sheet) else sheet


def saved(table: pd.DataFrame, path: Path) -> Path:
    """Write a sheet or a table of cells."""
    table.to_csv(path, index=False)
    return path
