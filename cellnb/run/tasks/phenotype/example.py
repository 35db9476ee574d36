"""The simulated raters, model and new cultures of the phenotype chapters."""

from collections.abc import Iterator

import pandas as pd

from cellnb.io.masks import read_mask
from cellnb.io.tables import read_table
from cellnb.run.step import Step
from cellnb.run.tasks.phase.example import TRUE_CELLS
from cellnb.run.tasks.phenotype.measuring import Measurements
from cellnb.simulate.phase import CLASSES, SimulatedField, simulate_field
from cellnb.simulate.phenotypes import simulate_raters

NEW_SHARES = {"steady": (0.8, 0.8, 0.8), "ageing": (0.85, 0.5, 0.15)}
NEW_PASSAGES = (2, 5, 8)
_FIELDS_PER_DISH = 3


def simulated_labels(step: Step, measured: Measurements) -> pd.DataFrame:
    """Let simulated raters label each object by the true cell that lies under it."""
    example = measured.study.fields[0].path.parents[1]
    truth = read_table(example.parent / TRUE_CELLS)[["image", "label", "spindle_score"]]
    cells = measured.cells[["image", "x", "y", "pixel_count"]].assign(label=0)
    for name, own in cells.groupby("image"):
        true_mask = read_mask(example / "masks" / f"{name}.tif")
        cells.loc[own.index, "label"] = true_mask[own["y"], own["x"]]
    return simulate_raters(cells.merge(truth), seed=step.parameters.seed)


def new_cultures(seed: int) -> Iterator[tuple[dict[str, str], SimulatedField]]:
    """Yield, for `write_fields`, two cultures over three passages, one of which loses RS cells."""
    for number, (culture, shares) in enumerate(NEW_SHARES.items()):
        for passage, share in zip(NEW_PASSAGES, shares, strict=True):
            for field in range(1, _FIELDS_PER_DISH + 1):
                row = {"culture": culture, "passage": str(passage)}
                yield (
                    row | {"image": f"{culture}_p{passage}_f{field}"},
                    simulate_field(
                        [seed, 7, number, passage, field], cell_count=42, rs_share=share
                    ),
                )


def true_shares(classes: list[str]) -> pd.DataFrame | None:
    """Return the shares that the new cultures were drawn with; None for other classes."""
    if classes != list(CLASSES):
        return None
    rows = [
        (culture, str(passage), share)
        for culture, shares in NEW_SHARES.items()
        for passage, share in zip(NEW_PASSAGES, shares, strict=True)
    ]
    return pd.DataFrame(rows, columns=["culture", "passage", "true_share"])
