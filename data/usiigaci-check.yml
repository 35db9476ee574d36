# The ten test fields, which neither the network nor the classifier was trained on.
# cellnb run culture-check -f data/usiigaci-check.yml
input_path: ../_run/inputs/usiigaci-test.csv
output_dir: ../_run/usiigaci-check
model_path: ../_run/usiigaci
pixel_size_um: 0.8708
study_title: Ten new fields
