#!/usr/bin/env bash
# The extra `cluster`, and SeaweedFS as an S3 server. The tests start both, on loopback.
set -euo pipefail

pip install --quiet --editable '.[cluster]'

tools=${XDG_CACHE_HOME:-$HOME/.cache}/otel-cpt/seaweedfs
[ -x "$tools/bin/weed" ] || micromamba create --yes --quiet --prefix "$tools" --channel conda-forge seaweedfs
mkdir -p .cache/bin
ln -sf "$tools/bin/weed" .cache/bin/
