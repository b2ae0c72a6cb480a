#!/usr/bin/env bash
# Builds everything and runs the tests: on the GPU if there is one, and on the host if not.
# usage: scripts/test.sh [CTEST_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh libblas-test liblapack-test libopenmpi-dev openmpi-bin python3 python3-venv git clang libomp-dev dpkg-dev file
cmake --preset release
cmake --build --preset release
ctest --preset release --parallel "$(nproc)" "$@"
