# PyG with its own samplers, which `./dev test --all` installs into .env-pyg/ to compare loaders with.
name: drover-pyg
channels:
  - conda-forge
dependencies:
  - pyg-lib=0.4.0=cpu*
  - pytest
  - python=3.11
  - pytorch_geometric=2.7
