# Microglia of four mice given LPS and four given PBS, as the makers measured them.
# cellnb run shape-study -f data/microglia.yml
input_path: ../_run/inputs/microglia.csv
output_dir: ../_run/microglia
condition_column: Treatment
replicate_column: MouseID
study_title: Microglia after LPS
control: PBS
