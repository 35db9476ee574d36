"""Finding a running notebook's parameters."""

import ast
from collections.abc import Mapping
from typing import Any

from cellnb.run.parameters.model import Parameters

INJECTED_HEADER = "# Parameters\n"  # how papermill begins the cell that it adds


def assigned_names(source: str) -> list[str]:
    """List the public names that a cell assigns at its top level."""
    try:
        statements = ast.parse(source).body
    except SyntaxError:
        return []
    targets = [t for node in statements if isinstance(node, ast.Assign) for t in node.targets]
    return [t.id for t in targets if isinstance(t, ast.Name) and not t.id.startswith("_")]


def declared_and_injected(namespace: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Name what the parameters cell declares, and what papermill injected after it.

    The cells' own text is read, from IPython's history: a mistyped name is then told from the
    other variables of a session, and only the latest version of a corrected cell counts.
    """
    injected: list[str] = []
    for source in reversed(namespace.get("In", [])):
        names = assigned_names(source)
        if source.startswith(INJECTED_HEADER):
            injected += names
        elif "input_path" in names and "output_dir" in names:
            return names, injected
    return [name for name in Parameters.model_fields if name in namespace], injected
