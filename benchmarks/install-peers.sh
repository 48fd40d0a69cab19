#!/usr/bin/env bash
# Installs what `python -m benchmarks.peers` measures beside otel-cpt. Needs uv and about 2 GB.
# Each peer gets an environment of its own, as their requirements conflict with ours.
set -euo pipefail
peers=${OTEL_CPT_PEERS:-$(dirname "$0")/../.cache/peers}

install() {
  uv venv --quiet --allow-existing --python python3 "$peers/$1"
  uv pip install --quiet --python "$peers/$1/bin/python" "${@:2}"
  echo "installed $2 in $peers/$1"
}

install cost-per-task cost-per-task==0.8.0
install mlflow mlflow==3.18.0
install phoenix arize-phoenix==20.26.1 'opentelemetry-sdk<1.46'
