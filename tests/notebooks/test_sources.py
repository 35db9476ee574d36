"""What every notebook keeps to, checked without running it."""

import ast
import inspect
import re
import subprocess
import sys
from importlib import import_module

import jupytext
import nbformat
import papermill
import pytest

from book.prose import as_myst
from cellnb.run.catalogue import DEFINES, NOTEBOOKS, packaged_folder, preceding
from cellnb.run.definitions import LESSON, declared_parameters, statements
from cellnb.run.parameters.model import Parameters, cell_line

FOLDER = packaged_folder()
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
def test_the_prose_is_plain_markdown_that_the_book_can_link(name):
    prose = "\n\n".join(cell.source for cell in cells(name) if cell.cell_type == "markdown")
    assert not re.findall(r":::|\{[a-z:-]+\}`|```\{", prose)
    assert set(re.findall(r"\]\((?!https:)(.+?)\)", prose)) <= {f"{n}.ipynb" for n in NOTEBOOKS}
    in_book = as_myst(prose)
    assert ":::{admonition} In short\n:class: tip\n- " in in_book
    assert not re.findall(r"et\s+al\.|<!--", in_book)
    known = re.findall(r"@\w+\{(\w+),", (FOLDER.parent / "book/references.bib").read_text("utf-8"))
    assert set(re.findall(r"\{cite:.\}`(\w+)`", in_book)) <= set(known)


@each_notebook
def test_the_parameters_cell_repeats_the_declaration_and_papermill_reads_it(name):
    (cell,) = [cell for cell in cells(name) if "parameters" in cell.metadata.get("tags", [])]
    declared = declared_parameters(FOLDER / f"{name}.ipynb")
    before = {
        p for other in preceding(name) for p in declared_parameters(FOLDER / f"{other}.ipynb")
    }
    assert cell.source.splitlines() == [cell_line(p, as_before=p in before) for p in declared]
    helps = {k: v["help"] for k, v in papermill.inspect_notebook(FOLDER / f"{name}.ipynb").items()}
    assert list(helps) == declared
    assert all(helps[k].startswith(Parameters.model_fields[k].description) for k in declared)


def test_every_parameter_belongs_to_a_notebook():
    declared = {p for name in NOTEBOOKS for p in declared_parameters(FOLDER / f"{name}.ipynb")}
    assert declared == set(Parameters.model_fields)


@each_notebook
def test_it_checks_first_and_finishes_last(name):
    code = [cell.source for cell in cells(name) if cell.cell_type == "code"]
    assert code[0].endswith(f'step = Step("{name}", globals())')
    assert code[2].startswith("step.start()")
    assert code[-1] == "step.finish()"


@each_notebook
def test_only_the_parameters_cell_sets_parameters(name):
    rest = [each for each in statements(FOLDER / f"{name}.ipynb") if "parameters" not in each.tags]
    assert not set(declared_parameters(FOLDER / f"{name}.ipynb")) & {
        n for s in rest for n in s.binds
    }


@each_notebook
def test_nothing_depends_on_a_lesson(name):
    every = statements(FOLDER / f"{name}.ipynb")
    in_lessons = {n for each in every if LESSON in each.tags for n in each.binds}
    assert not in_lessons & {n for each in every if LESSON not in each.tags for n in each.reads}
    assert not any("step" in each.reads for each in every if LESSON in each.tags)


@pytest.mark.parametrize("name", DEFINES)
def test_a_shared_function_is_defined_in_a_visible_cell(name):
    visible = "\n".join(cell.source for cell in cells(name) if not cell.metadata.get("tags"))
    assert all(f"def {function}(" in visible for function in DEFINES[name])


def names_used():
    """Yield each name of cellnb that a notebook uses, as `package.name`."""
    for name in NOTEBOOKS:
        tree = ast.parse("\n".join(cell.source for cell in cells(name) if cell.cell_type == "code"))
        packages = {"cellnb": "cellnb"}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module == "cellnb":
                packages |= {each.name: f"cellnb.{each.name}" for each in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("cellnb"):
                yield from (f"{node.module}.{each.name}" for each in node.names)
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and (
                package := packages.get(ast.unparse(node.value))
            ):
                yield f"{package}.{node.attr}"


def test_what_notebooks_call_is_public_and_documented():
    undocumented = []
    for package, name in (each.rsplit(".", 1) for each in sorted(set(names_used()))):
        assert name in import_module(package).__all__ and package.count(".") <= 1
        used = getattr(import_module(package), name)
        if callable(used) and not issubclass(used if isinstance(used, type) else type, Exception):
            words = set(re.findall(r"\w+", (used.__doc__ or "").partition("Parameters\n")[2]))
            if set(inspect.signature(used).parameters) - words - {"version"}:
                undocumented.append(f"{package}.{name}")
    assert not undocumented


def test_importing_cellnb_leaves_matplotlib_as_it_was():
    code = (
        "import matplotlib; before = dict(matplotlib.rcParams); from cellnb.plot import *; "
        "assert dict(matplotlib.rcParams) == before"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
