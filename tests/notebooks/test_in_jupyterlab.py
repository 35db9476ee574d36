"""Both studies as a person does them: `cellnb init`, and then JupyterLab alone."""

import re

import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner
from playwright.sync_api import expect
from scipy import ndimage

from cellnb.io.masks import read_review
from cellnb.run.command import main
from tests import jupyterlab
from tests.jupyterlab import answered, click, drag, press
from tests.lab import write_actin
from tests.phenotype.small_study import small_field, write_study

pytestmark = pytest.mark.skipif(not jupyterlab.CHROMIUM, reason="needs Chromium on the PATH")
EDITOR, GALLERY = "review_outlines(step", "open_gallery(step"


@pytest.fixture
def open_tab(tmp_path):
    with jupyterlab.started(tmp_path) as opener:
        yield opener


def init(folder, **parameters):
    pairs = [word for name, value in parameters.items() for word in ("-p", name, str(value))]
    assert CliRunner().invoke(main, ["init", str(folder), *pairs]).exit_code == 0
    return folder / "results"


def shown_mask(editor, masks):
    """Ask for the name of the field on screen, which is hidden until then; return its file."""
    assert not any(path.stem in editor.inner_text() for path in masks.glob("*.tif"))
    editor.get_by_role("button", name="Show the image's name").click()
    answered(editor)
    return masks / f"{editor.inner_text().split()[-1]}.tif"


def deepest_points(labels):
    """Return the point deepest inside each cell, the thickest cell first."""
    depths = [ndimage.distance_transform_edt(labels == k) for k in np.unique(labels)[1:]]
    depths.sort(key=lambda depth: -depth.max())
    return [tuple(map(int, np.unravel_index(depth.argmax(), depth.shape))) for depth in depths]


def test_from_actin_images_to_a_verdict(tmp_path, open_tab):
    quick = {"repeats": 5, "supercells": 20, "features": "area,perimeter,solidity,aspect_ratio"}
    results = init(tmp_path / "s", input_path=write_actin(tmp_path / "images"), **quick)
    tab = open_tab("s/notebooks/measure_shapes.ipynb")
    assert tab.run_all() == (
        "Run all cells of segment_fluorescence.ipynb first: this one builds on it."
    )
    tab.page.get_by_role("listitem").filter(has_text="segment_fluorescence.ipynb").dblclick()
    assert not tab.at("segment_fluorescence.ipynb").run_all()
    editor = tab.widget(EDITOR)
    file = shown_mask(editor, results / "segment_fluorescence/masks")
    content, found = file.read_bytes(), tifffile.imread(file)
    (row, column), second, third, *_ = deepest_points(found)

    click(editor, row, column)  # the first tool only looks
    expect(editor).to_contain_text(f"Cell {found[row, column]}")
    assert file.read_bytes() == content
    fitted = editor.locator("img").evaluate("image => image.style.transform")
    tab.page.mouse.wheel(0, -300)
    expect(editor.locator("img")).not_to_have_attribute("style", re.compile(re.escape(fitted)))
    press(editor, "f", "s")
    expect(editor.locator("img")).to_have_attribute("style", re.compile(re.escape(fitted)))
    rows = np.flatnonzero((found == found[row, column]).any(axis=1))
    drag(editor, [(rows[0] - 4, column), (rows[-1] + 4, column)])
    halves = (row, column - 5), (row, column + 5)
    now = tifffile.imread(file)
    assert now[halves[0]] != now[halves[1]] and np.array_equal(now > 0, found > 0)
    press(editor, "m")
    for half in halves:
        click(editor, *half)
    now = tifffile.imread(file)
    assert now[halves[0]] == now[halves[1]]
    press(editor, "u", "u")
    assert file.read_bytes() == content

    press(editor, "d")
    free = ndimage.distance_transform_edt(np.pad(found == 0, 1))[1:-1, 1:-1]
    centre = np.unravel_index(free.argmax(), free.shape)
    drag(editor, centre + 20 * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]))
    now = tifffile.imread(file)
    assert np.sum(now == now[centre]) == pytest.approx(1600, rel=0.15)

    tab.save()
    other = open_tab("s/notebooks/segment_fluorescence.ipynb")
    twin = other.widget(EDITOR)
    for window, cell in [(twin, second), (editor, third)]:
        press(window, "x")
        click(window, *cell)
    expect(twin).to_contain_text(f"{len(np.unique(found)) - 2} cells")
    other.page.close()
    press(editor, "c", "+", "+")
    press(editor, "ArrowRight")
    expect(editor).to_contain_text("Field 2 of 6")

    tab.restart()
    editor.get_by_label("Keys").press("c")
    expect(editor.get_by_role("alert")).to_contain_text("Nothing more is saved")
    assert not tab.run_all()
    expect(tab.widget(EDITOR)).to_contain_text("Fully checked: 1 field")
    now = tifffile.imread(file)
    assert now[centre] and not now[second] and not now[third] and read_review(file) == "checked"

    for name in ("measure_shapes", "select_features", "supercell_svm"):
        assert not tab.go_on(name)
    cells = pd.read_csv(results / "measure_shapes/cells.csv").query("image == @file.stem")
    assert set(cells["label"]) == set(np.unique(now)[1:])
    (comparison,) = pd.read_csv(results / "supercell_svm/comparisons.csv").itertuples()
    assert {comparison.condition_a, comparison.condition_b} == {"fibres", "film"}
    assert 0 < comparison.p_value < 0.05
    assert 'class="cellnb-answer' in (results / "report.html").read_text("utf-8")


