"""Working out which notebooks a run needs, and running them in turn."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellnb.errors import InputError, suggest
from cellnb.run import execution
from cellnb.run.catalogue import NOTEBOOKS, WORKFLOWS, notebook_folder
from cellnb.run.parameters.model import Parameters, validate
from cellnb.run.sections import Section


@dataclass(frozen=True)
class Plan:
    """The notebooks of one run, and its checked parameters."""

    notebooks: list[Path]
    parameters: Parameters

    @property
    def unused(self) -> list[str]:
        """The given parameters that belong to other notebooks only."""
        used = {name for path in self.notebooks for name in execution.declared_parameters(path)}
        return sorted(self.parameters.model_fields_set - used)


def plan(target: str, given: Mapping[str, Any], folder: Path | None = None) -> Plan:
    """Plan a workflow or a single notebook, from `folder` or else from those that ship."""
    if target not in WORKFLOWS and target not in NOTEBOOKS:
        hint = suggest(target, [*WORKFLOWS, *NOTEBOOKS])
        raise InputError(f"There is no workflow or notebook '{target}'. {hint}")
    parameters = validate(given)
    if parameters.input_path is not None and not parameters.input_path.exists():
        raise InputError(f"input_path '{parameters.input_path}' does not exist.")
    names = WORKFLOWS.get(target, [target])
    return Plan([(folder or notebook_folder()) / f"{name}.ipynb" for name in names], parameters)


def run(plan: Plan) -> Iterator[Section]:
    """Run the notebooks, each on the results of those before it, and yield their records."""
    output_dir = plan.parameters.output_dir
    values = plan.parameters.model_dump(mode="json", exclude_unset=True)
    with execution.holding(output_dir):
        for notebook in plan.notebooks:
            yield execution.execute(notebook, values, output_dir)
            values["input_path"] = str(output_dir)
