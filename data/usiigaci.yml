# Flat against spindle-shaped cells in phase contrast: the 28 training fields.
# cellnb run phase-study -f data/usiigaci.yml
input_path: ../_run/inputs/usiigaci-train.csv
output_dir: ../_run/usiigaci
pixel_size_um: 0.8708
label_column: condition
classes: [spindle, flat]
study_title: Spindle-shaped against flat cells
