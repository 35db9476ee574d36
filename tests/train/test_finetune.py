import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cellnb.segment.model import EARLIER, load_model, metadata
from cellnb.simulate.phase import simulate_field
from cellnb.train.crops import Source
from cellnb.train.outlined import make_example

torch = pytest.importorskip("torch")

from cellnb.train import finetune  # noqa: E402
from cellnb.train.unet import TorchNetwork, from_onnx, to_onnx  # noqa: E402
from data.training import __main__ as command  # noqa: E402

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
    draw = partial(finetune.draw_batch, sources=SOURCES, size=2)
    unbroken, resumed = (
        command.ResumableTrainer(TorchNetwork({}, seed=0), draw, finetune.loss, rate=4e-3)
        for _ in range(2)
    )
    states = []
    for _ in range(3):
        unbroken.advance(steps=3, seed=0)
        states.append(unbroken.state())
    resumed.restore(states[0])
    for _ in range(2):
        resumed.advance(steps=3, seed=0)
    np.testing.assert_equal(resumed.state(), states[-1])
    assert not np.array_equal(states[0]["head.kernel"], states[-1]["head.kernel"])


def test_the_training_command_is_seeded_and_never_reads_a_test_field(
    real_data, tmp_path, monkeypatch
):
    source, data = real_data / "usiigaci", tmp_path / "usiigaci"
    index = pd.read_csv(source / "index.csv").groupby("split").head(3)
    for name in index.loc[index["split"] == "train", ["image", "mask"]].to_numpy().ravel():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, data / name)
    index.to_csv(data / "index.csv")
    monkeypatch.setattr("cellnb.train.thresholds.CHOICES", {})
    for name in (
        "recipe.STEPS",
        "recipe.BATCH",
        "recipe.FIELDS_OF_A_KIND",
        "probe.STEPS",
        "probe.VIEWS",
    ):
        monkeypatch.setattr(f"data.training.{name}", 1)
    for output in "ab":
        CliRunner().invoke(
            command.main, [str(data), str(tmp_path / output)], catch_exceptions=False
        )
    for name in ("phase_probe.onnx", "phase_network.onnx"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    start, end = (from_onnx(file.read_bytes()) for file in (EARLIER, tmp_path / "a" / name))
    assert 0 < np.abs(end["head.kernel"] - start["head.kernel"]).max() < 0.02


def test_a_smaller_networks_weights_give_the_same_maps_in_the_larger_one():
    earlier, image = load_model(EARLIER), EXAMPLE.image[:128, :160]
    grown = TorchNetwork(from_onnx(earlier.content), seed=1)
    outputs = grown(torch.tensor(np.arcsinh(image))[None, None]).detach().numpy()[0]
    assert len(grown.tensors) > len(from_onnx(earlier.content))
    np.testing.assert_allclose(outputs, earlier.predict(image), atol=2e-3)
