"""When photos were taken, from the names that people and instruments give to days and passages."""

import re
from dataclasses import dataclass

import pandas as pd

from cellnb.io.columns import as_text

PASSAGE = re.compile(r"(?:p|passage)[ _.-]*\d+", re.I)
SPELLINGS = {  # of each unit of time, by its seconds
    1: "s|sec",
    60: "min|mins",
    3600: "h|hr|hrs|hour|hours",
    86400: "d|day|days",
    604800: "w|wk|week|weeks",
}
_MINUTES, _HOURS, _DAYS = SPELLINGS[60], SPELLINGS[3600], SPELLINGS[86400]
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_ELAPSED = re.compile(  # day 4, 4 d, 36 h, and Incucyte's 02d12h00m
    rf"(?:(?:d|day)[ _.-]*{_NUMBER}|(?:t[ _=]*)?{_NUMBER}[ _]*(?:{_DAYS}))?[ _]*"
    rf"(?:(?:t[ _=]*)?{_NUMBER}[ _]*(?:{_HOURS}))?[ _]*(?:{_NUMBER}[ _]*(?:m|{_MINUTES}))?",
    re.I,
)
_UNIT_OF_COLUMN = re.compile(rf"(?<![a-z])({_DAYS}|{_HOURS})(?![a-z])", re.I)
_HOUR = pd.Timedelta(hours=1)
_LONGEST_CULTURE_H = 28 * 24


@dataclass(frozen=True)
class Clock:
    """Times in `hours`, from the date `origin` if they were dates. NaN where there is none."""

    hours: pd.Series
    origin: pd.Timestamp | None = None
    problem: str = ""  # why names could not be read


def time_numbers(names: pd.Series) -> pd.Series:
    """Read days or passages such as `4`, `day04` and `P4` as numbers; others give NaN."""
    digits = as_text(names).str.extract(rf"(?i)^\s*(?:day|d|passage|p)?[ _.-]*{_NUMBER}\s*$")[0]
    return digits.str.replace(",", ".").astype(float)


def read_clock(names: pd.Series) -> Clock:
    """Read a column of days, hours or dates. A bare number has the unit of the column's name."""
    texts, named = as_text(names).str.strip(), _UNIT_OF_COLUMN.search(str(names.name))
    unit = named[1] if named else ""
    distinct, unknown = pd.Series(texts[texts != ""].unique()), pd.Series(float("nan"), names.index)
    readings = _dates(distinct)
    if len(readings) > 1:  # of day-month and month-day, only one may keep within a culture's life
        readings = [
            d for d in readings if d.max() - d.min() < _LONGEST_CULTURE_H * _HOUR
        ] or readings
    if len(readings) > 1 and len(distinct) > 1:
        problem = f"in '{distinct[0]}', day and month cannot be told apart; write the year first"
        return Clock(unknown, problem=problem)
    if readings:
        origin = readings[0].min()
        return Clock(
            texts.map(dict(zip(distinct, (readings[0] - origin) / _HOUR, strict=True))), origin
        )
    hours = {
        text: _elapsed(text + unit if re.fullmatch(_NUMBER, text) else text) for text in distinct
    }
    if unread := [text for text, value in hours.items() if value is None]:
        return Clock(unknown, problem=f"'{unread[0]}' is no time such as day4, 36h or 2027-01-31")
    return Clock(texts.map(hours).astype(float))


def iso_dates(texts: pd.Series) -> pd.Series:
    """Read dates such as 2027-01-31 and 2027-01-31T08:00Z; other texts give NaT."""
    dated = texts.where(texts.str.match(r"\d{4}-\d\d-\d\d")).str.upper()
    return pd.to_datetime(dated, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)


def _elapsed(text: str) -> float | None:
    if not (match := _ELAPSED.fullmatch(text)):
        return None
    numbers = [float((part or "0").replace(",", ".")) for part in match.groups()]
    return 24 * (numbers[0] + numbers[1]) + numbers[2] + numbers[3] / 60


def _dates(texts: pd.Series) -> list[pd.Series]:
    """Return each different way in which all of the texts can be read as dates."""
    if texts.empty:
        return []
    if (iso := iso_dates(texts)).notna().all():
        return [iso]
    if texts.str.contains(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec").all():
        spaced = texts.str.replace("_", " ")
        found = [
            pd.to_datetime(spaced, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
        ]
    else:
        digits = texts.str.replace(r"\D+", " ", regex=True).str.strip()
        days = ["%Y %m %d", "%d %m %Y", "%m %d %Y"]
        days += ["%Y%m%d"] if texts.str.match(r"(19|20)\d{6}(?!\d)").all() else []
        days += ["%d %m %y"] if texts.str.fullmatch(r"\d\d?\.\d\d?\.\d\d").all() else []
        found = []
        for day in days:
            times = ["", " %H %M", " %H %M %S", " %H%M", " %H%M%S"]
            each = [pd.to_datetime(digits, format=day + time, errors="coerce") for time in times]
            found.append(pd.concat(each, axis=1).bfill(axis=1).iloc[:, 0])
    whole = [dates for dates in found if dates.notna().all() and dates.dt.year.min() > 1950]
    return list({tuple(dates): dates for dates in whole}.values())
