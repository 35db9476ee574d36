"""Keep fields that show the same cells from counting as independent, whatever their names."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from cellnb.errors import InputError
from cellnb.io.headers import role_name
from cellnb.io.masks import is_mask
from cellnb.study import likeness
from cellnb.study.fields import Field
from cellnb.study.places import Place, draft_pattern
from cellnb.wording import Serious, some_of

Sketch = tuple[np.ndarray, np.ndarray]
_SAMPLES = ("condition", "culture")
_TIMES = ("time", "timepoint", "frame", "hour", "hours", "day", "date", "passage")
_PER_ORDER = 12
_MOST_CENTRES = 300


@dataclass
class Repeats:
    """The fields, with a common `field_group` where they show one spot at different times.

    `left_out` maps the name of a field that only repeats another to the reason.
    """

    fields: list[Field]
    left_out: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)


def sketch_sample(fields: Sequence[Field]) -> dict[str, Sketch]:
    """Sketch a few dozen fields, among which any channels or planes are likely to meet."""
    sketches: dict[int, tuple[str, Sketch]] = {}
    for each in _sample(_first_of_groups(fields)):
        with suppress(InputError):  # a damaged file is reported when the study is read
            pixels = each.read_image()
            if is_mask(pixels):
                pixels = replace(each, mask=each.sources[0]).read_mask() > 0
            drawn = likeness.sketch(pixels)
            sketches.setdefault(hash(pixels.tobytes()), (each.name, drawn))  # a copy is no channel
    return dict(sketches.values())


def find_repeats(fields: Sequence[Field], sketches: Mapping[str, Sketch]) -> Repeats:
    """Compare the fields that have a `likeness.sketch`, and settle or ask about those that match.

    If many fields of one sample match, they are channels or planes, and `InputError` asks which.
    """
    repeats = Repeats(list(fields))
    compared = [each for each in _first_of_groups(fields) if each.name in sketches]
    if len(compared) < 2:
        return repeats
    maps = [sketches[each.name][0] for each in compared]
    pairs = [(compared[a], compared[b]) for a, b in likeness.alike_pairs(maps)]
    few = _sample(compared)
    coinciding = likeness.coinciding_pairs([sketches[each.name][1] for each in few])
    if is_rule := 3 * len({index for pair in coinciding for index in pair}) > len(few):
        pairs += [(few[a], few[b]) for a, b in coinciding]
    pairs = [(a, b) for a, b in dict.fromkeys(pairs) if a.shape == b.shape]
    across = [(a, b) for a, b in pairs if _differ(a, b, _SAMPLES)]
    timed = [(a, b) for a, b in pairs if _differ(a, b, _TIMES) and not _differ(a, b, _SAMPLES)]
    within = [pair for pair in pairs if not _differ(*pair, _SAMPLES + _TIMES)]
    involved = len({each for pair in within for each in pair})
    if len(within) > 1 and (is_rule or 4 * involved > len(compared)):
        raise InputError(_question(*within[0], involved, len(compared)))
    if timed:
        repeats.fields = _grouped(fields, timed)
        repeats.flags.append(
            f"Some fields show one spot at different times, such as {_named(timed[:1])}. They are "
            "never split between training and testing."
        )
    if within:
        repeats.left_out = {b.name: f"the same cells as {a.name}" for a, b in within}
        repeats.flags.append(
            f"Of two images that show the same cells, only the first is used: {_named(within)}."
        )
    if across:
        repeats.flags.append(
            Serious(
                f"Images of different conditions show cells in the same places: {_named(across)}. "
                "If they are channels or time points of one field, say so with file_pattern."
            )
        )
    if not pairs and likeness.all_alike(maps):
        repeats.flags.append(
            f"Most images, such as {_named([(compared[0], compared[1])])}, show things in the same "
            "places. If they are channels, planes or time points of one field, and not just dust "
            "or a printed pattern, say so with file_pattern."
        )
    return repeats


def refuse_same_places(centres: Mapping[Path, np.ndarray], places: Mapping[Path, Place]) -> None:
    """Ask if many files of outlines or measurements have their cells' `centres` in common."""
    fields = [
        Field(
            str(path),
            path,
            "",
            factors=place.factors
            | {"field_group": str(place.scene if place.time or place.plane else path)},
        )
        for path, place in places.items()
        if 3 <= len(centres.get(path, ())) <= _MOST_CENTRES
    ]
    if len(few := _sample(_first_of_groups(fields))) < 4 or any(
        "field_group" in p.factors for p in places.values()
    ):
        return
    extent = np.ptp(np.concatenate([centres[each.path] for each in few]), axis=0).max() or 1
    pairs = likeness.coinciding_pairs([centres[each.path] / extent for each in few])
    within = [
        (few[a], few[b])
        for a, b in pairs
        if not _differ(few[a], few[b], _SAMPLES + _TIMES)
        and not np.array_equal(centres[few[a].path], centres[few[b].path])  # a copy counts once
    ]
    if len(within) > 1 and 3 * (involved := len({*chain(*within)})) > len(few):
        raise InputError(_question(*within[0], involved, len(few)))


def _first_of_groups(fields: Sequence[Field]) -> list[Field]:
    """Take one field of those that are already known to show the same cells."""
    first: dict[str, Field] = {}
    for each in fields:
        first.setdefault(each.group, each)
    return list(first.values())


def _sample(fields: list[Field]) -> list[Field]:
    """Take neighbours by path, by file name and by its ending, and some from all over the study."""
    if len(fields) <= 4 * _PER_ORDER:
        return fields
    orders = [
        fields,
        fields[:: len(fields) // _PER_ORDER],
        sorted(fields, key=lambda each: each.path.name),
        sorted(fields, key=lambda each: each.path.name[::-1]),
    ]
    chosen = {each.name for order in orders for each in order[:_PER_ORDER]}
    return [each for each in fields if each.name in chosen]


def _differ(a: Field, b: Field, factors: Sequence[str]) -> bool:
    names = (name for name in a.factors if role_name(name) in factors)
    return any(a.factors[name] != b.factors.get(name) for name in names)


def _grouped(fields: Sequence[Field], pairs: list[tuple[Field, Field]]) -> list[Field]:
    groups = DisjointSet(each.group for each in fields)
    for a, b in pairs:
        groups.merge(a.group, b.group)
    return [replace(f, factors=f.factors | {"field_group": groups[f.group]}) for f in fields]


def _named(pairs: list[tuple[Field, Field]]) -> str:
    return some_of([f"{a.name} and {b.name}" for a, b in pairs], 3)


def _question(a: Field, b: Field, involved: int, compared: int) -> str:
    if a.path == b.path:
        shown, remedy = f"{a.name} and {b.name}", "List the scenes to use in a sample sheet."
    elif a.path.name == b.path.name:
        shown = f"{a.path} and {b.path}"
        remedy = "Name that level channel, z or time in folder_levels, such as condition,time."
    else:
        shown = f"{a.path} and {b.path}"
        remedy = (
            "Set file_pattern to say which part of a name is the {channel}, {z} or {time}, such as "
            f"'{draft_pattern(a.path, b.path)}'."
        )
    return (
        f"{shown} show cells in the same places, as do {involved:,} of {compared:,} fields "
        "compared. So they are channels, planes or time points of one field, and neither other "
        f"cells nor replicates. {remedy} If they are separate fields, give each its own "
        "field_group in a sample sheet."
    )
