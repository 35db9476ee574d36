# The chapter on fine-tuning, on the simulated example.
output_dir: ../_run/examples/training
n_jobs: 1
