import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from cellnb import InputError
from cellnb.study.label_file import BAD_OUTLINE, SKIPPED, read_labels
from cellnb.study.labels import MARKED_BAD
from tests.phenotype.small_study import inputs, renumbered, small_field, write_study


@pytest.fixture
def truth(tmp_path):
    return write_study(tmp_path, [0, 5])


@pytest.fixture
def gather(run_notebook, tmp_path, truth):
    def run(**parameters):
        given = inputs(tmp_path) | parameters
        ran = run_notebook("label_cells", tmp_path / "results", until="labels", **given)
        return ran.step, ran.measured, ran.labels

    return run


def start_session(step, measured, labels):
    file, rater = step.folder / "labels.csv", step.parameters.rater or "tester"
    return labels.sessions(file, uncertain_share=0.3, seed=0)(rater)


def true_classes(cells):
    """The simulated class of the true cell that lies under each row."""
    fields = [small_field(int(name.rpartition("f")[2])) for name in cells["image"]]
    return [
        field.cells.set_index("label")["phenotype"][field.labels[y, x]]
        for field, x, y in zip(fields, cells["x"], cells["y"], strict=True)
    ]


def assert_true(labels, least=12):
    assert len(labels.labelled) >= least
    assert list(labels.labelled["phenotype"]) == true_classes(labels.labelled)


def label_truly(session, count):
    for _ in range(count):
        session.record(true_classes(session.cells.iloc[session.offered])[0], session.offered)


def test_each_decision_is_saved_at_once_and_can_be_undone_after_resuming(gather):
    session = start_session(*gather(rater="=A1"))
    label_truly(session, 2)
    session.record(SKIPPED, session.offered)
    last = session.offered
    session.record(BAD_OUTLINE, session.offered)
    assert list(pd.read_csv(session.path)["status"]) == ["labelled"] * 2 + [SKIPPED, BAD_OUTLINE]
    assert "'=A1" in session.path.read_text()

    step, measured, labels = gather(rater="=a1")
    assert (labels.cells["excluded"] == MARKED_BAD).sum() == 1
    resumed = start_session(step, measured, labels)
    assert (resumed.offered, resumed.counts) == (session.offered, session.counts)
    resumed.undo()
    assert (resumed.offered, len(read_labels(session.path))) == (last, 3)
    for _ in range(5):
        resumed.undo()
    assert read_labels(session.path).empty
    label_truly(resumed, 1)
    assert len(read_labels(session.path)) == 1


def test_two_raters_share_a_file_and_its_random_cells(gather):
    first, second = (start_session(*gather(rater=name)) for name in ("first", "007"))
    for _ in range(3):
        label_truly(first, 1)
        label_truly(second, 1)
    first.undo()
    assert list(read_labels(first.path)["rater"]) == ["first", "007"] * 2 + ["007"]
    assert sorted(gather()[2].labelled["raters"]) == [1, 2, 2]


def test_labels_follow_their_cells_through_new_numbers_outlines_and_names(gather, tmp_path):
    session = start_session(*gather())
    label_truly(session, 12)
    session.record(BAD_OUTLINE, session.offered)
    saved = session.path.read_bytes()
    shrink = np.ones((3, 3), np.uint8)
    write_study(tmp_path, [0, 5], mask=lambda m: cv2.erode(renumbered(m).astype(np.uint16), shrink))
    for kind in ("photos", "masks"):
        (tmp_path / kind / "c0").rename(tmp_path / kind / "flask")
    labels = gather()[2]
    assert_true(labels)
    assert MARKED_BAD not in set(labels.cells["excluded"])
    assert session.path.read_bytes() == saved


def test_labels_are_not_given_to_another_photo_of_the_same_name(gather, tmp_path, capsys):
    label_truly(start_session(*gather()), 6)
    for path in (tmp_path / "photos").rglob("*.tif"):
        tifffile.imwrite(path, tifffile.imread(path)[::-1])
    assert gather()[2].labelled.empty
    assert "6 labels fit no cell" in capsys.readouterr().out


