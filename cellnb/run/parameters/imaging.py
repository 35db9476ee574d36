"""Parameters of reading images."""

from pathlib import Path
from typing import Literal

import pydantic

from cellnb.run.parameters.declaring import Group, Names, declare


class Imaging(Group):
    """Reading images."""

    folder_levels: Names | None = declare(
        None,
        "What the subfolders stand for. None: condition, replicate; for cultures, culture, day",
    )
    channel: str | None = declare(
        None, "Channel that shows the cells, by name or number from 1. None: the only likely one"
    )
    nuclei_channel: str | None = declare(
        None, "Channel that shows the nuclei. None: one named DAPI, Hoechst or the like, if any"
    )
    nuclei_path: Path | None = declare(
        None, "Folder of nuclear images, if they are kept apart under the images' names"
    )
    stack_axis: Literal["z", "channel", "time"] | None = declare(
        None, "What the planes are in a stack without metadata: z, channel or time"
    )
    exclude: Names = declare([], "Images to leave out, and cells as image:label")
    exclude_path: Path | None = declare(
        None, "Table of what to leave out, with the columns image and, for single cells, label"
    )

    @pydantic.field_validator("channel", "nuclei_channel", "stack_axis", mode="before")
    @classmethod
    def _typed_none(cls, value: object) -> object:
        if isinstance(value, str) and value.strip().lower() in {"", "none", "null"}:
            return None
        return value.lower() if isinstance(value, str) else value

    @pydantic.field_validator("folder_levels")
    @classmethod
    def _usable_as_columns(cls, levels: list[str] | None) -> list[str] | None:
        if not levels:
            return None
        levels = [level.lower() for name in levels for level in name.split("/") if level]
        levels = levels[:-1] if levels[-1:] == ["image"] else levels  # as in condition/image
        if not levels or len(set(levels)) < len(levels) or {"image", "label", "unit"} & {*levels}:
            raise ValueError("give each level a name of its own, such as [condition, donor]")
        return levels
