"""Parameters of the snake and the shape metrics."""

import pydantic

from cellnb.run.parameters.declaring import Group, Numbers, declare


class Actin(Group):
    """Outlining and measuring actin-stained cells."""

    min_area_um2: float = declare(50.0, "Smaller objects are debris", unit="µm²", gt=0)
    threshold_sd: float = declare(
        3.5, "How far above the noise a cell's dimmest part stands. Lower keeps more",
        unit="SDs", ge=2, le=1000,
    )  # fmt: skip
    snake_elasticity: float = declare(
        2e-5, "The paper's α. Higher pulls the snake out of bays", ge=0, le=1
    )
    snake_rigidity: float = declare(5e-5, "The paper's β. Higher rounds off tips", ge=0, le=1)
    snake_viscosity: float = declare(0.2, "The paper's γ. Higher slows the snake", gt=0, le=100)
    snake_external_weight: float = declare(
        1e-3, "The pull of the image, against elasticity and rigidity", gt=0, le=100
    )
    snake_spacing_px: Numbers = declare(
        [2, 3], "Least and greatest distance between the snake's points", unit="px"
    )
    snake_flow_smoothing: float = declare(
        0.1, "The μ of the gradient vector flow. Higher blurs the flow", gt=0, le=100
    )
    snake_pressure: float = declare(
        1.5, "The push into deep bays, beside the flow. 0: the paper's snake", ge=0, le=10
    )
    smoothing_um: float = declare(
        1.0, "Smaller features do not count as curvature, protrusions or branches",
        unit="µm", gt=0, le=100,
    )  # fmt: skip

    @pydantic.field_validator("snake_spacing_px")
    @classmethod
    def _a_range(cls, spacing: list[float]) -> list[float]:
        if len(spacing) != 2 or not 1 <= spacing[0] < spacing[1] <= 20:
            raise ValueError("give two rising numbers from 1 to 20, such as [2, 3]")
        return spacing
