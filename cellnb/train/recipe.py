"""The mix of training fields behind the shipped network."""

from collections.abc import Sequence

import numpy as np

from cellnb.train import collages
from cellnb.train.crops import Source
from cellnb.train.examples import Example


def shipped_sources(
    real: Sequence[Example], *, seed: int, collage_count: int = 200
) -> list[Source]:
    """Return the real fields, and `collage_count` fields of each kind that is made up."""
    rng = np.random.default_rng(seed)
    donors = [(field, cell) for field in real for cell in field.cells if cell.whole]
    donors = [donor for donor in donors if donor[1].length > 20]
    # A field is drawn as often as it has elongated cells, the hardest kind and the one that counts.
    by_spindles = [
        field for field in real for _ in range(1 + sum(c.elongation > 3 for c in field.cells) // 12)
    ]
    many = range(collage_count)
    return [
        Source(by_spindles, 0.34, zoom=(0.8, 1.25), foreign=0.15),
        Source(real, 0.17, zoom=(0.45, 1.7), foreign=0.9),
        Source([collages.crowd(rng, real, donors) for _ in many], 0.17, (0.65, 1.3), 0.5),
        Source([collages.colony(rng, donors) for _ in many], 0.15, (0.6, 1.2), 0.85),
        Source([collages.simulated(rng) for _ in many], 0.14, (0.7, 1.4), 0.5),
        Source([collages.empty(rng, real) for _ in many[::3]], 0.03, (0.7, 1.6), 0.4),
    ]
