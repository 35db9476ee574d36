"""Zeiss CZI, through czifile. A scene's tiles are laid side by side, as ZEN shows them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import czifile
import numpy as np

from cellnb.io.scene import Position, Scene

_PLANE_AXES = "TCZ"


def scenes(path: Path) -> list[Scene]:
    """Describe each scene, at full resolution."""
    with czifile.CziFile(path) as file:
        metadata = ElementTree.fromstring(file.metadata())
        channels = metadata.iterfind(".//Information/Image/Dimensions/Channels/Channel")
        names = tuple(channel.get("Name", "") for channel in channels)
        height, width = (
            float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0) * 1e6
            for axis in "YX"
        )
        return [
            Scene(
                sizes=_sizes(blocks),
                channel_names=names,
                spacing=(height or width, width) if width else (1.0, 1.0),
                spacing_source="CZI metadata" if width else "",
            )
            for blocks in _blocks_by_scene(file)
        ]


def planes(
    path: Path, scene: int, positions: Iterable[Position], *, palette: bool
) -> Iterator[np.ndarray]:
    """Yield the plane at each position, decoding only its tiles."""
    with czifile.CziFile(path) as file:
        blocks = _blocks_by_scene(file)[scene]
        origin = {axis: _extent(blocks, axis)[0] for axis in _PLANE_AXES + "YX"}
        shape = [n for axis, n in _sizes(blocks).items() if axis in "YXS"]
        tiles = defaultdict(list)
        for block in blocks:
            tiles[tuple(_span(block, a)[0] - origin[a] for a in _PLANE_AXES)].append(block)
        for position in positions:
            plane = np.zeros(shape, blocks[0].dtype[-2:])
            for block in dict(tiles)[tuple(position.get(axis, 0) for axis in _PLANE_AXES)]:
                rows, columns = (slice(*np.subtract(_span(block, a), origin[a])) for a in "YX")
                window = plane[rows, columns]
                window[:] = block.data_segment().data().reshape(window.shape)
            yield plane


def _blocks_by_scene(file: czifile.CziFile) -> list[list[Any]]:
    """Group the full-resolution blocks by every axis that is not part of a scene."""
    grouped = defaultdict(list)
    for block in file.filtered_subblock_directory:
        if block.shape == block.stored_shape:
            place = zip(block.axes, block.start, strict=True)
            grouped[tuple(start for axis, start in place if axis not in "TCZYX0")].append(block)
    return [grouped[key] for key in sorted(grouped)]


def _span(block: Any, axis: str) -> tuple[int, int]:
    if axis not in block.axes:
        return 0, 1
    index = block.axes.index(axis)
    return int(block.start[index]), int(block.start[index] + block.shape[index])


def _extent(blocks: list[Any], axis: str) -> tuple[int, int]:
    starts, stops = zip(*(_span(block, axis) for block in blocks), strict=True)
    return min(starts), max(stops)


def _sizes(blocks: list[Any]) -> dict[str, int]:
    extents = {axis: _extent(blocks, axis) for axis in _PLANE_AXES + "YX"}
    sizes = {axis: stop - start for axis, (start, stop) in extents.items()}
    sizes["S"] = blocks[0].shape[-1]
    return {axis: n for axis, n in sizes.items() if n > 1 or axis in "YX"}
