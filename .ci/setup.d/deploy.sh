#!/usr/bin/env bash
# The tools that check deploy/, and the Node.js exporters.
set -euo pipefail

tools=${XDG_CACHE_HOME:-$HOME/.cache}/otel-cpt/deploy-tools
if [ ! -x "$tools/bin/helm" ] || [ ! -x "$tools/bin/docker-compose" ]; then
  micromamba create --yes --quiet --prefix "$tools" --channel conda-forge kubernetes-helm docker-compose
fi
mkdir -p .cache/bin
ln -sf "$tools/bin/helm" "$tools/bin/docker-compose" .cache/bin/

if ! command -v systemd-analyze >/dev/null || ! command -v openssl >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends systemd openssl
fi

(cd tests/deploy/node && npm ci --ignore-scripts)
