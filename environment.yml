# The compiler, libraries and tools that ./dev installs into .env/.
name: drover
channels:
  - conda-forge
dependencies:
  # Toolchain. The old sysroot keeps the programs running on older clusters.
  - cxx-compiler=2
  - sysroot_linux-64=2.28
  - cmake>=3.28
  - ninja
  - pkg-config
  - ccache
  # Control plane
  - asio=1.36
  - cli11=2
  - libboost-headers # For PFR.
  - libiconv
  - libssh=0.12
  - magic_enum=0.9
  - nlohmann_json=3
  - tomlplusplus=3
  - xxhash
  - zstd-static
  # Runtime
  - fast_float
  - libblas=*=*openblas # CPU only
  - libduckdb-devel>=0.10
  - libgrpc=1.80
  - libprotobuf=6.33
  - libtorch=2.10=cpu_generic* # CPU only
  - libzip
  - metis
  - zlib
  - zstd
  # Tests, checks and manuals
  - catch2=3
  - clang-22
  - clang-tools=22
  - compiler-rt=22
  - llvm-tools=22 # For the sanitizers' stack traces.
  - mypy
  - openssh
  - pandoc
  - python=3.12
  - ruff
  - shellcheck
