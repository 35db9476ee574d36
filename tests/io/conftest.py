import numpy as np
import pytest
import tifffile


@pytest.fixture
def picture():
    """Return a function that draws a different noisy 8-bit field of two discs for each seed."""

    def draw(seed=0, shape=(96, 128)):
        rows, columns = np.indices(shape)
        discs = (np.hypot(rows - 30, columns - 40) < 15) | (np.hypot(rows - 60, columns - 90) < 20)
        return (40 + 120 * discs + np.random.default_rng(seed).normal(0, 4, shape)).astype("u1")

    return draw


@pytest.fixture
def save(tmp_path, picture):
    """Return a function that saves a TIFF below tmp_path: by default, a new picture each time."""
    seeds = iter(range(100, 10_000))

    def write(name, pixels=None, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, picture(next(seeds)) if pixels is None else pixels, **options)
        return path

    return write


@pytest.fixture
def formats(real_data):
    """Files as instruments and tools write them. They are not part of the download."""
    if not (real_data / "formats").is_dir():
        pytest.skip("needs the folder of sample formats in CELLNB_DATA")
    return real_data / "formats"
