"""The book's glossary, from which a report explains each term where it first appears."""

import re
from pathlib import Path

from cellnb.measure.metrics import METRICS
from cellnb.report.blocks import Block

_ENTRIES = re.findall(
    r"(?m)^((?:\w.*\n)+)((?:  .*\n)+)", Path(__file__).with_suffix(".md").read_text("utf-8")
)
TERMS = {term: " ".join(text.split()) for terms, text in _ENTRIES for term in terms.splitlines()}
EVERYDAY = {"Contact", "Culture", "Normal", "Power"}  # also used in their everyday sense
_FAMILIAR = {"Condition", "Factor", "Field", "Mask", "Replicate", "area", "perimeter"}


def pattern(term: str) -> re.Pattern[str]:
    """Match a term and its plural, but not a part of a name, "wild type" or "2-fold"."""
    words = r"[\s-]".join(map(re.escape, re.split("[ -]", term)))
    whole = rf"(?<![\w'/.-]){words}s?(?![\w/-]|\.\w| type)"
    return re.compile(whole, 0 if term.isupper() else re.IGNORECASE)


class Glossary:
    """The terms that a page has not explained yet, with cellnb's metrics if it measured them."""

    def __init__(self, *, with_metrics: bool) -> None:
        self._terms = {t: text for t, text in TERMS.items() if t not in EVERYDAY | _FAMILIAR}
        self._metrics = {
            name.replace("_", " "): metric.definition
            for name, metric in METRICS.items()
            if with_metrics and name not in _FAMILIAR
        }

    def new_in(self, block: Block) -> dict[str, str]:
        """Return the terms that a block is the first to use, with the gist of their meaning."""
        text = " ".join([block.text, *(cell for row in block.rows for cell in row)])
        found = []
        for known in (self._terms, self._metrics if block.kind == "answer" else {}):
            for term in list(known):
                if term.split()[0].lower() in text.lower() and (at := pattern(term).search(text)):
                    gist = known.pop(term).split(". ")[0].rstrip(".")
                    found.append((at.start(), term[0].upper() + term[1:], gist))
        return {term: f"{gist[0].lower()}{gist[1:]}." for _, term, gist in sorted(found)}
