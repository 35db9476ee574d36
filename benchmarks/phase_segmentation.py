"""Accuracy, robustness, transfer and speed of phase-contrast segmentation.

Name parts to run only those: `python -m benchmarks.phase_segmentation accuracy speed`.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product

import cv2
import imageio.v3 as imageio
import numpy as np
import pandas as pd

from benchmarks.msc_marks import verdicts
from benchmarks.phase_peers import plain_pipeline, same_stages
from benchmarks.timing import print_figure, print_speedup, real_data, timed
from cellnb.geometry.normalise import resize
from cellnb.segment.model import SHIPPED, load_model
from cellnb.segment.network import segment_network
from cellnb.segment.phase import METHODS, clean_image, estimate_diameter_px, segment_phase
from cellnb.segment.scoring import count_errors, match_labels, pool
from cellnb.segment.trust import TRUSTED, USABLE, expected_f1
from cellnb.simulate.phase import simulate_field
from cellnb.train.outlined import STEPS, hold_aside, make_example
from cellnb.train.thresholds import evaluate
from data.training.usiigaci import PIXEL_SIZE_UM, Outlined, read_part

LIVECELL_PIXEL_UM, COARSE_PIXEL_UM = 1.243, 2.5
TUNING_LINES = ("A172", "BT474", "MCF7")
NETWORK_TARGETS = {
    "f1": 0.93, "sensitivity": 0.88, "precision": 0.86, "dice": 0.88, "average_precision": 0.50,
}  # fmt: skip
Segmenter = Callable[[np.ndarray], np.ndarray]


def usiigaci_test() -> list[Outlined]:
    return read_part(real_data() / "usiigaci", "test")


def livecell_fields() -> list[Outlined]:
    folder = real_data() / "livecell"
    return [
        Outlined(
            imageio.imread(path),
            imageio.imread(folder / "masks" / f"{path.stem}.png"),
            path.name.split("_")[0],
        )
        for path in sorted((folder / "images").glob("*.tif"))
    ]


def _scores(fields: list[Outlined], segment: Segmenter) -> pd.DataFrame:
    """Return a row per group of fields, and the row "all"."""
    counts = pd.DataFrame(
        count_errors(match_labels(field.labels, segment(field.pixels))) | {"group": field.group}
        for field in fields
    )
    return pool(pd.concat([counts, counts.assign(group="all")]), "group").set_index("group")


def _at_least(what: str, value: float, target: float) -> None:
    print_figure(what, f"{value:.3f}", f">= {target}", value >= target)


def _print_groups(scores: pd.DataFrame) -> None:
    shown = [*NETWORK_TARGETS, "loose_sensitivity", "loose_precision"]
    print(scores[shown].sort_index().round(3).to_string(), flush=True)


def accuracy() -> None:
    """Both methods and the plain pipelines on the test split."""
    fields, segment = usiigaci_test(), partial(segment_phase, pixel_size_um=PIXEL_SIZE_UM)
    size = SHIPPED.stat().st_size / 1e6
    print_figure("Model size", f"{size:.2f} MB", "< 10", size < 10)
    _print_groups(scores := _scores(fields, segment))
    for measure, target in NETWORK_TARGETS.items():
        _at_least(f"Network, usiigaci test, {measure}", scores.loc["all", measure], target)
    _at_least("Network, usiigaci test, thin spindles, f1", scores.f1["C"], 0.89)
    _print_groups(scores := _scores(fields, partial(segment, method="watershed")))
    _at_least("Watershed, usiigaci test, f1", scores.loc["all", "f1"], 0.55)
    for peer in (same_stages, plain_pipeline):
        print_figure(f"scikit-image, {peer.__name__}, f1", f"{_scores(fields, peer).f1['all']:.3f}")


def _vignetted(pixels: np.ndarray) -> np.ndarray:
    """Dim an image to half its brightness in the corners."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in pixels.shape), indexing="ij")
    return (pixels * (1 - 0.25 * (x**2 + y**2))).astype(np.uint16)


def _rescaled(field: Outlined, zoom: float) -> Outlined:
    shape = tuple(round(n * zoom) for n in field.pixels.shape)
    labels = cv2.resize(field.labels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Outlined(resize(field.pixels, shape), labels, field.group)


def _as_snapshot(field: Outlined) -> Outlined:
    """Shrink a field to 2.5 µm per pixel, and save it as a JPEG of quality 75."""
    small = _rescaled(field, PIXEL_SIZE_UM / COARSE_PIXEL_UM)
    encoded = cv2.imencode(
        ".jpg", (small.pixels >> 8).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 75]
    )
    return Outlined(cv2.imdecode(encoded[1], cv2.IMREAD_GRAYSCALE), small.labels, field.group)


