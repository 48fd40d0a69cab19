#!/bin/sh
# A Python with DuckDB 1.4, the oldest release that must open the dashboard snapshot.
set -eu

env=.cache/duckdb-1.4
"$env/bin/python" -c 'import duckdb' 2>/dev/null && exit 0
python -m venv --clear "$env"
"$env/bin/python" -m pip install --quiet 'duckdb==1.4.*'
