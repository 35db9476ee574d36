"""Classifying single cells and estimating a culture's class shares."""
