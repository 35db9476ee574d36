"""The pieces that a group of parameters is declared with."""

import re
import typing
from typing import Annotated, Any

import pydantic
import yaml


def declare(default: Any, help: str, *, unit: str | None = None, **limits: Any) -> Any:
    """Declare one parameter. `limits` are pydantic's (`gt`, `le`, ...).

    The default is a plain literal, as it stands in a notebook's parameters cell. The help is one
    line without `|` or `=`, since papermill's help drops such lines.
    """
    description = f"{help} ({unit})" if unit else help
    return pydantic.Field(default, description=description, **limits)


def _as_list(value: Any) -> Any:
    """Read `a`, `a, b` and `[a, b]`, which is how lists arrive from a command line."""
    if isinstance(value, int | float):
        return [value]
    if not isinstance(value, str):
        return value
    if not value.strip().startswith("["):
        return [part.strip() for part in value.split(",") if part.strip()]
    try:
        return yaml.load(value, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError("write a list as [first, second]") from error


Names = Annotated[list[str], pydantic.BeforeValidator(_as_list)]
Counts = Annotated[list[pydantic.PositiveInt], pydantic.BeforeValidator(_as_list)]
Numbers = Annotated[list[float], pydantic.BeforeValidator(_as_list)]

_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # 1,000 could be either


class Group(pydantic.BaseModel):
    """Parameters that belong together. The docstring's first line heads them in the help."""

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        validate_default=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _as_typed_by_people(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        kinds = typing.get_args(annotation) or (annotation,)
        if isinstance(value, bool) and bool not in kinds:
            raise ValueError("this is no yes-or-no parameter; if it is a name, put it in quotes")
        if not isinstance(value, str):
            return value
        text = value.strip()
        if float in kinds and _DECIMAL_COMMA.fullmatch(text):
            return text.replace(",", ".")
        if type(None) in kinds and str not in kinds and text.lower() in ("none", "null"):
            return None
        return text.lower() if text.lower() in kinds else text
