"""What the benchmarks share: timing, the real data, and printing a figure beside its target."""

import ctypes
import math
import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

MEGABYTE = 1e6


@dataclass(frozen=True)
class Cost:
    """Seconds of wall and CPU time, and the most memory in use."""

    wall: float
    cpu: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall:.3g} s, {self.cpu:.3g} CPU s, {self.peak_mb:,.0f} MB"

    def times(self, factor: float) -> "Cost":
        """Return the cost of doing the work `factor` times in turn."""
        return replace(self, wall=self.wall * factor, cpu=self.cpu * factor)


def _peak_mb(*, reset: bool = False) -> float:
    """Return this process's peak memory, which only Linux lets a process start afresh."""
    if sys.platform != "linux":
        return math.nan
    if reset:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_bytes(b"5")
    (kibibytes,) = re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())
    return int(kibibytes) * 1024 / MEGABYTE


def timed(work: Callable[[], object], repeats: int = 3) -> Cost:
    """Return the best times of `repeats` calls, and the memory that they add at their peak."""
    runs, before = [], _peak_mb(reset=True)
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return Cost(*map(min, zip(*runs, strict=True)), _peak_mb() - before)


def real_data() -> Path:
    """Return the folder of public data."""
    return Path(os.environ.get("CELLNB_DATA", Path(__file__).parents[1] / "data" / "cache"))


def print_figure(what: str, value: str, target: str = "", met: bool | None = None) -> None:
    """Print one measured figure."""
    verdict = {None: "", True: "met", False: "MISSED"}[None if met is None else bool(met)]
    print(f"{what:<66} {value:>22}  {target:<14} {verdict}".rstrip(), flush=True)


def print_speedup(what: str, ours: Cost, peer: Cost, target: float | None = None) -> None:
    """Print how many times faster we are than a peer; the target is on CPU time."""
    ratio = peer.cpu / ours.cpu
    value = f"{ratio:.1f}x CPU, {peer.wall / ours.wall:.1f}x wall"
    print_figure(what, value, *((f">= {target:g}x", ratio >= target) if target else ()))
    print(f"    ours {ours}; peer {peer}", flush=True)
