"""Turning tables and figures into what a notebook and the report show."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PHOTOGRAPH_PIXELS = 20_000  # a figure with this many image pixels is far smaller as a JPEG


def figure_suffix(figure: "Figure") -> str:
    """Choose JPEG for micrographs and PNG for charts."""
    pixels = sum(np.prod(image.get_size()) for ax in figure.axes for image in ax.images)
    return ".jpg" if pixels > PHOTOGRAPH_PIXELS else ".png"


def save_figure(figure: "Figure", path: Path) -> None:
    """Write a figure in the format that its name says."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)  # `savefig` would draw everything twice
    if path.suffix == ".jpg":
        canvas.print_jpg(path, pil_kwargs={"quality": 85, "subsampling": 0})
    else:
        canvas.print_png(path, pil_kwargs={"compress_level": 4})


def table_rows(table: pd.DataFrame) -> list[list[str]]:
    """Format a table for reading, header first. An index that is not a row count is shown too."""
    if any(table.index.names):
        table = table.reset_index()
    elif not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(names="")
    body = [[_cell(value) for value in row] for row in table.itertuples(index=False)]
    return [[str(name) for name in table.columns], *body]


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(_cell(part) for part in value)
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 100 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    return str(value)
