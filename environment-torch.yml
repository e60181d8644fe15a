# A recent PyTorch, beside libraries that the Python package must not clash with, in .env-torch/.
name: drover-torch
channels:
  - conda-forge
dependencies:
  - grpcio
  - libblas=*=*openblas
  - pyarrow
  - pytest
  - python=3.12
  - pytorch=2.10=cpu_generic*
  - pytorch_geometric=2.7
  - tensorboard
