"""Parameters of comparing conditions."""

from cellnb.run.parameters.declaring import Group, Names, declare
from cellnb.supercell import settings
from cellnb.supercell.settings import Settings


class Comparison(Group):
    """Comparing conditions."""

    features: Names = declare([], "Columns to compare. Empty: all that measure the cells")
    control: str | None = declare(None, "Compare each condition with this one. None: all pairs")
    pool_by: Names = declare([], "Factors whose levels are compared too, such as substrate")
    compare_within: str | None = declare(
        None, "Factor, such as the cell line, within whose levels the conditions are compared"
    )
    supercell_size: int = declare(
        Settings.supercell_size, "Cells averaged into a supercell", ge=1, le=settings.MAX_SIZE
    )
    pooled_supercell_size: int = declare(
        Settings.pooled_supercell_size, "The same for pooled groups", ge=1, le=settings.MAX_SIZE
    )
    supercells: int = declare(
        Settings.supercells, "Supercells per class in a set", ge=2, le=settings.MAX_SUPERCELLS
    )
    repeats: int = declare(
        Settings.repeats, "Sets of supercells for each triple", ge=2, le=settings.MAX_REPEATS
    )
    svm_cost: float = declare(
        Settings.svm_cost, "The SVM's cost C of a margin violation", ge=1e-6, le=1e6
    )
    filter_p: float = declare(
        Settings.filter_p, "A metric enters the search below this p-value", gt=0, le=1
    )
    max_theta_deg: float = declare(
        Settings.max_theta_deg, "A stable boundary wobbles less than this", unit="°", gt=0, le=90
    )
    max_metrics: int = declare(
        Settings.max_metrics,
        "A wider table is narrowed to this many metrics for the search",
        ge=3,
        le=settings.MAX_SEARCHED_METRICS,
    )
    alpha: float = declare(
        Settings.alpha, "Conditions are called different below this adjusted p", ge=0.001, le=0.5
    )
    target_accuracy: float = declare(
        Settings.target_accuracy, "Accuracy to plan the next experiment for", gt=0.5, lt=1
    )
    target_power: float = declare(
        Settings.target_power, "Power to plan the next experiment for", ge=0.5, le=0.99
    )
    planned_effect_sd: float | None = declare(
        None, "Effect to plan for. None: the one seen here", unit="single-cell SDs", gt=0, le=20
    )
    subsampling_repeats: int = declare(
        200, "Random splits into training and test cells", ge=2, le=settings.MAX_REPEATS
    )
    largest_supercell: int = declare(
        15, "Supercell sizes from 1 to this are scanned", ge=1, le=settings.MAX_SIZE
    )
