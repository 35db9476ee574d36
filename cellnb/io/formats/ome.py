"""What cellnb needs from OME-XML: each image's pixel size, channel names and files."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass(frozen=True)
class Links:
    """The part of a linked set of OME-TIFFs that concerns one file.

    `xml` describes only the whole images that have a plane in it, and `images` are their Pixels
    elements. Each image is `at_home` in just one file of the set, which also lists the `missing`.
    """

    xml: str
    images: list[ElementTree.Element]
    at_home: list[bool]
    missing: list[str]


def links(xml: str, path: Path) -> Links:
    """Narrow a file's OME-XML to its own images. Every file of a set describes them all."""
    root = ElementTree.fromstring(xml)
    images, at_home, present, missing = [], [], list[str](), list[str]()
    for image in root.findall("{*}Image"):
        names = [
            path.name if link.text == root.get("UUID") else link.get("FileName", path.name)
            for link in image.iterfind("{*}Pixels/{*}TiffData/{*}UUID")
        ]
        files = list(dict.fromkeys(names)) or [path.name]
        lost = [name for name in files if not (path.parent / name).is_file()]
        present += [name for name in files if name not in lost]
        missing += lost
        if lost or path.name not in files:
            root.remove(image)
        else:
            images += image.findall("{*}Pixels")
            at_home.append(files[0] == path.name)
    is_first = present[:1] in ([], [path.name])
    narrowed = ElementTree.tostring(root, "unicode", short_empty_elements=False)
    return Links(narrowed, images, at_home, missing if is_first else [])


def spacing(pixels: ElementTree.Element, units_um: dict[str, float]) -> tuple[float, float]:
    """Return a pixel's height and width in µm, or zeros if they are not stated."""
    x_unit = pixels.get("PhysicalSizeXUnit", "µm")
    x = float(pixels.get("PhysicalSizeX", 0))
    y = float(pixels.get("PhysicalSizeY", x))
    # The standard's default is µm, but writers that give a unit for x only often mean it for both.
    y_unit = pixels.get("PhysicalSizeYUnit", x_unit if x / 30 < y < x * 30 else "µm")
    return y * units_um.get(y_unit, 0), x * units_um.get(x_unit, 0)


def channel_names(pixels: ElementTree.Element) -> tuple[str, ...]:
    """Return each channel's name, or else its dye's."""
    channels = pixels.findall("{*}Channel")
    return tuple(channel.get("Name") or channel.get("Fluor", "") for channel in channels)
