"""Seeded, simulated images and tables with known truth."""
