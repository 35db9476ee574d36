"""What the benchmarks share: timing, the real data, and printing a figure beside its target."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    """Seconds for one call."""

    cpu: float
    wall: float


def timed(work: Callable[[], object], repeats: int = 3) -> Timing:
    """Return the best of `repeats` calls. Call compiled code once beforehand."""
    runs = []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        work()
        runs.append((time.process_time() - cpu, time.perf_counter() - wall))
    return Timing(*map(min, zip(*runs, strict=True)))


def real_data() -> Path:
    """Return the folder of public data."""
    return Path(os.environ.get("CELLNB_DATA", Path(__file__).parents[1] / "data" / "cache"))


def print_figure(what: str, value: str, target: str = "", met: bool | None = None) -> None:
    """Print one measured figure."""
    verdict = {None: "", True: "met", False: "MISSED"}[None if met is None else bool(met)]
    print(f"{what:<66} {value:>22}  {target:<14} {verdict}".rstrip(), flush=True)


def print_speedup(what: str, ours: Timing, peer: Timing, target: float | None = None) -> None:
    """Print how many times faster we are than a peer; the target is on CPU time."""
    ratio = peer.cpu / ours.cpu
    value = f"{ratio:.1f}x CPU, {peer.wall / ours.wall:.1f}x wall"
    what = f"{what} ({ours.cpu:.3g} s against {peer.cpu:.3g} s)"
    print_figure(what, value, *((f">= {target:g}x", ratio >= target) if target else ()))
