#!/usr/bin/env bash
# For `./dev package --gpu-kit`: adds the kit's own files to a folder that has an installation
# without the trainer in drover/.
#
# usage: pack.sh FOLDER BUILD
set -euo pipefail
kit=$1 build=$2

strip -o "$kit/drover/lib/drover/libdrover_kit_runtime.so" "$build/libdrover_kit_runtime.so"
find base budget catalog cmake dist-runtime include protocol tests/gpu tests/pipeline -type f \
  -not -path 'dist-runtime/prepare/*' -not -name '*.pyc' -exec cp --parents -t "$kit" {} +
cp "$build/include/drover/version.hpp" "$kit/include/drover/"
mkdir -p "$kit/headers/boost"
cp -r "$CONDA_PREFIX"/include/{magic_enum,nlohmann} "$kit/headers/"
cp -r "$CONDA_PREFIX"/include/boost/pfr* "$kit/headers/boost/"
ln -s tests/gpu/kit/run.py "$kit/run"
