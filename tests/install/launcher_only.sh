#!/usr/bin/env bash
# Packages the launcher alone, where CMake may find neither LibTorch nor gRPC, and uses the archive.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

./dev run --launcher cmake --preset launcher --fresh --log-level=ERROR --no-warn-unused-cli \
  -DCMAKE_DISABLE_FIND_PACKAGE_Torch=ON -DCMAKE_DISABLE_FIND_PACKAGE_gRPC=ON >/dev/null
archive=$(./dev package --launcher)
du --human-readable "$archive"

folder=$(mktemp --directory)
trap 'rm -r "$folder"' EXIT
cd "$folder"
tar --extract --strip-components=1 --file "$archive"
export DROVER_STATE_DIR=$folder/state PATH=$folder/bin:/usr/bin:/bin

[[ $(echo bin/*) == 'bin/drover bin/drover-supervisor' ]]
drover init --command "echo rank is \$RANK"
drover launch job.toml --set cluster.scratch=scratch >printed
grep --quiet 'rank is 0' printed
drover dgl --help >/dev/null
[[ $(drover partition x 2>&1) == *'only the launcher'* ]]
