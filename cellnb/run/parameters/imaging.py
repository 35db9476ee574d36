"""Parameters of reading images."""

from cellnb.run.parameters.declaring import Group


class Imaging(Group):
    """Reading images."""
