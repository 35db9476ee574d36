"""The book's glossary, from which a report explains each term where it first appears."""

import re
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from cellnb.measure.metrics import METRICS
from cellnb.report.blocks import Block

_ENTRIES = re.findall(
    r"(?m)^((?:\w.*\n)+)((?:  .*\n)+)", Path(__file__).with_suffix(".md").read_text("utf-8")
)
TERMS = {term: " ".join(text.split()) for terms, text in _ENTRIES for term in terms.splitlines()}
EVERYDAY = {"Contact", "Culture", "Normal", "Power"}  # also used in their everyday sense
_OF_CULTURES = {"F1", "RS", "SR"}  # in a shape study, these are names of wells or conditions
_FAMILIAR = {"Condition", "Factor", "Field", "Mask", "Replicate", "area", "perimeter"}


def pattern(term: str) -> re.Pattern[str]:
    """Match a term and its plural, but not a part of a name, "wild type" or "2-fold"."""
    words = r"[\s-]".join(map(re.escape, re.split("[ -]", term)))
    quote = "" if term in ("RS", "SR") else "'"  # a quoted word is a name, and these classes are
    whole = rf"(?<![\w{quote}/.-]){words}s?(?![\w/-]|\.\w| type)"
    return re.compile(whole, 0 if term.isupper() else re.IGNORECASE)


class Glossary:
    """The terms that the report of some notebooks has not explained yet."""

    def __init__(self, notebooks: Collection[str]) -> None:
        skipped = EVERYDAY | _FAMILIAR
        if {"measure_shapes", "select_features", "supercell_svm"} & set(notebooks):
            skipped |= _OF_CULTURES
        self._terms = {term: text for term, text in TERMS.items() if term not in skipped}
        self._metrics = {
            name.replace("_", " "): METRICS[name].definition
            for name in sorted(METRICS, key=len, reverse=True)
            if "measure_shapes" in notebooks and name not in _FAMILIAR
        }

    def new_in(self, *blocks: Block) -> dict[str, str]:
        """Return the terms that some blocks are the first to use, and the gist of each."""
        text = " ".join(" ".join([b.text, *chain(*b.rows)]) for b in blocks)
        is_answer, found = any(block.kind == "answer" for block in blocks), []
        for known in (self._terms, self._metrics if is_answer else {}):
            for term in list(known):
                if term.split()[0].lower() in text.lower() and (at := pattern(term).search(text)):
                    gist = known.pop(term).split(". ")[0].rstrip(".")
                    found.append((at.start(), term[0].upper() + term[1:], gist))
                    text = pattern(term).sub(lambda word: " " * len(word[0]), text)
        return {term: f"{gist[0].lower()}{gist[1:]}." for _, term, gist in sorted(found)}
