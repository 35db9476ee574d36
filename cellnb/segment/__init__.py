"""Finding cells in images, and scoring the result against truth."""
