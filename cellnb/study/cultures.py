"""A study's phase-contrast cells: how they were outlined, and what was measured on them."""

import base64
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic

from cellnb.errors import InputError
from cellnb.geometry.normalise import WORKING_PIXEL_UM
from cellnb.io.columns import as_text, optional_column
from cellnb.io.headers import REPLICATES, TREATMENTS
from cellnb.phenotype.model import MeasurementSettings, PhenotypeModel
from cellnb.records import Definition
from cellnb.segment.segmenter import Segmenter
from cellnb.stats.flasks import CLOCKS
from cellnb.study.field_table import factor_table
from cellnb.study.fields import Field, fingerprint
from cellnb.wording import Remarks

WRONGLY_DETECTED = "matches no true cell"
MOST_COARSER = 1.3  # pixels this much wider than a model's have lost texture that it relies on
_NO_FEATURES = ["label", "x", "y", "pixel_count", "frame_weight"]
_FACTORS = (*TREATMENTS, *REPLICATES, "passage", *CLOCKS, "field_group")
_NO_FACTORS = (  # texts that cellnb's own tables hold
    *("image", "export", "unit", "excluded", "flags", "phenotype", "drawn", "confidence", "role"),
    *("classifier", "call", "unlike_training"),
)


@dataclass(frozen=True)
class SegmentedFields:
    """Fields that each have a mask, and how the masks were made.

    `wrong` lists, by `image` and `label`, the objects that true masks show to be no single cell.
    `folder` is the notebook's folder that they were taken from, if any.
    """

    fields: list[Field]
    segmenter: Segmenter = field(default_factory=lambda: Segmenter(method="masks"))
    wrong: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"image": [], "label": []}))
    folder: Path | None = None

    @property
    def pixel_sizes(self) -> list[float]:
        """Each field's pixel size in µm, real or implied by the size of its cells."""
        return [each.pixel_size_um or self.segmenter.scale_um(None) for each in self.fields]

    @property
    def grid_um(self) -> float:
        """The one pixel size on which the brightness and texture of all fields are measured."""
        return max(WORKING_PIXEL_UM, *self.pixel_sizes)


def describe_image(field: Field) -> dict[str, Any]:
    """Return a field's `field_group`, `field_area`, `outline_trust` and `fingerprint`."""
    pixels = field.read_image()
    return {
        "field_group": field.group,
        "field_area": field.read_view().sum() * (field.pixel_size_um or 1) ** 2,
        "outline_trust": field.outline_trust,
        "fingerprint": f"px-{fingerprint(pixels)[:16]}",  # the prefix keeps it text in Excel
    }


class Measurements:
    """The cells of a study. Their hundreds of features stay on disk until some are asked for.

    `images` has a row per field, with its factors and what `describe_image` gives. `cells` has a
    row per cell, with those of its image, its place and why it is `excluded`. `columns` names the
    features: every other column of numbers in the fields' `tables`.
    """

    def __init__(
        self,
        study: SegmentedFields,
        tables: Sequence[pd.DataFrame],
        about: Iterable[dict[str, Any]],
    ) -> None:
        self.study, self._tables = study, tables
        self.images = factor_table(study.fields).fillna("").assign(**pd.DataFrame(about))
        parts, features = [], dict[str, None]()
        for each, table in zip(study.fields, tables, strict=True):
            if missing := [
                name for name in [*_NO_FEATURES, "excluded", "area"] if name not in table
            ]:
                raise InputError(
                    f"measure_field must keep the column '{missing[0]}' of measure_phase."
                )
            numbers = [name for name, kind in table.dtypes.items() if kind.kind in "fiub"]
            numbers = [name for name in numbers if name not in _NO_FEATURES]
            if len(table) or not features:
                features |= dict.fromkeys(numbers)
            parts.append(table.drop(columns=set(numbers) - {"area"}).assign(image=each.name))
        self.columns = list(features)
        own = pd.concat(parts, ignore_index=True)
        factors = self.images.drop(columns=own.columns.drop("image"), errors="ignore")
        cells = factors.drop(columns="fingerprint").merge(own, on="image", how="right")
        keys = pd.MultiIndex.from_frame(cells[["image", "label"]])
        is_wrong = keys.isin(pd.MultiIndex.from_frame(study.wrong[["image", "label"]]))
        cells.loc[is_wrong & (cells["excluded"] == ""), "excluded"] = WRONGLY_DETECTED
        self.cells, self._rows_of = cells, cells.groupby("image").indices

    def with_features(self, cells: pd.DataFrame, columns: list[str] | None = None) -> pd.DataFrame:
        """Add feature columns, by default all, to rows that have the index of `self.cells`."""
        columns = list(dict.fromkeys(columns or self.columns))
        if len(cells) and len(missing := pd.Index(columns).difference(self.columns)):
            raise InputError(
                f"The model needs '{missing[0]}', which measure_field does not give. Give a table "
                "of cells that has it."
            )
        asked = cells.groupby("image").indices
        values = np.empty((len(cells), len(columns)), np.float32)
        for number, each in enumerate(self.study.fields):
            if each.name in asked:
                rows = cells.index[asked[each.name]] - self._rows_of[each.name][0]
                table = self._tables[number].reindex(columns=columns)
                values[asked[each.name]] = table.to_numpy(np.float32, na_value=np.nan)[rows]
        features = pd.DataFrame(values, cells.index, columns, copy=False)
        return cells.drop(columns=columns, errors="ignore").join(features)

    def settings(
        self, labelled: Collection[str], definitions: Mapping[str, Definition], *, simulated: bool
    ) -> MeasurementSettings:
        """Record, for a model, how these cells were outlined and measured.

        `labelled` names the images that it learns from. The network goes along even if it is the
        shipped one, so that an update changes no result.
        """
        segmenter, network = self.study.segmenter, None
        if segmenter.method == "network":
            if segmenter.model.sha256 != segmenter.network_sha256:
                raise InputError(
                    "The network has changed since it outlined the cells. Run segment_phase again."
                )
            network = base64.b64encode(segmenter.model.content).decode()
        sizes = [each.pixel_size_um for each in self.study.fields if each.pixel_size_um]
        return MeasurementSettings(
            simulated=simulated,
            unit="um" if sizes else "px",
            pixel_size_um=np.median(sizes) if sizes else None,
            grid_um=self.study.grid_um,
            segmentation=segmenter.model_dump(),
            network=network,
            fingerprints=list(self.images["fingerprint"][self.images["image"].isin(labelled)]),
            definitions=dict(definitions),
        )


