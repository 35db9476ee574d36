"""How far a field's outlines can be trusted, without any truth to compare them with."""

import numpy as np
import pandas as pd

from cellnb.segment.model import Model
from cellnb.segment.network import sample_window, segment_network
from cellnb.segment.polarity import CLEAR_ODDS
from cellnb.segment.probe import probe
from cellnb.segment.scoring import match_labels

TRUSTED, USABLE = 0.75, 0.1
LOOKS = {0.8: 896, 1.35: 544}  # each zoom, and the side of what is looked at, in working pixels
PLAINLY_CELLS = 0.04  # a weight of the probe that debris alone does not reach
LEAST_COVER = 0.05  # per unit of that weight; a field whose cells are outlined has twice as much
# A network repeats some of its own mistakes, so it must agree with itself more closely than a match
# with the truth needs, and the share is squared. Another method's mistakes it does not share.
LEAST_IOU, POWER = {"network": 0.7, "watershed": 0.5}, {"network": 2, "watershed": 1}
IMAGINED_CELLS, THEIR_AGREEMENT = 6, 0.9  # so that one odd cell cannot condemn a nearly empty field


def expected_f1(
    image: np.ndarray, labels: np.ndarray, pixel_size_um: float, model: Model, method: str
) -> float:
    """Estimate the F1 of `labels` from their agreement with further looks by the network.

    It looks at the middle of the image, mirrored, once smaller and once larger. The estimate is
    lowered where the probe sees cells that have no outline, and is NaN for a field without cells.
    """
    seen = probe(image)
    if seen.bright > CLEAR_ODDS and model.takes_dark_cells:  # these outline the gaps
        return 0.0
    is_plain = seen.weight >= PLAINLY_CELLS
    if not labels.any():
        return 0.0 if is_plain else np.nan
    agreements = []
    for zoom, side in LOOKS.items():
        window = sample_window(image.shape, pixel_size_um, side)
        mirrored = np.ascontiguousarray(image[window][::-1, ::-1].T)
        again = segment_network(mirrored, zoom * pixel_size_um, model).T[::-1, ::-1]
        matching = match_labels(labels[window], again)
        ious = pd.concat([matching.cells, matching.objects]).query("counted")["iou"]
        agreed = (ious > LEAST_IOU[method]).sum() + IMAGINED_CELLS * THEIR_AGREEMENT
        agreements.append(agreed / (len(ious) + IMAGINED_CELLS))
    outlined = np.mean(labels > 0) / (LEAST_COVER * seen.weight) if is_plain else 1
    return float(np.mean(agreements) ** POWER[method] * min(outlined, 1))


def are_trusted(photos: pd.DataFrame) -> bool:
    """Tell whether counts over some photos can be relied on.

    Parameters
    ----------
    photos
        A row for each. Those without an `outline_trust`, as with your own masks, are trusted.
    """
    trusts = photos.reindex(columns=["outline_trust"])["outline_trust"].astype(float)
    return not (trusts.mean() < TRUSTED or trusts.min() < USABLE)
