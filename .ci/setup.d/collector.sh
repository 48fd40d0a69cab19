#!/usr/bin/env bash
# Builds collector_config/builder.yaml into .cache/bin/otelcol-cpt. The build takes minutes, so it is
# kept outside the checkout under the manifest's hash.
set -euo pipefail

manifest=$PWD/collector_config/builder.yaml
release=$(sed -n 's/^  version: //p' "$manifest")
key=$(grep -v '^ *#' "$manifest" | sha256sum | cut -c1-16)
cached=${XDG_CACHE_HOME:-$HOME/.cache}/otel-cpt/otelcol-cpt-$key

if [ ! -x "$cached" ]; then
  mkdir -p "$(dirname "$cached")"
  work=$(mktemp -d "$cached.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  mkdir "$work/build"
  (cd "$work" && go run "go.opentelemetry.io/collector/cmd/builder@v$release" --config "$manifest")
  mv "$work/build/collector/otelcol-cpt" "$cached"
fi
mkdir -p .cache/bin
ln -sf "$cached" .cache/bin/otelcol-cpt
