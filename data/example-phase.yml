# The phase-contrast chapters of the book, on the simulated example.
output_dir: ../_run/examples/phase
per_day: true
