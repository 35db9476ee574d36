"""Settle each field's pixel size from the sample sheet, the parameter and the files' metadata."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isclose, prod
from statistics import median

from cellnb.errors import InputError
from cellnb.study.fields import Field
from cellnb.wording import plural

PARAMETER = "pixel_size_um"
SMALLEST_CELL_UM2, LARGEST_CELL_UM2 = 0.1, 40_000  # below a bacterium; 225 µm across
COARSEST_UM = 4.0  # at which a cell is a few pixels wide; most cameras' own pixels are wider


def calibrate(fields: list[Field], given: float | None) -> tuple[list[Field], list[str]]:
    """Return the fields with their final pixel sizes, and what the user should be told.

    A sample sheet comes first. The `given` size fills in for files that state none; if all state
    the same one, it replaces that. A study in which only some sizes are known is refused.
    """
    from_files = [field for field in fields if field.pixel_size_source != "sample sheet"]
    placeholders = [field for field in from_files if field.pixel_size_um == 1.0]
    stated = [field for field in from_files if field.pixel_size_um not in {None, 1.0}]
    if given is None:
        _refuse_a_mix(fields)
        if coarse := next((f for f in stated if (f.pixel_size_um or 0) >= COARSEST_UM), None):
            raise InputError(
                f"{coarse.path} states a pixel size of {coarse.pixel_size_um:.4g} µm, which is "
                "probably that of the camera's sensor and would make cells impossibly large. Set "
                "pixel_size_um to it divided by the magnification or, if it is right, to itself."
            )
        flag = (
            f"In {plural(len(placeholders), 'field')} the pixel size is exactly 1 µm, which is "
            "often a placeholder. If it is not the true size, set pixel_size_um."
        )
        return fields, [flag] if placeholders else []
    other = [f for f in stated if not isclose(f.pixel_size_um or 0, given, rel_tol=0.01)]
    sizes = [field.pixel_size_um or 0 for field in stated]
    overrides = len(stated) == len(from_files) > 0
    if overrides and max(sizes) > 1.01 * min(sizes):
        raise InputError(
            f"The files state pixel sizes from {min(sizes):.4g} to {max(sizes):.4g} µm, so one "
            "pixel_size_um cannot be right for all. Leave it out, or use a sample sheet."
        )
    flags = []
    if other:
        flags.append(
            f"{other[0].path.name} states a pixel size of {other[0].pixel_size_um:.4g} µm, but "
            f"pixel_size_um is {given:g}. "
            + ("The parameter was used." if overrides else "It was used only for files with none.")
        )
    if not from_files:
        flags.append("pixel_size_um was not used: the sample sheet gives every pixel size.")
    replaced = {field.name for field in from_files} - {f.name for f in stated if not overrides}
    return [
        replace(field, pixel_size_um=given, pixel_size_source=PARAMETER)
        if field.name in replaced
        else field
        for field in fields
    ], flags


def check_cell_size(
    fields: Sequence[Field], covered: Iterable[float], counts: Iterable[int]
) -> list[str]:
    """Refuse a pixel size from the files by which no cell could exist; flag one from the user.

    `covered` is the share of each field that its `counts` objects cover.
    """
    areas = [
        share * prod(field.shape) * field.pixel_size_um**2 / count
        for field, share, count in zip(fields, covered, counts, strict=True)
        if field.shape and field.pixel_size_um and share and count
    ]
    if not areas or SMALLEST_CELL_UM2 < (area := median(areas)) < LARGEST_CELL_UM2:
        return []
    sentence = (
        f"At a pixel size of {fields[0].pixel_size_um:.4g} µm, a typical cell would cover "
        f"{area:,.{0 if area > 1 else 4}f} µm², which is hardly possible. Check the pixel size, "
        "and set pixel_size_um."
    )
    if fields[0].pixel_size_source not in {PARAMETER, "sample sheet"}:
        raise InputError(sentence)
    return [sentence]


def _refuse_a_mix(fields: list[Field]) -> None:
    known = next((field for field in fields if field.pixel_size_um is not None), None)
    unknown = next((field for field in fields if field.pixel_size_um is None), None)
    if known and unknown:
        raise InputError(
            f"{known.path} has a pixel size ({known.pixel_size_um:.4g} µm) but {unknown.path} has "
            "none, so their cells cannot be compared. Set pixel_size_um for the files without one, "
            "or give every size in a sample sheet."
        )
