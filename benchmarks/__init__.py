"""Commands that print the project's measured figures: `python -m benchmarks.<name>`."""
