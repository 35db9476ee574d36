"""The public data of the case studies: where it comes from, and how cellnb is given it."""
