"""The design of a culture study: which photos are one sample, one flask and one culture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from cellnb.io.headers import DONORS, REPLICATES, TREATMENTS, role_name
from cellnb.io.times import Clock, read_clock, time_numbers
from cellnb.stats.layout import varies_within

CLOCKS = ("day", "days", "date", "time", "timed", "timeh", "hour", "hours")
# What is said of a photo without making it another sample.
_OF_A_PHOTO = {
    *("image", "fieldarea", "fieldgroup", "fingerprint", "confluence", "outlinetrust", "split"),
    *("field", "site", "position", "photo", "note", "notes", "comment", "comments"),
}


@dataclass(frozen=True)
class Levels:
    """The columns that tell photos apart.

    A *culture* is followed over passages. At each passage it is in a new *flask*, and the photos
    of one flask at one time are a *sample*. `Levels.of(photos)` finds them.

    Parameters
    ----------
    culture, flask, sample
        The columns that name each.
    """

    culture: list[str]
    flask: list[str]
    sample: list[str]

    @classmethod
    def of(cls, photos: pd.DataFrame) -> "Levels":
        """Take every factor in a table of photos as a level."""
        named = [str(name) for name in photos if role_name(name) not in _OF_A_PHOTO]
        clocks = [name for name in named if role_name(name) in CLOCKS]
        passage = ["passage"] if "passage" in named else []
        others = [name for name in named if name not in clocks + passage]
        if "condition" in others and len(others) > 1:  # it is often only a copy of the others
            rest = [name for name in others if name != "condition"]
            joined = photos[rest].astype(str)
            is_copy = any(photos["condition"].astype(str).equals(joined[n]) for n in rest)
            if is_copy or photos["condition"].nunique() == 1:
                others = rest
        flask = _over_days(photos, others, clocks, passage)
        culture = _over_passages(photos, flask, passage)
        return cls(culture, flask + passage, others + passage + clocks)

    @property
    def clocks(self) -> list[str]:
        """The columns that say when a photo was taken."""
        return [name for name in self.sample if role_name(name) in CLOCKS]

    def clock(self, photos: pd.DataFrame) -> Clock:
        """Return each row's time, from the finest of the columns that can be read."""
        found = [read_clock(photos[name]) for name in self.clocks]
        readable = [each for each in found if each.hours.notna().any()]
        if not readable:
            return found[0] if found else Clock(pd.Series(np.nan, photos.index))
        widest = max(readable, key=lambda each: each.hours.max() - each.hours.min())
        finest = max(readable, key=lambda each: each.hours.nunique())
        for each in readable:  # a time of day adds to its day
            if each is not widest and not each.origin and each.hours.between(0, 24, "left").all():
                return Clock(widest.hours + each.hours, widest.origin)
        return finest

    def in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """Sort rows by flask, and then by time."""
        keys = table[self.flask].assign(_hours=self.clock(table).hours).join(table[self.clocks])
        return table.loc[keys.sort_values(list(keys), key=natsort_keygen(), kind="stable").index]

    def is_current(self, table: pd.DataFrame) -> pd.Series:
        """Mark the rows of the flasks at their culture's last passage."""
        if "passage" not in self.flask:
            return pd.Series(True, table.index)
        cultures = [table[name] for name in self.culture]
        numbers = time_numbers(table["passage"]).fillna(0)
        return numbers == numbers.groupby(cultures).transform("max")

    def latest(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Keep the last sample of each current flask, from rows that are `in_order`."""
        return samples[self.is_current(samples)].drop_duplicates(self.flask, keep="last")

    def names(self, table: pd.DataFrame) -> list[str]:
        """Name each row by the levels that the table has, as "flask1, day 4"."""
        keys = [key for key in self.sample if key in table]
        return [
            ", ".join(_named(key, row[key]) for key in keys if row[key]) or "all cells"
            for row in table.to_dict("records")
        ]


def first_varied(table: pd.DataFrame, roles: Sequence[str]) -> str | None:
    """Return the column of the first of `roles` that has several values."""
    varied = {
        role_name(name): str(name)
        for name in table
        if role_name(name) in roles and table[name].nunique() > 1
    }
    return next((varied[role] for role in roles if role in varied), None)


def _over_days(
    photos: pd.DataFrame, names: list[str], clocks: list[str], passage: list[str]
) -> list[str]:
    """Leave out what only goes with the day, such as who took the photos.

    A replicate stays: two lots that were each photographed once are no single flask.
    """
    kept = list(names)
    for name in reversed(names[1:]):
        rest = [other for other in kept + passage if other != name]
        if (
            role_name(name) not in (*TREATMENTS, *REPLICATES)
            and _changes_with(photos, name, clocks, rest)
            and not varies_within(photos, name, rest + clocks)
        ):
            kept.remove(name)
    return kept


def _over_passages(photos: pd.DataFrame, names: list[str], passage: list[str]) -> list[str]:
    """Leave out what is new at each passage, such as the flask's number."""
    kept = list(names)
    for name in reversed(names[1:]):
        lasts = role_name(name) in (*TREATMENTS, *DONORS, "culture")
        if not lasts and _changes_with(photos, name, passage, [n for n in kept if n != name]):
            kept.remove(name)
    return kept


def _changes_with(photos: pd.DataFrame, name: str, times: list[str], rest: list[str]) -> bool:
    """Tell whether a column cuts the series that the `rest` form into single times."""

    def is_series(by: list[str]) -> bool:
        return any(varies_within(photos, time, by) for time in times)

    return is_series(rest) and not is_series([*rest, name])


def _named(key: str, value: str) -> str:
    return f"{key} {value}" if value[0].isdigit() and key != "date" else value