def true_class(row):
    field = small_field(int(row.image.rpartition("f")[2]))
    return field.cells.set_index("label")["phenotype"].get(field.labels[row.y, row.x], "SR")


def test_from_photos_to_a_cultures_share(tmp_path, open_tab):
    truth = write_study(tmp_path)
    results = init(tmp_path / "s", input_path=tmp_path / "photos", pixel_size_um=1, rater="Ana")
    tab = open_tab("s/notebooks/segment_phase.ipynb")
    assert not tab.run_all()
    editor = tab.widget(EDITOR)
    press(editor, "c")
    assert read_review(shown_mask(editor, results / "segment_phase/masks")) == "checked"

    assert not tab.go_on("label_cells")
    gallery, file = tab.widget(GALLERY), results / "label_cells/labels.csv"
    label_one_at_a_time(tab.page, gallery, file)

    press(gallery, "p")
    figures = gallery.locator(".page figure")
    expect(figures).to_have_count(24)
    expect(gallery.get_by_role("button", name="Next page")).to_be_disabled()
    while count := figures.count():
        press(gallery, "s", "r")  # which tells the test what cells these are
        page = pd.read_csv(file).tail(count)
        assert page["drawn"].nunique() == 1
        press(gallery, "u", "1")
        for place in np.flatnonzero([true_class(row) == "RS" for row in page.itertuples()]):
            figures.nth(int(place)).click()
        answered(gallery)
        press(gallery, "2", "r")
        press(gallery, "n")
    first = pd.read_csv(file)
    assert list(first["phenotype"]) == list(map(true_class, first.itertuples()))
    assert set(first["drawn"]) == {"random", "uncertain"}
    assert not first.duplicated(["image", "label"]).any()
    expect(tab.run_cell("labelled_cells.csv")).to_contain_text(f"{len(first)} of {len(first)}")

    tab.save()
    tab.page.close()  # at the gallery, with a notebook that has not finished since
    tab = open_tab("s/notebooks/label_cells.ipynb")
    gallery = tab.widget(GALLERY)
    expect(gallery).to_contain_text("You have seen every cell")
    gallery.get_by_label("Rater").fill("Ben")
    gallery.get_by_label("Rater").press("Enter")
    expect(gallery).to_contain_text("Saved by Ben: RS 0, SR 0")
    press(gallery, *"12" * 6)
    expect(gallery).to_contain_text(
        "12 cells have a class from two or more raters. Their agreement b"
    )
    assert not tab.cell("labelled_cells.csv").locator("img").count()

    tab.restart()
    assert not tab.run_all()
    expect(gallery := tab.widget(GALLERY)).to_contain_text("Saved by Ben: RS 6, SR 6")
    press(gallery, "u")
    assert len(pd.read_csv(file)) == len(first) + 11

    for name in ("classify_phenotypes", "assess_culture"):
        assert not tab.go_on(name)
    shares = pd.read_csv(results / "assess_culture/cultures.csv")
    assert len(shares) == 6  # three cultures on two days
    assert shares["share_RS"].mean() == pytest.approx((truth["phenotype"] == "RS").mean(), abs=0.2)
    report = (results / "report.html").read_text("utf-8")
    assert "Phenotype classifier" in report and "Assessment" in report


def label_one_at_a_time(page, gallery, file):
    """Each key or click saves one label, for the cell on screen. All are undone in the end."""

    def has_saved(*choices):
        answered(gallery)
        expect(gallery).to_contain_text(f"Cell {len(choices) + 1} of")
        saved = pd.read_csv(file)
        assert list(saved["phenotype"].fillna(saved["status"])) == list(choices)

    gallery.get_by_role("button", name="SR (2)").click()
    has_saved("SR")
    expect(box := gallery.get_by_label("Keys")).to_be_focused()
    press(gallery, *"sb1u")
    has_saved("SR", "skipped", "bad outline")
    press(gallery, *"uuu")

    gallery.get_by_role("button", name="SR (2)").hover()
    for count in (1, 2):  # a double click, so slow that the next cell is there for the second half
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        has_saved("SR")
    for _ in range(3):  # a key that is held down
        page.keyboard.down("1")
        has_saved("SR", "RS")
    page.keyboard.up("1")
    page.keyboard.insert_text("1111")  # pasted
    box.evaluate(  # three keys before the kernel can answer
        "box => [...'211'].map(key => box.dispatchEvent(new KeyboardEvent('keydown', {key})))"
    )
    has_saved("SR", "RS", "SR")
    press(gallery, *"uuu")
    has_saved()
