"""What every notebook keeps to, checked without running it."""

import ast

import jupytext
import nbformat
import papermill
import pytest

from cellnb.run.catalogue import NOTEBOOKS, notebook_folder
from cellnb.run.execution import declared_parameters
from cellnb.run.parameters.model import Parameters, cell_line

FOLDER = notebook_folder()
each_notebook = pytest.mark.parametrize("name", NOTEBOOKS)


def cells(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4).cells


def test_the_catalogue_lists_every_notebook():
    assert {path.stem for path in [*FOLDER.glob("*.py"), *FOLDER.glob("*.ipynb")]} == set(NOTEBOOKS)


@each_notebook
def test_the_pair_is_in_step_and_free_of_outputs(name):
    def content(cell):
        return cell.cell_type, cell.source, cell.metadata.get("tags", [])

    script = jupytext.read(FOLDER / f"{name}.py").cells
    assert list(map(content, script)) == list(map(content, cells(name)))
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells(name))


@each_notebook
def test_the_parameters_cell_repeats_the_declaration_and_papermill_reads_it(name):
    (cell,) = [cell for cell in cells(name) if "parameters" in cell.metadata.get("tags", [])]
    declared = declared_parameters(FOLDER / f"{name}.ipynb")
    assert cell.source.splitlines() == [cell_line(parameter) for parameter in declared]
    helps = {k: v["help"] for k, v in papermill.inspect_notebook(FOLDER / f"{name}.ipynb").items()}
    assert helps == {k: Parameters.model_fields[k].description for k in declared}


@each_notebook
def test_it_checks_first_finishes_last_and_defines_no_algorithm(name):
    code = [cell.source for cell in cells(name) if cell.cell_type == "code"]
    assert f'start("{name}", globals())' in code[1]
    assert code[-1].endswith("step.finish()")
    nodes = list(ast.walk(ast.parse("\n".join(code[1:]))))
    assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes)
    declared = set(declared_parameters(FOLDER / f"{name}.ipynb"))
    assert not declared & {node.id for node in nodes if isinstance(node, ast.Name)}
    read = {n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "p"}
    assert read <= declared


def test_every_parameter_belongs_to_a_notebook():
    declared = {p for name in NOTEBOOKS for p in declared_parameters(FOLDER / f"{name}.ipynb")}
    assert declared == set(Parameters.model_fields)
