"""What the culture study's notebooks read: segmented photos, labels, and a saved model.

The classifiers' libraries are slow to import, so they wait until a method needs them.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cellnb.errors import InputError
from cellnb.io.masks import IN_PROGRESS
from cellnb.io.tables import read_table
from cellnb.limits import MAX_TRAINING_FIELDS
from cellnb.run.inputs.fields import FieldInput
from cellnb.run.ledger import Ledger
from cellnb.run.masks import MATCHES_FILE, SEGMENTER_FILE, mask_files, saved_segmenter
from cellnb.run.models import MODEL_FILE, find_phenotype_model
from cellnb.run.sections import require_current
from cellnb.run.sharing import matches
from cellnb.study.exports import read_cells
from cellnb.study.field_table import FIELDS_FILE, with_findings
from cellnb.study.fields import Field
from cellnb.study.kinds import input_kind
from cellnb.study.label_file import LABELS_FILE
from cellnb.study.objects import with_true_classes
from cellnb.wording import Remarks, some_of

if TYPE_CHECKING:
    from cellnb.phenotype.model import PhenotypeModel
    from cellnb.segment.segmenter import Segmenter
    from cellnb.study.cultures import Measurements, SegmentedFields
    from cellnb.study.labels import Labels

PHOTOS_FILE = "photos.csv"
PHOTO_MEASURES = ["field_area", "confluence", "outline_trust"]


class CultureInput(FieldInput):
    """The photos of `input_path` with their masks and labels, and the model in `model_path`."""

    def segmented(self) -> "SegmentedFields":
        """Find the cells in an earlier run, in images with their masks, or in the example."""
        from cellnb.segment.segmenter import Segmenter
        from cellnb.study.cultures import SegmentedFields

        if earlier := self._earlier_segmented():
            return earlier
        if not (masked := [field for field in self.fields() if field.mask]):
            raise InputError(
                f"The images in {self._step.input_path} have no masks. Run phase-study on them, "
                "which outlines the cells first, or give the folder of your masks as mask_path."
            )
        return SegmentedFields(self.oriented(masked, Segmenter(method="masks")))

    def oriented(self, fields: Sequence[Field], segmenter: "Segmenter") -> list[Field]:
        """Give each field its `bright_cells`, and refuse a pixel size that the cells belie.

        Parameters
        ----------
        fields
            From `fields`.
        segmenter
            The one that will outline them.
        """
        from cellnb.study import photos

        step, notes = self._step, []
        probes = list(step.map(photos.probe_field, fields, segmenter=segmenter))
        if segmenter.cell_diameter_px is None and segmenter.method != "masks":
            photos.require_likely_scale(fields, probes, segmenter)
        if segmenter.takes_dark_cells:
            fields = photos.with_polarity(fields, probes)
        if bright := [field.name for field in fields if field.bright_cells]:
            where = "all photos" if len(bright) == len(fields) else some_of(bright)
            notes.append(
                f"The cells are brighter than their rims in {where}, which are therefore outlined, "
                "measured and shown for labelling as negatives."
            )
        step.report("polarity", Remarks(notes))
        return self._recorded(fields)

    def scaled(self, fields: Sequence[Field], segmenter: "Segmenter") -> "Segmenter":
        """Give a segmenter one `cell_diameter_px` for all fields, if nothing else sets the scale.

        Parameters
        ----------
        fields, segmenter
            As for `oriented`.
        """
        from cellnb.study.photos import typical_diameter_px

        step, note = self._step, None
        if segmenter.cell_diameter_px is None and fields[0].pixel_size_um is None:
            (diameter,) = step.map(typical_diameter_px, [fields], segmenter=segmenter)
            segmenter = segmenter.model_copy(update={"cell_diameter_px": diameter})
            note = (
                f"With no pixel size, a typical cell was estimated to be {diameter:g} px across, "
                "for the whole study. If the outlines look wrong, set cell_diameter_px or "
                "pixel_size_um."
            )
        step.uses(*filter(None, [step.parameters.segmenter_path]))
        step.report("scale", note)
        return segmenter

    def judged(self, fields: Sequence[Field], segmenter: "Segmenter") -> list[Field]:
        """Give each field its `trust`, the F1 that its outlines are expected to reach.

        Parameters
        ----------
        fields
            Each with the mask that `segmenter` made. Your own masks are not judged.
        segmenter
            Its network gives the second opinion.
        """
        from cellnb.study.photos import judge_field

        if segmenter.method == "masks":
            return list(fields)
        trusts = self._step.map(judge_field, fields, segmenter=segmenter)
        return self._recorded([replace(f, trust=t) for f, t in zip(fields, trusts, strict=True)])

    def _recorded(self, fields: Sequence[Field]) -> list[Field]:
        step = self._step
        if step.has_written(FIELDS_FILE):
            file = step.folder / FIELDS_FILE
            table = read_table(file, text_columns=list(read_table(file, max_rows=1)))
            step.save(FIELDS_FILE, with_findings(table, fields))
        return list(fields)

    def _earlier_segmented(self) -> "SegmentedFields | None":
        from cellnb.study.cultures import SegmentedFields

        folders = filter(None, map(self._step.earlier, ["label_cells", "segment_phase"]))
        folder = next((folder for folder in folders if (folder / SEGMENTER_FILE).is_file()), None)
        if folder is None:
            return None
        wrong = pd.DataFrame({"image": [], "label": []})
        if (folder / MATCHES_FILE).is_file():
            wrong, ledger = (
                read_table(folder / MATCHES_FILE).query("true_label == 0"),
                Ledger.of(folder),
            )
            # A mask that the user corrected is as good as the truth.
            corrected = [n for n in set(wrong["image"]) if any(map(ledger.edited, mask_files(n)))]
            wrong = wrong[~wrong["image"].isin(corrected)]
        return SegmentedFields(self._earlier_fields(folder), saved_segmenter(folder), wrong, folder)

    def assessed(self) -> tuple[pd.DataFrame, pd.DataFrame] | tuple[None, None]:
        """Return the photos and the samples of an earlier `assess_culture`, if there was one."""
        folder = self._step.earlier("assess_culture")
        if folder is None or not (folder / PHOTOS_FILE).is_file():
            return None, None
        files = [folder / PHOTOS_FILE, folder / "cultures.csv"]
        self._step.uses(*files)
        texts = read_table(files[0], max_rows=1).columns.difference(PHOTO_MEASURES)
        photos, samples = (read_table(file, text_columns=[*texts, "needs"]) for file in files)
        return photos, samples

    def photos(self) -> tuple[list[Field], bool]:
        """Return the fields, and whether they have masks: the user's, or an earlier run's."""
        earlier = self._earlier_segmented()
        fields = earlier.fields if earlier else self.fields()
        masked = [field for field in fields if field.mask and self._step.input_path]
        return masked or fields, bool(masked)

    def training_fields(self) -> list[Field]:
        """Find the fields with the user's masks: from an earlier run, or else given.

        Of a run's masks, those count that are marked as fully checked, or that another program
        has corrected.
        """
        if folder := self._step.earlier("segment_phase"):
            fields = [f for f in self._earlier_fields(folder) if f.mask and f.mask.corrected]
            if unfinished := [field.name for field in fields if field.review == IN_PROGRESS]:
                note = f"Corrected but not fully checked, and so not used: {some_of(unfinished)}."
                self._step.report("unchecked", note)
            if fields := [field for field in fields if field.name not in unfinished]:
                return fields
            raise InputError(
                "No field is fully checked, and the network learns nothing from its own outlines. "
                "In segment_phase.ipynb, correct a few fields and mark them as fully checked. Or "
                "give images as input_path with mask_path."
            )
        if not (fields := [field for field in self.fields() if field.mask]):
            raise InputError("Training needs masks. Give their folder as mask_path.")
        if len(fields) > MAX_TRAINING_FIELDS:
            raise InputError(
                f"{len(fields):,} training fields are over the limit of {MAX_TRAINING_FIELDS}."
            )
        return fields

    def true_classes(self, true_cells: pd.DataFrame, fields: Sequence[Field]) -> pd.DataFrame:
        """Give each true cell a `class`: from `true_classes_path`, or else its image's condition.

        Parameters
        ----------
        true_cells
            With `image` and `label`.
        fields
            Those that the cells lie in.
        """
        from cellnb.simulate.studies import TRUE_CELLS

        step = self._step
        path = (
            step.parameters.true_classes_path
            if step.input_path
            else step.folder / "example" / TRUE_CELLS
        )
        step.uses(*filter(None, [path]))
        return with_true_classes(true_cells, fields, path)

    def measured(self, photos: "SegmentedFields", tables: Sequence[pd.DataFrame]) -> "Measurements":
        """Put the fields' tables together, with their factors and the user's exclusions.

        Parameters
        ----------
        photos
            From `segmented`.
        tables
            What `measure_field` returned for each of its fields.
        """
        from cellnb.study.cultures import Measurements, describe_image
        from cellnb.study.photos import cells_in_view, within_view

        measured = Measurements(photos, tables, self._step.map(describe_image, photos.fields))
        in_view = self._step.map(cells_in_view, photos.fields)
        measured.cells = self.exclude(within_view(measured.cells, in_view))
        return measured

    def labels(self, measured: "Measurements") -> "Labels":
        """Read the gallery's labels and any that the parameters name, and tie them to the cells.

        Parameters
        ----------
        measured
            From `measured`.
        """
        from cellnb.simulate.studies import raters_labels
        from cellnb.study.label_import import ANCHORS_FILE, LabelSource
        from cellnb.study.labels import gather_labels

        step, p = self._step, self._step.parameters
        runs = list(
            dict.fromkeys(run.resolve() for run in (step.input_path, step.output_dir) if run)
        )
        anchors = [
            run / n / ANCHORS_FILE
            for n in ("classify_phenotypes", "label_cells")
            for run in runs[::-1]
        ]
        source = LabelSource(p.labels_path, p.label_column, p.classes, anchors)
        imported = source.read(measured)
        if imported is None and step.simulated:
            imported = raters_labels(
                measured.study.fields[0].path.parents[1], measured.cells, p.seed
            )
        if source.anchors is not None:
            step.save(ANCHORS_FILE, source.anchors)
        clicked = [run / "label_cells" / LABELS_FILE for run in runs]
        if (
            step.notebook != "label_cells"
        ):  # whose own record must stay valid while labelling goes on
            step.uses(*filter(Path.is_file, clicked[:-1]), clicked[-1])
        labels = gather_labels(measured, clicked, imported, p.classes, source.remarks)
        step.uses(*source.remarks.files)
        step.report("labels", source.remarks)
        return labels

    def model(self) -> "PhenotypeModel":
        """Read the model in `model_path` or in the input's run, or train the example's."""
        from cellnb.phenotype.model import PhenotypeModel

        step = self._step
        if given := step.parameters.model_path:
            file = find_phenotype_model(given)
        elif step.input_path is None:
            return self._example_model()
        elif (file := step.input_path / "classify_phenotypes" / MODEL_FILE).is_file():
            step.earlier("classify_phenotypes")
        else:
            raise InputError(
                f"assess_culture needs a model. Set model_path to the {MODEL_FILE} that "
                "classify_phenotypes wrote, or to its output_dir."
            )
        require_current(file)
        step.uses(file)
        step.palette.keep_those_of(file)
        return PhenotypeModel.from_json(file.read_bytes(), source=str(file))

    def _example_model(self) -> "PhenotypeModel":
        """Train a model on the true masks and true classes of the simulated study."""
        from cellnb.measure.features import PHASE_COLUMNS
        from cellnb.measure.phase import measure_phase
        from cellnb.phenotype.cells import LabelledCells
        from cellnb.phenotype.model import MeasurementSettings
        from cellnb.phenotype.training import TrainingSettings, train_model
        from cellnb.simulate.phase import PIXEL_SIZE_UM, example_fields

        step, seed, tables = self._step, self._step.parameters.seed, []
        for each in example_fields(seed, fields_per_dish=3):
            field = each.render()
            cells = measure_phase(field.pixels, field.labels, PIXEL_SIZE_UM).merge(field.cells)
            tables.append(cells[cells["excluded"] == ""].assign(image=each.name))
        pipelines, _ = step.load("classify_phenotypes", "pipelines", "measure_field")
        sizes = {"pixel_size_um": PIXEL_SIZE_UM, "grid_um": PIXEL_SIZE_UM}
        measurement = MeasurementSettings(simulated=True, definitions=step.definitions, **sizes)  # type: ignore[arg-type]
        labelled = LabelledCells.from_table(pd.concat(tables), PHASE_COLUMNS)
        return train_model(
            labelled, pipelines, TrainingSettings(seed=seed), measurement=measurement
        )

    def new_table(self, model: "PhenotypeModel") -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """Return the cells and the images of a table to assess; None if the input is no table.

        Parameters
        ----------
        model
            The model that will call the cells.
        """
        from cellnb.study.cultures import as_measured

        step, path = self._step, self._step.input_path
        if path is None or input_kind(path) != "table":
            return None
        table = read_cells(
            path, levels=self._reading.folder_levels, file_pattern=self._reading.file_pattern
        )
        step.uses(*table.attrs["files"])
        remarks = Remarks(list(table.attrs["notes"]), problems=table.attrs["problems"])
        cells, images = as_measured(table, model.columns, path, remarks)
        step.report("fields", remarks)
        return self.exclude(cells), images

    def new_photos(self, model: "PhenotypeModel") -> tuple["SegmentedFields", bool]:
        """Return the fields to assess with the model's segmenter, and whether they need outlining.

        They do not if they have masks that were made as those of the model's cells were.

        Parameters
        ----------
        model
            The model that will call the cells.
        """
        from cellnb.study.cultures import SegmentedFields, recorded_segmenter, require_scale

        step, segmenter = self._step, recorded_segmenter(model.measurement)
        earlier, as_drawn = self._earlier_segmented(), segmenter.method == "masks"
        if earlier is None and step.parameters.mask_path and not as_drawn:
            raise InputError(
                f"The model was trained on outlines from the {segmenter.method}, so new images are "
                "outlined the same way. Leave out mask_path, or train with the method 'masks'."
            )
        fields = earlier.fields if earlier else self.fields()
        require_scale(fields, model)
        if as_drawn and not (fields := [field for field in fields if field.mask]):
            raise InputError(
                "The model was trained on your own masks, and these images have none. Give masks "
                "made the same way as mask_path, or run segment_phase and give its output_dir."
            )
        then, now = (
            made.get("outline_field") for made in (model.measurement.definitions, step.definitions)
        )
        if earlier is None:  # the user's masks, which no function of theirs has touched
            is_alike = as_drawn and (then is None or then.packaged)
        else:
            is_alike = matches(then, now) and (
                as_drawn or earlier.segmenter.model_dump() == segmenter.model_dump()
            )
        if not (earlier and is_alike):
            fields = self.oriented([replace(f, bright_cells=False) for f in fields], segmenter)
        folder = earlier.folder if earlier else None
        return SegmentedFields(fields, segmenter, folder=folder), not is_alike
