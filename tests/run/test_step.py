import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from cellnb.errors import InputError
from cellnb.plot.style import panels
from cellnb.run.sections import current_sections

TABLE = pd.DataFrame({"x": [1, 2]})


def finish(step, **tables):
    for name, table in tables.items():
        step.save_table(f"{name}.csv", table)
    step.answer(f"answer of {step.notebook}")
    step.finish()
    return step.folder


def report(tmp_path):
    return (tmp_path / "results/report.html").read_text(encoding="utf-8")


def test_a_rerun_removes_its_own_leftovers_and_nothing_of_the_users(start_step):
    folder = finish(start_step("measure_shapes"), stale=TABLE, edited=TABLE, again=TABLE)
    for name in ("edited.csv", "again.csv", "notes.txt", "../report.html"):
        (folder / name).write_text("mine", encoding="utf-8")
    finish(start_step("measure_shapes"), again=TABLE)
    mine = {
        path.name
        for path in folder.parent.rglob("*.*")
        if path.is_file() and path.read_bytes() == b"mine"
    }
    assert mine == {"edited.csv", "again.yours-1.csv", "notes.txt", "report.yours-1.html"}
    assert not (folder / "stale.csv").exists()


def test_a_failed_write_leaves_the_old_file_and_withdraws_the_old_answer(start_step, tmp_path):
    folder = finish(start_step("measure_shapes"), cells=TABLE)
    before = (folder / "cells.csv").read_bytes()
    with (
        pytest.raises(OSError, match="full"),
        start_step("measure_shapes").writing("cells.csv") as path,
    ):
        path.write_text("half", encoding="utf-8")
        raise OSError("disk full")
    assert [path.name for path in folder.iterdir()] == ["cells.csv"]
    assert (folder / "cells.csv").read_bytes() == before
    assert "answer of" not in report(tmp_path)


def test_results_built_on_changed_input_leave_the_report(start_step, tmp_path):
    finish(start_step("measure_shapes"), cells=TABLE)
    later = start_step("select_features", input_path=tmp_path / "results")
    later.uses(later.earlier("measure_shapes") / "cells.csv")
    finish(later)
    assert "answer of select_features" in report(tmp_path)
    finish(start_step("measure_shapes"), cells=TABLE * 2)
    assert "answer of select_features" not in report(tmp_path)
    assert list(current_sections(tmp_path / "results")) == ["measure_shapes"]


def test_results_of_another_input_are_not_mixed_in(start_step, tmp_path):
    finish(start_step("measure_shapes"), cells=TABLE)
    (table := tmp_path / "other.csv").touch()
    finish(start_step("select_features", input_path=table))
    assert "answer of measure_shapes" not in report(tmp_path)
    last = start_step("supercell_svm", input_path=tmp_path / "results")
    assert last.earlier("select_features") and not last.earlier("measure_shapes")
    assert not last.simulated


def test_parameters_left_alone_are_inherited(start_step, tmp_path):
    finish(start_step("select_features", paired=True, seed=4))
    step = start_step("supercell_svm", input_path=tmp_path / "results", paired=False, seed=5)
    assert (step.parameters.paired, step.parameters.seed) == (True, 5)


CALLS = []


def square(item, *, offset):
    CALLS.append(item)
    if item == 3 and offset == 0 and CALLS.count(3) == 1:
        raise RuntimeError("killed")
    return {"array": np.array([item**2 + offset]), "table": TABLE * item, "plain": {"n": item}}


def test_map_resumes_and_redoes_only_what_changed(start_step):
    def run(items, offset=0):
        results = list(start_step("measure_shapes", n_jobs=1).map(square, items, offset=offset))
        assert [(r["plain"]["n"], r["table"]["x"][0]) for r in results] == [(i, i) for i in items]
        return [result["array"][0] for result in results]

    with pytest.raises(RuntimeError):
        run([1, 2, 3, 4])
    assert run([1, 2, 3, 4]) == [1, 4, 9, 16]
    assert run([5, 1, 5]) == [25, 1, 25]
    assert run([1], offset=1) == [2]
    assert CALLS == [1, 2, 3, 3, 4, 5, 5, 1]


def test_two_runs_cannot_write_one_folder(start_step, tmp_path):
    step = start_step("measure_shapes")
    code = (
        "import sys, pathlib; from cellnb.run import lock; lock.acquire(pathlib.Path(sys.argv[1]))"
    )
    other = [sys.executable, "-c", code, tmp_path / "results"]
    assert b"Another run is writing" in subprocess.run(other, capture_output=True).stderr
    step.finish()
    assert subprocess.run(other).returncode == 0


def test_users_text_stays_text(start_step, tmp_path):
    step, name = start_step("measure_shapes"), '<b>x</b>" onload="$a_$ {{ 7*7 }}'
    figure, (ax,) = panels()
    ax.set_title(name)
    step.show(figure, "plot", name)
    step.show_table(pd.DataFrame({name: [name, date(2020, 1, 2)]}), name)
    step.flag(name)
    step.finish()
    assert "<b>" not in report(tmp_path) and '" onload' not in report(tmp_path)
    assert report(tmp_path).count("&lt;b&gt;x&lt;/b&gt;&#34; onload=&#34;$a_$ {{ 7*7 }}") == 6


def test_run_json_records_parameters_versions_and_hashes(start_step, tmp_path):
    (table := tmp_path / "cells.csv").write_bytes(b"abc")
    step = start_step("select_features", input_path=table, seed=7)
    step.uses(table)
    step.finish()
    record = json.loads((tmp_path / "results/run.json").read_bytes())
    assert record["versions"]["numpy"] == np.__version__
    assert record["notebooks"]["select_features"]["parameters"]["seed"] == 7
    assert record["notebooks"]["select_features"]["inputs"][table.as_posix()].startswith("ba7816bf")


def test_a_missing_input_never_becomes_the_example(start_step):
    for path in ("nowhere", ""):
        with pytest.raises(InputError, match="input_path"):
            start_step("measure_shapes", input_path=path)
