import numpy as np
import pytest

from cellnb.segment.model import load_model, metadata
from cellnb.simulate.phase import simulate_field
from cellnb.train.crops import Source
from cellnb.train.outlined import make_example

torch = pytest.importorskip("torch")

from cellnb.train.fit import Trainer  # noqa: E402
from cellnb.train.unet import TorchNetwork, from_onnx, to_onnx  # noqa: E402

FIELD = simulate_field(0)
EXAMPLE = make_example(FIELD.pixels.astype(np.float32), FIELD.labels, 1.0)
SOURCES = [Source([EXAMPLE], 1, (1, 1.1), foreign=0)]
torch.set_num_threads(1)


def test_pytorch_starts_from_the_files_own_weights():
    model, image = load_model(), EXAMPLE.image[:128, :160]
    network = TorchNetwork(from_onnx(model.content), seed=1)
    outputs = network(torch.tensor(np.arcsinh(image))[None, None]).detach().numpy()[0]
    np.testing.assert_allclose(outputs, model.predict(image), atol=2e-3)
    assert to_onnx(network.weights(), metadata(model.thresholds)) == model.content


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one():
    unbroken, resumed = (Trainer(TorchNetwork({}, seed=0), rate=4e-3) for _ in range(2))
    states = []
    for _ in range(3):
        unbroken.advance(SOURCES, steps=3, seed=0)
        states.append(unbroken.state())
    resumed.restore(states[0])
    for _ in range(2):
        resumed.advance(SOURCES, steps=3, seed=0)
    np.testing.assert_equal(resumed.state(), states[-1])
    assert not np.array_equal(states[0]["head.kernel"], states[-1]["head.kernel"])
