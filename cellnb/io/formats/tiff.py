"""TIFF of every kind (plain, ImageJ, OME, big, compressed, pyramidal), through tifffile."""

from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from cellnb.io.scene import Position, Scene

_UNITS_UM = {
    **dict.fromkeys(["µm", "μm", "um", r"\u00b5m", r"\u03bcm", "micron", "microns"], 1.0),
    **dict.fromkeys(["micrometer", "micrometre", "micrometers"], 1.0),
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-3),
    **dict.fromkeys(["mm", "millimeter", "millimetre"], 1e3),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 1e4),
    **dict.fromkeys(["m", "meter", "metre"], 1e6),
    **dict.fromkeys(["in", "inch", "inches"], 25_400.0),
}
_COARSEST_UM = 20.0  # anything coarser is a screen's or a printer's resolution: 1,200 dpi is 21 µm
_AXES = {"T": "T", "Z": "Z", "C": "C", "E": "C", "Y": "Y", "X": "X"}
_SCENE_AXES = "RM"  # stage positions and mosaic tiles


def scenes(path: Path) -> list[Scene]:
    """Describe each series. Pyramid levels and thumbnails are not scenes."""
    with tifffile.TiffFile(path) as tiff:
        images = _ome_images(tiff)
        found = []
        for number, series, _ in _series(tiff):
            ome = images[number] if series.kind == "ome" and number < len(images) else None
            spacing, source = _ome_spacing(ome) if ome is not None else _tag_spacing(tiff, series)
            found.append(
                Scene(
                    sizes=_sizes(tiff, series),
                    name=series.name,
                    channel_names=_channel_names(tiff, series, ome),
                    spacing=spacing,
                    spacing_source=source,
                    problem=_problem(tiff, series),
                    belongs_elsewhere=_home_elsewhere(tiff, series),
                )
            )
        return found


def planes(
    path: Path, scene: int, positions: Iterable[Position], *, palette: bool
) -> Iterator[np.ndarray]:
    """Yield the plane at each position, decoding only the pages that hold it."""
    with tifffile.TiffFile(path) as tiff:
        _, series, fixed = _series(tiff)[scene]
        axes = _axes(tiff, series)
        inner = len(series.keyframe.shape)
        while prod(series.shape[-inner:]) > series.keyframe.size:
            inner -= 1
        pages, page_shape = series.shape[:-inner], series.shape[-inner:]
        # ImageJ's palettes only colour the display; other programs' palettes hold the grey values.
        colours = series.keyframe.colormap if palette and not tiff.is_imagej else None
        for position in positions:
            index = [
                slice(None) if axis in "YXS" else (position | fixed).get(axis, 0) for axis in axes
            ]
            number = int(np.ravel_multi_index(tuple(index[:-inner]), pages)) if pages else 0  # type: ignore[arg-type]
            plane = _page(tiff, series, number).reshape(page_shape)[tuple(index[-inner:])]
            if "S" in axes and axes.index("S") < axes.index("Y"):
                plane = np.moveaxis(plane, 0, -1)
            if colours is not None and series.keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE:
                plane = colours.T[plane]
            yield plane


def _page(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, number: int) -> np.ndarray:
    if series.is_truncated and series.dataoffset is not None:  # ImageJ's stacks of over 4 GB
        tiff.filehandle.seek(series.dataoffset + number * series.keyframe.nbytes)
        return tiff.filehandle.read_array(tiff.byteorder + series.dtype.char, series.keyframe.size)
    return series.asarray(key=number, maxworkers=1)


def _series(tiff: tifffile.TiffFile) -> list[tuple[int, tifffile.TiffPageSeries, Position]]:
    """List the scenes as (series number, series, place along its axis of stage positions)."""
    first = tiff.series[0].keyframe
    found = []
    for number, series in enumerate(tiff.series):
        page = series.keyframe
        preview = series.name.lower() in {"thumbnail", "label", "macro", "overview"} or (
            series.kind not in {"ome", "shaped"} and page.imagewidth * 2 <= first.imagewidth + 1
        )
        if number and (page.is_reduced or preview):
            continue
        axis = next((axis for axis in series.axes if axis in _SCENE_AXES), None)
        places = [{axis: i} for i in range(series.shape[series.axes.index(axis)])] if axis else [{}]
        found += [(number, series, place) for place in places]
    return found


