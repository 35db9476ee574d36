"""ImageJ ROI sets: outlines that Fiji's ROI Manager opens, corrects and saves again."""

import re
import zipfile
from pathlib import Path

import numpy as np
import roifile
import shapely

from cellnb.errors import InputError
from cellnb.limits import MAX_LABELS, MAX_WORKBOOK_BYTES

ROI_SUFFIXES = (".zip", ".roi")
_OWN_NAME = re.compile(r"cell-(\d+)(-piece-\d+)?")
_TYPES = roifile.ROI_TYPE


def read_rois(path: Path) -> dict[int, list[np.ndarray]]:
    """Read each cell's outlines, as (n, 2) arrays of row and column; pixel centres are whole.

    An ROI named `cell-7` keeps the label 7. The others are numbered after those, in order.
    """
    try:
        rois = _load(path)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as ImageJ ROIs ({error}). Save it again from the ROI Manager."
        ) from error
    cells: dict[int, list[np.ndarray]] = {}
    names: set[str] = set()
    unnamed = []
    for roi in rois:
        if (own := _OWN_NAME.fullmatch(roi.name)) and roi.name not in names:
            cells.setdefault(int(own[1]), []).extend(_outlines(roi, path))
            names.add(roi.name)
        else:
            unnamed.append(_outlines(roi, path))
    return cells | dict(enumerate(unnamed, max(cells, default=0) + 1))


def write_rois(cells: dict[int, list[np.ndarray]], path: Path) -> None:
    """Write what `read_rois` reads. The same cells always give the same bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for label, outlines in cells.items():
            for piece, outline in enumerate(outlines, 1):
                name = f"cell-{label}" + (f"-piece-{piece}" if piece > 1 else "")
                points = outline[:, ::-1] + 0.5
                whole = points.astype(np.int32)
                roi = roifile.ImagejRoi.frompoints(
                    whole if (whole == points).all() else points, name=name
                )
                roi.roitype = _TYPES.POLYGON
                roi.right, roi.bottom = np.ceil(points.max(axis=0)).astype(int).tolist()
                member = zipfile.ZipInfo(f"{name}.roi")
                archive.writestr(member, roi.tobytes(), zipfile.ZIP_DEFLATED)


def main_outline(pieces: list[np.ndarray]) -> np.ndarray:
    """Return a cell's largest piece. One traced along pixel edges has its corners cut.

    That is the outline which its mask would give; the staircase itself is longer.
    """
    outline = max(pieces, key=lambda p: shapely.Polygon(p).area if len(p) >= 3 else 0.0)
    steps = np.roll(outline, -1, axis=0) - outline
    if len(outline) <= 4 or steps.all(axis=1).any() or (outline % 1 != 0.5).any():
        return outline
    lengths = np.abs(steps).sum(axis=1).astype(int)
    units = np.sign(steps).repeat(lengths, axis=0)
    return outline[0] + units.cumsum(axis=0) - units / 2


def holds_rois(path: Path) -> bool:
    """Tell an ROI set from any other zip file. A damaged one counts, so that it is reported."""
    if not zipfile.is_zipfile(path):
        return True
    with zipfile.ZipFile(path) as archive:
        return not archive.namelist() or bool(_members(archive))


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith(".roi") and "__MACOSX" not in member.filename
    ]


def _load(path: Path) -> list[roifile.ImagejRoi]:
    if path.suffix.lower() == ".roi":
        return [roifile.ImagejRoi.frombytes(path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        members = _members(archive)
        if len(members) > MAX_LABELS or sum(m.file_size for m in members) > MAX_WORKBOOK_BYTES:
            raise ValueError(f"it is over the limit of {MAX_LABELS:,} cells, or too large")
        return [roifile.ImagejRoi.frombytes(archive.read(member)) for member in members]


def _outlines(roi: roifile.ImagejRoi, path: Path) -> list[np.ndarray]:
    if roi.roitype == _TYPES.OVAL:
        turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        corner, size = np.array([roi.left, roi.top]), [roi.right - roi.left, roi.bottom - roi.top]
        pieces = [corner + (1 + np.column_stack([np.cos(turn), np.sin(turn)])) / 2 * size]
    elif roi.roitype in {_TYPES.POLYGON, _TYPES.FREEHAND, _TYPES.TRACED, _TYPES.RECT}:
        pieces = list(roi.coordinates(multi=True))
    else:
        raise InputError(
            f"{path}: the ROI '{roi.name}' is a {roi.roitype.name.lower()}, which encloses no "
            "cell. Delete it in the ROI Manager and save the set again."
        )
    return [np.asarray(piece, float)[:, ::-1] - 0.5 for piece in pieces]
