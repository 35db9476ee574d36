# conda env create -f environment.yml && conda activate cellnb
# `make book` and `make test` work in this environment too.
name: cellnb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - make
  - pip:
      - --editable=.[lab,cluster]
