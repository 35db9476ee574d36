"""Outlines as bare numbers in a text file, without a header."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from cellnb.errors import InputError
from cellnb.io.grids import scan_text

_NUMBERS_ONLY = re.compile(r"[-+\d.eE,;\s]*")


def read_xy_text(path: Path) -> dict[int, np.ndarray]:
    """Read `x y` lines with a blank line between cells, or Cellpose's line of x,y,x,y per cell."""
    cells: list[list[float]] = [[]]
    for number, line in enumerate(_text_lines(path), 1):
        has_decimal_comma = re.fullmatch(r"[^\s;]*[^\s;,][\s;]+[^\s;,][^\s;]*", line)
        words = re.findall(r"[^\s;,]+", line.replace(",", ".") if has_decimal_comma else line)
        try:
            values = np.array(words, float).reshape(-1, 2).ravel().tolist()
        except ValueError:
            raise InputError(
                f"{path}: line {number} ('{line[:40]}') is not pairs of x and y. Correct it."
            ) from None
        cells[-1] += values
        if len(values) != 2:
            cells.append([])
    filled = filter(None, cells)
    return {label: np.reshape(cell, (-1, 2))[:, ::-1] for label, cell in enumerate(filled, 1)}


def is_xy_text(path: Path) -> bool:
    """Tell whether a file starts with nothing but numbers."""
    if path.suffix.lower() not in {".txt", ".csv", ".tsv"}:
        return False
    lines = [line for line in islice(_text_lines(path), 20) if line]
    return bool(lines) and all(map(_NUMBERS_ONLY.fullmatch, lines))


def _text_lines(path: Path) -> Iterator[str]:
    with path.open(encoding=scan_text(path)[0], errors="replace") as file:
        lines = (line.strip("\ufeff\x1a \t\n") for line in file)
        yield from ("" if line.startswith("#") else line for line in lines)
