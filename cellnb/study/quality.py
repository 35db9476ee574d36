"""Counts of the cells found, kept and dropped, and what makes a field unfit to use."""

from collections.abc import Sequence

import pandas as pd

from cellnb.io.columns import optional_column
from cellnb.measure.quality import field_flags
from cellnb.segment.trust import TRUSTED
from cellnb.study.field_table import QUALITY_COLUMNS, factor_table
from cellnb.study.fields import Field


def count_cells(cells: pd.DataFrame, images: pd.DataFrame | None = None) -> pd.DataFrame:
    """Count each image's cells: `found`, `kept`, `dropped`, and a column for each reason.

    `cells` has `image`, `condition` and `excluded`. `images` may include some without cells.
    """
    images = cells[["image", "condition"]].drop_duplicates() if images is None else images
    reasons = pd.crosstab(cells["image"], cells["excluded"]).reindex(images["image"], fill_value=0)
    found, kept = reasons.sum(axis=1).astype(int), reasons.get("", 0)
    counts = pd.DataFrame({"found": found, "kept": kept, "dropped": found - kept})
    return images.join(counts.join(reasons.drop(columns="", errors="ignore")), on="image")


def quality_table(
    fields: Sequence[Field],
    cells: pd.DataFrame,
    measured: pd.DataFrame,
    covered: Sequence[float],
    condition_column: str | None,
) -> pd.DataFrame:
    """Return a row per image: its counts, its measures in fields.csv, and its `flags`."""
    factors = factor_table(fields)
    grouping = optional_column(factors, condition_column or "", "condition")
    images = pd.DataFrame({"image": factors["image"], "condition": factors[grouping]})
    counts = count_cells(images.merge(cells[["image", "label", "excluded"]]), images)
    measures = measured.set_index("image").reindex(columns=["pixel_size_um", *QUALITY_COLUMNS])
    table = counts.join(measures, on="image").assign(covered=list(covered))
    flags = field_flags(table)
    if any(field.trust is not None for field in fields):
        table["outline_trust"] = [field.outline_trust for field in fields]
        flags["untrusted"] = (table["outline_trust"] < TRUSTED) & ~flags["blank"]
    flags["no cells"] = (table["found"] == 0) & ~flags["blank"]
    return table.assign(flags=[", ".join(flags.columns[row]) for row in flags.to_numpy()])
