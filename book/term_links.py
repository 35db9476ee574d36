"""A Sphinx extension that links each term to the glossary where a page first uses it."""

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from cellnb.report.glossary import EVERYDAY, TERMS, pattern

_PROSE = (nodes.paragraph, nodes.emphasis, nodes.strong)
_PATTERNS = {term: pattern(term) for term in TERMS if term not in EVERYDAY}


def link_terms(app: Sphinx, page: nodes.document) -> None:
    if app.env.docname.endswith(("glossary", "bibliography", "/api")):
        return
    unused = dict(_PATTERNS)
    for text in list(page.findall(nodes.Text)):
        if not isinstance(text.parent, _PROSE) or not _is_plain(text.parent):
            continue
        parts, rest = [], str(text)
        while found := [(at.span(), t) for t, p in unused.items() if (at := p.search(rest))]:
            (start, end), term = min(found)
            del unused[term]
            link = addnodes.pending_xref(
                "", refdomain="std", reftype="term", reftarget=term, refdoc=app.env.docname
            )
            link += nodes.inline("", rest[start:end], classes=["xref", "std", "std-term"])
            parts, rest = [*parts, nodes.Text(rest[:start]), link], rest[end:]
        if parts:
            text.parent.replace(text, [*parts, nodes.Text(rest)])


def _is_plain(node: nodes.Element) -> bool:
    """Emphasis may lie inside a link or a title."""
    return isinstance(node, nodes.paragraph) or isinstance(node.parent, nodes.paragraph)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", link_terms)
    return {"parallel_read_safe": True}
