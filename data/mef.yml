# Wild-type against LMNA knock-out fibroblasts, stained with phalloidin.
# cellnb run shape-study -f data/mef.yml
input_path: ../_run/inputs/mef.csv
output_dir: ../_run/mef
pixel_size_um: 0.5789
study_title: Fibroblasts without lamin A/C
control: wildtype
condition_names: {wildtype: wild type, lmna-ko: Lmna knock-out}
