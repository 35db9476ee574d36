"""The outline editor. `outlines.js` and `viewer.js` are its half in the browser."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from threading import Timer
from typing import Any

import cv2
import numpy as np
import traitlets

from cellnb.io.masks import CHECKED, read_review
from cellnb.measure.shapes import Cell
from cellnb.segment import editing
from cellnb.study.correcting import MaskEditor, SavedMask
from cellnb.study.fields import Field
from cellnb.widgets.widget import Ahead, Widget, grey_levels, jpeg, script
from cellnb.wording import plural

_LONGEST_SIDE_PX = 4096  # of the picture; outlines are corrected at full size all the same
_PAINTING_S = 0.3  # for which the cores are left to the browser, after a field has been sent
_TOLERANCE_PX = 1.0  # by which a drawn outline may cut the corners of its pixels


@dataclass(frozen=True)
class Page:
    """A field to review, and the `doubt` that gives it its place.

    `reasons` says by label why a cell of the mask is not measured. `left_out` reads the objects
    that are in no mask.
    """

    mask: SavedMask
    doubt: str
    reasons: dict[int, str]
    left_out: Callable[[], list[Cell]]


class OutlineEditor(Widget):
    """Pages through fields, which it does not name unless asked to, and saves each correction."""

    _esm = script("viewer", "outlines")
    count: Any = traitlets.Int().tag(sync=True)

    def __init__(self, pages: Sequence[Page], *, is_dark: bool) -> None:
        super().__init__(count=len(pages))
        self._pages, self._is_dark = pages, is_dark
        self._checked = {
            n for n, page in enumerate(pages) if read_review(page.mask.path) == CHECKED
        }
        self._opened = Ahead(self._open, most=4)

    def answer(
        self, reply: dict[str, Any], action: str = "", field: int | None = None, **request: Any
    ) -> None:
        """Act on a field. Every window that shows it gets the outlines that have changed."""
        if field is None:
            field = min(set(range(self.count)) - self._checked, default=0)
        reply |= {"field": field, "opened": action == "open"}
        editor, picture, left_out = self._opened[field]
        before, reasons = editor.outlines, self._pages[field].reasons
        try:
            self._act(editor, action, reply, **request)
        finally:
            now = editor.outlines
            new = {label: own for label, own in now.items() if own is not before.get(label)}
            for label in new:
                if label not in before or not np.array_equal(now[label][0], before[label][0]):
                    reasons.pop(label, None)
            self._checked.discard(field)
            if editor.review == CHECKED:
                self._checked.add(field)
            outside = {-n: [cell.outline] for n, cell in enumerate(left_out, 1)}
            reply |= {
                "gone": list(before.keys() - now.keys()),
                "reasons": reasons | {-n: cell.excluded for n, cell in enumerate(left_out, 1)},
                "can_undo": editor.can_undo,
                "is_checked": field in self._checked,
                "about": f"{len(now):,} cells. {self._pages[field].doubt} "
                f"Fully checked: {plural(len(self._checked), 'field')}.",
                "buffers": [_packed(now | outside if reply["opened"] else new)],
            }
        if reply["opened"] and not request.get("has_picture"):
            reply["buffers"].append(picture)

    def after(self, reply: dict[str, Any]) -> None:
        """Read the next field and send its picture ahead, while this one is looked at."""

        def send(field: int) -> None:
            if not (opened := self._opened.prepare(field)).exception():
                self.send({"ahead": field}, [opened.result()[1]])

        if reply.get("opened"):
            Timer(_PAINTING_S, send, [(reply["field"] + 1) % self.count]).start()

    def _act(
        self,
        editor: MaskEditor,
        action: str,
        reply: dict[str, Any],
        cells: Sequence[int] = (),
        points: Sequence[Sequence[float]] = (),
        **_: Any,
    ) -> None:
        stroke, field = np.reshape(points, (-1, 2))[:, ::-1] - 0.5, editor.field
        match action:
            case "open":
                editor.refresh()
                height, width = editor.labels.shape
                size = field.pixel_size_um
                scale = {"pixel": size or 1, "unit": "µm" if size else "px"}
                reply["frame"] = {"width": width, "height": height, **scale}
            case "name":
                reply["name"] = field.name
            case "remove":
                editor.edit(lambda labels: editing.remove_cell(labels, *cells))
            case "merge":
                editor.edit(lambda labels: editing.merge_cells(labels, *cells))
            case "split":
                editor.edit(lambda labels: editing.split_cell(labels, stroke))
            case "add":
                editor.edit(lambda labels: editing.add_cell(labels, stroke))
            case "check" | "uncheck":
                editor.check(action == "check")
            case "restore":
                editor.start_again()
            case "undo":
                editor.undo()

    def _open(self, number: int) -> tuple[MaskEditor, bytes, list[Cell]]:
        page = self._pages[number]
        editor = MaskEditor(page.mask)
        return editor, jpeg(_picture(editor.field, self._is_dark)), page.left_out()


def _picture(field: Field, is_dark: bool) -> np.ndarray:
    """Show the cells in grey, and any nuclei in blue."""
    picture = grey_levels(field.read_image(), is_dark=is_dark)
    if (nuclei := field.read_nuclei()) is not None:
        blue = grey_levels(nuclei)
        rest = cv2.multiply(picture, 255 - blue // 2, scale=1 / 255)
        picture = cv2.merge([cv2.max(picture, blue), rest, rest])
    if (zoom := _LONGEST_SIDE_PX / max(picture.shape)) < 1:
        picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return picture


def _packed(outlines: Mapping[int, Sequence[np.ndarray]]) -> bytes:
    """Write label, count and that many x, y for each piece, counting from the image's corner."""
    parts = []
    for label, pieces in outlines.items():
        for piece in pieces:
            corners = np.rint(piece[:, ::-1] + 0.5).astype(np.int32)
            points = cv2.approxPolyDP(np.ascontiguousarray(corners), _TOLERANCE_PX, True)
            parts += [np.array([label, len(points)], "<i4").tobytes(), points.tobytes()]
    return b"".join(parts)
