#!/usr/bin/env bash
# Installs the wheel into each Python environment, and there runs the package's tests and a job,
# with the checkout hidden. It needs root, and the environments of `./dev test --all`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
root=$PWD

if (($# == 0)); then
  wheel=$(./dev package --wheel)
  du --human-readable "$wheel"
  folder=$(mktemp --directory)
  trap 'rm -r --one-file-system "$folder"' EXIT
  cp -r "$wheel" tests/formats tests/python "$folder"
  printf '%s\n' pyg torch dgl | xargs -P "$(nproc)" -I {} unshare --mount tests/install/wheel.sh "$folder" {}
  exit
fi

folder=$1 environment=${DROVER_ENV:-$root/.env}-$2
mkdir -p "$folder/$2/environment"
cd "$folder/$2"
mount --bind "$environment" environment
mount -t tmpfs none "$root"
mkdir -p "$environment"
mount --bind environment "$environment"

"$environment/bin/python" -m venv --system-site-packages --without-pip venv
export PATH=$PWD/venv/bin:/usr/bin:/bin DROVER_STATE_DIR=$PWD/state DGLBACKEND=pytorch OMP_NUM_THREADS=1
python -m pip install --quiet --no-index "$folder"/*.whl
python -m pytest --quiet -p no:cacheprovider --basetemp "$PWD/pytest" "$folder/python"

[[ $(drover demo 2>&1) == *'no built-in trainer'* && ! -e drover-demo ]]
drover generate --out raw --nodes 1000 --features 8 --train 0.3 --valid 0.1 2>/dev/null
drover partition raw --undirected --parts 2 --out graph >/dev/null 2>&1
cat >job.toml <<TOML
cluster = { hosts = ["left", "right"], transport = "local", scratch = "scratch" }
graph.path = "graph"
command.run = ["python", "$folder/python/scripts/train.py"]
TOML
drover-graph inspect graph >/dev/null
drover launch job.toml
[[ $(cd out/* && echo *) == 'best.safetensors events.out.tfevents.drover metrics.json model.safetensors seen.parquet' ]]
