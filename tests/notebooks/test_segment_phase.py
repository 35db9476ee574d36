import json
import sys
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from cellnb import segment_phase
from cellnb.errors import InputError
from cellnb.geometry.normalise import resize
from cellnb.io.masks import read_mask, write_mask
from cellnb.run.masks import saved_segmenter
from cellnb.segment.model import EARLIER, load_model
from cellnb.segment.scoring import score
from cellnb.simulate.phase import on_grooves, simulate_field

FIELDS = [simulate_field(n, cell_count=8 + 3 * n, shape=(320, 384)) for n in range(4)]


def write_study(folder, *, image=lambda pixels: pixels, mask=lambda labels: labels):
    """Write photos and masks as two cultures on one day, and return both folders."""
    for number, field in enumerate(FIELDS):
        for kind, values in [("photos", image(field.pixels)), ("masks", mask(field.labels))]:
            path = folder / kind / f"c{number // 2}" / "2" / f"f{number}.tif"
            path.parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(path, values.astype(np.uint16))
    return folder / "photos", folder / "masks"


def texts(section, kind):
    return " ".join(block.text for block in section.blocks if block.kind == kind)


def test_a_study_with_truth_is_scored_by_both_methods(run_notebook, tmp_path):
    photos, masks = write_study(tmp_path)
    classes = pd.concat(field.cells.assign(Image=f"f{n}.tif") for n, field in enumerate(FIELDS))
    classes.to_csv(tmp_path / "classes.csv", index=False)
    section = run_notebook(
        "segment_phase",
        tmp_path / "out",
        input_path=photos,
        mask_path=masks,
        pixel_size_um=1.0,
        method="watershed",
        true_classes_path=tmp_path / "classes.csv",
    ).section
    folder = tmp_path / "out" / "segment_phase"
    scores = pd.read_csv(folder / "scores.csv").set_index(["image", "method"])
    saved = read_mask(folder / "masks" / "c1_2_f3.tif")
    assert scores.loc[("c1_2_f3", "watershed"), "dice"] == pytest.approx(
        score([FIELDS[3].labels], [saved])["dice"]
    )
    assert (
        pd.read_csv(folder / "paired_test.csv").set_index("measure").loc["dice", "p_value"] < 0.05
    )
    assert pd.read_csv(folder / "density_test.csv")["denser images"].tolist() == [2] * 4
    assert set(pd.read_csv(folder / "true_cells.csv")["class"]) == {"RS", "SR"}
    assert len(list((folder / "overlays").glob("*.jpg"))) == 4
    assert "The watershed found" in texts(section, "answer")


def test_jpegs_without_a_pixel_size_share_one_scale_and_bad_fields_are_named(
    run_notebook, tmp_path
):
    photos = tmp_path / "photos"
    photos.mkdir()
    blank = np.random.default_rng(0).normal(1600, 25, (320, 384))
    for name, pixels in {"a": FIELDS[2].pixels, "b": FIELDS[3].pixels, "blank": blank}.items():
        grey = (resize(pixels, (800, 960)) // 16).astype(np.uint8)
        cv2.imwrite(str(photos / f"{name}.jpg"), np.dstack([grey] * 3))
    (photos / "cut.jpg").write_bytes((photos / "a.jpg").read_bytes()[:5000])
    section = run_notebook("segment_phase", tmp_path / "out", input_path=photos).section
    folder = tmp_path / "out" / "segment_phase"
    settings = json.loads((folder / "segmentation.json").read_text("utf-8"))
    assert settings["cell_diameter_px"] == pytest.approx(2.5 * 38, rel=0.25)
    truth = FIELDS[3].labels.repeat(5, 0).repeat(5, 1)[::2, ::2]
    assert score([truth], [read_mask(folder / "masks" / "b.tif")])["f1"] > 0.9
    assert not read_mask(folder / "masks" / "blank.tif").any()
    assert pd.read_csv(folder / "quality.csv").set_index("image")["flags"].notna()["blank"]
    assert "cut.jpg" in texts(section, "failure")


def test_a_study_of_one_empty_field_with_an_empty_mask_finishes(run_notebook, tmp_path):
    for name, value in [("photos", 100), ("masks", 0)]:
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "f.tif", np.full((90, 120), value, np.uint8))
    section = run_notebook(
        "segment_phase",
        tmp_path / "out",
        input_path=tmp_path / "photos",
        mask_path=tmp_path / "masks",
    ).section
    assert "found 0 cells" in texts(section, "answer")


def test_few_or_constant_scores_give_no_p_value(run_notebook, tmp_path):
    photos, masks = write_study(tmp_path)
    given = {"input_path": photos / "c0", "mask_path": masks / "c0", "pixel_size_um": 1}
    ran = run_notebook("segment_phase", tmp_path / "out", **given)
    assert ran.density_tests["p_value"].isna().all()
    assert "too few images" in texts(ran.section, "text")


@pytest.fixture
def segment(run_notebook, tmp_path):
    def run(until="masked", **parameters):
        return run_notebook("segment_phase", tmp_path / "out", until=until, **parameters)

    return run


