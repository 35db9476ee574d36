"""`cellnb init`: a folder with the notebooks, a study file and a drafted sample sheet."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from cellnb.errors import InputError
from cellnb.io.files import atomic_path
from cellnb.io.tables import write_table
from cellnb.run.catalogue import NOTEBOOKS, notebook_file
from cellnb.run.parameters.model import validate
from cellnb.run.study_file import draft_study
from cellnb.study.kinds import input_kind
from cellnb.study.overview import draft_sheet, holds_cultures

SHEET = "samples.csv"


def start_study(folder: Path, given: Mapping[str, str]) -> Iterator[str]:
    """Write what is missing in `folder`, and yield a line on each thing written or kept."""
    parameters = validate(given)
    values = parameters.model_dump(mode="json", exclude_unset=True)
    for name in given:
        if isinstance(path := getattr(parameters, name), Path):
            values[name] = _seen_from(folder, path)
    source = parameters.input_path or folder
    try:
        has_fields = input_kind(source) in ("images", "masks")
        of_cultures = has_fields and holds_cultures(parameters.reading(of_cultures=True), source)
        reading = parameters.reading(of_cultures=of_cultures)
        sheet = draft_sheet(reading, source, folder) if has_fields else None
        if has_fields and sheet is None:
            values.setdefault("input_path", ".")
        if sheet is not None:
            yield _create(folder / SHEET, partial(write_table, sheet))
            values["input_path"] = SHEET
    except InputError as error:
        if parameters.input_path:
            raise
        if folder.exists():
            yield f"No sample sheet was drafted: {error}"
    text = draft_study({"output_dir": "results"} | values)
    yield _create(folder / "study.yml", lambda path: path.write_text(text, encoding="utf-8"))
    for name in NOTEBOOKS:
        shipped = notebook_file(name)
        _create(folder / "notebooks" / shipped.name, partial(shutil.copyfile, shipped))
    yield f"The notebooks are in {folder / 'notebooks'}; any that were there already are unchanged."
    yield (
        f'To go step by step: jupyter lab "{folder}", and open notebooks/segment_phase.ipynb for '
        "phase contrast or notebooks/segment_fluorescence.ipynb for actin."
    )
    yield f'To run the study: cellnb run shape-study -f "{folder / "study.yml"}" (or phase-study)'


def _create(path: Path, write: Callable[[Path], object]) -> str:
    if path.exists():
        return f"Kept your {path}."
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft:
        write(draft)
    return f"Wrote {path}."


def _seen_from(folder: Path, path: Path) -> str:
    if path.is_absolute():
        return path.as_posix()
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
