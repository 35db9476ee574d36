"""Time and memory to read a large table of cells: python -m benchmarks.tables"""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.timing import Cost, print_speedup, timed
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


def measure(reader: str, path: Path) -> Cost:
    """Time one reading."""
    return timed(lambda: READERS[reader](path), repeats=1)


def speed() -> None:
    """Read each table with each reader, in a fresh process."""
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, TemporaryDirectory() as folder:
        for rows, features in [(1_000_000, 22), (5_000, 2_000)]:
            pool.submit(write_simulated, path := Path(folder) / "t.csv", rows, features).result()
            ours, pandas = (pool.submit(measure, reader, path).result() for reader in READERS)
            print_speedup(f"read_table, {rows:,} × {features:,}, pandas", ours, pandas, 1.5)


if __name__ == "__main__":
    speed()
