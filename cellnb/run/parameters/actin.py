"""Parameters of the snake and the shape metrics."""

from cellnb.run.parameters.declaring import Group


class Actin(Group):
    """Outlining and measuring actin-stained cells."""
