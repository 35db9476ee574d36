"""The notebooks' prose is plain Markdown, which any editor shows. In the book it gains MyST."""

import re

_AUTHORS = r"([A-Z][a-z]+)(?:\s+et\s+al\.|\s+and\s+[A-Z][a-z]+)?"


def as_myst(markdown: str) -> str:
    """Turn the opening quotation into a box, and references into links.

    `Mota et al. (2021)` and `(Mota et al., 2021)` cite the key `mota2021` of references.bib.
    `*words*<!-- page -->` links to a page of the book, which a study's folder does not have.
    """

    def box(quotation: re.Match[str]) -> str:
        body = re.sub(r"(?m)^> ?", "", quotation[2]).strip()
        return f":::{{admonition}} {quotation[1]}\n:class: tip\n{body}\n:::\n"

    text = re.sub(r"(?m)^> \*\*(.+)\*\*\n((?:>.*\n?)+)", box, markdown)
    text = re.sub(rf"{_AUTHORS}\s+\((\d{{4}})\)", lambda m: _citation("t", m), text)
    text = re.sub(rf"\({_AUTHORS},\s+(\d{{4}})\)", lambda m: _citation("p", m), text)
    return re.sub(r"\*([^*]+)\*<!-- (\S+) -->", r"{doc}`\1 <\2>`", text)


def _citation(style: str, found: re.Match[str]) -> str:
    return f"{{cite:{style}}}`{found[1].lower()}{found[2]}`"
