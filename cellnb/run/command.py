"""The `cellnb` command. Heavy imports wait until they are needed, so that help is quick."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

import cellnb
from cellnb.errors import InputError, NotebookError
from cellnb.run.catalogue import NOTEBOOKS, WORKFLOWS

SOME_INPUT_FAILED, LOT_FAILS, LOT_UNDECIDED = 3, 4, 5
HELP_OF_RUN = f"""Run a workflow or one notebook, and leave report.html in output_dir.

\b
Workflows: {", ".join(WORKFLOWS)}
Notebooks: {", ".join(list(NOTEBOOKS)[:3])},
  {", ".join(list(NOTEBOOKS)[3:6])},
  {", ".join(list(NOTEBOOKS)[6:])}

`cellnb run TARGET --help` lists a target's parameters. The exit status is 0 for success, 1 for
an error, and {SOME_INPUT_FAILED} if the run finished without some files that could not be read.
With min_share, it is {LOT_FAILS} if a culture fails, or else {LOT_UNDECIDED} if one is undecided.
"""


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(cellnb.__version__)
def main() -> None:
    """Cell-shape phenotyping from notebooks. To try it: cellnb run shape-study"""
    for stream in (sys.stdout, sys.stderr):  # a console may lack θ, or a user's letters
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]


@contextmanager
def _one_message(traceback: bool = False) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if traceback:
            click.echo(getattr(error, "details", ""), err=True)
            raise
        if isinstance(error, InputError | NotebookError):
            raise click.ClickException(str(error)) from None
        if isinstance(error, OSError):
            remedy = "Fix that and run again: finished work is kept."
            raise click.ClickException(f"{error}. {remedy}") from None
        raise click.ClickException(f"{error!r}. Add --traceback to see where.") from None


@main.command(help=HELP_OF_RUN, add_help_option=False)
@click.argument("target", required=False)
@click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter.")
@click.option("-f", "study", type=click.Path(path_type=Path), help="Read parameters from YAML.")
@click.option(
    "--notebooks", type=click.Path(path_type=Path), help="Run your copies in this folder."
)
@click.option("--lessons", is_flag=True, help="Also run the demonstrations on made-up data.")
@click.option("--dry-run", is_flag=True, help="Say what was found, and stop.")
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
@click.option("-h", "--help", "wants_help", is_flag=True, help="Show this message and exit.")
def run(
    target: str | None,
    pairs: tuple[tuple[str, str], ...],
    study: Path | None,
    notebooks: Path | None,
    lessons: bool,
    dry_run: bool,
    traceback: bool,
    wants_help: bool,
) -> None:
    if target is None:
        click.echo(click.get_current_context().get_help())
        sys.exit(0 if wants_help else 2)
    # jsonschema would spend over a second on a grammar of web addresses that no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    logging.getLogger("asyncio").disabled = True  # after Ctrl-C it lists the unfinished tasks
    from cellnb.run.kernel import started_kernel

    with _one_message(traceback), ExitStack() as stack:
        kernel = None if wants_help or dry_run else stack.enter_context(started_kernel())
        from cellnb.run import page, study_file, workflows

        if wants_help:
            click.echo(workflows.parameter_help(target, notebooks))
            return
        given = study_file.read_study(study, study_file.own_parameters(notebooks)) if study else {}
        plan = workflows.plan(target, given | dict(pairs), notebooks)
        click.echo("\n".join(workflows.describe(plan, in_full=dry_run)))
        if kernel is None:
            return
        sections = {}
        for section in workflows.run(plan, kernel, lessons=lessons):
            click.echo(f"Finished {section.notebook}.")
            sections[section.notebook] = section
    top, blocks = page.first_screen(sections), [b for s in sections.values() for b in s.blocks]
    openings = {"answer": "", "flag": "Check: ", "failure": "Failed: "}
    for block in [*top.answers, *top.cautions, *top.further, *top.lesser]:
        if block.kind in openings:
            click.echo(f"\n{openings[block.kind]}{block.text}", err=block.kind == "failure")
    click.echo(f"\nReport: {plan.parameters.output_dir / 'report.html'}")
    outcomes = {block.decision or block.kind for block in blocks}
    statuses = {"fail": LOT_FAILS, "failure": SOME_INPUT_FAILED, "undecided": LOT_UNDECIDED}
    sys.exit(next((status for outcome, status in statuses.items() if outcome in outcomes), 0))


@main.command()
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False))
@click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter.")
def init(folder: Path, pairs: tuple[tuple[str, str], ...]) -> None:
    """Start a study in FOLDER: the notebooks and a commented study.yml.

    With -p input_path IMAGES, or if FOLDER holds images, it also drafts a sample sheet.
    No existing file is changed.
    """
    from cellnb.run.new_study import start_study

    with _one_message():
        for line in start_study(folder, dict(pairs)):
            click.echo(line)
