# Outlines of DUNN osteosarcoma cells: control, cytochalasin D and jasplakinolide. No pixel size.
# cellnb run shape-study -f data/osteosarcoma.yml
input_path: ../_run/inputs/osteosarcoma-dunn.csv
output_dir: ../_run/osteosarcoma
