"""Parameters that mean the same in every notebook."""

from pathlib import Path
from typing import Any

import pydantic

from cellnb.run.parameters.declaring import Group, declare


class Common(Group):
    """Input, output and design of the study."""

    input_path: Path | None = declare(
        None, "Your data, or an earlier output_dir. None: the simulated example"
    )
    output_dir: Path = declare("results", "Folder for the results and report.html")
    pixel_size_um: float | None = declare(
        None, "Width of a pixel. None: from the files, or else lengths stay in pixels",
        unit="µm", gt=0, le=1000,
    )  # fmt: skip
    condition_column: str | None = declare(
        None, "Column that names each cell's condition. None: one that is plainly named so"
    )
    replicate_column: str | None = declare(
        None, "Column that names the well, donor or mouse. None: one that is plainly named so"
    )
    paired: bool = declare(False, "Whether each replicate, such as a donor, is in every condition")
    seed: int = declare(0, "Seed of all random draws", ge=0, lt=2**32)
    n_jobs: int = declare(-1, "Threads to use. -1: one per core", ge=-1, le=1024)
    scheduler: str | None = declare(None, "Address of a Dask scheduler. None: this machine")

    @pydantic.field_validator("input_path", "output_dir", mode="before")
    @classmethod
    def _not_blank(cls, value: Any) -> Any:
        if isinstance(value, str) and not value.strip():
            raise ValueError("it is empty; give a path")
        return str(value) if type(value) is int else value

    @pydantic.field_validator("n_jobs")
    @classmethod
    def _at_least_one_thread(cls, value: int) -> int:
        if value == 0:
            raise ValueError("use 1 or more, or -1 for one per core")
        return value