def robustness() -> None:
    """The fall in F1 when the test fields are changed."""
    fields, segment = usiigaci_test(), partial(segment_phase, pixel_size_um=PIXEL_SIZE_UM)
    unchanged = _scores(fields, segment).f1["all"]

    def report(
        what: str, changed: list[Outlined], segmenter: Segmenter, most: float = 0.05
    ) -> None:
        fall = unchanged - _scores(changed, segmenter).f1["all"]
        print_figure(f"Fall in F1, {what}", f"{fall:.3f}", f"< {most}", fall < most)

    changes = {
        "8 bit": lambda pixels: (pixels >> 8).astype(np.uint8),
        "half the contrast": lambda pixels: pixels // 2 + 2**14,
        "vignetted": _vignetted,
    }
    for what, change in changes.items():
        report(what, [Outlined(change(f.pixels), f.labels, f.group) for f in fields], segment)
    report("negated", [Outlined(~f.pixels, f.labels, f.group) for f in fields], segment, 0.01)
    coarse = partial(segment, pixel_size_um=COARSE_PIXEL_UM)
    report("at 2.5 µm per pixel, as JPEG", list(map(_as_snapshot, fields)), coarse, 0.08)
    for zoom in (0.6, 1.8):
        changed = [_rescaled(field, zoom) for field in fields]
        report(f"rescaled {zoom}x", changed, partial(segment, pixel_size_um=PIXEL_SIZE_UM / zoom))
        report(f"rescaled {zoom}x, pixel size unknown", changed, segment_phase)


def _cell_free_patches(side: int = 170) -> list[np.ndarray]:
    """Return the squares of the test fields that hold no outlined cell: substrate and debris."""
    return [
        field.pixels[window]
        for field in usiigaci_test()
        for top in range(0, len(field.pixels) - side + 3, side)
        for left in range(0, len(field.pixels) - side + 3, side)
        if not field.labels[window := np.s_[top : top + side, left : left + side]].any()
    ]