def test_the_file_survives_a_spreadsheet(gather):
    session = start_session(*gather())
    label_truly(session, 3)
    table = pd.read_csv(session.path).assign(note="größer").rename(columns=str.title)
    table["Phenotype"] = table["Phenotype"].str.lower() + " "
    table[table.columns[::-1]].to_csv(session.path, sep=";", index=False, encoding="cp1252")
    label_truly(session, 9)
    assert list(read_labels(session.path)["Note"][:3]) == ["größer"] * 3
    assert_true(gather()[2])


def test_numbers_in_a_table_keep_their_meaning_after_a_new_segmentation(gather, tmp_path, truth):
    truth.rename(columns={"phenotype": "Class"}).to_excel(tmp_path / "mine.xlsx", index=False)
    assert_true(gather(labels_path=tmp_path / "mine.xlsx")[2])
    write_study(tmp_path, [0, 5], mask=renumbered)
    assert_true(gather(labels_path=tmp_path / "mine.xlsx")[2])


def test_numbers_keep_their_meaning_when_rows_are_deleted_too(gather, tmp_path, truth):
    def gather_from(table):
        table.to_csv(tmp_path / "mine.csv", index=False)
        return gather(labels_path=tmp_path / "mine.csv")[2]

    gather_from(truth.iloc[1:])
    write_study(tmp_path, [0, 5], mask=renumbered)
    assert_true(gather_from(truth.iloc[3:]))
    with pytest.raises(InputError, match=r"outlined again.*numbered_cells\.csv"):
        gather_from(truth)


def test_a_table_of_points_with_raters_and_picked_cells(gather, tmp_path):
    cells = gather()[1].cells
    points = cells[["image", "x", "y"]].assign(label=true_classes(cells), rater="a", drawn="Random")
    points.loc[points["image"] == "c0_2_f0", "drawn"] = "picked"
    pd.concat([points, points.assign(rater="b")]).to_csv(tmp_path / "mine.csv", index=False)
    labels = gather(labels_path=tmp_path / "mine.csv")[2]
    assert_true(labels)
    assert set(labels.labelled["raters"]) == {2}
    assert list(labels.labelled.groupby("image")["drawn"].first()) == ["uncertain", "random"]


@pytest.mark.parametrize("values", [{"RS": 1, "SR": 2}, {"RS": 128, "SR": 255}, None])
def test_class_masks(gather, tmp_path, truth, values):
    for number, cells in truth.groupby("number"):
        labels = small_field(number).labels
        masks = {name: np.isin(labels, own) for name, own in cells.groupby("phenotype")["label"]}
        if values:
            masks = {"": sum(mask * values[name] for name, mask in masks.items())}
        for name, mask in masks.items():
            (folder := tmp_path / "classes" / name).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / f"f{number}.tif", mask.astype(np.uint8))
    assert_true(gather(labels_path=tmp_path / "classes", classes=["RS", "SR"])[2])


def test_whole_images_by_folder_or_by_table(gather, tmp_path):
    by_folder = gather(folder_levels=["phenotype", "day"], label_column="Phenotype")[2]
    (tmp_path / "mine.csv").write_text("file;class\nc0\\2\\f0.tif;c0\nF5;c1\n")
    by_table = gather(labels_path=tmp_path / "mine.csv")[2]
    for labels in (by_folder, by_table):
        assert labels.classes == ["c0", "c1"]
        assert list(labels.labelled["phenotype"]) == list(labels.labelled["image"].str[:2])
        assert len(labels.labelled) == (labels.cells["excluded"] == "").sum()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,area\nf0,3\n", "needs the columns image and phenotype"),
        ("image,phenotype\nother,RS\n", "No row .* names one image .*other"),
        ("image,phenotype\nf0,RS\nf0,SR\n", "does not say which cell"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(gather, tmp_path, content, message):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        gather(labels_path=tmp_path / "mine.csv")


def test_a_mistyped_label_column_gets_a_suggestion(gather):
    with pytest.raises(InputError, match="Did you mean 'culture'"):
        gather(label_column="cultur")
