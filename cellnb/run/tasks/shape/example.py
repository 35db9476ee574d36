"""The simulated actin study, written to disk as a user's would be."""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from cellnb.parallel import parallel_map
from cellnb.run.step import Step
from cellnb.simulate.actin import PIXEL_SIZE_UM, example_plan, render


def write_example(step: Step) -> Path:
    """Write the example's actin and nuclei images, and return their sample sheet."""
    p, rows = step.parameters, []
    plans = example_plan(p.seed)
    rendered = parallel_map(render, plans, n_jobs=p.n_jobs)
    for plan, (actin, nuclei, _) in zip(plans, rendered, strict=True):
        files = {"file": f"actin/{plan.name}.tif", "nuclei": f"nuclei/{plan.name}.tif"}
        images = (actin, np.minimum(nuclei // 4, 255).astype(np.uint8))
        for file, image in zip(files.values(), images, strict=True):
            with step.writing(f"example/{file}") as path:
                tifffile.imwrite(path, image)
        rows.append(files | plan.factors | {"pixel_size_um": PIXEL_SIZE_UM})
    return step.save_table("example/samples.csv", pd.DataFrame(rows))
