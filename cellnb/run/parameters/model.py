"""The one model of all parameters, and the check of what a user gave."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pydantic

from cellnb.errors import InputError, suggest
from cellnb.run.parameters.declaring import Group
from cellnb.run.parameters.groups import (
    AS_BEFORE,
    NEVER_INHERITED,
    Actin,
    Common,
    Comparison,
    Flasks,
    Imaging,
    Looks,
    Phase,
    Phenotype,
)

if TYPE_CHECKING:
    from cellnb.study.overview import Reading

GROUPS: tuple[type[Group], ...] = (
    Common,
    Looks,
    Imaging,
    Actin,
    Comparison,
    Phase,
    Phenotype,
    Flasks,
)


class Parameters(Flasks, Phenotype, Phase, Comparison, Actin, Imaging, Looks, Common):
    """All parameters of all notebooks."""

    def reading(self, *, of_cultures: bool = False) -> "Reading":
        """Gather what says how an input is read. The folders of cultures have other defaults."""
        from cellnb.study.culture_levels import CULTURE_LEVELS
        from cellnb.study.overview import Reading

        given: dict[str, Any] = dict(self, of_cultures=of_cultures)
        values = {field.name: given[field.name] for field in dataclasses.fields(Reading)}
        levels = CULTURE_LEVELS if of_cultures else Reading.folder_levels
        values["folder_levels"] = self.folder_levels or levels
        return Reading(**values)

    def affects_results(self, name: str) -> bool:
        """Tell whether a value is part of a result's record. A file counts by its content."""
        is_path = isinstance(getattr(self, name, None), Path)
        return not is_path and name not in {
            *NEVER_INHERITED,
            *Looks.model_fields,
            *("rater", "uncertain_share"),
        }


def require_known(names: Iterable[str], own: Collection[str] = ()) -> None:
    """Refuse names that are neither cellnb's parameters nor the user's `own`."""
    known = [*Parameters.model_fields, *own]
    unknown = [name for name in names if name not in known]
    if problems := [f"There is no parameter '{n}'. {suggest(n, known)}" for n in unknown]:
        raise InputError("\n".join(problems))


def validate(given: Mapping[str, Any]) -> Parameters:
    """Check names and values, and raise one `InputError` that lists what is wrong."""
    require_known(given)
    try:
        parameters = Parameters.model_validate(given)
    except pydantic.ValidationError as error:
        problems = {fault["loc"][:1]: _sentence(fault) for fault in error.errors()}
        raise InputError("\n".join(problems.values())) from None
    homes = {name: value.expanduser() for name, value in parameters if isinstance(value, Path)}
    return parameters.model_copy(update=homes)


def cell_line(name: str, *, as_before: bool = False) -> str:
    """Return the line that declares a parameter in a notebook's parameters cell."""
    field = Parameters.model_fields[name]
    default = repr(field.default).replace("'", '"')
    if as_before and name not in NEVER_INHERITED:
        return f'{name} = "{AS_BEFORE}"  # {field.description}. With nothing before: {default}'
    return f"{name} = {default}  # {field.description}"


def _sentence(fault: Any) -> str:
    if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
        return str(cause)
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{fault['loc'][0]} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}."
