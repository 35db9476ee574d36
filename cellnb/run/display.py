"""Showing sentences, tables and figures in a notebook, as the report shows them."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from IPython.display import display

from cellnb.run import blocks, report
from cellnb.run.sections import Block

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def show_block(block: Block, folder: Path = Path()) -> None:
    """Show a block whose figure, if it has one, is saved under `folder`."""
    display({"text/html": report.block_html(block, folder), "text/plain": block.text}, raw=True)


def say(text: str) -> None:
    """Show a sentence, outside any run."""
    show_block(Block(kind="text", text=text))


def show_table(table: pd.DataFrame, caption: str) -> None:
    """Show a table, outside any run."""
    show_block(Block(kind="table", text=caption, rows=blocks.table_rows(table)))


def show(figure: "Figure", caption: str) -> None:
    """Show a figure with its caption as alt text, outside any run."""
    block = Block(kind="figure", text=caption, file=f"figures/shown{blocks.figure_suffix(figure)}")
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "figures").mkdir()
        blocks.save_figure(figure, Path(folder, str(block.file)))
        show_block(block, Path(folder))
