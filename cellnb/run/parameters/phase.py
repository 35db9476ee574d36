"""Parameters of phase-contrast segmentation."""

from cellnb.run.parameters.declaring import Group


class Phase(Group):
    """Segmenting phase contrast."""
