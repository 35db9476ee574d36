"""How quickly the outline editor answers, in JupyterLab and Chromium: python -m benchmarks.editor

Each time runs in the browser, from the click or key to the frame that shows the saved result. The
fields are made up: 2,048 × 2,048 pixels, with 1,024 cells each.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
import numpy as np

from benchmarks.timing import print_figure
from tests import jupyterlab
from tests.jupyterlab import click, drag, press
from tests.lab import save

SIDE_PX, GRID_PX, FIELDS, REPEATS, TARGET_MS = 2048, 64, 8, 7, 100
NOTEBOOK = """
from cellnb.run import Step, review_outlines
step = Step("segment_phase", globals())
input_path, mask_path, output_dir = "photos", "masks", "results"
step.start()
fields = step.input.fields()
masked, cells = step.masks.save(fields, [field.read_mask() for field in fields], overlays=False)
step.input.report_quality(masked, cells)
step.finish()
"""
# A change of view is painted in the next frame; any other action is over when Python has answered.
STOPWATCH = """editor => {
    const stop = start => requestAnimationFrame(() => setTimeout(() => {
        if (editor.ariaBusy == 'true') return;
        window.took = performance.now() - start;
    }));
    let start = 0;
    for (const type of ['pointerup', 'keydown'])
        editor.addEventListener(type, event => {
            window.took = null;
            stop(start = event.timeStamp);
        });
    new MutationObserver(() => {
        if (editor.ariaBusy == 'false') setTimeout(() => (window.took = performance.now() - start));
    }).observe(editor, {attributeFilter: ['aria-busy']});
}"""


def write_fields(folder: Path) -> None:
    rows, columns = np.indices((SIDE_PX, SIDE_PX))
    cell = rows // GRID_PX * (SIDE_PX // GRID_PX) + columns // GRID_PX + 1
    offset = (rows % GRID_PX - GRID_PX / 2) + 1j * (columns % GRID_PX - GRID_PX / 2)
    for seed in range(FIELDS):
        random = np.random.default_rng(seed)
        turn, size = random.uniform((0, 14), (7, 24), (cell.max() + 1, 2))[cell].transpose(2, 0, 1)
        inside = np.abs(offset) < size + 5 * np.cos(3 * np.angle(offset) + turn)
        pixels = random.normal(1000 - 300 * inside, 40)
        save(folder / f"photos/f{seed}.tif", pixels, 0.65)
        save(folder / f"masks/f{seed}.tif", cell * inside, 0.65)


def measure(editor: Any) -> dict[str, list[float]]:
    times = defaultdict(list)

    def timed(what: str, act: Callable[..., None], *arguments: object) -> None:
        editor.page.wait_for_timeout(1500)  # a person looks before they act
        act(editor, *arguments)
        times[what].append(editor.page.wait_for_function("window.took").json_value())

    editor.evaluate(STOPWATCH)
    square = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    for _ in range(REPEATS):
        timed("Next field", press, "ArrowRight")
        centre = GRID_PX * 16.5
        timed("Zoom", press, "+")
        press(editor, "s")
        timed("Split", drag, [(centre - 31, centre), (centre + 31, centre)])
        press(editor, "m")
        click(editor, centre, centre - 6)
        timed("Merge", click, centre, centre + 6)
        press(editor, "x")
        timed("Leave out", click, centre, centre)
        press(editor, "d")
        timed("Draw", drag, centre + 20 * square)
        timed("Undo", press, "u")
        timed("Mark as checked", press, "c")
        assert "1,023 cells" in editor.inner_text()
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_fields(folder := Path(scratch))
        code = map(nbformat.v4.new_code_cell, [NOTEBOOK, "review_outlines(step, masked, cells)"])
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(nbformat.v4.new_notebook(cells=[*code], metadata=kernel), folder / "a.ipynb")
        with jupyterlab.started(folder) as open_tab:
            tab = open_tab("a.ipynb")
            assert not tab.run_all()
            times = measure(tab.widget("review_outlines(step"))
    for what, each in times.items():
        value = f"{np.median(each):.0f} ms ({min(each):.0f}-{max(each):.0f})"
        print_figure(what, value, f"<= {TARGET_MS} ms", np.median(each) <= TARGET_MS)


if __name__ == "__main__":
    main()
