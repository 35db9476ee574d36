"""Train the network further on a user's fields, by the loop that trained the shipped one."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from cellnb.segment.flows import Thresholds
from cellnb.segment.model import Model, metadata, model_from_bytes
from cellnb.train.crops import Source, draw_crop
from cellnb.train.empty_fields import blank, empty_dish
from cellnb.train.outlined import Example, zoomed
from cellnb.train.targets import make_targets
from cellnb.train.thresholds import choose_thresholds
from cellnb.train.unet import TorchNetwork, Weights, from_onnx, to_onnx

BATCH = 4
WARM_UP_STEPS = 30
DECAY_SHARE = 0.6
RATE = 3e-3
THRESHOLD_FIELDS = 3


def loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Cross-entropy of foreground and boundary, plus squared errors of the flows and the depth."""
    entropy = functional.binary_cross_entropy_with_logits(
        outputs[:, :2], targets[:, :2], reduction="none"
    )
    squares = (outputs[:, 2:] - targets[:, 2:5]).square()
    return ((entropy.sum(1) + 1.5 * squares.sum(1)) * targets[:, 5]).mean()


def draw_batch(
    rng: np.random.Generator, sources: Sequence[Source], size: int
) -> list[torch.Tensor]:
    """Return a batch of images and their targets."""
    crops = [draw_crop(rng, sources) for _ in range(size)]
    images = np.arcsinh([crop.image[None] for crop in crops])
    targets = np.stack([make_targets(crop.labels) for crop in crops])
    return [torch.from_numpy(images), torch.from_numpy(targets)]


class Trainer:
    """Trains a network in place: Muon for the inner kernels, and AdamW for the rest."""

    def __init__(
        self,
        network: TorchNetwork,
        draw: Callable[[np.random.Generator], list[torch.Tensor]],
        loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        *,
        rate: float,
    ) -> None:
        self.network, self.draw, self.loss, self.rate, self.step = network, draw, loss, rate, 0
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

    def advance(self, *, steps: int, seed: int) -> float:
        """Take the next step of a run of `steps` steps, and return its loss.

        Each step has its own seed, so a resumed run ends with the weights of an unbroken one.
        """
        warm_up = min(WARM_UP_STEPS, steps / 10)
        share = min((self.step + 1) / warm_up, 1, (steps - self.step) / (DECAY_SHARE * steps))
        images, targets = self.draw(np.random.default_rng([seed, self.step]))
        # bfloat16 is faster where the processor has it, and far slower where not.
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            outputs = self.network(images)
        error = self.loss(outputs, targets)
        error.backward()
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * share
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        return float(error.item())


def as_model(weights: Weights, start: Thresholds, examples: Sequence[Example]) -> Model:
    """Return weights as a model, with the thresholds that do best on `examples`."""
    draft = model_from_bytes(to_onnx(weights, metadata(start)))
    return model_from_bytes(to_onnx(weights, metadata(choose_thresholds(draft, examples))))


def fine_tune(
    model: Model, examples: Sequence[Example], *, steps: int, seed: int
) -> tuple[Model, list[float]]:
    """Return the model after `steps` steps on `examples`, and the loss of each step.

    A few crops show simulated empty dishes, so that it goes on finding nothing in a blank field.

    Parameters
    ----------
    model
        The network to start from.
    examples
        Outlined fields, from `make_example`.
    steps
        Batches of crops to learn from.
    seed
        Fixes the random draws.
    """
    rng = np.random.default_rng(seed)
    empty = [make(rng) for make in [empty_dish, blank] * 8]
    sources = [
        Source(examples, 0.96, zoom=(0.7, 1.6), foreign=0.25, stretch_sd=0.3),
        Source(empty, 0.04, zoom=(0.8, 1.25), foreign=0.3),
    ]
    torch.set_num_threads(1)  # more would change the result, and stall on a busy computer
    network = TorchNetwork(from_onnx(model.content), seed=seed)
    trainer = Trainer(network, lambda rng: draw_batch(rng, sources, BATCH), loss, rate=RATE)
    losses = [trainer.advance(steps=steps, seed=seed) for _ in range(steps)]
    # Thresholds must also suit cells of other sizes than those that happened to be outlined.
    varied = [zoomed(e, zoom) for e in examples[:THRESHOLD_FIELDS] for zoom in (0.9, 1.35)]
    return as_model(network.weights(), model.thresholds, varied), losses
