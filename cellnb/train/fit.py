"""The training loop, shared by the shipped network and by fine-tuning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from cellnb.train.crops import Source, draw_crop
from cellnb.train.targets import make_targets
from cellnb.train.unet import TorchNetwork

BATCH = 4
WARM_UP_STEPS = 30
DECAY_SHARE = 0.6


def loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Cross-entropy of foreground and boundary, plus squared errors of the flows and the depth."""
    entropy = functional.binary_cross_entropy_with_logits(
        outputs[:, :2], targets[:, :2], reduction="none"
    )
    squares = (outputs[:, 2:] - targets[:, 2:5]).square()
    return ((entropy.sum(1) + 1.5 * squares.sum(1)) * targets[:, 5]).mean()


def draw_batch(rng: np.random.Generator, sources: Sequence[Source]) -> list[torch.Tensor]:
    """Return a batch of images and their targets."""
    crops = [draw_crop(rng, sources) for _ in range(BATCH)]
    images = np.arcsinh([crop.image[None] for crop in crops])
    targets = np.stack([make_targets(crop.labels) for crop in crops])
    return [torch.from_numpy(images), torch.from_numpy(targets)]


class Trainer:
    """Trains a network in place: Muon for the inner kernels, and AdamW for the rest.

    The normalising statistics follow the data for the first `adapting` share of a run. Four crops
    give noisy ones, so the rest uses the fixed ones of the final model, which is also faster.
    """

    def __init__(self, network: TorchNetwork, *, rate: float, adapting: float = 0.0) -> None:
        self.network, self.rate, self.adapting, self.step = network, rate, adapting, 0
        kernels: list[torch.Tensor] = []
        others: list[torch.Tensor] = []
        for name, tensor in network.tensors.items():
            if tensor.requires_grad:
                inner = tensor.ndim == 2 and not name.startswith(("down0", "head"))
                (kernels if inner else others).append(tensor)
        self.optimisers = [
            torch.optim.Muon(
                kernels, weight_decay=0.06, ns_steps=4, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(others, weight_decay=0.0, fused=True),
        ]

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

    def advance(self, sources: Sequence[Source], *, steps: int, seed: int) -> float:
        """Take the next step of a run of `steps` steps, and return its loss.

        Each step has its own seed, so a resumed run ends with the weights of an unbroken one.
        """
        warm_up = min(WARM_UP_STEPS, steps / 10)
        share = min((self.step + 1) / warm_up, 1, (steps - self.step) / (DECAY_SHARE * steps))
        images, targets = draw_batch(np.random.default_rng([seed, self.step]), sources)
        is_adapting = self.step < self.adapting * steps
        self.network.momentum = min(max(0.02, 15 / steps), 1.0) if is_adapting else 0.0
        # bfloat16 is faster where the processor has it, and far slower where not.
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            outputs = self.network(images)
        error = loss(outputs, targets)
        error.backward()
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * share
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        return float(error.item())
