"""The one parallel map, for threads and for a Dask cluster."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import joblib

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
            workers = min(workers, getattr(_this_thread, "share", None) or workers)
            share = max(1, workers // len(items))
            parallel = joblib.Parallel(min(workers, len(items)), "threading", return_as="generator")
        else:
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
