"""The outline editor's answers to its windows, and what later notebooks make of them."""

import numpy as np
import pandas as pd
import pytest
import tifffile

from cellnb import InputError
from cellnb.io.masks import write_roi_zip
from cellnb.run import review, review_outlines
from tests.phenotype.small_study import inputs, write_study
from tests.widgets.window import Window


@pytest.fixture
def open_window(run_notebook, tmp_path, monkeypatch):
    """Outline three fields anew, as another kernel would, and open a window on the first."""
    write_study(tmp_path, [0, 1, 5])

    def opened():
        given = inputs(tmp_path) | {"method": "masks"}
        ran = run_notebook("segment_phase", tmp_path / "results", until="masked", **given)
        ran.step.input.report_quality(ran.masked, ran.cells)
        ran.step.finish()
        with monkeypatch.context() as patch:
            patch.setattr(review, "is_attended", lambda: True)
            patch.setattr(review, "display", (shown := []).append)
            review_outlines(ran.step, ran.masked, ran.cells)
        window = Window(shown[0])
        window.ran, window.name = ran, window.ask("name", field=0).reply["name"]
        window.file = ran.step.folder / "masks" / f"{window.name}.tif"
        return window.ask("open", field=0)

    return opened


def labels_in(window):
    return set(np.unique(tifffile.imread(window.file)))


def test_two_kernels_keep_each_others_corrections(open_window):
    first, second = open_window(), open_window()
    found = labels_in(first)
    first.ask("remove", field=0, cells=[1])
    second.ask("remove", field=0, cells=[max(map(int, found))])
    assert labels_in(first) == found - {1, max(found)} and not second.reply["problem"]
    assert sorted(second.reply["gone"]) == [1, max(found)]
    assert "nothing that this window can undo" in first.ask("undo", field=0).reply["problem"]
    first.ask("remove", field=0, cells=[2])
    assert "Another window" in second.ask("remove", field=0, cells=[2]).reply["problem"]
    assert labels_in(first) == found - {1, 2, max(found)}


def test_only_checked_fields_teach_and_they_outlast_new_outlines(open_window, start_step, tmp_path):
    def teachers():
        step = start_step("train_segmenter", input_path=tmp_path / "results")
        return [(field.name, field.is_checked) for field in step.input.training_fields()]

    window = open_window().ask("remove", field=1, cells=[1])
    window.ask("check", field=2).ask("uncheck", field=2)
    with pytest.raises(InputError, match="No field is fully checked"):
        teachers()
    found = tifffile.imread(window.ask("check", field=0).file)
    write_study(tmp_path, [0, 1, 5], mask=lambda labels: labels * (labels > 3))
    again = open_window()
    assert [field.mask.corrected for field in again.ran.masked].count(False) == 1
    assert np.array_equal(tifffile.imread(window.file), found)
    assert teachers() == [(window.name, True)]


def test_starting_again_keeps_the_users_file_and_can_be_undone(open_window):
    window = open_window()
    content = window.file.read_bytes()
    corrected = labels_in(window.ask("remove", field=0, cells=[1]))
    window = open_window().ask("restore", field=0)
    assert window.file.read_bytes() == content
    assert window.file.with_stem(f"{window.name}.yours-1").is_file()
    assert not any(window.ran.step.masks.in_force(f).mask.corrected for f in window.ran.masked)
    assert labels_in(window.ask("undo", field=0)) == corrected


def test_it_goes_on_from_a_correction_in_fiji(open_window):
    window = open_window()
    labels = tifffile.imread(window.file)
    write_roi_zip(labels * (labels != 1), window.ran.step.folder / "rois" / f"{window.name}.zip")
    window.ask("open", field=0).ask("remove", field=0, cells=[2])
    assert labels_in(window) == set(np.unique(labels)) - {1, 2}


def test_the_least_trusted_come_first_and_no_name_reaches_the_browser(open_window):
    window = open_window()
    step, fields = window.ran.step, window.ran.masked
    assert not any(field.name in str(window.reply) for field in fields)
    names, file = [field.name for field in fields], step.folder / "quality.csv"
    table = pd.DataFrame({"image": names, "flags": ["blurred", "", "blurred, saturated"]})
    table.to_csv(file, index=False)
    assert list(review._doubts(step, fields)) == [names[2], names[0], names[1]]
    table.assign(outline_trust=[0.9, 0.4, 0.8]).to_csv(file, index=False)
    assert list(review._doubts(step, fields)) == [names[1], names[2], names[0]]
