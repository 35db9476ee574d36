"""One rater's sitting at the gallery: what comes next, what is saved, and what can be undone."""

import getpass
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from cellnb.phenotype.queue import LabelQueue
from cellnb.phenotype.raters import CELL
from cellnb.run.step import Step
from cellnb.run.tasks.phenotype.close_ups import some_cells
from cellnb.run.tasks.phenotype.label_file import LABELLED, append_label, remove_label
from cellnb.run.tasks.phenotype.labels import MARKED_BAD, Labels, gallery_file
from cellnb.run.tasks.phenotype.measuring import Measurements

MOST_OFFERED = 20_000


class Sitting:
    """Offers one cell at a time, and saves each decision before it offers the next.

    `cells` has `image`, `label`, `fingerprint`, `x`, `y` and `pixel_count`, in the queue's order.
    `earlier` holds the rater's rows of the file, by the position of their cells, oldest first.
    """

    def __init__(
        self,
        path: Path,
        cells: pd.DataFrame,
        queue: LabelQueue,
        *,
        classes: list[str],
        rater: str,
        earlier: dict[int, dict[str, Any]],
    ) -> None:
        self.path, self.cells, self.classes, self.rater = path, cells, classes, rater
        self._queue, self.done = queue, dict(earlier)
        self.current = self._next()

    def _next(self) -> tuple[int, str] | None:
        known = {at: row["phenotype"] for at, row in self.done.items() if row["phenotype"]}
        return self._queue.next(self.done, known)

    @property
    def counts(self) -> Counter[str]:
        """How many cells this rater has given each class, skipped, or marked as a bad outline."""
        return Counter(row["phenotype"] or row["status"] for row in self.done.values())

    def record(self, phenotype: str = "", status: str = LABELLED) -> None:
        """Save a decision about the current cell, and move on."""
        if self.current is None:
            return
        position, drawn = self.current
        row = self.cells.iloc[position].to_dict() | {
            "phenotype": phenotype,
            "status": status,
            "rater": self.rater,
            "drawn": drawn,
            "saved": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        append_label(self.path, row)
        self.done[position] = row
        self.current = self._next()

    def undo(self) -> None:
        """Take the last decision out of the file, and offer its cell again."""
        if self.done:
            position, row = next(reversed(self.done.items()))
            remove_label(self.path, row)
            del self.done[position]
            self.current = position, row["drawn"]


def start_sitting(step: Step, measured: Measurements, labels: Labels) -> Sitting:
    """Prepare the gallery for the `rater`, who resumes after the cells that they have seen."""
    p = step.parameters
    rater = " ".join((p.rater or getpass.getuser()).split())
    usable = labels.cells[labels.cells["excluded"].isin(["", MARKED_BAD])]
    offered = some_cells(usable, MOST_OFFERED, seed=p.seed).sort_index()
    columns = [name for name in measured.columns if "_a" not in name[-5:] or "_d2_" in name]
    queue = LabelQueue(
        measured.with_features(offered, columns),
        columns,
        uncertain_share=p.uncertain_share,
        seed=p.seed,
    )
    cells = offered[[*CELL, "x", "y", "pixel_count"]].merge(
        measured.images[["image", "fingerprint"]]
    )
    rows = labels.rows
    own = rows[(rows["rater"].str.casefold() == rater.casefold()) & ~rows["is_imported"]]
    positions = pd.MultiIndex.from_frame(cells[CELL]).get_indexer(
        pd.MultiIndex.from_frame(own[CELL])
    )
    earlier = {
        at: row for at, row in zip(positions, own.to_dict("records"), strict=True) if at >= 0
    }
    return Sitting(
        gallery_file(p.output_dir).resolve(),
        cells,
        queue,
        classes=labels.classes,
        rater=own["rater"].iloc[0] if len(own) else rater,
        earlier=earlier,
    )
