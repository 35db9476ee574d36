"""The labelling gallery, made of standard Jupyter widgets."""

import html
import io
import json
import operator
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from cellnb.errors import InputError
from cellnb.io.atomic import atomic_path
from cellnb.phenotype.cells import ADVISED_CELLS
from cellnb.phenotype.queue import RANDOM
from cellnb.plot.single_cells import draw_cell
from cellnb.run.catalogue import notebook_folder
from cellnb.run.parameters.cells import INJECTED_HEADER
from cellnb.run.parameters.model import Parameters
from cellnb.run.step import Step
from cellnb.run.tasks.phenotype.close_ups import CloseUps
from cellnb.run.tasks.phenotype.label_file import BAD_OUTLINE, SKIPPED
from cellnb.run.tasks.phenotype.labelling import Sitting

LAUNCHER = "gallery.ipynb"
_INJECTED = "injected-parameters"
_RECENT = 6
_SIDE_PX = 420


class Gallery(widgets.VBox):
    """The current cell, a button and a key for each decision, and the last cells decided."""

    def __init__(self, sitting: Sitting, close_ups: CloseUps) -> None:
        self._sitting, self._close_ups = sitting, close_ups
        self._pictures: dict[int, bytes] = {}
        choices: list[tuple[str, str, Callable[[], None]]] = [
            (str(n), c, partial(sitting.record, c)) for n, c in enumerate(sitting.classes, 1)
        ]
        choices += [
            ("s", "Skip", partial(sitting.record, status=SKIPPED)),
            ("b", "Bad outline", partial(sitting.record, status=BAD_OUTLINE)),
            ("u", "Undo", sitting.undo),
        ]
        self._actions = {key: action for key, _, action in choices}
        self.buttons = {key: self._button(key, name) for key, name, _ in choices}
        # Keys arrive as text, which needs no extension and triggers no shortcut of Jupyter's.
        self.keyboard = widgets.Text(placeholder="Click here, then use the keys")
        self.keyboard.layout.width = "15em"
        self.keyboard.observe(self._typed, "value")
        self.picture = widgets.Image(format="jpeg", layout={"max_width": f"{_SIDE_PX}px"})
        self.status, self.problem = widgets.HTML(), widgets.HTML()
        self._recent = [
            (widgets.Image(format="jpeg", width=96), widgets.Label()) for _ in range(_RECENT)
        ]
        wrapping = {"flex_flow": "row wrap", "align_items": "flex-start"}
        controls = widgets.VBox([*self.buttons.values(), self.keyboard])
        super().__init__(
            [
                self.status,
                self.problem,
                widgets.HBox([self.picture, controls], layout=wrapping),
                widgets.HBox([widgets.VBox(pair) for pair in self._recent], layout=wrapping),
            ]
        )
        self.add_class("cellnb-gallery")
        self._refresh()

    def _button(self, key: str, name: str) -> widgets.Button:
        style = "primary" if key.isdigit() else ""
        button = widgets.Button(description=f"{name} ({key})", button_style=style)
        button.layout.width = "15em"
        button.on_click(partial(self._clicked, key))
        return button

    def _clicked(self, key: str, _: Any) -> None:
        self._do(self._actions[key])
        self.keyboard.focus()

    def _typed(self, change: Any) -> None:
        """Act on the new keys. The box is never cleared, as that would race with the typing."""
        kept = len(list(takewhile(bool, map(operator.eq, change.old, change.new))))
        for key in change.new[kept:].lower():
            if key in self._actions and not self._do(self._actions[key]):
                break

    def _do(self, action: Callable[[], None]) -> bool:
        try:
            action()
            self._refresh()
        except InputError as error:
            self.problem.value = f'<b role="alert">{html.escape(str(error))}</b>'
            return False
        self.problem.value = ""
        return True

    def _jpeg(self, position: int) -> bytes:
        if position not in self._pictures:
            cell = self._sitting.cells.iloc[position]
            figure, file = Figure(figsize=(3, 3), dpi=_SIDE_PX / 3), io.BytesIO()
            draw_cell(
                figure.add_axes((0, 0, 1, 1)), self._close_ups.one(cell["image"], cell["label"])
            )
            figure.savefig(file, format="jpeg", pil_kwargs={"quality": 90})
            self._pictures = dict(list(self._pictures.items())[-2 * _RECENT :])
            self._pictures[position] = file.getvalue()
        return self._pictures[position]

    def _refresh(self) -> None:
        sitting = self._sitting
        if sitting.current is None:
            asked = "You have seen every cell."
        else:
            self.picture.value = self._jpeg(sitting.current[0])
            how = "drawn at random" if sitting.current[1] == RANDOM else "picked as uncertain"
            asked = f"Cell {len(sitting.done) + 1:,} of {len(sitting.cells):,}, {how}."
        self.picture.layout.display = "none" if sitting.current is None else None
        tally = ", ".join(f"{name} {sitting.counts[name]}" for name in sitting.classes)
        text = f"Saved by {sitting.rater}: {tally}. Aim for about {ADVISED_CELLS} of each."
        self.status.value = f"<b>{asked}</b> {html.escape(text)}"
        latest = list(sitting.done.items())[: -_RECENT - 1 : -1]
        for place, (picture, caption) in enumerate(self._recent):
            picture.layout.display = None if place < len(latest) else "none"
            caption.value = ""
            if place < len(latest):
                position, row = latest[place]
                picture.value, caption.value = (
                    self._jpeg(position),
                    row["phenotype"] or row["status"],
                )


