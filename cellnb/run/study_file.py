"""study.yml: reading one, and drafting one with every parameter explained."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from cellnb.errors import InputError
from cellnb.run.catalogue import NOTEBOOKS, notebook_file
from cellnb.run.definitions import declared_parameters
from cellnb.run.parameters.model import GROUPS, Parameters, require_known, validate

STUDY_FILE = "study.yml"
MAX_BYTES = 10_000_000


def declared_in(notebooks: list[str], folder: Path | None) -> list[str]:
    """List the parameters of some notebooks, from `folder` or else as they ship."""
    files = (notebook_file(name, folder) for name in notebooks)
    return list(dict.fromkeys(name for file in files for name in declared_parameters(file)))


def own_parameters(folder: Path | None) -> list[str]:
    """List the parameters that the user's notebooks add."""
    if folder is None:
        return []
    copies = [name for name in NOTEBOOKS if (folder / f"{name}.ipynb").is_file()]
    if not copies:
        raise InputError(f"'{folder}' holds none of the notebooks. cellnb init writes copies.")
    return [name for name in declared_in(copies, folder) if name not in Parameters.model_fields]


def read_study(path: Path, own: Collection[str] = ()) -> dict[str, Any]:
    """Read a study file. Its relative paths come back relative to where it is.

    Values are read as text and typed by the parameters' model, so that a condition called `no`
    or `007` stays what it is. `own` names the parameters that the user's notebooks add.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError("it is too large to be a study file.")
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError("there should be lines of the form 'name: value'.")
        spelling = {name.lower(): name for name in own}
        given = {spelling.get(name, name): value for name, value in _values(root).items()}
        require_known(given, own)
        checked = validate({n: v for n, v in given.items() if n in Parameters.model_fields})
    except OSError as error:
        raise InputError(f"Cannot read '{path}': {error.strerror}.") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"'{path}' is not UTF-8 text. Save it with that encoding.") from error
    except yaml.YAMLError as error:
        raise InputError(
            f"'{path}' is not valid YAML: {error}\nWrite 'name: value' on each line, indent with "
            "spaces, and put a file_pattern or a Windows path in single quotes."
        ) from error
    except InputError as error:
        raise InputError(f"In '{path}': {error}") from error
    for name in given:
        if isinstance(value := getattr(checked, name, None), Path):
            # A study file written on Windows runs elsewhere too.
            given[name] = os.path.normpath(path.resolve().parent / str(value).replace("\\", "/"))
    return given


def _values(root: yaml.MappingNode) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for key, node in root.value:
        name = str(key.value).strip().lower()
        line = key.start_mark.line + 1
        parts = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if isinstance(node, yaml.MappingNode) and name in ("condition_colours", "condition_names"):
            parts = [part for pair in node.value for part in pair]
        if not all(isinstance(part, yaml.ScalarNode) for part in parts):
            raise InputError(f"line {line}: {name} takes one value, or a list such as [a, b].")
        if name in given:
            raise InputError(f"line {line}: {name} is given twice. Keep one.")
        if isinstance(node, yaml.SequenceNode):
            given[name] = [part.value for part in parts]
        elif isinstance(node, yaml.MappingNode):
            given[name] = {first.value: second.value for first, second in node.value}
        elif node.style == '"' and any(ord(letter) < 32 for letter in node.value):
            raise InputError(f"line {line}: put a Windows path in single quotes or in none.")
        elif node.style or node.value not in ("", "~", "null"):
            given[name] = node.value
        elif name == "input_path" and not node.value:  # must not become the simulated example
            raise InputError(f"line {line}: input_path is empty. Give the path of your data.")
    return given


def draft_study(values: dict[str, Any]) -> str:
    """Write a study file with `values` set and every other parameter commented out."""
    lines = [
        "# The notebooks beside this file read it each time that you run them in JupyterLab.",
        "# Or run the whole study with: cellnb run shape-study -f study.yml (or phase-study)",
        "# To change a parameter, remove the # before its name. Paths are relative to this file.",
    ]
    for group in GROUPS:
        lines += ["", f"# ---- {str(group.__doc__).splitlines()[0].rstrip('.')} ----"]
        for name in group.model_fields:
            field = Parameters.model_fields[name]
            value = json.dumps(values.get(name, field.default), ensure_ascii=False)
            lines += [
                "",
                f"# {field.description}.",
                f"{'' if name in values else '#'}{name}: {value}",
            ]
    return "\n".join(lines) + "\n"
