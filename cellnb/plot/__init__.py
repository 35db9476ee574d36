"""Figures. Every function draws what it is given and returns the figure or axes."""
