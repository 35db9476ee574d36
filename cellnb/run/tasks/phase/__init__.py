"""Segmenting phase contrast, and fine-tuning the segmenter."""