def test_own_masks_stand_in_under_their_own_labels(segment, tmp_path):
    photos, masks = write_study(tmp_path, mask=lambda labels: labels * 100)
    folder = segment(
        input_path=photos, mask_path=masks, method="masks", pixel_size_um=1
    ).step.folder
    assert np.array_equal(read_mask(folder / "masks" / "c0_2_f1.tif"), FIELDS[1].labels * 100)
    assert saved_segmenter(folder).method == "masks"


def test_standing_in_without_masks_is_refused(segment, tmp_path):
    with pytest.raises(InputError, match="mask_path"):
        segment(input_path=write_study(tmp_path)[0], method="masks")


@pytest.mark.parametrize("method", ["network", "watershed"])
def test_the_notebook_its_record_and_the_function_outline_alike(segment, tmp_path, method):
    ran = segment(input_path=write_study(tmp_path)[0], cell_diameter_px=55, method=method)
    saved = ran.masked[0].read_mask()
    assert np.array_equal(ran.outline_field(ran.fields[0], saved_segmenter(ran.step.folder)), saved)
    assert np.array_equal(
        segment_phase(FIELDS[0].pixels, cell_diameter_px=55, method=method), saved
    )


@pytest.mark.parametrize("stated", [0.12, 5])
def test_a_pixel_size_that_the_cells_belie_stops_the_run_before_any_outline(
    segment, tmp_path, stated
):
    photos = write_study(tmp_path)[0]
    with pytest.raises(InputError, match=r"does not fit the cells .* about [34]\d px across"):
        segment(input_path=photos, pixel_size_um=stated)
    assert not (tmp_path / "out" / "segment_phase" / "masks").exists()
    ran = segment(input_path=photos, pixel_size_um=stated, cell_diameter_px=40)
    assert score([FIELDS[0].labels], [ran.masked[0].read_mask()])["f1"] > 0.9


def test_a_study_of_both_polarities_is_outlined_alike_and_recorded(segment, tmp_path):
    photos = write_study(tmp_path)[0]
    tifffile.imwrite(photos / "c0" / "2" / "f1.tif", 4095 - FIELDS[1].pixels)
    ran = segment(None, input_path=photos, pixel_size_um=1)
    recorded = pd.read_csv(ran.step.folder / "fields.csv")
    assert recorded["bright_cells"].tolist() == [0, 1, 0, 0]
    assert recorded["outline_trust"].min() > 0.75
    assert score([FIELDS[1].labels], [ran.masked[1].read_mask()])["f1"] > 0.9
    assert "brighter than their rims in c0_2_f1" in texts(ran.section, "text")


def test_results_of_the_earlier_network_keep_it(tmp_path):
    stored = {"version": 1, "method": "network", "network_sha256": load_model(EARLIER).sha256}
    (tmp_path / "segmentation.json").write_text(json.dumps(stored), encoding="utf-8")
    assert saved_segmenter(tmp_path).model.content == EARLIER.read_bytes()


def test_only_corrected_masks_of_an_earlier_run_are_learnt_from(segment, start_step, tmp_path):
    first = segment(input_path=write_study(tmp_path)[0], pixel_size_um=1).step
    first.finish()
    step = start_step("train_segmenter", input_path=first.output_dir)
    with pytest.raises(InputError, match="No field is fully checked"):
        step.input.training_fields()
    write_mask(FIELDS[2].labels, first.folder / "masks" / "c1_2_f2.tif")
    assert [field.name for field in step.input.training_fields()] == ["c1_2_f2"]


def test_a_worse_network_is_not_handed_back(run_notebook, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    shipped = load_model()
    blind = replace(
        shipped, content=b"new", thresholds=shipped.thresholds.model_copy(update={"area": 1e5})
    )
    monkeypatch.setattr("cellnb.train.fine_tune", lambda *_, **__: (blind, [1.0, 0.5]))
    photos, masks = write_study(tmp_path)
    given = {"input_path": photos, "mask_path": masks, "pixel_size_um": 1, "training_steps": 2}
    ran = run_notebook("train_segmenter", tmp_path / "out", **given)
    assert (ran.step.folder / "segmenter.onnx").read_bytes() == shipped.content
    assert (ran.step.folder / "rejected.onnx").read_bytes() == b"new"
    assert "the network that you started from" in texts(ran.section, "flag")


def test_without_pytorch_the_example_goes_on_and_a_real_run_stops(
    run_notebook, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "Nothing was trained" in texts(
        run_notebook("train_segmenter", tmp_path / "a").section, "text"
    )
    with pytest.raises(InputError, match="'train' extra"):
        run_notebook("train_segmenter", tmp_path / "b", input_path=tmp_path)


def test_a_short_training_gives_a_better_model_that_segment_phase_takes(
    run_notebook, segment, tmp_path
):
    pytest.importorskip("torch")
    photos, masks = write_study(tmp_path, image=on_grooves)
    given = {"input_path": photos, "mask_path": masks, "pixel_size_um": 1.0}
    ran = run_notebook("train_segmenter", tmp_path / "out", training_steps=70, n_jobs=1, **given)
    assert "Fine-tuning took F1" in texts(ran.section, "answer")
    model = ran.step.folder / "segmenter.onnx"
    ran = segment("scores", segmenter_path=model, **given)
    assert ran.scores.query("method == 'network'")["f1"].mean() > 0.8
    assert saved_segmenter(ran.step.folder).network == model.read_bytes()
