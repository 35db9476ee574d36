"""The order of a factor's levels: doses, times and passages as people write them."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd
from natsort import natsorted

from cellnb.io.headers import role_name
from cellnb.io.times import SPELLINGS, iso_dates

_DOSE = re.compile(r"(drug)?(dose|dosage|conc|concentration)([pnuμm]?(m|mol|g|gml|gl|gkg)|gy|pct)?")
_TIME = re.compile(
    r"(time|timepoint|timept|hours?|days?|weeks?|passages?)(s|sec|min|h|hrs?|hours?|d|days?)?"
)
_ZERO = {"", "none", "control", "ctrl", "ctl", "vehicle", "veh", "untreated", "dmso", "baseline"}
_WORDS = {"low": 1.0, "mid": 2.0, "medium": 2.0, "high": 3.0}
_PREFIXES = {"", "d", "day", "t", "time", "p", "passage", "week", "hour", "dose"}
_NUMBER = re.compile(r"(.*?)[ _=]*((?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?)[ _]*([a-z%/]*)")
_METRIC = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3}
# Each unit's kind, and its size within that kind.
_UNITS = {
    unit: ("time", float(size)) for size, units in SPELLINGS.items() for unit in units.split("|")
} | {
    prefix + unit: (unit, size)
    for prefix, size in _METRIC.items()
    for unit in ("m", "g", "g/ml", "g/l", "g/kg", "pa", "gy", "%")
}


def is_dose(column: str) -> bool:
    """Tell whether a column is plainly named as a dose."""
    return bool(_DOSE.fullmatch(role_name(column)))


def is_time(column: str) -> bool:
    """Tell whether a column is plainly named as a time or a passage."""
    return bool(_TIME.fullmatch(role_name(column)))


def amounts(levels: Sequence[str], column: str = "") -> dict[str, float] | None:
    """Return how much each level stands for, or None if the levels have no order of their own.

    Numbers count, also with units (`100 nM`, `1 µM`), as do times (`day 3`, `P5`, dates) and `low`
    to `high`. A control or vehicle among them is zero. Names such as `line 2` have no order.
    """
    plain = {
        level: unicodedata.normalize("NFKC", level).casefold().replace("μ", "u").strip()
        for level in levels
    }
    zeros = {level: 0.0 for level, text in plain.items() if text in _ZERO}
    rest = {level: text for level, text in plain.items() if level not in zeros}
    found = _words(rest) or _dates(rest) or _numbers(rest, is_dose(column) or is_time(column))
    if not found or len(set((zeros | found).values())) < len(levels):
        return None
    return zeros | found


def in_order(levels: Sequence[str], column: str = "", first: Sequence[str] = ()) -> list[str]:
    """Sort levels by their amounts, or else naturally, after those that are named `first`."""
    found = amounts(levels, column)
    rest = sorted(found, key=found.__getitem__) if found else natsorted(levels)
    return list(dict.fromkeys([*(level for level in first if level in rest), *rest]))


def _words(texts: dict[str, str]) -> dict[str, float]:
    if all(text in _WORDS for text in texts.values()):
        return {level: _WORDS[text] for level, text in texts.items()}
    return {}


def _dates(texts: dict[str, str]) -> dict[str, float]:
    dates = iso_dates(pd.Series(texts, dtype="str"))
    return {level: dates[level].timestamp() for level in texts} if dates.notna().all() else {}


def _numbers(texts: dict[str, str], named_as_ordered: bool) -> dict[str, float]:
    found, prefixes, kinds = {}, set(), set()
    for level, text in texts.items():
        if not (match := _NUMBER.fullmatch(text)):
            return {}
        prefix, number, unit = match.groups()
        value = float(number.replace(",", "."))
        if prefix == "-":
            prefix, value = "", -value
        if unit and unit not in _UNITS and not named_as_ordered:
            return {}
        kind, size = _UNITS.get(unit, (unit, 1.0))
        found[level] = value * size
        if value or prefix:  # a bare 0 goes with any unit
            prefixes.add(prefix)
            kinds.add(kind)
    alike = len(prefixes) <= 1 and len(kinds) <= 1
    return found if alike and (named_as_ordered or prefixes <= _PREFIXES or any(kinds)) else {}
