"""Time and memory to read a large table of cells: python -m benchmarks.tables"""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.timing import print_figure, timed
from cellnb.io.tables import read_table

READERS: dict[str, Callable] = {
    "cellnb.read_table": read_table,
    "pandas.read_csv": pd.read_csv,
}


def write_simulated(path: Path, rows: int, features: int) -> None:
    """Write simulated measurements with all their digits, and a condition."""
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(rows, features))).add_prefix("m")
    table.insert(0, "condition", np.repeat(["a", "b"], rows // 2))
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table), path)


def measure(reader: str, path: Path) -> tuple[float, float]:
    """Return the CPU seconds of one reading, and this process's peak memory in MB."""
    seconds = timed(lambda: READERS[reader](path), repeats=1).cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    """Read each table with each reader, in a fresh process."""
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, TemporaryDirectory() as folder:
        for rows, features in [(1_000_000, 22), (5_000, 2_000)]:
            pool.submit(write_simulated, path := Path(folder) / "t.csv", rows, features).result()
            for reader in READERS:
                seconds, megabytes = pool.submit(measure, reader, path).result()
                target = ("< 1,000 MB", megabytes < 1000) if reader.startswith("cellnb") else ()
                what = f"{rows:,} × {features:,}, {reader}"
                print_figure(what, f"{seconds:.1f} s, {megabytes:,.0f} MB", *target)


if __name__ == "__main__":
    main()
