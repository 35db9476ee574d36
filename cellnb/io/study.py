"""Find a study's fields from the headers of its files, without decoding a pixel."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import pandas as pd

from cellnb.errors import InputError
from cellnb.io import channels
from cellnb.io.calibration import calibrate
from cellnb.io.columns import merge_spellings
from cellnb.io.fields import GREY, Field, Source, file_sha256
from cellnb.io.folders import design_folders, list_files
from cellnb.io.images import IMAGE_FORMATS, check_scene, read_scenes
from cellnb.io.listing import Entry, Listing, choose_channel_files, list_study
from cellnb.io.pairing import attach_masks, pair_files, plain_stem
from cellnb.io.scene import Scene
from cellnb.io.wording import left_out, some_of
from cellnb.limits import MAX_FIELDS

DEFAULT_LEVELS = ("condition", "replicate")
_MERGED = re.compile(r"(?<![a-z])(merged|merging|stitched|stitching|fused)", re.I)
_TIME_POINT = re.compile(r"(?<=[\d_ -])t\d+(?![a-z]{3})", re.I)


@dataclass
class Study:
    """The fields found in an input. `problems` name the files that cannot be used, and why."""

    fields: list[Field]
    channels: tuple[str, ...] = ()  # of the first file that has several
    sheet: Path | None = None
    replicate: str | None = None  # the factor that names the replicates
    notes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _View:
    """One scene of an entry."""

    entry: Entry
    index: int
    scene: Scene
    siblings: int


def find_study(
    path: Path,
    *,
    levels: Sequence[str] = DEFAULT_LEVELS,
    channel: str | None = None,
    nuclei_channel: str | None = None,
    nuclei_path: Path | None = None,
    stack_axis: str | None = None,
    pixel_size_um: float | None = None,
) -> Study:
    """Find the fields of a folder, a sample sheet or one file: one for each scene and time point.

    `levels` names the folders. Channels are given by name or by number from 1. `nuclei_path` is a
    second folder of the same layout. `stack_axis` (z, channel or time) says what a stack without
    metadata is. What the user must decide raises `InputError`; a damaged file does not.
    """
    listing = list_study(path, levels)
    choose_channel_files(listing, channel, nuclei_channel)
    views = _without_merged_tiles(_open_entries(listing), listing)
    if not views:
        raise InputError(" ".join(listing.problems[:3]) or f"{path} holds no field to analyse.")
    study = Study([], sheet=listing.sheet, notes=listing.notes, problems=listing.problems)
    # Below a folder, a field keeps its name whatever is added later, and so its corrected mask.
    parents = [view.entry.path.absolute().parent for view in views]
    root = Path(os.path.commonpath(parents)) if listing.sheet else listing.root.absolute()
    _add_fields(study, views, root, stack_axis)
    if nuclei_path is not None:
        _add_nuclei(study, nuclei_path)
    if listing.masks:
        study.fields, unpaired = attach_masks(study.fields, listing.masks, listing.root)
        study.notes += left_out(unpaired, listing.root, "they are masks without an image")
    study.fields, flags = calibrate(study.fields, pixel_size_um)
    study.flags += flags
    _tidy_factors(study)
    return study


def _open_entries(listing: Listing) -> list[_View]:
    """Read each header, and keep the scenes that the entry asks for and that can be used."""
    views: dict[tuple[Path, int], _View] = {}
    scene_counts, scenes_of = {}, cache(read_scenes)
    for entry in listing.entries:
        try:
            scenes = scenes_of(entry.path)
        except InputError as error:
            listing.problems.append(str(error))
            continue
        own = sum(not (scene.problem or scene.belongs_elsewhere) for scene in scenes)
        if entry.scene:
            scene_counts[entry.path] = len(scenes)
        for index in _chosen_scenes(entry, scenes):
            if (entry.path, index) in views:
                raise InputError(f"{listing.sheet} lists {entry.path} twice. Remove one row.")
            try:
                check_scene(entry.path, scenes[index])
                views[entry.path, index] = _View(entry, index, scenes[index], own)
            except InputError as error:
                listing.problems.append(str(error))
    unlisted = [
        f"{path.name} scene {index + 1}"
        for path, count in scene_counts.items()
        for index in range(count)
        if (path, index) not in views
    ]
    if unlisted:
        listing.notes.append(f"Scenes that the sample sheet leaves out: {some_of(unlisted)}.")
    return list(views.values())


def _chosen_scenes(entry: Entry, scenes: list[Scene]) -> list[int]:
    if entry.scene is None:
        return [index for index, scene in enumerate(scenes) if not scene.belongs_elsewhere]
    names = [scene.name.casefold() for scene in scenes]
    if entry.scene.isdecimal() and 1 <= int(entry.scene) <= len(scenes):
        return [int(entry.scene) - 1]
    if entry.scene.casefold() in names:
        return [index for index, name in enumerate(names) if name == entry.scene.casefold()]
    raise InputError(
        f"{entry.path} has no scene '{entry.scene}'. In the sample sheet, give a number from 1 to "
        f"{len(scenes)}."
    )


def _without_merged_tiles(views: list[_View], listing: Listing) -> list[_View]:
    """Drop the tiles that lie beside the larger image that was merged from them."""

    def title(view: _View) -> str:
        return f"{plain_stem(view.entry.path)} {view.scene.name if view.siblings > 1 else ''}"

    def area(view: _View) -> int:
        return view.scene.sizes["Y"] * view.scene.sizes["X"]

    merged = defaultdict(list)
    for view in views:
        if found := _MERGED.search(title(view)):
            merged[view.entry.path.parent].append(
                (title(view)[: found.start()].strip("_ -/"), view)
            )

    def is_tile(view: _View) -> bool:
        return not _MERGED.search(title(view)) and any(
            area(whole) > 1.2 * area(view)
            and re.match(rf"{re.escape(start)}(?!\d)" if start else "(?i).*tile", title(view))
            for start, whole in merged[view.entry.path.parent]
        )

    if tiles := [title(view).strip() for view in views if is_tile(view)]:
        listing.notes.append(f"Tiles left out because their merge is used: {some_of(tiles)}.")
    return [view for view in views if not is_tile(view)]


def _add_fields(study: Study, views: list[_View], root: Path, stack_axis: str | None) -> None:
    hashed = cache(file_sha256)
    for view, name in zip(views, _names(views, root), strict=True):
        entry, scene = view.entry, view.scene
        try:
            axis = _stack_axis(scene, stack_axis)
            sizes = {axis if key == "Q" else key: size for key, size in scene.sizes.items()}
            names, channel, nuclear = _channels(entry, scene, sizes)
        except InputError as error:
            raise InputError(f"{entry.path}: {error}") from None
        study.channels = study.channels or (names if "C" in sizes else ())
        nuclei = Source(entry.nuclei, hashed(entry.nuclei)) if entry.nuclei else None
        if nuclei is None and nuclear is not None:
            nuclei = Source(entry.path, hashed(entry.path), nuclear)
        first = Field(
            name=name,
            path=entry.path,
            sha256=hashed(entry.path),
            scene=view.index,
            pixel_size_um=entry.pixel_size_um or scene.pixel_size_um,
            pixel_size_source="sample sheet" if entry.pixel_size_um else scene.spacing_source,
            factors=entry.factors,
            channel=channel,
            nuclei=nuclei,
            mask=Source(entry.mask, hashed(entry.mask)) if entry.mask else None,
            stack_axis=axis,
            shape=(sizes["Y"], sizes["X"]),
        )
        times = sizes.get("T", 1)
        if len(study.fields) + times > MAX_FIELDS:
            raise InputError(f"The study is over the limit of {MAX_FIELDS:,} fields. Divide it.")
        study.fields += [
            replace(first, name=f"{name}_t{time + 1}", time=time) if times > 1 else first
            for time in range(times)
        ]


def _names(views: list[_View], root: Path) -> list[str]:
    """Name each scene after its path, so that the name is safe and unique on any file system."""
    places = [(view.entry.path.absolute().relative_to(root), view.index) for view in views]
    names = [
        safe_name(*design_folders(path, Path()), plain_stem(path))
        + (f"_s{index + 1}" * (view.siblings > 1))
        for view, (path, index) in zip(views, places, strict=True)
    ]
    counts = Counter(re.sub(r"_t\d+$", "", name).casefold() for name in names)
    taken = Counter(name.casefold() for name in names)
    return [
        f"{name}_{hashlib.sha256(os.fsencode(path.as_posix())).hexdigest()[:6]}"
        if (counts if {"T", "Q"} & {*view.scene.sizes} else taken)[name.casefold()] > 1
        else name
        for name, view, (path, _) in zip(names, views, places, strict=True)
    ]


def safe_name(*parts: str) -> str:
    """Join folder and file names into a name that every file system takes."""
    name = re.sub(r"[^\w+.,=()-]+", "-", "_".join(parts)).strip("-.")
    name = name.encode()[-120:].decode(errors="ignore")
    is_device = re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|", name)  # on Windows
    return f"field-{name}" if is_device else name


def _stack_axis(scene: Scene, given: str | None) -> str:
    planes = scene.sizes.get("Q")
    if planes is None:
        return "Z"
    if given is None:
        raise InputError(
            f"it is a stack of {planes} planes, and does not say what they are. Set stack_axis to "
            "z, channel or time."
        )
    if (axis := given[0].upper()) in scene.sizes:
        raise InputError(f"it has a {given} axis already. Set stack_axis to another.")
    return axis


def _channels(
    entry: Entry, scene: Scene, sizes: dict[str, int]
) -> tuple[tuple[str, ...], int | None, int | None]:
    """Return the scene's channel names, and the indices of its cells and its nuclei."""
    wanted = entry.channel
    if wanted and channels.split_channel(plain_stem(entry.path), [wanted])[1] == wanted.lower():
        wanted = wanted if "C" in sizes else None  # the file's name is its channel
    if "C" not in sizes and "S" in sizes:
        names: tuple[str, ...] = channels.COLOURS
        if wanted is None or wanted.lower() in {"grey", "gray"}:
            nuclear = channels.nuclear_channel(names, entry.nuclei_channel)
            return names, wanted and GREY, nuclear  # type: ignore[return-value]
    else:
        names = (*scene.channel_names, *[""] * sizes.get("C", 1))[: sizes.get("C", 1)]
    nuclear = channels.nuclear_channel(names, entry.nuclei_channel)
    return names, channels.cell_channel(names, wanted, nuclear), nuclear


