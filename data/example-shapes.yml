# The shape chapters of the book, on the simulated example.
output_dir: ../_run/examples/shapes
