"""The pages that the build makes: executed chapters, results of case studies, and references."""

import shutil
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import jupytext
import nbformat

from book.prose import as_myst
from cellnb.report.blocks import Block
from cellnb.run.catalogue import NOTEBOOKS, notebook_file
from cellnb.run.definitions import declared_parameters
from cellnb.run.kernel import started_kernel
from cellnb.run.page import ranked_blocks
from cellnb.run.parameters.model import GROUPS
from cellnb.run.sections import current_sections

PAGES = Path("_run/pages")
EXTRA = Path("_run/extra")  # copied into the site as it is
# In book/, executed but no part of a study.
SCRIPTS = ("change_the_analysis", "the_trap", "atlas_shapes", "atlas_phase")

# The figures that each case study's page shows after its answer: run, notebook, figure.
CASE_FIGURES = {
    "mef": [
        ("mef", "segment_fluorescence", "contact_sheet"),
        ("mef", "supercell_svm", "canonical_1"),
    ],
    "osteosarcoma": [
        ("osteosarcoma", "supercell_svm", "canonical_1"),
        ("osteosarcoma", "supercell_svm", "effects"),
    ],
    "neuroblastoma": [
        ("neuroblastoma", "segment_fluorescence", "outlines"),
        ("neuroblastoma", "measure_shapes", "alignment"),
        ("neuroblastoma", "shape_modes", "modes"),
    ],
    "microglia": [
        ("microglia", "supercell_svm", "effects"),
        ("microglia", "supercell_svm", "held_out"),
    ],
    "usiigaci": [
        ("usiigaci", "classify_phenotypes", "roc"),
        ("usiigaci-check", "assess_culture", "calls"),
    ],
}
MEMBERS = {"Step": "start, load, map, save, report, finish"}  # that the API page explains
NO_DATA = (
    "<p><em>This copy of the book was built without the data. To see the results, get it as "
    "described below, and then run <code>make book</code>.</em></p>"
)


def execute_script(name: str) -> None:
    """Run book/<name>.py through papermill."""
    target = PAGES / f"{name}.ipynb"
    notebook = jupytext.read(Path("book") / f"{name}.py")
    spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = {"kernelspec": spec}
    with started_kernel() as kernel:
        kernel.run(notebook, target, {}, {})


def write_all(examples: Path, cases: Sequence[str]) -> None:
    """Write every page that is not a script's."""
    (EXTRA / "reports").mkdir(parents=True)
    for name in NOTEBOOKS:
        example = "growth" if name == "track_growth" else "*"  # the check's photos span no days
        (executed,) = examples.glob(f"{example}/executed/{name}.ipynb")
        nbformat.write(chapter(executed), PAGES / executed.name)
    for run in examples.iterdir():
        shutil.copy(run / "report.html", EXTRA / "reports" / f"example-{run.name}.html")
    for case in CASE_FIGURES:
        html = case_results(case) if case in cases else NO_DATA
        (PAGES / f"{case}.html").write_text(html, encoding="utf-8")
    (PAGES / "front.html").write_text(front_picture(examples), encoding="utf-8")
    (PAGES / "parameters.md").write_text(parameter_reference(), encoding="utf-8")
    (PAGES / "api.md").write_text(api_reference(), encoding="utf-8")


def front_picture(examples: Path) -> str:
    """Render the front page's picture, a figure of the simulated shape study."""
    folder = examples / "shapes" / "supercell_svm"
    caption = "Simulated cells that typify two substrates, as the shape study picked them."
    (path,) = folder.glob("figures/canonical_1.*")
    return Block(kind="figure", text=caption, picture=path.read_bytes()).html()


def chapter(executed: Path) -> nbformat.NotebookNode:
    """Take the run's own paths and live widgets out of a notebook, and link to the clean one."""
    notebook = nbformat.read(executed, as_version=4)
    notebook.metadata.pop("widgets", None)
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.tags]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = as_myst(cell.source)
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                sys.exit(f"{executed} holds a warning:\n{output.text}")
        if "outputs" in cell:
            live = "application/vnd.jupyter.widget-view+json"
            cell.outputs = [out for out in cell.outputs if live not in out.get("data", {})]
    link = f"{{download}}`{executed.name} </notebooks/{executed.name}>`"
    notebook.cells[0].source += f"\n\nThe notebook, ready to run: {link}"
    return notebook


def case_results(case: str) -> str:
    """Render a case study's answers, cautions and chosen figures, and link to its reports."""
    parts = []
    for run in dict.fromkeys(run for run, _, _ in CASE_FIGURES[case]):
        folder = Path("_run") / run
        ranked = ranked_blocks(
            {n: s.with_pictures(folder) for n, s in current_sections(folder).items()}
        )
        blocks = [(section.notebook, block) for section, block in ranked]
        shown = [(name, block) for name, block in blocks if block.on_top]
        figures = {
            (run, name, Path(block.file).stem): (name, block)
            for name, block in blocks
            if block.file
        }
        shown += [figures[wanted] for wanted in CASE_FIGURES[case] if wanted[0] == run]
        shown += {b.text: (name, b) for name, b in blocks if b.kind == "flag"}.values()
        parts += [block.html() for _, block in shown]
        shutil.copy(folder / "report.html", EXTRA / "reports" / f"{run}.html")
        parts.append(f'<p><a href="../../reports/{run}.html">The full report of this run</a></p>')
    return "\n".join(parts)


def parameter_reference() -> str:
    """Write the table of all parameters from their one declaration."""
    declared = {n: declared_parameters(notebook_file(n)) for n in NOTEBOOKS}
    lines = [Path("book/reference/parameters.txt").read_text(encoding="utf-8")]
    for group in GROUPS:
        lines += [f"## {str(group.__doc__).rstrip('.')}", ""]
        for name, field in group.model_fields.items():
            users = [notebook for notebook in NOTEBOOKS if name in declared[notebook]]
            where = "all notebooks" if len(users) == len(NOTEBOOKS) else ", ".join(users)
            lines += [
                f"`{name}` = `{field.default!r}`",
                f": {field.description}. *In {where}.*",
                "",
            ]
    return "\n".join(lines)


def api_reference() -> str:
    """List the public names, which each package declares in its `__init__.pyi`."""
    lines = [Path("book/reference/api.txt").read_text(encoding="utf-8")]
    for stub in sorted(Path("cellnb").rglob("__init__.pyi"), key=lambda path: path.parent.parts):
        package = import_module(".".join(stub.parent.parts))
        lines += [f"## {package.__name__}", "", str(package.__doc__), "", "```{eval-rst}"]
        for name in filter(lambda name: not name.isupper(), package.__all__):
            is_class = name[0].isupper()
            lines += [f".. auto{'class' if is_class else 'function'}:: {package.__name__}.{name}"]
            lines += [f"   :members: {MEMBERS[name]}"] if name in MEMBERS else []
        lines += ["```", ""]
    return "\n".join(lines)


if __name__ == "__main__":
    execute_script(sys.argv[1])
