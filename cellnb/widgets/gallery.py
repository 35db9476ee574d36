"""The labelling gallery. `gallery.js` is its half in the browser."""

import base64
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import traitlets

from cellnb.errors import InputError
from cellnb.geometry.tracing import borders_of
from cellnb.phenotype.cells import ADVISED_CELLS
from cellnb.plot.single_cells import CloseUps
from cellnb.study.label_file import BAD_OUTLINE, SKIPPED
from cellnb.study.labelling import RANDOM, LabellingSession
from cellnb.widgets.widget import Ahead, Widget, grey_levels, jpeg, script

PAGE_CELLS = 24
_RECENT = 6
_SIDE_PX = 420


class Gallery(Widget):
    """Offers cells singly or by the page. It shows no other rater's answer, and no model's.

    `start` opens a session for a rater. Each window has its own, so two raters can share a kernel.
    """

    _esm = script("gallery")
    choices: Any = traitlets.List().tag(sync=True)
    rater: Any = traitlets.Unicode().tag(sync=True)  # unless a window names another

    def __init__(
        self, start: Callable[[str], LabellingSession], rater: str, close_ups: CloseUps
    ) -> None:
        first = start(rater)
        choices = [(str(n), name, name) for n, name in enumerate(first.classes, 1)]
        choices += [("s", "Skip", SKIPPED), ("b", "Bad outline", BAD_OUTLINE)]
        super().__init__(choices=choices, rater=rater)
        self._start, self._cells, self._close_ups = start, first.cells, close_ups
        self._sessions: dict[str, LabellingSession] = {}
        self._sent: dict[str, set[int]] = defaultdict(set)  # the pictures that each window has
        self._pictures = Ahead(self._draw, most=4 * PAGE_CELLS)

    def answer(self, reply: dict[str, Any], window: str = "", **request: Any) -> None:
        """Act for a window's rater, and describe what it is to show."""
        try:
            self._act(window, **request)
        finally:
            if session := self._sessions.get(window):
                self._describe(session, self._sent[window], reply)

    def _act(
        self,
        window: str,
        action: str,
        rater: str = "",
        choice: str = "",
        cells: Sequence[int] = (),
        is_page: bool = False,
    ) -> None:
        if action == "start":
            self._sessions[window] = self._start(rater.strip() or self.rater)
        session = self._sessions[window]
        if action == "offer":
            session.offer(PAGE_CELLS if is_page else 1)
        elif action == "undo":
            session.undo()
        elif action in ("record", "rest"):
            seen = [cell for cell in cells if choice == SKIPPED or cell in self._sent[window]]
            undecided = [cell for cell in seen if cell not in session.done]
            session.record(choice, undecided if action == "rest" else seen)

    def _describe(self, session: LabellingSession, sent: set[int], reply: dict[str, Any]) -> None:
        is_page, done, total = session.size > 1, session.done, len(session.cells)
        recent = [] if is_page else [cell for cell in session.decided[::-1] if cell in done]
        recent, close_ups = recent[:_RECENT], []
        for cell in {*session.offered, *recent} - sent:
            try:
                close_ups.append((cell, self._pictures[cell]))
                sent.add(cell)
            except InputError as error:  # a cell without a picture can only be skipped
                close_ups.append((cell, {"src": ""}))
                reply["problem"] = str(error)
        how = "drawn at random" if session.drawn == RANDOM else "picked as uncertain"
        asked = f"Cell {len(done) + 1:,} of {total:,}, {how}."
        if is_page:
            asked = f"{len(session.offered)} cells, {how}. Decided: {len(done):,} of {total:,}."
        tally = ", ".join(f"{name} {session.counts[name]}" for name in session.classes)
        reply |= {
            "rater": session.rater,
            "is_page": is_page,
            "asked": asked if session.offered else "You have seen every cell.",
            "tally": f"Saved by {session.rater}: {tally}. Aim for about {ADVISED_CELLS} of each.",
            "agreement": session.agreement(),
            "cells": [(cell, done.get(cell, "")) for cell in session.offered],
            "recent": [(cell, done[cell]) for cell in recent],
            "close_ups": close_ups,
        }

    def after(self, reply: dict[str, Any]) -> None:
        """Cut out the cells that come next."""
        session = self._sessions.get(reply["window"])
        for cell in session.likely_next() if session else ():
            self._pictures.prepare(cell)

    def _draw(self, position: int) -> dict[str, Any]:
        cell = self._close_ups.one(*self._cells.iloc[position][["image", "label"]])
        side, size = len(cell.pixels), cell.pixel_size_um
        how = cv2.INTER_CUBIC if side < _SIDE_PX else cv2.INTER_AREA
        picture = cv2.resize(grey_levels(cell.pixels), (_SIDE_PX, _SIDE_PX), interpolation=how)
        borders = [(border + 0.5) / side for border in borders_of(cell.mask)]
        return {
            "src": "data:image/jpeg;base64," + base64.b64encode(jpeg(picture)).decode(),
            "outline": "".join(
                "M" + " ".join(f"{x:.4f},{y:.4f}" for y, x in border) + "Z" for border in borders
            ),
            "width": side * (size or 1),
            "unit": "µm" if size else "px",
        }
