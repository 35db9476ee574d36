"""Labelling, classifying and assessing cultures."""
