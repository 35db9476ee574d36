"""Opening the outline editor on a notebook's masks, least trusted first."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from IPython.display import display

from cellnb.io.tables import read_table
from cellnb.plot.images import KEPT
from cellnb.plot.overlay import numbered_overlay
from cellnb.report.blocks import Block
from cellnb.run.catalogue import reads_cultures
from cellnb.run.corrections import mask_files
from cellnb.run.masks import left_out_file
from cellnb.run.parameters.cells import is_attended
from cellnb.run.step import Step
from cellnb.study.correcting import SavedMask
from cellnb.study.fields import Field, Source
from cellnb.study.shapes import MaskedField


def review_outlines(step: Step, fields: Sequence[Field], cells: pd.DataFrame) -> None:
    """Show the outline editor, which never waits. In an unattended run, show its first field.

    Parameters
    ----------
    step
        That of a notebook which has saved its masks and reported their quality.
    fields
        From `step.masks.save`.
    cells
        A row for every object: `image`, `label` and why it is `excluded`.
    """
    doubts, is_dark = _doubts(step, fields), not reads_cultures(step.notebook)
    by_name = {field.name: field for field in fields}
    if not is_attended():
        caption = (
            "The field that is trusted least. In JupyterLab, you can correct its outlines here."
        )
        picture = numbered_overlay(by_name[next(iter(doubts))], [] if is_dark else None, KEPT)
        display(Block(kind="figure", text=caption, picture=picture))
        return
    from cellnb.widgets.outlines import OutlineEditor, Page

    pages, excluded = [], dict(iter(cells[cells["excluded"] != ""].groupby("image")))
    for name, doubt in doubts.items():
        field, rows = by_name[name], excluded.get(name, cells[:0])
        mask = SavedMask(
            step.folder.resolve() / mask_files(name)[0],
            partial(step.masks.in_force, field),
            partial(step.masks.restore, field),
        )
        file = step.folder / left_out_file(name)
        left_out = Source(file, "") if step.has_written(left_out_file(name)) else None
        reasons = dict(zip(rows["label"].tolist(), rows["excluded"], strict=True))
        outside = MaskedField(name, field.path, "", left_out=left_out).read_left_out
        pages.append(Page(mask, doubt, reasons, outside))
    display(OutlineEditor(pages, is_dark=is_dark))


def _doubts(step: Step, fields: Sequence[Field]) -> dict[str, str]:
    """Say what speaks against each field, worst first. Ties fall in no order of condition."""
    table = read_table(step.folder / "quality.csv", text_columns=["flags"]).set_index("image")
    table = table.reindex([field.name for field in fields], columns=["outline_trust", "flags"])
    table["unflagged"] = -table["flags"].str.count("[^,]+")
    table["lot"] = pd.util.hash_array(table.index.to_numpy(object))
    return {
        name: (f"Trust {trust:.2f}. " if pd.notna(trust) else "") + (flags and f"Flagged: {flags}.")
        for name, trust, flags, *_ in table.sort_values(
            ["outline_trust", "unflagged", "lot"]
        ).itertuples()
    }
