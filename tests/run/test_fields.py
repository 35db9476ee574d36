import os
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from cellnb import InputError, read_table
from cellnb.io.masks import read_mask, write_mask, write_roi_zip
from cellnb.io.tables import write_table
from cellnb.report.quality import count_blocks
from cellnb.run.sections import read_section
from cellnb.simulate.designs import simulate_factorial
from cellnb.study.overview import Reading, describe_input, draft_sheet
from cellnb.study.quality import count_cells
from cellnb.study.survey import find_study

ROWS, COLUMNS = np.indices((96, 128))
LABELS = (np.hypot(ROWS - 30, COLUMNS - 40) < 15) + 2 * (np.hypot(ROWS - 60, COLUMNS - 90) < 20)


def save_image(path, seed, gain=1.0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = (
        200 + 600 * gain * (LABELS > 0) + np.random.default_rng(seed).normal(0, 9, LABELS.shape)
    )
    tifffile.imwrite(path, pixels.astype("u2"), **options)


@pytest.fixture
def images(tmp_path):
    for seed, name in enumerate(["0/w1/f1", "0/w2/f1", "NA/w1/f1", "NA/w2/f2"]):
        save_image(tmp_path / "images" / f"{name}.tif", seed)
    return tmp_path / "images"


def told(step, kind):
    return " ".join(block.text for block in read_section(step.folder).blocks if block.kind == kind)


@pytest.fixture
def segment(start_step, images):
    """Run a small segmenting step to its end, as the notebooks do."""

    def run(**parameters):
        step = start_step("segment_fluorescence", input_path=images, **parameters)
        fields = step.input.fields()
        found = (ndimage.label(field.read_image() > 400)[0] for field in fields)
        masked, cells = step.masks.save(fields, found)
        step.input.report_quality(masked, step.input.exclude(cells))
        step.finish()
        return step, fields, read_table(step.folder / "quality.csv").set_index("image")

    return run


@pytest.fixture
def taken_over(start_step, tmp_path):
    def masks():
        step = start_step("measure_shapes", input_path=tmp_path / "results")
        return {field.name: field for field in step.input.outlined().fields}

    return masks


def test_fields_are_handed_over_whole(segment, taken_over):
    step, fields, quality = segment(pixel_size_um=0.5)
    assert "Conditions: 0 (2), NA (2). Replicates (by replicate): 2 in 0" in told(step, "text")
    assert not told(step, "flag") and quality["kept"].tolist() == [2] * 4
    for before, after in zip(fields, taken_over().values(), strict=True):
        assert vars(after) | {"mask": None} == vars(before) | {"snakes": None, "left_out": None}
        np.testing.assert_array_equal(after.read_mask(), LABELS)


def test_damaged_files_and_copies_are_named_and_the_rest_goes_on(segment, images):
    whole = (images / "0/w1/f1.tif").read_bytes()
    (images / "0/w1/cut.tif").write_bytes(whole[: len(whole) // 2])
    (images / "0/w1/empty.png").touch()
    Image.open(images / "0/w1/f1.tif").save(images / "NA/w1/again.png")
    step, fields, _ = segment()
    assert len(fields) == 4
    assert "cut.tif" in told(step, "failure") and "empty.png" in told(step, "failure")
    assert "NA_w1_again is a copy of 0_w1_f1" in told(step, "flag")


def test_an_output_dir_inside_the_input_is_never_input(segment, images):
    for _ in range(2):
        assert len(segment(output_dir=images / "results")[1]) == 4


@pytest.mark.parametrize(
    ("file", "write"), [("masks/0_w1_f1.tif", write_mask), ("rois/0_w1_f1.zip", write_roi_zip)]
)
def test_a_correction_to_either_form_is_kept_and_used(segment, taken_over, file, write):
    folder = segment()[0].folder
    corrected = np.where(LABELS == 2, 2, 0)
    write(corrected, folder / file)
    saved = (folder / file).read_bytes()
    np.testing.assert_array_equal(taken_over()["0_w1_f1"].read_mask(), corrected)
    for _ in range(2):
        assert segment()[2].loc["0_w1_f1", "found"] == 1
    assert (folder / file).read_bytes() == saved
    np.testing.assert_array_equal(read_mask(folder / "masks/0_w1_f1.tif"), corrected)


def test_of_two_corrections_the_newer_is_used_and_both_are_kept(segment):
    folder = segment()[0].folder
    write_mask(0 * LABELS, older := folder / "masks/0_w1_f1.tif")
    write_roi_zip(1 * (LABELS == 1), folder / "rois/0_w1_f1.zip")
    os.utime(older, (1e9, 1e9))
    step, _, quality = segment()
    assert quality.loc["0_w1_f1", "found"] == 1 and not read_mask(older).any()
    assert "Both rois/0_w1_f1.zip and masks/0_w1_f1.tif" in told(step, "flag")


def test_a_correction_is_not_applied_to_another_image(segment, taken_over, images):
    folder = segment()[0].folder
    write_mask(0 * LABELS, folder / "masks/0_w1_f1.tif")
    save_image(images / "0/w1/f1.tif", seed=99)
    with pytest.raises(InputError, match="has changed since"):
        taken_over()
    step, _, quality = segment()
    assert quality.loc["0_w1_f1", "found"] == 2 and "has changed" in told(step, "flag")
    assert not read_mask(folder / "masks/0_w1_f1.yours-1.tif").any()


def test_images_and_cells_are_excluded_by_list_or_table(segment, tmp_path):
    (tmp_path / "out.csv").write_text("Image;Label\nf2.tif;\n0\\w2\\f1;2\n", "utf-8")
    for listed in [{"exclude": "NA_w2_f2, 0_w2_f1:2"}, {"exclude_path": tmp_path / "out.csv"}]:
        quality = segment(**listed)[2]
        assert quality["kept"].to_dict() == {"0_w1_f1": 2, "0_w2_f1": 1, "NA_w1_f1": 2}
        assert quality["on your list"].sum() == 1


@pytest.mark.parametrize(
    ("entry", "message"),
    [("0_w1_f7", "Did you mean '0_w1_f1'"), ("f1.tif", "several"), ("0_w1_f1:9", "no cell 9")],
)
def test_an_exclusion_that_fits_nothing_is_refused(segment, entry, message):
    with pytest.raises(InputError, match=message):
        segment(exclude=entry)


def test_imaging_that_differs_by_condition_is_flagged(segment, images):
    for seed, path in enumerate(sorted(images.rglob("*.tif"))):
        scale = 3 if "NA" in path.parts else 1
        calibration = {"resolution": (2 * scale,) * 2, "metadata": {"unit": "um"}}
        save_image(path, seed, gain=scale, imagej=True, **calibration)
    save_image(
        images / "0/w1/nothing.tif", 9, 0, imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    step, _, quality = segment()
    assert quality.loc["0_w1_nothing", ["found", "flags"]].tolist() == [0, "blank"]
    for expected in ["Brightness differs", "Pixel size differs", "1 of 5 fields look blank"]:
        assert expected in told(step, "flag")


def test_exclusion_that_differs_by_condition_is_flagged():
    names = np.repeat(["a", "b"], 50)
    reasons = np.repeat(["", "touches the frame"], [75, 25])
    cells = pd.DataFrame({"image": names, "condition": names, "excluded": reasons})
    counts = count_cells(cells)
    assert counts[["found", "kept", "touches the frame"]].to_numpy().tolist() == [
        [50, 50, 0],
        [50, 25, 25],
    ]
    assert (
        "50% of the cells in 'b' were dropped, but 0% in 'a'" in list(count_blocks(counts))[-1].text
    )


def test_masks_for_only_some_images_and_one_of_another_size(start_step, images, tmp_path):
    for name, labels in [("0/w1/f1", LABELS), ("NA/w2/f2", LABELS[:90])]:
        (tmp_path / "m" / name).parent.mkdir(parents=True)
        write_mask(labels, tmp_path / "m" / f"{name}.tif")
    step = start_step("measure_shapes", input_path=images, mask_path=tmp_path / "m")
    assert [field.name for field in step.input.outlined().fields] == ["0_w1_f1"]
    step.finish()
    assert "without a mask: 0_w2_f1, NA_w1_f1" in told(step, "flag")
    assert "is 128 × 90 pixels, but its image" in told(step, "failure")


def test_any_input_is_described_without_a_step(images, tmp_path):
    def lines(path):
        return " ".join(describe_input(Reading(), path))

    assert "4 fields" in lines(images) and "Pixel size: unknown" in lines(images)
    (tmp_path / "t.csv").write_text("Treatment,MouseID,area\na,1,2.5\na,2,3\nb,3,9\n", "utf-8")
    assert "Conditions: a (2), b (1). Replicates (by MouseID): 2 in a" in lines(tmp_path / "t.csv")


def test_the_description_has_the_factors_and_the_pairing_that_the_verdict_will_use(tmp_path):
    table = simulate_factorial(0, cells=2, n_metrics=2).rename(columns={"substrate": "coat"})
    write_table(table, path := tmp_path / "t.csv")
    lines = " ".join(describe_input(Reading(factors=["coat", "dose"]), path, compared=True))
    assert "6 conditions: fibres, dose 0; fibres, dose 5;" in lines and "they are paired" in lines
    with pytest.raises(InputError, match="Did you mean 'dose'"):
        describe_input(Reading(factors=["coat", "doze"]), path, compared=True)


def test_one_condition_is_refused_before_a_comparison(images):
    one = Reading(), images / "0/w1"
    assert "Conditions: w1 (1)." in describe_input(*one)
    with pytest.raises(InputError, match=r"only one condition, 'w1', with 1 field.*needs 2"):
        describe_input(*one, compared=True)


def test_a_drafted_sheet_keeps_channel_files_and_damaged_files(tmp_path):
    for seed, name in enumerate(["a/xy1c1", "a/xy1c2", "b/xy1c1", "b/xy1c2"]):
        save_image(tmp_path / "images" / f"{name}.tif", seed)
    (tmp_path / "images/b/xy2c2.tif").touch()
    chosen = {"channel": "2", "nuclei_channel": "c1"}
    write_table(draft_sheet(Reading(**chosen), tmp_path / "images", tmp_path), tmp_path / "s.csv")
    study = find_study(tmp_path / "s.csv", **chosen)
    assert study.fields == find_study(tmp_path / "images", **chosen).fields
    assert "xy2c2.tif" in study.problems[0]


def test_a_drafted_sheet_describes_the_same_study(images, tmp_path, picture):
    with tifffile.TiffWriter(images / "0/w1/two.ome.tif") as tiff:
        tiff.write(picture(1))
        tiff.write(picture(2))
    write_table(draft_sheet(Reading(), images, tmp_path), tmp_path / "samples.csv")
    assert read_table(tmp_path / "samples.csv")["scene"].tolist() == [1, 1, 2, 1, 1, 1]
    assert find_study(tmp_path / "samples.csv").fields == find_study(images).fields
    shutil.copytree(images, tmp_path / "moved/images")
    shutil.copy(tmp_path / "samples.csv", tmp_path / "moved")
    assert all("moved" in field.path.parts for field in find_study(tmp_path / "moved").fields)
