"""Train the shipped networks: `python -m data.training USIIGACI_FOLDER OUTPUT_FOLDER`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
import torch

from cellnb.geometry.normalise import standardise
from cellnb.io.files import atomic_path
from cellnb.segment.model import EARLIER, SHIPPED, load_model
from cellnb.segment.probe import NETWORK as PROBE
from cellnb.train import finetune
from cellnb.train.outlined import Example
from cellnb.train.unet import TorchNetwork, Weights, from_onnx, to_onnx
from data.training import probe, recipe
from data.training.usiigaci import read_part

CHECKPOINT_EVERY = 500


class ResumableTrainer(finetune.Trainer):
    """A trainer that can stop, and carry on from a checkpoint."""

    def state(self) -> dict[str, Any]:
        """Return the arrays that `restore` needs to carry on from this step."""
        state = {"step": self.step, **self.network.weights()}
        for name, tensor in self.network.tensors.items():
            for number, optimiser in enumerate(self.optimisers):
                for key, value in optimiser.state.get(tensor, {}).items():
                    state[f"{name}:{number}:{key}"] = value.numpy().copy()
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """Return to the step at which `state` was taken."""
        for entry, values in state.items():
            match entry.split(":"):
                case ["step"]:
                    self.step = int(values)
                case [name]:
                    self.network.tensors[name].data.copy_(torch.tensor(values))
                case [name, number, key]:
                    moments = self.optimisers[int(number)].state[self.network.tensors[name]]
                    moments[key] = torch.tensor(values)


def train(trainer: ResumableTrainer, checkpoint: Path, *, steps: int, seed: int) -> Weights:
    """Return the weights after `steps` steps, carrying on from the checkpoint if there is one."""
    if checkpoint.exists():
        trainer.restore(dict(np.load(checkpoint)))
    losses = []
    while trainer.step < steps:
        losses.append(trainer.advance(steps=steps, seed=seed))
        if trainer.step % CHECKPOINT_EVERY == 0 or trainer.step == steps:
            with atomic_path(checkpoint) as draft:
                np.savez(draft, **trainer.state())
            click.echo(f"step {trainer.step}: loss {np.mean(losses[-CHECKPOINT_EVERY:]):.4f}")
    return trainer.network.weights()


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=0, show_default=True, type=click.IntRange(min=0))
def main(data: Path, output: Path, seed: int) -> None:
    """Train on the usiigaci fields in DATA. OUTPUT gets both networks, and their checkpoints."""
    torch.set_num_threads(1)  # the order of sums, and so the weights, depend on the thread count
    cv2.setNumThreads(1)
    output.mkdir(parents=True, exist_ok=True)
    real = [
        Example(standardise(field.pixels), field.labels.astype(np.int16))
        for part in ("fit", "validation")
        for field in read_part(data, part)
    ]
    sources = recipe.shipped_sources(real, seed=seed, count=recipe.FIELDS_OF_A_KIND)

    views = probe.draw_views(np.random.default_rng(seed), sources, probe.VIEWS)
    network = TorchNetwork({}, seed=seed, wiring=probe.wire)
    draw = partial(probe.draw_batch, views=views)
    trainer = ResumableTrainer(network, draw, probe.loss, rate=probe.RATE)
    weights = train(trainer, output / f"probe.seed{seed}.npz", steps=probe.STEPS, seed=seed)
    (output / PROBE.name).write_bytes(to_onnx(weights, {}, probe.wire))

    earlier = load_model(EARLIER)
    network = TorchNetwork(from_onnx(earlier.content), seed=seed)
    draw = partial(finetune.draw_batch, sources=sources, size=recipe.BATCH)
    trainer = ResumableTrainer(network, draw, finetune.loss, rate=recipe.RATE)
    weights = train(trainer, output / f"network.seed{seed}.npz", steps=recipe.STEPS, seed=seed)
    trained = finetune.as_model(
        weights, earlier.thresholds, recipe.threshold_fields(real, seed=seed)
    )
    (output / SHIPPED.name).write_bytes(trained.content)
    click.echo(f"{trained.thresholds!r}, SHA-256 {trained.sha256}")


if __name__ == "__main__":
    main()
