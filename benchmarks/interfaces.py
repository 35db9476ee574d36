"""What the interfaces cost: importing, the command, notebooks, the first run, and large studies.

python -m benchmarks.interfaces [speed | scale]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import tifffile

import cellnb
from benchmarks.timing import print_figure, real_data, timed
from cellnb.run.catalogue import notebook_folder
from cellnb.simulate import actin
from cellnb.simulate.tables import simulate_table

MEF_PIXEL_UM = 0.5789
MEGABYTE = 1e6


@dataclass(frozen=True)
class Cost:
    """What one command took, with all its child processes."""

    wall: float
    cpu: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, {self.cpu:.1f} CPU s, {self.peak_mb:.0f} MB"


def python(*words: object, quiet: bool = True, **environment: str) -> Cost:
    """Run Python, and sample the memory of its whole process tree."""
    before, started, peak = os.times(), time.perf_counter(), 0
    settings = os.environ | {"TQDM_DISABLE": "1"} | environment
    process = psutil.Popen(
        [sys.executable, *map(str, words)],
        env=settings,
        stdout=subprocess.DEVNULL if quiet else None,
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in tree))
        time.sleep(0.01 if time.perf_counter() - started < 1 else 0.2)
    if process.returncode:
        sys.exit(f"python {words} failed")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(time.perf_counter() - started, cpu, peak / MEGABYTE)


def run(
    target: str, source: Path, output: Path, *, cache: Path | None = None, **given: object
) -> Cost:
    """Time `cellnb run`; with `cache`, compiled code is kept there."""
    values = {"input_path": source, "output_dir": output, **given}
    words = [word for pair in values.items() for word in ("-p", *pair)]
    return python(
        "-m", "cellnb", "run", target, *words, **({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    )


def startup() -> None:
    def best(*words: str) -> float:
        return min(python(*words).wall for _ in range(5))

    pandas = best("-c", "import pandas")
    for what, words in (
        ("import cellnb", ("-c", "import cellnb")),
        ("cellnb --help", ("-m", "cellnb", "--help")),
    ):
        ours = best(*words)
        print_figure(
            f"{what}, against import pandas ({pandas:.2f} s)",
            f"{ours:.2f} s",
            "no slower",
            ours <= pandas,
        )


def three_ways(scratch: Path) -> None:
    """One comparison through the function, the notebook and the command."""
    for cells in (40, 4000):
        table = simulate_table({"a": 0, "b": 1.5}, cells=cells, seed=3)
        table.to_csv(path := scratch / f"{cells}.csv", index=False)
        function = timed(lambda table=table: cellnb.compare(table), repeats=2)
        notebook = [
            notebook_folder() / "supercell_svm.ipynb",
            scratch / "out.ipynb",
            "--log-level",
            "ERROR",
            "--no-progress-bar",
        ]
        given = ["-p", "input_path", path, "-p", "output_dir", scratch / f"notebook{cells}"]
        print_figure(
            f"{len(table):,} cells: cellnb.compare",
            f"{function.wall:.1f} s, {function.cpu:.1f} CPU s",
        )
        print_figure("  papermill supercell_svm", str(python("-m", "papermill", *notebook, *given)))
        print_figure(
            "  cellnb run supercell_svm", str(run("supercell_svm", path, scratch / f"run{cells}"))
        )


def workflow(scratch: Path) -> None:
    """Overhead is the wall time outside the per-image and per-comparison work."""
    images, options = (
        real_data() / "mef" / "images",
        {"pixel_size_um": MEF_PIXEL_UM, "cache": scratch / "jit"},
    )
    first = run("shape-study", images, scratch / "first", **options)
    cached = run("shape-study", images, scratch / "cached", **options)
    print_figure("shape-study on mef, first run", str(first), "< 120 s", first.wall < 120)
    print_figure("  compiled code cached", str(cached))
    notebooks = json.loads((scratch / "cached" / "run.json").read_bytes())["notebooks"].values()
    overhead = (cached.wall - sum(each["computing_seconds"] for each in notebooks)) / len(notebooks)
    print_figure("  beyond computing, per notebook", f"{overhead:.1f} s", "<= 6 s", overhead <= 6)
    alone = run("segment_fluorescence", images, scratch / "alone", n_jobs=1, **options)
    one, two = (
        json.loads((scratch / name / "run.json").read_bytes())["notebooks"]["segment_fluorescence"]
        for name in ("alone", "cached")
    )
    ratio = one["computing_seconds"] / two["computing_seconds"]
    print_figure(
        f"Outlining 24 images ({alone}): two threads", f"{ratio:.2f}x wall", ">= 1.7x", ratio >= 1.7
    )


def speed() -> None:
    startup()
    with tempfile.TemporaryDirectory() as scratch:
        three_ways(Path(scratch))
        workflow(Path(scratch))


def write_fields(folder: Path, count: int) -> None:
    """Save simulated fields. Ten are rendered; noise makes each copy an image of its own."""
    plans = [plan for plan in actin.example_plan(5) if plan.condition in ("fibres", "film")]
    rendered = [(plan.condition, actin.render(plan)[0]) for plan in plans[:5] + plans[-5:]]
    rng = np.random.default_rng(0)
    for number in range(count):
        condition, pixels = rendered[number % 10]
        (well := folder / condition / f"{condition} well {number // 10 % 3}").mkdir(
            parents=True, exist_ok=True
        )
        tifffile.imwrite(
            well / f"f{number}.tif", pixels + rng.integers(0, 4, pixels.shape, pixels.dtype)
        )


def print_sizes(output: Path) -> None:
    files = [output / "report.html", *output.glob("executed/*.ipynb")]
    largest = max(path.stat().st_size for path in files) / MEGABYTE
    print_figure(
        "  largest report or executed notebook", f"{largest:.1f} MB", "< 20 MB", largest < 20
    )


def scale() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for count in (50, 500):
            write_fields(images := scratch / f"images{count}", count)
            cost = run(
                "shape-study", images, scratch / f"out{count}", pixel_size_um=actin.PIXEL_SIZE_UM
            )
            print_figure(f"shape-study, {count} simulated fields", str(cost))
            print_sizes(scratch / f"out{count}")
        simulate_table({"a": 0, "b": 1.5}, replicates=4, cells=125_000).to_csv(
            path := scratch / "million.csv", index=False, float_format="%.6g"
        )
        cost = run("shape-study", path, scratch / "million")
        print_figure(
            "shape-study, 1,000,000 simulated cells", str(cost), "< 2000 MB", cost.peak_mb < 2000
        )
        print_sizes(scratch / "million")
        screen = simulate_table({f"drug {k + 1}": k / 6 for k in range(20)})
        screen.to_csv(path := scratch / "screen.csv", index=False)
        for name, options in (("19 against a control", {"control": "drug 1"}), ("190 pairs", {})):
            cost = run("shape-study", path, scratch / name, **options)
            print_figure(f"shape-study, 20 simulated conditions, {name}", str(cost))
            print_sizes(scratch / name)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "scale"]:
        {"speed": speed, "scale": scale}[part]()
