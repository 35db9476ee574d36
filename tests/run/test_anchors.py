"""Every file is accounted for, and what the user adds stays with the pixels that it was made on."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from cellnb import InputError, read_table
from cellnb.io.masks import read_mask, write_mask
from cellnb.plot.styling import panels
from cellnb.report.blocks import figure
from cellnb.run.catalogue import NOTEBOOKS
from cellnb.run.command import main
from cellnb.run.sections import read_section
from cellnb.study.folders import RESULT_FOLDERS
from tests.study.test_schemes import labels, photo, write


@pytest.fixture
def images(save, tmp_path):
    for spot in range(4):
        save(f"images/{'ab'[spot // 2]}/f{spot}.tif", photo(spot))
    return tmp_path / "images"


@pytest.fixture
def segment(start_step, tmp_path):
    """Outline cells by a threshold. `backwards` numbers them otherwise, as new settings may."""
    from scipy import ndimage

    def run(backwards=False, **parameters):
        step = start_step("segment_fluorescence", input_path=tmp_path / "images", **parameters)
        fields = step.input.fields()
        found = [ndimage.label(field.read_image() > 500) for field in fields]
        found = [np.where(m > 0, n + 1 - m, 0) if backwards else m for m, n in found]
        masked, cells = step.masks.save(fields, found)
        step.input.report_quality(masked, cells := step.input.exclude(cells))
        step.finish()
        step.cells, step.said = cells, " ".join(b.text for b in read_section(step.folder).blocks)
        return step

    return run


def test_every_file_has_its_place_in_the_dry_run_and_in_fields_csv(segment, tmp_path):
    write(images := tmp_path / "images", "{well}_z{z}_{c}", ("DAPI", "FITC", "actin"), planes=2)
    for name in ["notes.txt", "ctrl/Thumbs.db", "ctrl/cut_actin.tif", "ctrl/B02_flows.tif"]:
        (images / name).write_text("?", "utf-8")
    step = segment()
    table = read_table(step.folder / "fields.csv")
    columns = ["file", "planes", "nuclei", "nuclei_planes", "stains"]
    named = " | ".join(table[columns].to_numpy().ravel())
    files = sorted(str(path) for path in images.rglob("*.*"))
    assert sorted(filter(None, named.split(" | "))) == files
    assert (table["excluded"] == "").tolist() == (table["image"] != "").tolist()
    words = ["run", "shape-study", "-p", "input_path", str(images), "--dry-run"]
    said = CliRunner().invoke(main, words).output
    assert "Found 4 fields in 24 files" in said
    assert all(name in said for name in ["notes", "Thumbs", "cut_actin", "flows", "fitc"])


def test_the_run_asks_about_the_same_cells_and_takes_a_pattern(segment, tmp_path):
    write(tmp_path / "images", "{well}_k{n}", ("", ""))
    with pytest.raises(InputError, match="same places"):
        segment()
    words = ["run", "shape-study", "-p", "input_path", str(tmp_path / "images"), "--dry-run"]
    assert "same places" in CliRunner().invoke(main, words).output
    step = segment(file_pattern="{well}_k{channel}", channel="2", nuclei_channel="1")
    assert step.cells["image"].nunique() == 4


def test_a_label_image_is_never_outlined(segment, images, save):
    save("images/a/f9.tif", labels(9))
    assert "not photographs, and were left out: a_f9" in segment().said
    for spot, path in enumerate(images.rglob("*.tif")):
        tifffile.imwrite(path, labels(spot))
    with pytest.raises(InputError, match="label images"):
        segment()


def test_cells_of_an_impossible_size_stop_the_run(segment, images):
    for spot, path in enumerate(images.rglob("*.tif")):
        large = photo(spot).repeat(4, 0).repeat(4, 1)
        tifffile.imwrite(path, large, resolution=(1e4 / 3.45,) * 2, resolutionunit="centimeter")
    with pytest.raises(InputError, match=r"pixel size of 3\.45 µm, a typical cell"):
        segment()


def test_a_correction_waits_for_its_image_and_never_takes_another(segment, images, save):
    masks = segment().folder / "masks"
    for name in ["a_f0", "a_f1"]:
        write_mask(0 * labels(0), masks / f"{name}.tif")
    for name in ["f0", "f1"]:
        (images / f"a/{name}.tif").unlink()
    for _ in range(2):
        assert "left the study: a_f0, a_f1" in segment().said
    save("images/a/f0.tif", photo(7))
    save("images/a/f1.tif", photo(1), compression="zlib")
    assert set(segment().cells["image"]) == {"a_f0", "b_f2", "b_f3"}
    assert not read_mask(masks / "a_f0.yours-1.tif").any()


def test_a_cell_that_is_drawn_within_another_is_no_class(segment, images):
    nested = np.pad(np.pad(np.full((30, 30), 2), 30, constant_values=1), 51)
    write_mask(nested, segment().folder / "masks/a_f0.tif")
    assert segment().cells.query("image == 'a_f0'")["label"].tolist() == [1, 2]


def test_a_correction_follows_its_image_to_another_name(segment, images, save):
    write_mask(0 * labels(0), segment().folder / "masks/a_f0.tif")
    save("images/a/f0.tif", photo(1))
    save("images/a/f1.tif", photo(0))
    for _ in range(2):
        assert set(segment().cells["image"]) == {"a_f0", "b_f2", "b_f3"}


@pytest.mark.parametrize("recorded", [True, False])
def test_results_that_were_copied_without_hidden_files(segment, images, tmp_path, recorded):
    first = segment().folder
    write_mask(0 * labels(0), first / "masks/a_f0.tif")
    copy = shutil.copytree(first.parent, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    if not recorded:  # as by cellnb 0.1
        section = read_section(first).model_dump_json(exclude={"files"})
        (copy / first.name / "section.json").write_text(section, "utf-8")
    step = segment(backwards=True, output_dir=copy)
    assert "corrected masks were kept and used for a_f0." in step.said
    before, after = (read_mask(folder / "masks/b_f2.tif") for folder in (first, step.folder))
    assert (after[before == 1] == before.max()).all()
    assert not (recorded and list(copy.rglob("*.yours*")))


@pytest.mark.parametrize("listed_first", [True, False])
def test_an_excluded_number_stays_with_its_cell(segment, start_step, images, save, listed_first):
    listed = {"exclude": "a_f0:2"}
    folder = segment(**listed if listed_first else {}).folder
    cell = read_mask(folder / "masks/a_f0.tif") == 2
    for _ in range(2):
        step = segment(backwards=True, **listed)
        (now,) = step.cells.query("excluded == 'on your list'")["label"]
        assert now != 2 and np.array_equal(read_mask(folder / "masks/a_f0.tif") == now, cell)
    later = start_step("measure_shapes", input_path=folder.parent, **listed)
    assert later.input.exclude(step.cells.assign(excluded="")).query("excluded != ''")[
        "label"
    ].tolist() == [now]
    save("images/a/f0.tif", photo(7))
    for _ in range(2):
        with pytest.raises(InputError, match="changed since its cell 2 was listed"):
            segment(**listed)


def test_a_condition_folder_that_is_also_the_output_dir_is_read(segment, images):
    for _ in range(2):
        assert segment(output_dir=images / "b").cells["image"].nunique() == 4
    assert set(NOTEBOOKS) < RESULT_FOLDERS


def test_a_path_that_is_too_long_is_refused_before_the_work(segment, images, monkeypatch):
    def touch(path, *_):
        raise OSError(2, "No such file or directory")

    monkeypatch.setattr(Path, "touch", touch)
    with pytest.raises(InputError, match="shorter path"):
        segment()


def test_letters_that_no_font_has_raise_no_warning():
    drawn, (axes,) = panels()
    axes.set_title("对照 \U00013000")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "no installed font" in figure(drawn, "Cells.").text