def is_attended() -> bool:
    """Tell whether a person could answer this kernel. papermill and the book's build say no."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent()["content"].get("allow_stdin"))


def show_gallery(step: Step, start: Callable[[], Sitting], close_ups: CloseUps) -> None:
    """Open the gallery if a person is there. It never waits: clicks are handled as they come."""
    if is_attended():
        display(Gallery(start(), close_ups))
    else:
        step.say("In JupyterLab the gallery opens here. This run was unattended.", report=False)


def write_launcher(step: Step) -> None:
    """Keep a copy of label_cells beside the labels, with this run's parameters filled in.

    Jupyter saves into that copy, so it is the user's file: only its injected cell is renewed.
    """
    if is_attended():
        return
    path, output_dir = step.folder / LAUNCHER, step.parameters.output_dir.resolve()
    lines = [INJECTED_HEADER]
    for name, value in step.parameters:
        if isinstance(value, Path):
            value = value.resolve()
            value = (
                ".." / value.relative_to(output_dir) if value.is_relative_to(output_dir) else value
            )
            lines.append(f"{name} = {value.as_posix()!r}\n")
        elif name != "rater" and value != Parameters.model_fields[name].default:
            lines.append(f"{name} = {value!r}\n")
    source = path if path.is_file() else notebook_folder() / "label_cells.ipynb"
    try:  # as plain JSON, since nbformat takes longer to import than this notebook takes to run
        notebook = json.loads(source.read_bytes())
        cells = [c for c in notebook["cells"] if _INJECTED not in c["metadata"].get("tags", [])]
        place = ["parameters" in cell["metadata"].get("tags", []) for cell in cells].index(True) + 1
    except (ValueError, KeyError, TypeError):
        step.flag(f"{LAUNCHER} is no longer a copy of label_cells. Delete it to get a new one.")
        return
    injected = {"cell_type": "code", "id": _INJECTED, "metadata": {"tags": [_INJECTED]}}
    cells.insert(place, injected | {"source": lines, "execution_count": None, "outputs": []})
    notebook["cells"] = cells
    notebook["metadata"].pop("jupytext", None)
    with atomic_path(path) as draft:
        draft.write_text(json.dumps(notebook, indent=1, ensure_ascii=False), encoding="utf-8")