def recorded_segmenter(recorded: MeasurementSettings) -> Segmenter:
    """Return the segmenter that outlined a model's training cells, checked against its hash."""
    try:
        network = base64.b64decode(recorded.network) if recorded.network else None
        apart = {"network": network, "reference_um": recorded.pixel_size_um}
        segmenter = Segmenter.model_validate(recorded.segmentation | apart)
    except (pydantic.ValidationError, ValueError) as error:
        raise InputError(
            "The model's segmentation settings are damaged. Train it again."
        ) from error
    if segmenter.method == "network" and segmenter.model.sha256 != segmenter.network_sha256:
        raise InputError("The network in the model does not match its hash. Train it again.")
    return segmenter


def require_scale(fields: Sequence[Field], model: PhenotypeModel) -> None:
    """Refuse images whose pixels a model cannot be applied to."""
    model.require_unit("um" if fields[0].pixel_size_um else "px")
    coarsest, grid = max(each.pixel_size_um or 0 for each in fields), model.measurement.grid_um
    if coarsest > MOST_COARSER * grid:
        raise InputError(
            f"These images have pixels of {coarsest:.3g} µm, and the model relies on texture at "
            f"{grid:.3g} µm. Check pixel_size_um, or train a model at this magnification."
        )


def as_measured(
    table: pd.DataFrame, features: Sequence[str], path: Path, remarks: Remarks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give a user's table the columns of `Measurements`, and return its cells and its images."""
    names = ["unit", "image", "label", "excluded", "frame_weight", "field_area", "area", *_FACTORS]
    names += ["outline_trust"]
    table = table.rename(columns={optional_column(table, n): n for n in [*names, *features]})
    if "unit" not in table:
        raise InputError(
            f"{path} has no column 'unit', so its sizes cannot be compared with the model's. Add "
            "it, with um or px in every row."
        )
    if "frame_weight" not in table:
        remarks.flags.append(
            "The table has no frame_weight, so large cells lost at the frame are not made up for."
        )
    factors = [name for name in _FACTORS if name in table]
    if "image" in table:  # any other text that describes whole images is a factor too
        texts = [n for n in table.select_dtypes("str") if n.lower() not in (*factors, *_NO_FACTORS)]
        counts = table.groupby(["image", *factors], dropna=False)[texts].nunique()
        factors += [n for n in texts if counts[n].max() == 1 and table[n].nunique() < len(counts)]
    defaults: dict[str, Any] = {
        "image": "table",
        "label": np.arange(1, len(table) + 1),
        "excluded": "",
    }
    defaults |= {"frame_weight": 1.0, "field_area": np.nan, "area": np.nan}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    table = table.assign(**{name: as_text(table[name]) for name in ["image", "excluded", *factors]})
    table["unit"] = as_text(table["unit"]).str.lower().replace(["µm", "μm"], "um")
    table["frame_weight"] = table["frame_weight"].fillna(1.0)
    # Image names may restart in each culture or export.
    places = [name for name in ("export", *factors) if name in table and name != "field_group"]
    if table.drop_duplicates(["image", *places])["image"].duplicated().any():
        table["image"] = table[[*places, "image"]].agg("/".join, axis=1)
    images = table.drop_duplicates("image").filter(
        ["image", "field_area", "outline_trust", *factors]
    )
    return table, images
