"""Comparing conditions: the supercell SVM and the statistics around it."""
