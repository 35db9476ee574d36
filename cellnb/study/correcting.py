"""Correcting one field's mask: each change is saved at once, beside those of other windows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cellnb.errors import InputError
from cellnb.geometry.tracing import pixel_edges
from cellnb.io.files import atomic_path, file_sha256, taking_turns
from cellnb.io.masks import CHECKED, IN_PROGRESS, read_review, write_mask
from cellnb.segment.editing import Box, Patch
from cellnb.study.fields import Field


@dataclass(frozen=True)
class Undo:
    """What a mask was like before a change, and the hash of the file that the change left."""

    box: Box
    labels: np.ndarray
    review: str
    sha256: str


@dataclass
class SavedMask:
    """A field's mask among a run's results, which is where any other program would correct it."""

    path: Path
    in_force: Callable[[], Field]  # the field, with the file that counts as its mask by now
    restore: Callable[[], None]  # puts back what the notebook outlined
    history: list[Undo] = field(default_factory=list)


class MaskEditor:
    """A saved mask in memory, with the `outlines` of its cells and the state of its `review`."""

    def __init__(self, saved: SavedMask) -> None:
        self.saved, self._sha256 = saved, ""
        self.refresh()

    def refresh(self) -> bool:
        """Read the file again if something else has written it, and tell whether that was so."""
        now = self.saved.in_force()
        assert now.mask
        if now.mask.sha256 == self._sha256:
            return False
        self.labels, self.review = now.read_mask(), read_review(now.mask.path)
        self.field, self._sha256, self.outlines = now, now.mask.sha256, pixel_edges(self.labels)
        return True

    def edit(self, change: Callable[[np.ndarray], Patch]) -> None:
        """Make a change, unless another window has changed the same place meanwhile."""
        with taking_turns(self.saved.path):
            seen, (box, content) = self.labels, change(self.labels)
            if self.refresh():
                if not np.array_equal(seen[box], self.labels[box]):
                    raise InputError("Another window has changed this place. Look at it again.")
                box, content = change(self.labels)
            self._change(box, content, self.review or IN_PROGRESS)

    def check(self, is_checked: bool) -> None:
        """Record whether every cell of the field has been looked at, and is right."""
        with taking_turns(self.saved.path):
            if self.refresh():
                raise InputError("Another window has changed this field. Look at it again.")
            if self.saved.history and not is_checked and not self.saved.history[-1].labels.size:
                last = self.saved.history[-1]
                if last.review != CHECKED and last.sha256 == self._sha256:
                    return self._undo()  # a mere slip leaves no correction behind
            nothing = np.s_[:0, :0]
            self._change(nothing, self.labels[nothing], CHECKED if is_checked else IN_PROGRESS)

    def start_again(self) -> None:
        """Go back to what the notebook outlined."""
        with taking_turns(self.saved.path):
            self.refresh()
            labels, review = self.labels, self.review
            self.saved.restore()
            if self.refresh():
                whole = np.s_[0 : labels.shape[0], 0 : labels.shape[1]]
                self.saved.history.append(Undo(whole, labels, review, self._sha256))

    def undo(self) -> None:
        """Take back the last change, if nothing else has written the file since."""
        with taking_turns(self.saved.path):
            self.refresh()
            if not self.can_undo:
                raise InputError("There is nothing that this window can undo in this field.")
            self._undo()

    @property
    def can_undo(self) -> bool:
        """Whether the file is as the last change left it."""
        return bool(self.saved.history) and self.saved.history[-1].sha256 == self._sha256

    def _undo(self) -> None:
        last = self.saved.history[-1]
        self._save(last.box, last.labels, last.review)
        self.saved.history.pop()

    def _change(self, box: Box, content: np.ndarray, review: str) -> None:
        before = box, self.labels[box].copy(), self.review
        self._save(box, content, review)
        self.saved.history.append(Undo(*before, self._sha256))

    def _save(self, box: Box, content: np.ndarray, review: str) -> None:
        """Memory follows only once the file is written."""
        labels, old = self.labels.copy(), self.labels[box]
        labels[box] = content
        with atomic_path(self.saved.path) as draft:
            write_mask(labels, draft, pixel_size_um=self.field.pixel_size_um, review=review)
            sha256 = file_sha256(draft)
        self.labels, self.review, self._sha256 = labels, review, sha256
        if changed := {*old[old != content].tolist(), *content[old != content].tolist()} - {0}:
            traced = pixel_edges(np.where(np.isin(content, list(changed)), content, 0))
            corner = np.array([side.start for side in box])
            self.outlines = {k: v for k, v in self.outlines.items() if k not in changed} | {
                label: [piece + corner for piece in pieces] for label, pieces in traced.items()
            }
