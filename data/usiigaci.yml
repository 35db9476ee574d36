# Phase contrast with the makers' outlines: the ten test fields, which no model was trained on.
# cellnb run segment_phase -f data/usiigaci.yml
input_path: ../_run/inputs/usiigaci-test.csv
output_dir: ../_run/usiigaci
pixel_size_um: 0.8708
