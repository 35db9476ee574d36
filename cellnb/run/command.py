"""The `cellnb` command. Heavy imports wait until they are needed, so that help is quick."""

import sys
from pathlib import Path
from typing import Any

import click

import cellnb
from cellnb.errors import InputError
from cellnb.run.catalogue import NOTEBOOKS, WORKFLOWS

SOME_INPUT_FAILED = 3


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(cellnb.__version__)
def main() -> None:
    """Cell-shape phenotyping from notebooks. Start with: cellnb run shape-study"""
    for stream in (sys.stdout, sys.stderr):  # a console may lack θ or a user's letters
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]


@main.command()
@click.argument("target")
@click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter.")
@click.option("-f", "study", type=click.Path(path_type=Path), help="Read parameters from YAML.")
@click.option("--notebooks", type=click.Path(path_type=Path), help="Run your own copies.")
@click.option("--dry-run", is_flag=True, help="Say what was found, and stop.")
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
def run(
    target: str,
    pairs: tuple[tuple[str, str], ...],
    study: Path | None,
    notebooks: Path | None,
    dry_run: bool,
    traceback: bool,
) -> None:
    """Run a workflow or one notebook, and leave report.html in output_dir."""
    from cellnb.run import execution, study_file, workflows

    try:
        given: dict[str, Any] = study_file.read_study(study) if study else {}
        plan = workflows.plan(target, given | dict(pairs), notebooks)
        if dry_run:
            return
        sections = []
        for section in workflows.run(plan):
            click.echo(f"{section.notebook}: done in {section.seconds:.0f} s")
            sections.append(section)
    except (InputError, OSError, execution.NotebookError) as error:
        if traceback:
            click.echo(getattr(error, "details", ""), err=True)
            raise
        raise click.ClickException(str(error)) from None
