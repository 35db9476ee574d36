"""What users stored with the first release still works.

version_1.zip holds a simulated lab's folder, /lab, as commit 2f3f4b3 left it, less its pictures:
a shape study made by `cellnb init` and a culture study with labels from the gallery, each with one
corrected mask, and the cultures.csv of a check of the same photos.
"""

import zipfile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from cellnb.run.catalogue import WORKFLOWS
from cellnb.run.command import main
from cellnb.run.sections import current_sections


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(Path(__file__).with_name("version_1.zip")) as archive:
        archive.extractall()
    for path in [*tmp_path.rglob("fields.csv"), *tmp_path.rglob("section.json")]:
        path.write_bytes(path.read_bytes().replace(b"/lab/", f"{tmp_path.as_posix()}/".encode()))


def cellnb_run(line):
    done = CliRunner().invoke(main, ["run", *line.split()])
    assert done.exit_code == 0, done.output
    return done.output


def test_a_shape_study_goes_on_with_its_settings_classifier_and_corrected_mask(run_notebook):
    results = Path("shapes/results")
    assert len(current_sections(results)) == 5
    cellnb_run(
        "culture-check -p input_path actin -p pixel_size_um 1.3 -p model_path shapes/results"
    )
    calls = pd.read_csv("results/assess_culture/cultures.csv")
    assert all(row.sample.startswith(row.call) for row in calls.itertuples())

    before = pd.read_csv(results / "supercell_svm/comparisons.csv")
    ran = run_notebook("supercell_svm", results, input_path=results)
    assert (ran.repeats, ran.control) == (10, "film")
    kept = ["condition_b", "metrics", "training_accuracy", "held_out_accuracy"]
    pd.testing.assert_frame_equal(
        pd.read_csv(results / "supercell_svm/comparisons.csv")[kept], before[kept]
    )

    corrected = (mask := results / "segment_fluorescence/masks/fibres_A1_f.tif").read_bytes()
    cellnb_run("segment_fluorescence -f shapes/study.yml")
    assert mask.read_bytes() == corrected
    assert "kept and used for fibres_A1_f" in (results / "report.html").read_text(encoding="utf-8")


def test_a_culture_study_keeps_its_model_labels_and_corrected_mask():
    assert list(current_sections(Path("cultures"))) == WORKFLOWS["phase-study"]
    cellnb_run("culture-check -p input_path photos -p pixel_size_um 1 -p model_path cultures")
    then, now = (pd.read_csv(f"{run}/assess_culture/cultures.csv") for run in ("check", "results"))
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)

    own = [
        Path("cultures", name)
        for name in ("label_cells/labels.csv", "segment_phase/masks/c0_f0.tif")
    ]
    saved, labelled = (
        [path.read_bytes() for path in own],
        Path("cultures/label_cells/labelled_cells.csv"),
    )
    before = pd.read_csv(labelled)[["image", "label", "phenotype"]]
    given = "-p pixel_size_um 1 -p method watershed -p classes spindle,flat -p folds 3"
    assert "of the cells of 'spindle'" in cellnb_run(
        f"phase-study -p input_path photos -p output_dir cultures {given}"
    )
    assert [path.read_bytes() for path in own] == saved
    pd.testing.assert_frame_equal(pd.read_csv(labelled)[before.columns], before)
    assert "open_gallery" in Path("cultures/label_cells/gallery.ipynb").read_text(encoding="utf-8")
    assert Path("cultures/label_cells/gallery.yours-1.ipynb").is_file()
