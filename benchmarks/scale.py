"""Large studies through `shape-study`, on simulated input: python -m benchmarks.scale"""

import tempfile
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.commands import run
from benchmarks.timing import MEGABYTE, print_figure
from cellnb.simulate import actin
from cellnb.simulate.tables import simulate_table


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
    scale()
