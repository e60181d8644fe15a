#!/usr/bin/env bash
# Installs the CPU build on a machine that seems to have a GPU, which must name the build to use
# instead. It needs root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

if (($# == 0)); then
  folder=$(mktemp --directory)
  trap 'rm -r --one-file-system "$folder"' EXIT
  unshare --mount tests/install/cpu_build.sh "$folder"
  exit
fi

folder=$1
mkdir "$folder/dev"
mount -t tmpfs none "$folder/dev"
cp -a /dev/{null,zero,urandom,fd} "$folder/dev"
touch "$folder/dev/nvidia0"
mount --bind "$folder/dev" /dev

./dev install "$folder/drover" 2>&1 | grep --fixed-strings "run ./dev install --cuda $folder/drover"
"$folder/drover/bin/drover" --version
