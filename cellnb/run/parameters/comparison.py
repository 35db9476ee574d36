"""Parameters of the comparison."""

from cellnb.run.parameters.declaring import Group


class Comparison(Group):
    """Comparing conditions."""
