"""Train the shipped network from nothing: `python -m cellnb.train USIIGACI_FOLDER MODEL.onnx`."""

from pathlib import Path

import click
import cv2
import numpy as np
import torch

from cellnb.io.atomic import atomic_path
from cellnb.segment.flows import Thresholds
from cellnb.segment.normalise import standardise
from cellnb.train.examples import Example
from cellnb.train.finetune import as_model
from cellnb.train.fit import Trainer
from cellnb.train.outlined import make_example
from cellnb.train.recipe import LATE_STEP, shipped_sources
from cellnb.train.thresholds import evaluate
from cellnb.train.unet import TorchNetwork, Weights
from cellnb.train.usiigaci import PIXEL_SIZE_UM, read_part

RATE = 4e-3
CHECKPOINT_EVERY = 500


def train(data: Path, checkpoint: Path, *, steps: int, seed: int) -> Weights:
    """Train on the fitting part, from `checkpoint` if that exists, and return the weights."""
    trainer = Trainer(TorchNetwork({}, seed=seed), rate=RATE)
    if checkpoint.exists():
        trainer.restore(dict(np.load(checkpoint)))
    if trainer.step < steps:
        real = [
            Example(standardise(f.pixels), f.labels.astype(np.int16))
            for f in read_part(data, "fit")
        ]
        early, late = shipped_sources(real, seed=seed)
    losses = []
    while trainer.step < steps:
        sources = early if trainer.step < LATE_STEP else late
        losses.append(trainer.advance(sources, steps=steps, seed=seed))
        if trainer.step % CHECKPOINT_EVERY == 0 or trainer.step == steps:
            with atomic_path(checkpoint) as draft:
                np.savez(draft, **trainer.state())
            click.echo(f"step {trainer.step}: loss {np.mean(losses[-CHECKPOINT_EVERY:]):.4f}")
    return trainer.network.weights()


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("model", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--steps", default=24_000, show_default=True, type=click.IntRange(min=1))
@click.option("--seed", default=0, show_default=True, type=click.IntRange(min=0))
def main(data: Path, model: Path, steps: int, seed: int) -> None:
    """Train on the usiigaci fields in DATA and write MODEL. A checkpoint beside it is resumed."""
    torch.set_num_threads(1)  # the order of sums, and so the weights, depend on the thread count
    cv2.setNumThreads(1)
    weights = train(
        data, model.with_suffix(f".seed{seed}.steps{steps}.npz"), steps=steps, seed=seed
    )
    # Thresholds must also suit cells smaller than these, so each field is seen shrunk as well.
    validation = [
        make_example(field.pixels.astype(np.float32), field.labels, zoom * PIXEL_SIZE_UM)
        for zoom in (1, 0.65)
        for field in read_part(data, "validation")
    ]
    trained = as_model(weights, Thresholds(), validation)
    with atomic_path(model) as draft:
        draft.write_bytes(trained.content)
    click.echo(f"{trained.thresholds!r}, SHA-256 {trained.sha256}")
    click.echo(evaluate(trained, validation[: len(validation) // 2]).round(3).to_string())


if __name__ == "__main__":
    main()
