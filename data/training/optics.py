"""The microscopes and cameras through which a crop is seen.

Cells are darker than their rims in all of them, as they are once a field's polarity is settled.
"""

import cv2
import numpy as np

from cellnb.geometry.normalise import standardise
from cellnb.simulate.phase_cells import smooth_noise
from cellnb.simulate.phase_optics import Optics, photograph
from cellnb.train.crops import blur, log_uniform
from cellnb.train.empty_fields import any_optics, as_jpeg
from cellnb.train.outlined import Example


def low_magnification(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Photograph a standardised crop with coarser pixels, perhaps as a JPEG, and enlarge it."""
    side = round(len(image) / rng.uniform(1.4, 3.4))
    small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        small = blur(small, rng.uniform(0.4, 0.9))
    small += log_uniform(rng, 0.02, 0.25) * rng.standard_normal(small.shape, dtype=np.float32)
    if rng.random() < 0.75:
        levels = log_uniform(rng, 4, 20)
        small = as_jpeg(rng, small, levels).astype(np.float32)
        small = (small - np.median(small)) / levels
    return cv2.resize(small, image.shape, interpolation=cv2.INTER_CUBIC)


def _exposed(
    rng: np.random.Generator, image: np.ndarray, *, coarse_share: float, most_shading: float
) -> np.ndarray:
    """Standardise a crop, under uneven light and contrast, and perhaps at low magnification."""
    image = standardise(image)
    image *= np.exp(0.2 * smooth_noise(rng, image.shape, 200) + rng.normal(0, 0.2))
    shading = smooth_noise(rng, image.shape, log_uniform(rng, 50, 250))
    image += shading * rng.uniform(0, most_shading) ** 2
    if rng.random() < coarse_share:
        return low_magnification(rng, image)
    return image + log_uniform(rng, 0.02, 0.2) * smooth_noise(rng, image.shape, rng.uniform(1, 2))


def phase_contrast(rng: np.random.Generator, thickness: np.ndarray) -> np.ndarray:
    """Photograph a map of thickness in phase contrast, with its halos."""
    image = photograph(rng, thickness * log_uniform(rng, 0.6, 1.8), any_optics(rng))
    return _exposed(rng, image, coarse_share=0.35, most_shading=0.7)


def _granules(rng: np.random.Generator, thickness: np.ndarray) -> np.ndarray:
    """Return patches of coarse grain on the cells, which hide nuclei and borders alike."""
    patches = (0.6 + 0.5 * smooth_noise(rng, thickness.shape, log_uniform(rng, 15, 70))).clip(0)
    grain = smooth_noise(rng, thickness.shape, rng.uniform(1.8, 3.2))
    grain += rng.uniform(0, 1) * (smooth_noise(rng, thickness.shape, 4) - 0.8).clip(0)
    return grain * patches * np.tanh(4 * thickness.clip(0)) * log_uniform(rng, 0.02, 0.12)


def sharpened(rng: np.random.Generator, thickness: np.ndarray) -> np.ndarray:
    """Photograph a map of thickness in phase contrast that keeps only the fine detail."""
    optics = Optics(
        halo_width=log_uniform(rng, 1, 3),
        shade_off=rng.uniform(0.98, 1),
        glare=rng.uniform(1, 1.6),
        blur=rng.uniform(0.6, 1.05),
        noise=log_uniform(rng, 0.001, 0.006),
    )
    thickness = thickness + _granules(rng, thickness) if rng.random() < 0.7 else thickness
    image = photograph(rng, thickness * log_uniform(rng, 0.5, 1.4), optics)
    return _exposed(
        rng, image - blur(image, log_uniform(rng, 0.8, 4)), coarse_share=0.02, most_shading=0.3
    )


def relief(
    rng: np.random.Generator, thickness: np.ndarray, coarse_share: float = 0.85
) -> np.ndarray:
    """Light a map of thickness from the side (DIC, oblique light), out of focus, or both."""
    focused = blur(thickness, log_uniform(rng, 0.7, 2.2))
    lens = blur(focused, log_uniform(rng, 2, 7)) - focused - rng.uniform(0, 0.45) ** 2 * focused
    angle, oblique = rng.uniform(0, 2 * np.pi), np.clip(rng.uniform(-0.1, 1.25), 0, 1)
    down, right = np.gradient(focused)
    slope = float(np.cos(angle)) * right + float(np.sin(angle)) * down
    image = oblique * slope / (slope.std() + 0.005) + (1 - oblique) * lens / (lens.std() + 0.01)
    image += 0.03 * smooth_noise(rng, image.shape, 1.5)
    return _exposed(
        rng, image, coarse_share=coarse_share * (1 - 0.6 * oblique**4), most_shading=0.95
    )


def without_halo(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Keep only fine detail, as do microscopes that flatten and sharpen their images."""
    knee = log_uniform(rng, 0.3, 2)
    image = np.arcsinh(image / knee) * np.where(image > 0, np.float32(rng.uniform(0.4, 1)), 1)
    image = image - rng.uniform(0.9, 1) * blur(image, log_uniform(rng, 0.9, 2.5))
    image = blur(image, rng.uniform(0.3, 0.8))
    image = image / max(float(image.std()), 0.03) * log_uniform(rng, 0.7, 1.6)
    return image + log_uniform(rng, 0.03, 0.3) * smooth_noise(rng, image.shape, 1.4)


def snapshot(rng: np.random.Generator, example: Example) -> Example:
    """Return a field as a cheap camera saves it, perhaps with a part that is black or burnt out."""
    image, labels = example.image.copy(), example.labels.copy()
    image += rng.normal(0, log_uniform(rng, 0.05, 0.5), image.shape)
    if rng.random() < 0.5:
        edge = smooth_noise(rng, image.shape, 400)
        edge = (edge - np.quantile(edge, 0.85)) * log_uniform(rng, 10, 100)
        image += np.clip(edge + 0.5, 0, 1) * (rng.choice([-6, 6]) - image)
        labels[edge > 0] = 0
    return Example(standardise(as_jpeg(rng, image, log_uniform(rng, 8, 30))), labels)
