"""What a reader sees first: one answer, one figure, and the weightiest cautions."""

from collections.abc import Sequence
from dataclasses import dataclass

from cellnb.report.blocks import Block

MOST_CAUTIONS = 3  # unfolded, unless more than these are serious


@dataclass(frozen=True)
class FirstScreen:
    """The top of a report. The `lesser` cautions are folded, and `further` results follow."""

    answers: list[Block]
    tables: list[Block]
    figure: Block | None
    cautions: list[Block]
    lesser: list[Block]
    further: list[Block]

    @classmethod
    def of(cls, notebooks: Sequence[Sequence[Block]]) -> "FirstScreen":
        """Choose from each notebook's blocks. The answer is that of the first one that has any."""
        every = [block for blocks in notebooks for block in blocks]
        answering = [own for b in notebooks if (own := [k for k in b if k.kind == "answer"])]
        leading = min(answering, key=lambda own: not any(b.opens for b in own), default=[])
        answers = [block for block in leading if block.opens] or leading
        answers.sort(key=lambda block: block.decision is None)
        tables = [block for block in every if block.opens and block.kind == "table"]
        figures = [block for block in every if block.on_top and block.kind == "figure"]
        figure = min(figures, key=lambda block: not block.opens, default=None)

        told = {block.text: block for block in every if block.kind in ("flag", "failure")}
        cautions = sorted(told.values(), key=lambda block: (-block.weight, block.kind != "failure"))
        pressing = sum(block.weight == 2 or block.kind == "failure" for block in cautions)
        shown = max(pressing, min(sum(block.weight > 0 for block in cautions), MOST_CAUTIONS))
        further = [
            block
            for blocks in notebooks
            for block in sorted(blocks, key=lambda block: block.kind != "answer")
            if block.on_top and block not in (*answers, *tables, figure)
        ]
        return cls(answers, tables, figure, cautions[:shown], cautions[shown:], further)