def _add_nuclei(study: Study, folder: Path) -> None:
    partners = pair_files(
        study.fields,
        list_files(folder, list(IMAGE_FORMATS)),
        folder,
        lambda path: channels.split_channel(plain_stem(path))[0],
    )
    if not partners:
        raise InputError(
            f"No file in {folder} is named like an image such as {study.fields[0].path}. Give "
            "nuclei_path the same subfolders and file names as the images."
        )
    study.fields = [
        replace(each, nuclei=Source(path, file_sha256(path)))
        if (path := partners.get(each.name))
        else each
        for each in study.fields
    ]


def _tidy_factors(study: Study) -> None:
    """Merge spellings, and give the time points of one scene a common `field_group`."""
    table = pd.DataFrame([each.factors for each in study.fields])
    for name in table:
        table[name], notes = merge_spellings(table[name])
        study.notes += notes
    scenes = pd.Series([_TIME_POINT.sub("", each.name).strip("_-") for each in study.fields])
    if scenes.duplicated().any():
        table["field_group"] = table.get("field_group", scenes)
        study.flags.append(
            f"{scenes.duplicated(keep=False).sum():,} fields are time points of "
            f"{scenes[scenes.duplicated()].nunique():,} scene(s). They show the same cells again, "
            "so they do not count as replicates and are never split between training and testing."
        )
    rows = table.to_dict("index")
    study.fields = [replace(each, factors=rows.get(i, {})) for i, each in enumerate(study.fields)]