def _axes(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> str:
    axes = series.axes
    described = series.kind == "shaped" and '"axes"' in series.keyframe.description
    if "S" in axes:
        is_colour = series.keyframe.photometric in {
            tifffile.PHOTOMETRIC.RGB,
            tifffile.PHOTOMETRIC.YCBCR,
        }
        # Python writers store any stack of 3 or 4 planes as planar RGB unless told otherwise.
        by_accident = not axes.endswith("S") and series.kind == "shaped" and not described
        has_alpha = tifffile.EXTRASAMPLE.UNASSALPHA in series.keyframe.extrasamples
        if by_accident or not (is_colour or has_alpha):
            axes = axes.replace("S", "C" if series.kind == "ome" or described else "Q")
    if series.kind == "shaped" and not described and axes.endswith("QYX") and series.shape[-1] < 8:
        axes = axes[:-3] + "YXQ"  # channels last, stored as if they were the width
    return "".join(a if a in _SCENE_AXES + "S" else _AXES.get(a, "Q") for a in axes)


def _sizes(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> dict[str, int]:
    sizes = zip(_axes(tiff, series), series.shape, strict=True)
    return {a: n for a, n in sizes if a in "YX" or (n > 1 and a not in _SCENE_AXES)}


def _problem(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> str:
    long_axes = [a for a, n in zip(_axes(tiff, series), series.shape, strict=True) if n > 1]
    if len(set(long_axes)) < len(long_axes):
        return "it has several axes that it does not name. Save it as an ImageJ or OME TIFF."
    if series.kind == "ome" and any(page is None for page in series):
        return "some of its planes are in a linked file that is missing. Copy that file here too."
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if promised > series.size // series.keyframe.size and len(tiff.series) == 1:
        return f"it should hold {promised} planes but is cut short. Copy it again."
    return ""


def _home_elsewhere(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> bool:
    """Each of a set of linked OME-TIFFs lists every series. One belongs to its first file."""
    if series.kind != "ome":
        return False
    home = next((page.parent for page in series if page is not None), tiff)
    return home.filename != tiff.filename


def _ome_images(tiff: tifffile.TiffFile) -> list[ElementTree.Element]:
    if not tiff.ome_metadata:
        return []
    return ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")


def _ome_spacing(pixels: ElementTree.Element) -> tuple[tuple[float, float], str]:
    x_unit = pixels.get("PhysicalSizeXUnit", "µm")
    y_unit = pixels.get("PhysicalSizeYUnit", x_unit)
    width = float(pixels.get("PhysicalSizeX", 0)) * _UNITS_UM.get(x_unit, 0)
    height = float(pixels.get("PhysicalSizeY", 0)) * _UNITS_UM.get(y_unit, 0) or width
    return ((height, width), "OME metadata") if 0 < width <= _COARSEST_UM else ((1.0, 1.0), "")


def _tag_spacing(
    tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries
) -> tuple[tuple[float, float], str]:
    tags = series.keyframe.tags
    x_pixels, x_length = tags.valueof("XResolution", (0, 0))
    y_pixels, y_length = tags.valueof("YResolution", (x_pixels, x_length))
    if not (x_pixels and x_length and y_pixels and y_length):
        return (1.0, 1.0), ""
    imagej = tiff.imagej_metadata or {}
    tag_unit = {2: "inch", 3: "cm", 4: "mm", 5: "um"}.get(tags.valueof("ResolutionUnit", 2), "")
    x_unit = str(imagej.get("unit", tag_unit)).lower()
    y_unit = str(imagej.get("yunit", x_unit)).lower()
    width = x_length / x_pixels * _UNITS_UM.get(x_unit, 1)
    height = y_length / y_pixels * _UNITS_UM.get(y_unit, 1)
    if x_unit not in _UNITS_UM or width > _COARSEST_UM:
        return (height, width), ""
    return (height, width), "ImageJ metadata" if "unit" in imagej else "TIFF resolution tags"


def _channel_names(
    tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, ome: ElementTree.Element | None
) -> tuple[str, ...]:
    if ome is not None:
        return tuple(channel.get("Name", "") for channel in ome.findall("{*}Channel"))
    labels = (tiff.imagej_metadata or {}).get("Labels", [])
    count = _sizes(tiff, series).get("C", 0)
    return tuple(label.partition("\n")[0] for label in labels[:count])
