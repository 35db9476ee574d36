"""The one parallel map, for threads and for a Dask cluster."""

import dataclasses
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from cellnb.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_TIMEOUT_S = 5
# joblib keeps computing however slowly results are taken, so work is handed out in rounds.
ITEMS_PER_WORKER_AND_ROUND = 24

_this_thread = threading.local()


def parallel_map(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    n_jobs: int = -1,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Yield `task(item)` for each item, in order.

    `n_jobs` counts threads as joblib does (-1: one per core). With `scheduler`, the address of a
    Dask scheduler, the tasks run on that cluster. A map inside a task uses only that task's
    share of the threads, so that one large item and many small ones both fill the cores.
    """
    if not items:
        return
    with ExitStack() as stack:
        if scheduler is None:
            workers = joblib.effective_n_jobs(n_jobs)
            if (outer_share := getattr(_this_thread, "share", None)) is None:
                stack.enter_context(_libraries_on_one_thread())
            workers = min(workers, outer_share or workers)
            share = max(1, workers // len(items))
            parallel = joblib.Parallel(min(workers, len(items)), "threading", return_as="generator")
        else:
            items = [_anchored(item) for item in items]
            client = stack.enter_context(_connect(scheduler))
            workers, share = max(8, sum(client.nthreads().values())), 1
            with joblib.parallel_config("dask", client=client):
                parallel = joblib.Parallel(-1, return_as="generator", batch_size=1)
        # Bound to the call, not passed to it: joblib would scatter an argument to one worker,
        # and it would be lost if that worker died.
        calls = (joblib.delayed(partial(_run, task, item, share))() for item in items)
        while one_round := list(islice(calls, workers * ITEMS_PER_WORKER_AND_ROUND)):
            yield from parallel(one_round)


def _run(task: Callable[[Item], Result], item: Item, share: int) -> Result:
    outer = getattr(_this_thread, "share", None)
    _this_thread.share = share
    try:
        return task(item)
    finally:
        _this_thread.share = outer


@cache
def _thread_pools() -> ThreadpoolController:
    # Once it has freed a block this large, glibc keeps image-sized ones for the next image.
    # Otherwise it unmaps them, and each time that stalls every core.
    np.empty(30_000_000, np.uint8)
    return ThreadpoolController()


@contextmanager
def _libraries_on_one_thread() -> Iterator[None]:
    """Keep BLAS and OpenCV from starting threads of their own, beyond `n_jobs`."""
    with _thread_pools().limit(limits=1, user_api="blas"), ExitStack() as stack:
        if opencv := sys.modules.get("cv2"):
            stack.callback(opencv.setNumThreads, opencv.getNumThreads())
            opencv.setNumThreads(1)
        yield


def _anchored(item: Any) -> Any:
    """Return an item with absolute paths, since a cluster's workers run in other folders."""
    if isinstance(item, Path):
        return item.absolute()
    if type(item) is tuple:
        return tuple(map(_anchored, item))
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        parts = {f.name: _anchored(getattr(item, f.name)) for f in dataclasses.fields(item)}
        return dataclasses.replace(item, **parts)
    return item


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "scheduler needs Dask: install cellnb with its 'cluster' extra."
        ) from error
    try:
        return Client(scheduler, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{scheduler}'. Check the address, such as "
            "tcp://127.0.0.1:8786, or leave scheduler empty to run on this machine."
        ) from error
