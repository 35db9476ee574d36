"""Telling a running notebook's parameters from its other variables, and from mistyped names."""

import ast
from contextlib import suppress
from typing import Any

from IPython import get_ipython

from cellnb.run import lock
from cellnb.run.definitions import PARAMETER_NAMES
from cellnb.run.parameters.model import Parameters, require_known

INJECTED_HEADER = "# Parameters\n"  # how papermill begins the cell that it adds


def is_attended() -> bool:
    """Tell whether a person could answer this kernel. papermill and the book's build say no."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent()["content"].get("allow_stdin"))


class ParameterCells:
    """Notes which names the parameters cell declares, and which papermill injects after it."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._declared: list[str] = []
        self.injected: list[str] = []
        self.defaults: dict[str, Any] = {}  # of the injected names
        self.are_checked = False
        self._replaced: dict[str, tuple[Any, Any]] = {}  # what a name showed, and what it got
        if shell := get_ipython():
            for event, listener in (("pre_run_cell", self._before), ("post_run_cell", self._after)):
                for earlier in shell.events.callbacks[event][:]:
                    if isinstance(getattr(earlier, "__self__", None), ParameterCells):
                        shell.events.unregister(event, earlier)
                shell.events.register(event, listener)

    def _before(self, cell: Any) -> None:
        names = _assigned(cell.raw_cell)
        if self._declared and not self.are_checked and cell.raw_cell.startswith(INJECTED_HEADER):
            self.defaults = {name: self._namespace.get(name) for name in self._declared}
            self.injected = names
        elif {"input_path", "output_dir", "seed"} <= set(names):
            self._declared, self.injected, self.are_checked = names, [], False
            self._replaced = {}

    def _after(self, _: Any) -> None:
        if is_attended():  # a notebook that waits for its user holds up no other
            lock.release_all()

    def values(self) -> dict[str, Any]:
        """Return the parameters by name. One that only other notebooks have is left out."""
        require_known(self.injected, own=self._declared)
        names = self._declared or [n for n in Parameters.model_fields if n in self._namespace]
        values = {name: self._namespace[name] for name in names}
        return values | {n: shown for n, (shown, put) in self._replaced.items() if values[n] is put}

    def put_back(self, checked: dict[str, Any]) -> None:
        """Give the notebook its checked values. If it starts again, it does so from its own."""
        self._replaced = {name: (shown, checked[name]) for name, shown in self.values().items()}
        self._namespace.update(checked, **{PARAMETER_NAMES: list(checked)})
        self.are_checked = True


def _assigned(source: str) -> list[str]:
    targets: list[ast.expr] = []
    with suppress(SyntaxError):
        for node in ast.parse(source).body:
            if isinstance(node, ast.Assign | ast.AnnAssign):
                targets += node.targets if isinstance(node, ast.Assign) else [node.target]
    return [t.id for t in targets if isinstance(t, ast.Name) and not t.id.startswith("_")]
