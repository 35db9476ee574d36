# Crowded neuroblastoma cells with their nuclei. data/README.md says how to lay the files out.
# cellnb run segment_fluorescence -f data/neuroblastoma.yml
input_path: ../_run/inputs/neuroblastoma.csv
output_dir: ../_run/neuroblastoma
pixel_size_um: 0.6236
study_title: Crowded neuroblastoma cells
