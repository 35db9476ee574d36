"""The one model of all parameters, and the check of what a user gave."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from cellnb.errors import InputError, suggest
from cellnb.run.parameters.actin import Actin
from cellnb.run.parameters.common import Common
from cellnb.run.parameters.comparison import Comparison
from cellnb.run.parameters.declaring import Group
from cellnb.run.parameters.imaging import Imaging
from cellnb.run.parameters.phase import Phase
from cellnb.run.parameters.phenotype import Phenotype

GROUPS: tuple[type[Group], ...] = (Common, Imaging, Actin, Comparison, Phase, Phenotype)


class Parameters(Phenotype, Phase, Comparison, Actin, Imaging, Common):
    """All parameters of all notebooks."""


def validate(given: Mapping[str, Any]) -> Parameters:
    """Check names and values, and raise one `InputError` that lists what is wrong."""
    known = Parameters.model_fields
    problems = [
        f"There is no parameter '{name}'. {suggest(name, known)}"
        for name in given
        if name not in known
    ]
    if not problems:
        try:
            parameters = Parameters.model_validate(given)
        except pydantic.ValidationError as error:
            problems = list({_name(fault): _sentence(fault) for fault in error.errors()}.values())
        else:
            homes = {name: v.expanduser() for name, v in parameters if isinstance(v, Path)}
            return parameters.model_copy(update=homes)
    raise InputError("\n".join(problems))


def cell_line(name: str) -> str:
    """Return the line that declares a parameter in a notebook's parameters cell."""
    field = Parameters.model_fields[name]
    default = repr(field.default).replace("'", '"')
    return f"{name} = {default}  # {field.description}"


def _name(fault: Any) -> str:
    return str(fault["loc"][0]) if fault["loc"] else ""


def _sentence(fault: Any) -> str:
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if not _name(fault):
        return f"{reason}."
    return f"{_name(fault)} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}."
