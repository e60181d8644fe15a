#!/usr/bin/env bash
# Packs the GPU kit and runs it outside the checkout, with a PyTorch that has no CUDA. It needs the
# environments of `./dev test --all`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."
environment=${DROVER_ENV:-$PWD/.env}

archive=$(./dev package --gpu-kit)
du --human-readable "$archive"
(($(stat --format %s "$archive") <= 56 << 20))
folder=$(mktemp --directory)
trap 'rm -r "$folder"' EXIT
tar --extract --file "$archive" --directory "$folder"
cd "$folder"/*/
env -i "PATH=$environment/bin:/usr/bin:/bin" "HOME=$HOME" "CCACHE_BASEDIR=$PWD" CCACHE_NOHASHDIR=1 \
  ${CCACHE_DIR:+"CCACHE_DIR=$CCACHE_DIR"} CMAKE_CXX_COMPILER_LAUNCHER=ccache \
  "$environment-torch/bin/python" run --rehearse "$@"
