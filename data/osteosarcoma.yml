# Outlines of two osteosarcoma lines: each drug against its line's control. No pixel size.
# cellnb run shape-study -f data/osteosarcoma.yml
input_path: ../_run/inputs/osteosarcoma.csv
output_dir: ../_run/osteosarcoma
control: control
compare_within: cell_line
study_title: Two actin drugs on osteosarcoma cells
condition_names: {cytd: cytochalasin D, jasp: jasplakinolide}
