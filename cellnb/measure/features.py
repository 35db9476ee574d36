"""The 30 phase-contrast features: their names, variants, units and definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

IMAGES = ("grey", "preprocessed", "reconstructed")
GREY_LEVELS = 16
_DIRECTIONS = {0: (0, 1), 45: (1, 1), 90: (1, 0), 135: (1, -1)}  # as scikit-image counts angles
OFFSETS = {
    f"d{distance}_a{angle}": (distance * down, distance * right)
    for distance in (1, 2, 3, 4, 6, 8)
    for angle, (down, right) in _DIRECTIONS.items()
}


@dataclass(frozen=True)
class Feature:
    """One feature. Its unit is length to the power `length_power`; `formula` is TeX."""

    family: Literal["shape", "intensity", "texture"]
    definition: str
    formula: str
    length_power: int = 0


PHASE_FEATURES = {
    "area": Feature("shape", "Area of the cell's pixels.", "A", 2),
    "perimeter": Feature("shape", "Length of the outline.", "P", 1),
    "major_axis_length": Feature(
        "shape", "Length of the ellipse with the same second moments.", r"a = 4\sqrt{\lambda_1}", 1
    ),
    "minor_axis_length": Feature(
        "shape", "Width of the ellipse with the same second moments.", r"b = 4\sqrt{\lambda_2}", 1
    ),
    "feret_diameter": Feature(
        "shape", "Greatest distance between two points of the outline.", r"\max \|u - v\|", 1
    ),
    "body_width": Feature(
        "shape", "Diameter of the largest circle that fits inside.", r"2\,r_\mathrm{max}", 1
    ),
    "aspect_ratio": Feature("shape", "Length over width: 1 for a disc.", "a / b"),
    "circularity": Feature("shape", "1 for a disc, less if long or ragged.", r"4\pi A / P^2"),
    "solidity": Feature(
        "shape", "Share of the convex hull that the cell fills.", r"A / A_\mathrm{hull}"
    ),
    "ellipticity": Feature(
        "shape", "1 for any ellipse, less if bent or branched.", r"4 A / (\pi a b)"
    ),
    "extent": Feature(
        "shape", "Share of the smallest enclosing rectangle, at any angle.", r"A / A_\mathrm{box}"
    ),
    "intensity_mean": Feature(
        "intensity", "How much brighter the cell is than the substrate.", r"(\mu - s) / R"
    ),
    "intensity_sd": Feature("intensity", "Spread of brightness inside the cell.", r"\sigma / R"),
    "intensity_skewness": Feature(
        "intensity",
        "Positive if a few pixels are much brighter than the rest.",
        r"\langle (I - \mu)^3 \rangle / \sigma^3",
    ),
    "intensity_kurtosis": Feature(
        "intensity",
        "High if most pixels are alike and a few are extreme.",
        r"\langle (I - \mu)^4 \rangle / \sigma^4",
    ),
    "intensity_entropy": Feature(
        "intensity", "How evenly the grey levels are used.", r"-\sum_i h_i \ln h_i"
    ),
    "rim_contrast": Feature(
        "intensity",
        "How much brighter the outermost pixels are than the whole cell.",
        r"(\mu_\mathrm{rim} - \mu) / R",
    ),
    "halo_contrast": Feature(
        "intensity",
        "How much brighter the band just outside the cell is than the substrate.",
        r"(\mu_\mathrm{halo} - s) / R",
    ),
    "texture_contrast": Feature(
        "texture", "Mean squared difference within a pair.", r"\sum p_{ij} (i - j)^2"
    ),
    "texture_dissimilarity": Feature(
        "texture", "Mean difference within a pair.", r"\sum p_{ij} |i - j|"
    ),
    "texture_homogeneity": Feature(
        "texture", "1 if paired pixels are always equal.", r"\sum p_{ij} / (1 + (i - j)^2)"
    ),
    "texture_energy": Feature(
        "texture", "High if a few pairs of levels make up the cell.", r"\sqrt{\sum p_{ij}^2}"
    ),
    "texture_correlation": Feature(
        "texture", "How well one pixel predicts the other.", r"\sum p_{ij} (i - m)(j - m) / v"
    ),
    "texture_mean": Feature("texture", "Mean grey level of the pairs.", r"m = \sum p_{ij}\, i"),
    "texture_variance": Feature(
        "texture", "Variance of the grey levels of the pairs.", r"v = \sum p_{ij} (i - m)^2"
    ),
    "texture_entropy": Feature(
        "texture", "How many different pairs occur.", r"H = -\sum p_{ij} \ln p_{ij}"
    ),
    "texture_sum_entropy": Feature("texture", "Entropy of a pair's sum.", "H(i + j)"),
    "texture_difference_entropy": Feature(
        "texture", "Entropy of a pair's difference.", "H(|i - j|)"
    ),
    "texture_cluster_shade": Feature(
        "texture",
        "Positive for bright patches on a dark cell, negative for dark on bright.",
        r"\sum p_{ij} (i + j - 2m)^3",
    ),
    "texture_information": Feature(
        "texture", "Share of one pixel's entropy that the other explains.", "(2 H(i) - H) / H(i)"
    ),
}


def variants(feature: str, *, images: Sequence[str] = IMAGES) -> list[str]:
    """Return the 1, 3 or 72 column names of a feature, such as `texture_energy__grey_d2_a45`."""
    family = PHASE_FEATURES[feature].family
    if family == "shape":
        return [feature]
    offsets = [f"_{offset}" for offset in OFFSETS] if family == "texture" else [""]
    return [f"{feature}__{image}{offset}" for image in images for offset in offsets]


def feature_of(column: str) -> str:
    """Return the feature that a column is a variant of."""
    return column.partition("__")[0]


PHASE_COLUMNS = [column for feature in PHASE_FEATURES for column in variants(feature)]
