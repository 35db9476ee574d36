import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data; a test that needs it is skipped where there is none."""
    folder = Path(os.environ.get("CELLNB_DATA", Path(__file__).parents[1] / "data" / "cache"))
    if not folder.is_dir():
        pytest.skip("needs the public data: run make data, or set CELLNB_DATA")
    return folder


@pytest.fixture(scope="session")
def run_notebook():
    """Run a notebook through papermill and return its section; a failure is a NotebookError."""
    from cellnb.run.catalogue import notebook_folder
    from cellnb.run.execution import execute
    from cellnb.run.kernel import started_kernel

    def run(name, output_dir, **parameters):
        given = {"output_dir": output_dir, **parameters}
        values = {k: str(v) if isinstance(v, Path) else v for k, v in given.items()}
        with started_kernel() as kernel:
            return execute(kernel, notebook_folder() / f"{name}.ipynb", values, Path(output_dir))

    return run


@pytest.fixture
def start_step(tmp_path):
    """Start a Step without a kernel, writing to tmp_path/results unless told otherwise."""
    from cellnb.run import lock
    from cellnb.run.step import start

    started = []

    def begin(name, **parameters):
        started.append(start(name, {"output_dir": tmp_path / "results", **parameters}))
        return started[-1]

    yield begin
    for step in started:
        lock.release(step.parameters.output_dir)
