import base64

import numpy as np
import pandas as pd
import pytest
import tifffile

from cellnb import InputError, measure_phase
from cellnb.measure.features import PHASE_COLUMNS
from cellnb.phenotype.cells import LabelledCells
from cellnb.phenotype.model import MeasurementSettings
from cellnb.phenotype.training import TrainingSettings, train_model
from cellnb.segment.model import load_model
from cellnb.study.cultures import recorded_segmenter
from tests.phenotype.pipelines import PIPELINES
from tests.phenotype.small_study import inputs, small_field, write_study


def measured(number):
    field = small_field(number)
    return (
        measure_phase(field.pixels, field.labels, 1.0).merge(field.cells).assign(image=f"f{number}")
    )


@pytest.fixture(scope="module")
def model():
    cells = pd.concat(map(measured, range(8))).query("excluded == ''")
    treatment = MeasurementSettings(pixel_size_um=1.0, grid_um=1.0)
    cells = LabelledCells.from_table(cells, PHASE_COLUMNS)
    return train_model(cells, PIPELINES, TrainingSettings(folds=3), measurement=treatment)


@pytest.fixture
def check(run_notebook, model, tmp_path):
    def run(model=model, **parameters):
        (file := tmp_path / "model.json").write_text(model.model_dump_json(), encoding="utf-8")
        given = {"model_path": file, "until": "assessment"} | parameters
        ran = run_notebook("assess_culture", tmp_path / "check", **given)
        return ran.cells, ran.assessment

    return run


def test_images_and_their_table_give_the_same_result(check, tmp_path):
    write_study(tmp_path, [8, 10])
    cells, from_images = check(**inputs(tmp_path))
    cells.rename(columns=str.upper).to_csv(
        tmp_path / "cells.csv", sep=";", decimal=",", index=False
    )
    _, from_table = check(input_path=tmp_path / "cells.csv")
    for name in ("shares", "samples"):
        pd.testing.assert_frame_equal(
            getattr(from_table, name), getattr(from_images, name), atol=1e-4
        )


def rewrite(folder, change):
    for path in folder.rglob("*.tif"):
        tifffile.imwrite(path, change(tifffile.imread(path)))


def test_a_model_of_dark_cells_calls_their_negatives_alike(check, tmp_path):
    write_study(tmp_path, [8, 10])
    as_taken, _ = check(**inputs(tmp_path))
    rewrite(tmp_path / "photos", lambda pixels: 4095 - pixels)
    negated, assessment = check(**inputs(tmp_path))
    pd.testing.assert_frame_equal(
        negated.filter(like="score"), as_taken.filter(like="score"), atol=0.01
    )
    assert assessment.samples["reliable"].all()


def test_a_black_frame_changes_no_count_density_or_confluence(check, tmp_path):
    write_study(tmp_path, [8, 10])
    _, bare = check(**inputs(tmp_path))
    rewrite(tmp_path, lambda values: np.pad(values, [(40, 10), (100, 100)]))
    _, framed = check(**inputs(tmp_path))
    for column in ("cells", "density", "area_fraction"):
        assert framed.samples[column][0] == pytest.approx(bare.samples[column][0], rel=0.1)


@pytest.mark.parametrize(
    ("trusts", "reliable", "called"),
    [
        ((0.9, 0.7), True, 2),
        ((0.7, 0.7), False, 2),
        ((1, 0.05), False, 1),
        ((0.05, 0.05), False, 0),
    ],
)
def test_untrusted_outlines_are_marked_and_unusable_ones_give_no_share(
    check, tmp_path, capsys, trusts, reliable, called
):
    tables = [
        measured(n).assign(outline_trust=trust) for n, trust in zip((8, 9), trusts, strict=True)
    ]
    pd.concat(tables).to_parquet(tmp_path / "cells.parquet")
    _, assessment = check(input_path=tmp_path / "cells.parquet", until="decided")
    assert assessment.samples[["reliable", "counts_reliable"]].to_numpy().tolist() == [
        [reliable] * 2
    ]
    whole = sum((table["excluded"] == "").sum() for table in tables[:called])
    assert assessment.shares["called"].sum() == whole
    assert ("outlines cannot be trusted" in capsys.readouterr().out) != reliable


def test_a_bare_table_from_measure_phase(check, tmp_path):
    measured(9).drop(columns="image").to_parquet(tmp_path / "cells.parquet")
    _, assessment = check(input_path=tmp_path / "cells.parquet")
    assert assessment.names(assessment.samples) == ["all cells"]
    assert assessment.shares["share"].sum() == pytest.approx(1)
    measured(9).drop(columns="unit").to_parquet(tmp_path / "cells.parquet")
    with pytest.raises(InputError, match="no column 'unit'"):
        check(input_path=tmp_path / "cells.parquet")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pixel_size_um": None}, "in um, and these are in px"),
        ({"pixel_size_um": 2.0}, "pixels of 2 µm"),
        ({"mask_path": None}, "trained on your own masks"),
    ],
)
def test_images_that_cannot_be_treated_alike_are_refused(check, tmp_path, change, message):
    write_study(tmp_path, [8])
    with pytest.raises(InputError, match=message):
        check(**inputs(tmp_path) | change)


def test_photos_without_any_cell_give_no_share(check, tmp_path):
    write_study(tmp_path, [8], mask=np.zeros_like)
    cells, assessment = check(**inputs(tmp_path))
    assert cells.empty
    assert assessment.shares.empty
    assert list(assessment.samples["density"]) == [0]


def test_a_carried_network_is_checked_against_its_hash():
    network = load_model()
    treatment = MeasurementSettings(
        segmentation={"method": "network", "network_sha256": network.sha256},
        network=base64.b64encode(network.content).decode(),
    )
    assert recorded_segmenter(treatment).network == network.content
    other = treatment.model_copy(update={"segmentation": {"network_sha256": "0" * 64}})
    with pytest.raises(InputError, match="does not match its hash"):
        recorded_segmenter(other)


def test_a_simulated_model_is_flagged_on_other_data(check, model, tmp_path, capsys):
    measured(9).to_parquet(tmp_path / "cells.parquet")
    simulated = model.model_copy(update={"measurement": MeasurementSettings(simulated=True)})
    check(simulated, input_path=tmp_path / "cells.parquet")
    assert "learnt from simulated cells" in capsys.readouterr().out


def test_a_missing_or_foreign_model_is_named(start_step, tmp_path):
    with pytest.raises(InputError, match="needs a model"):
        start_step("assess_culture", input_path=tmp_path).input.model()
    with pytest.raises(InputError, match=r"holds no phenotype_model\.json"):
        start_step("assess_culture", model_path=tmp_path).input.model()
    (tmp_path / "model.pkl").write_bytes(b"\x80\x04N.")
    with pytest.raises(InputError, match=r"model\.pkl is not a complete JSON file"):
        start_step("assess_culture", model_path=tmp_path / "model.pkl").input.model()
