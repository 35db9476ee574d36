"""A simple phase-contrast microscope: from a map of phase shifts to a picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from cellnb.simulate.phase_cells import smooth_noise


@dataclass(frozen=True)
class Optics:
    """Widths are in pixels, `glare` multiplies the halo, and `noise` is a share of the light."""

    halo_width: float = 5.0
    shade_off: float = 0.96
    glare: float = 2.4
    blur: float = 0.7
    noise: float = 0.012


def debris(rng: np.random.Generator, shape: tuple[int, int], count: int) -> np.ndarray:
    """Return the phase shift of `count` specks and crumbs, with a few fibres and floating beads."""
    phase = np.zeros(shape, np.float32)
    for kind in rng.random(count):
        centre = rng.uniform(0, shape[::-1])
        if kind < 0.02:
            cv2.circle(phase, centre.astype(int).tolist(), int(rng.integers(4, 8)), 3.5, -1)
        elif kind < 0.04:
            path = centre + np.cumsum(rng.normal(rng.normal(0, 5, 2), 2, (10, 2)), axis=0)
            cv2.polylines(phase, [path.astype(np.int32)], False, rng.uniform(0.2, 0.7))
        else:
            for crumb in centre + rng.normal(0, 2, (rng.integers(1, 5), 2)):
                radius, shift = int(rng.integers(0, 3)), rng.uniform(0.1, 0.7)
                cv2.circle(phase, crumb.astype(int).tolist(), radius, shift, -1)
    return cv2.GaussianBlur(phase, (0, 0), 0.8)


def photograph(rng: np.random.Generator, phase: np.ndarray, optics: Optics) -> np.ndarray:
    """Return the brightness of a field, with the background near 1.

    The phase ring dims and advances not only the direct light but also the coarse part of the
    scattered light. That gives the halo outside a cell and the shade-off inside it, and turns
    thick objects from dark to bright.
    """
    wave = np.dstack([np.cos(phase), np.sin(phase)])
    coarse = cv2.GaussianBlur(wave, (0, 0), optics.halo_width)
    direct = optics.shade_off * coarse + (1 - optics.shade_off) * np.array([1, 0], np.float32)
    scattered = 1.8 * (wave - direct)
    brightness = (direct[..., 0] - scattered[..., 1]) ** 2
    brightness += (direct[..., 1] + scattered[..., 0]) ** 2
    brightness += (optics.glare - 1) * np.clip(brightness - 1, 0, 1)
    brightness = cv2.GaussianBlur(0.35 + 0.65 * brightness, (0, 0), optics.blur)
    brightness *= 1 + 0.025 * smooth_noise(rng, phase.shape, 250)
    return brightness + optics.noise * rng.standard_normal(phase.shape, dtype=np.float32)
