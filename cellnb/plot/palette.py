"""One colour, one place and one name for each condition or class."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, cycle

from cellnb.plot.styling import COLOURS, wrapped


class Palette(dict[str, str]):
    """Colours by name, in the order for figures. Seaborn takes it as its `palette`.

    Parameters
    ----------
    colours
        By the name that the data has.
    names
        What to show in place of some of those names.
    """

    def __init__(self, colours: Mapping[str, str], names: Mapping[str, str] | None = None) -> None:
        super().__init__(colours)
        self.names = dict(names or {})

    @classmethod
    def of(cls, names: Iterable[str], taken: Mapping[str, str] | None = None) -> "Palette":
        """Give each name its colour in `taken`, or else the next one that is free."""
        taken = taken or {}
        free = chain((c for c in COLOURS if c not in taken.values()), cycle(COLOURS))
        return cls({name: taken.get(name) or next(free) for name in dict.fromkeys(names)})

    def name(self, text: str) -> str:
        """Return the name to show for a condition, a group such as "drug (line 1)", or a pair."""
        if text in self.names or not self.names:
            return self.names.get(text, text)
        known = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        part = rf"(^|^all | against (?:all )?| \(|, )({known})(?=$| against | \(|\)|, )"
        return re.sub(part, lambda found: found[1] + self.names[found[2]], text)

    def label(self, text: str, width: int = 24) -> str:
        """Return `name`, broken into lines that fit an axis."""
        return wrapped(self.name(text), width)

    @property
    def legend(self) -> dict[str, str]:
        """The colours by the names to show."""
        return {self.name(name): colour for name, colour in self.items()}