def empty_fields() -> None:
    """Objects found where there is no cell."""
    noise = np.random.default_rng(0).normal(30_000, 300, (5, 1022, 1024))
    blank = [np.zeros((512, 512)), *noise, *map(_vignetted, noise), *(noise // 1000)]
    for quality in (60, 75, 90):
        levels = (noise[0] / 200).astype(np.uint8)
        encoded = cv2.imencode(".jpg", levels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        blank.append(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    kinds = {
        "blank fields": blank,
        "simulated fields of 150 bits of debris": [
            simulate_field(seed, cell_count=0, debris_count=150).pixels for seed in range(10)
        ],
        "real 170 px patches without outlines": _cell_free_patches(),
    }
    for method in METHODS:
        for kind, images in kinds.items():
            segment = partial(segment_phase, pixel_size_um=PIXEL_SIZE_UM, method=method)
            found = sum(int(segment(image).max()) for image in images)
            target = ("0", found == 0) if images is blank else ()
            print_figure(f"Objects by {method} in {len(images)} {kind}", str(found), *target)


def transfer() -> None:
    """The shipped network on another microscope."""
    fields, segment = livecell_fields(), partial(segment_phase, pixel_size_um=LIVECELL_PIXEL_UM)
    found = {id(field.pixels): segment(field.pixels) for field in fields}
    _print_groups(scores := _scores(fields, lambda pixels: found[id(pixels)]))
    _at_least("Network, livecell, f1", scores.f1["all"], 0.70)
    errors = np.abs([_count_error(field.labels, found[id(field.pixels)]) for field in fields])
    median = np.median(errors)
    print_figure(
        "Network, livecell, median error of the count", f"{median:.1%}", "<= 12%", median <= 0.12
    )


def _count_error(truth: np.ndarray, found: np.ndarray) -> float:
    return np.count_nonzero(np.unique(found)) / np.count_nonzero(np.unique(truth)) - 1


def msc_photos() -> None:
    """The real photos of MSCs, with default settings, against model-labelled marks."""
    photos = {
        path.stem: imageio.imread(path) for path in sorted((real_data() / "msc-photos").iterdir())
    }
    diameter = estimate_diameter_px(photos.values())
    print_figure("MSC photos, estimated diameter of a cell", f"{diameter} px")
    found = [
        verdicts(name, segment_phase(p, cell_diameter_px=diameter)) for name, p in photos.items()
    ]
    print(pd.DataFrame({each.name: each.value_counts() for each in found}).fillna(0).astype(int))
    _at_least("Sparser MSC photos, acceptable", (pd.concat(found[:2]) == "acceptable").mean(), 0.70)
    print_figure(
        "Denser MSC photos, acceptable", f"{(pd.concat(found[2:]) == 'acceptable').mean():.3f}"
    )


def trust() -> None:
    """Each field's trust beside its F1 and the error of its count: as it is, and spoilt."""
    rng, model, rows = np.random.default_rng(0), load_model(), []
    spoilers = {
        "as it is": lambda image: image,
        "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), rng.uniform(1.5, 6)),
        "noisy": lambda image: (
            image + rng.uniform(0.5, 3) * image.std() * rng.normal(size=image.shape)
        ),
        "left with bright cells": lambda image: 1 - image,
    }
    for source, fields, pixel_um in [
        ("usiigaci", usiigaci_test(), PIXEL_SIZE_UM),
        ("livecell", livecell_fields(), LIVECELL_PIXEL_UM),
    ]:
        for field, (how, spoil) in product(fields, spoilers.items()):
            image = spoil(clean_image(field.pixels)).astype(np.float32)
            found = segment_network(image, pixel_um, model)
            rows.append(
                {
                    "source": source,
                    "how": how,
                    "f1": match_labels(field.labels, found).scores()["f1"],
                }
                | {"trust": expected_f1(image, found, pixel_um, model, "network")}
                | {"count_error": abs(_count_error(field.labels, found))}
            )
    table = pd.DataFrame(rows)
    print_figure("Fields that pass for empty, and have no trust", str(table.trust.isna().sum()))
    table = table.dropna(subset="trust")
    table = table.assign(marked=table.trust < TRUSTED, unusable=table.trust < USABLE)
    print(table.groupby(["source", "how"], sort=False).mean().round(2))
    print_figure(
        f"Correlation of trust and F1 in {len(table)} fields", f"{table.trust.corr(table.f1):.2f}"
    )
    print_figure("Mean gap between them", f"{(table.trust - table.f1).abs().mean():.3f}")
    for what in (
        "f1 < 0.6",
        "f1 > 0.85",
        "count_error > 0.25",
        "count_error > 0.25 and how == 'as it is'",
    ):
        marked = table.query(what)["marked"]
        print_figure(f"Marked, of the fields with {what}", f"{marked.sum()} of {len(marked)}")


def fine_tuning() -> None:
    """The steps of `train_segmenter` on the first field of three cell lines, scored on the rest."""
    from cellnb.train.finetune import fine_tune

    fields, shipped = livecell_fields(), load_model()
    given = [next(field for field in fields if field.group == line) for line in TUNING_LINES]
    others = [field for field in fields if all(field is not one for one in given)]
    started = time.process_time()
    examples = [make_example(clean_image(f.pixels), f.labels, LIVECELL_PIXEL_UM) for f in given]
    learn, held, _ = hold_aside(examples, TUNING_LINES, seed=0)
    tuned, _ = fine_tune(shipped, learn, steps=STEPS, seed=0)
    before, after = (evaluate(model, held)["f1"] for model in (shipped, tuned))
    minutes = (time.process_time() - started) / 60
    print_figure("Fine-tuning, CPU minutes on one thread", f"{minutes:.1f}", "<= 5", minutes <= 5)
    print_figure("Fine-tuning, F1 on what it held aside", f"{before:.3f} to {after:.3f}")
    segment = partial(segment_phase, pixel_size_um=LIVECELL_PIXEL_UM)
    print_figure("Other livecell fields before, f1", f"{_scores(others, segment).f1['all']:.3f}")
    _print_groups(scores := _scores(others, partial(segment, model=tuned)))
    _at_least("Other livecell fields after, f1", scores.f1["all"], 0.78)


def speed() -> None:
    """Each method beside its peer, on one field and on four side by side."""
    fields = [field.pixels for field in usiigaci_test()]
    for image in (fields[0], np.block([fields[:2], fields[2:4]])):
        size = f"{image.size / 1e6:.0f} Mpx"
        for method, peer, target in [("network", plain_pipeline, 3), ("watershed", same_stages, 2)]:
            ours = timed(partial(segment_phase, image, pixel_size_um=PIXEL_SIZE_UM, method=method))
            what = f"{method.capitalize()}, {size}, {peer.__name__}"
            print_speedup(what, ours, timed(partial(peer, image), repeats=2), target)


if __name__ == "__main__":
    parts = [accuracy, robustness, empty_fields, transfer, msc_photos, trust, speed, fine_tuning]
    for part in parts:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
