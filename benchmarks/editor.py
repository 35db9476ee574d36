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
import psutil

from benchmarks.timing import print_figure
from tests import jupyterlab
from tests.jupyterlab import click, hold, press
from tests.lab import save

SIDE_PX, GRID_PX, FIELDS, REPEATS, TARGET_MS = 2048, 64, 7, 5, 100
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
STOPWATCH = """editor => void (window.took = new Promise(resolve => {
    let start;
    const stop = () => setTimeout(
        () => editor.ariaBusy == 'false' && resolve(performance.now() - start));
    for (const type of ['pointerup', 'keydown'])
        editor.addEventListener(type, event => {
            start = event.timeStamp;
            requestAnimationFrame(stop);
        }, {once: true});
    new MutationObserver(stop).observe(editor, {attributeFilter: ['aria-busy']});
}))"""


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


def cpu_ms() -> float:
    """Add up the CPU time of the kernel, the server, the browser and its driver."""
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(True))


def measure(editor: Any) -> dict[str, list[tuple[float, float]]]:
    times, page = defaultdict(list), editor.page

    def timed(what: str, act: Callable[..., None], *arguments: object) -> None:
        editor.evaluate(STOPWATCH)
        page.wait_for_timeout(1500)  # a person looks before they act
        before = cpu_ms()
        act(*arguments)
        times[what].append((page.evaluate("took"), cpu_ms() - before))

    centre, square = GRID_PX * 16.5, np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    press(editor, "l")
    for _ in range(REPEATS):
        timed("Next field", page.keyboard.press, "ArrowRight")
        timed("Zoom", page.keyboard.press, "+")
        press(editor, "s")
        hold(editor, [(centre - 31, centre), (centre + 31, centre)])
        timed("Split", page.mouse.up)
        press(editor, "m")
        click(editor, centre, centre - 6)
        hold(editor, [(centre, centre + 6)])
        timed("Merge", page.mouse.up)
        press(editor, "x")
        hold(editor, [(centre, centre)])
        timed("Leave out", page.mouse.up)
        press(editor, "d")
        hold(editor, centre + 20 * square)
        timed("Draw", page.mouse.up)
        timed("Undo", page.keyboard.press, "u")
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
        wall, cpu = np.median(each, axis=0)
        value = f"{wall:.0f} ms, {cpu:.0f} CPU ms"
        print_figure(what, value, f"<= {TARGET_MS} ms", wall <= TARGET_MS)


if __name__ == "__main__":
    main()
