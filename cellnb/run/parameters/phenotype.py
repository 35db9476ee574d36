"""Parameters of labelling and classifying."""

from pathlib import Path

import pydantic

from cellnb.run.parameters.declaring import Group, Names, declare


class Phenotype(Group):
    """Labelling and classifying cells."""

    classes: Names | None = declare(
        None, "Names of the classes, the one to report first. None: from the labels, or RS and SR"
    )
    rater: str | None = declare(None, "Who is labelling. None: your login name")
    uncertain_share: float = declare(
        0.3, "Share of the gallery's cells that are picked for being hard", ge=0, le=0.8
    )
    labels_path: Path | None = declare(
        None, "Labels that you already have: a table, or a folder of class masks"
    )
    label_column: str | None = declare(
        None, "Column of labels_path, sample-sheet column or folder level that names the class"
    )
    test_culture: str | None = declare(
        None, "Culture kept for the final test. None: the last, or else a quarter of the images"
    )
    folds: int = declare(5, "Folds of the cross-validation", ge=3, le=10)
    max_correlation: float = declare(
        0.8, "A feature that correlates more with a better one is dropped", gt=0, le=1
    )
    per_day: bool = declare(False, "Whether each culture day gets a classifier of its own")
    model_path: Path | None = declare(
        None, "A saved model, or the output_dir that holds it. None: the one in input_path"
    )

    @pydantic.field_validator("classes")
    @classmethod
    def _two_to_nine_names(cls, classes: list[str] | None) -> list[str] | None:
        if classes is None or [name.lower() for name in classes] == ["none"]:
            return None
        classes = [" ".join(name.split()) for name in classes]
        distinct = {name.casefold() for name in classes if name}
        if not 2 <= len(classes) == len(distinct) <= 9:
            raise ValueError("give 2 to 9 different names, such as [RS, SR]")
        return classes
