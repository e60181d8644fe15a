# DistDGL, which `./dev test --all` installs into .env-dgl/ to test `drover dgl` against.
name: drover-dgl
channels:
  - conda-forge
dependencies:
  - dgl=2.3.0
  - pytest
  - pytorch=2.3.1=cpu_mkl*
  - safetensors
  - torchdata=0.7.1
