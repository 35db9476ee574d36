"""labels.csv, the user's own record of the gallery. No run ever removes or replaces it."""

from pathlib import Path

import pandas as pd

from cellnb.errors import InputError
from cellnb.io.columns import as_text, optional_column
from cellnb.io.tables import read_table

LABELS_FILE = "labels.csv"
VERSION = 1
LABELLED, SKIPPED, BAD_OUTLINE = "labelled", "skipped", "bad outline"
# `fingerprint` (of the image's pixels), `x`, `y` and `pixel_count` tie a row to its cell.
# `image` and `label` are what the cell was called at the time.
NUMBERS = ["label", "x", "y", "pixel_count", "format_version"]
TEXTS = ["image", "phenotype", "status", "rater", "drawn", "fingerprint", "saved"]
COLUMNS = [TEXTS[0], NUMBERS[0], *TEXTS[1:5], *NUMBERS[1:4], *TEXTS[5:], NUMBERS[4]]


def is_label_file(table: pd.DataFrame) -> bool:
    """Tell whether a table was written by the gallery."""
    return all(optional_column(table, name) for name in ("fingerprint", "format_version"))


def no_labels() -> pd.DataFrame:
    """Return a table of labels without rows."""
    types = dict.fromkeys(TEXTS, "str") | dict.fromkeys(NUMBERS, "Int64")
    return pd.DataFrame(columns=COLUMNS).astype(types)


def read_labels(path: Path) -> pd.DataFrame:
    """Read the gallery's file, also after a spreadsheet has saved it. Added columns are kept."""
    if not path.exists() or not path.stat().st_size:
        return no_labels()
    table = read_table(path, text_columns=TEXTS)
    spelling = {name: optional_column(table, name) for name in COLUMNS}
    if missing := [name for name, found in spelling.items() if found is None]:
        raise InputError(
            f"{path} lacks the column '{missing[0]}' of the gallery's file. Restore it or, if this "
            "is a table of your own, move it elsewhere and give it as labels_path."
        )
    table = table.rename(columns={found: name for name, found in spelling.items()})
    for name in NUMBERS:
        numbers = pd.to_numeric(table[name], errors="coerce")
        if len(gaps := table.index[~numbers.abs().lt(2**53)]):
            raise InputError(f"{path}: record {gaps[0] + 1} has no number for {name}. Delete it.")
        table[name] = numbers.round().astype("Int64")
    if (table["format_version"] != VERSION).any():
        raise InputError(f"{path} is not in version {VERSION} of its format. Update cellnb.")
    return table.assign(**{name: as_text(table[name]) for name in TEXTS})
