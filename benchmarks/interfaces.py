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
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import psutil
import tifffile

import cellnb
from benchmarks.timing import print_figure, real_data, timed
from cellnb.parallel import parallel_map
from cellnb.run.catalogue import notebook_folder
from cellnb.simulate import actin
from cellnb.simulate.tables import simulate_table

MEF_PIXEL_UM = 0.5789
USIIGACI_PIXEL_UM = 0.8708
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
    print_overhead(cached, scratch / "cached")
    photos = real_data() / "usiigaci" / "images"
    (sheet := scratch / "photos.csv").write_text(usiigaci_sheet(photos), encoding="utf-8")
    options = {"pixel_size_um": USIIGACI_PIXEL_UM, "label_column": "phenotype"}
    cost = run("phase-study", sheet, scratch / "phase", **options)
    print_figure("phase-study on the usiigaci training fields", str(cost))
    print_overhead(cost, scratch / "phase")


def print_overhead(cost: Cost, output: Path) -> None:
    notebooks = json.loads((output / "run.json").read_bytes())["notebooks"].values()
    overhead = (cost.wall - sum(each["computing_seconds"] for each in notebooks)) / len(notebooks)
    print_figure("  beyond computing, per notebook", f"{overhead:.1f} s", "<= 6 s", overhead <= 6)


def usiigaci_sheet(photos: Path) -> str:
    fields = pd.read_csv(Path(__file__).parents[1] / "data" / "usiigaci_fields.csv")
    fields = fields[fields["split"] == "train"]
    return fields.assign(
        file=[photos.resolve() / f"{name}.tif" for name in fields.iloc[:, 0]],
        phenotype=np.where(fields["population"] == "A", "flat", "spindle"),
    )[["file", "field_group", "phenotype"]].to_csv(index=False)


def two_threads() -> None:
    for what, folder, segment in [
        ("actin", "mef", partial(cellnb.segment_fluorescence, pixel_size_um=MEF_PIXEL_UM)),
        ("phase", "usiigaci", partial(cellnb.segment_phase, pixel_size_um=USIIGACI_PIXEL_UM)),
    ]:
        files = sorted((real_data() / folder / "images").rglob("*.tif"))[:12]
        batch = partial(parallel_map, segment, [tifffile.imread(file) for file in files])
        walls = []
        for cores in (1, 2):
            cv2.setNumThreads(cores)  # or OpenCV's own threads would use both cores in both runs
            walls.append(timed(lambda n=cores, batch=batch: list(batch(n_jobs=n))).wall)
        one, two = walls
        what = f"Outlining 12 {what} images ({one:.1f} s), two cores against one"
        print_figure(what, f"{one / two:.2f}x wall", ">= 1.7x", one / two >= 1.7)


def speed() -> None:
    startup()
    two_threads()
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
