"""Parameters of labelling and classifying."""

from cellnb.run.parameters.declaring import Group


class Phenotype(Group):
    """Labelling and classifying cells."""
