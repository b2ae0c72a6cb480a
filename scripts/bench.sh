#!/usr/bin/env bash
# Builds the benchmarks, runs them, and prints their tables. See bench/run.py --help.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh libbenchmark-dev libopenmpi-dev python3
cmake --preset release -DGX_BUILD_BENCH=ON >/dev/null
cmake --build --preset release --target gx_bench gx_first_use gx_large_graph gx_cliffs gx_npbench gx_ranks gx_blas plain_blas >&2
exec python3 bench/run.py "$@"
