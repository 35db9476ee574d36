"""Running notebooks through papermill."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from cellnb.errors import InputError, NotebookError
from cellnb.io.folders import PRIVATE
from cellnb.run import lock
from cellnb.run.ledger import Ledger
from cellnb.run.parameters.cells import assigned_names
from cellnb.run.sections import Section, read_section


class _OwnKernel(AsyncKernelManager):
    """Starts this interpreter, whatever kernels the user has registered."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def declared_parameters(notebook: Path) -> list[str]:
    """List the names in a notebook's parameters cell."""
    if not notebook.is_file():
        raise InputError(f"There is no notebook '{notebook}'.")
    cells = nbformat.read(notebook, as_version=4).cells
    tagged = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    return assigned_names("\n".join(tagged))


@contextmanager
def holding(output_dir: Path) -> Iterator[None]:
    """Keep an output folder for the notebooks that this process runs."""
    lock.acquire(output_dir)
    os.environ[lock.HELD_BY_PARENT] = str(output_dir.resolve())
    try:
        yield
    finally:
        del os.environ[lock.HELD_BY_PARENT]
        lock.release(output_dir)


def run_kernel(notebook: Path, executed: Path, values: Mapping[str, Any]) -> None:
    """Run any notebook through papermill, on this interpreter, with progress bars passed on."""
    papermill.execute_notebook(
        str(notebook).replace("{", "{{").replace("}", "}}"),  # papermill fills in {names}
        str(executed).replace("{", "{{").replace("}", "}}"),
        parameters=dict(values),
        kernel_name="python3",
        kernel_manager_class=_OwnKernel,
        extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        shutdown_kernel="immediate",  # every file is written by then
        progress_bar=False,
        request_save_on_cell_execute=False,
        autosave_cell_every=0,
        stderr_file=sys.stderr,
    )


def execute(notebook: Path, values: Mapping[str, Any], output_dir: Path) -> Section:
    """Run one notebook with the values that it declares, and keep it in `output_dir/executed`."""
    name = notebook.stem
    declared = declared_parameters(notebook)
    previous = read_section(output_dir / name)
    failure = None
    ledger = Ledger(output_dir / "executed", output_dir / PRIVATE / f"executed-{name}.ledger")
    with ledger.writing(notebook.name) as executed:
        try:
            run_kernel(notebook, executed, {k: v for k, v in values.items() if k in declared})
        except papermill.PapermillExecutionError as error:
            failure = error  # the notebook is kept as far as it got
    if failure is not None:
        expected = failure.ename == InputError.__name__
        message = (
            failure.evalue if expected else f"{name} failed: {failure.ename}: {failure.evalue}"
        )
        raise NotebookError(message, str(failure))
    section = read_section(output_dir / name)
    if section is None or section == previous:
        raise NotebookError(f"{name} exited before its last cell. See '{ledger.folder}'.")
    return section
