"""The gallery's answers to its windows. test_in_jupyterlab.py has the browser's half."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from cellnb.study.label_file import SKIPPED
from cellnb.widgets.gallery import Gallery
from tests.phenotype.small_study import inputs, write_study
from tests.widgets.window import Window


@pytest.fixture
def open_window(run_notebook, tmp_path):
    """Run the notebook anew, as another kernel would, and open a window on its gallery."""
    write_study(tmp_path, range(4))

    def opened(rater="Ana", **parameters):
        given = inputs(tmp_path) | parameters
        ran = run_notebook("label_cells", tmp_path / "results", until="close_ups", **given)
        file, labels = ran.step.folder / "labels.csv", ran.step.input.labels(ran.measured)
        sessions = labels.sessions(file, uncertain_share=0.3, seed=0)
        window = Window(Gallery(sessions, rater, ran.close_ups))
        window.file, window.places = file, sessions(rater).cells
        return window.ask("start")

    return opened


def offered(window):
    return [cell for cell, _ in window.reply["cells"]]


def places(window):
    return list(window.places.iloc[offered(window)][["image", "x", "y"]].itertuples(index=False))


def label(window, *choices):
    seen = []
    for choice in choices:
        seen += places(window)
        window.ask("record", choice=choice, cells=offered(window))
    return seen


def test_a_second_rater_gets_the_same_cells_and_their_agreement_but_no_answer(open_window):
    mine, theirs = np.random.default_rng(0).choice(["RS", "SR"], (2, 22), p=[0.5, 0.5]).tolist()
    theirs[:12] = mine[:12]
    answers = dict(zip(label(open_window(), *mine), mine, strict=True))
    second = open_window("Ben")
    assert (second.reply["cells"][0][1], second.reply["recent"]) == ("", [])
    seen = label(second, *theirs)
    assert set(seen) == set(answers)
    assert set(pd.read_csv(second.file)["drawn"]) == {"random", "uncertain"}
    votes = aggregate_raters(np.array([[answers[cell] for cell in seen], theirs]).T)[0]
    assert f"κ, is {fleiss_kappa(votes):.2f}" in second.reply["agreement"]


def test_excluding_an_image_leaves_the_other_cells_in_their_order(open_window):
    before = places(open_window().ask("offer", is_page=True))
    gone = before[0].image
    after = places(open_window(exclude=[gone]).ask("offer", is_page=True))
    kept = [cell for cell in before if cell.image != gone]
    assert after[: len(kept)] == kept and len(kept) > 8


def test_two_kernels_of_one_rater_lose_no_label_and_double_none(open_window):
    first, second = open_window(), open_window("ana ")
    seen = label(first, "RS", "RS", "RS") + label(second, "SR", "SR") + label(first, "RS", "RS")
    saved = pd.read_csv(first.file)
    assert sorted(saved[["image", "x", "y"]].itertuples(index=False)) == sorted(set(seen))
    assert (len(saved), set(saved["rater"])) == (5, {"Ana"})


def test_a_page_is_sorted_and_undone_click_by_click(open_window):
    window = open_window().ask("offer", is_page=True)
    page = offered(window)
    window.ask("record", choice="SR", cells=page[:1]).ask("record", choice="RS", cells=page[:1])
    window.ask("rest", choice="SR", cells=page)  # sent before the last click was answered
    assert list(pd.read_csv(window.file)["phenotype"]) == ["RS"] + ["SR"] * (len(page) - 1)
    window.ask("undo").ask("undo")
    assert (list(pd.read_csv(window.file)["phenotype"]), offered(window)) == (["SR"], page)


def test_a_file_that_cannot_be_read_is_left_alone(open_window):
    window = open_window(classes=["<b>x</b>", "y"])
    label(window, "<b>x</b>", "y")
    assert "<b>x</b> 1, y 1" in window.reply["tally"]
    window.file.write_text("my,own\n1,2\n")
    label(window, "y")
    assert "lacks the column" in window.reply["problem"]
    assert window.file.read_text() == "my,own\n1,2\n"


def test_a_cell_that_could_not_be_shown_can_only_be_skipped(open_window, tmp_path):
    window = open_window()
    for path in (tmp_path / "masks").rglob("*.tif"):
        path.unlink()
    while not window.reply["problem"]:  # a few pictures are made ahead
        label(window, SKIPPED)
    label(window, "RS", SKIPPED)
    assert set(pd.read_csv(window.file)["status"]) == {SKIPPED}


def test_a_study_without_cells_opens_an_empty_gallery(open_window, tmp_path):
    write_study(tmp_path, range(4), mask=np.zeros_like)
    assert open_window().ask("undo").reply["asked"] == "You have seen every cell."
