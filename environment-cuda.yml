# What `./dev build --cuda` installs into .env-cuda/: the packages of environment.yml, with these in
# place of those marked "CPU only". They compile and link on a machine with no GPU and no driver.
dependencies:
  - cuda-cudart-dev
  - cuda-libraries-dev
  - cuda-nvcc
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - cuda-version=13.0
  - libtorch=2.10=cuda130_mkl*
  - nccl
