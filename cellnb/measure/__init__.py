"""Measurements of outlines, branches, texture and image quality."""
