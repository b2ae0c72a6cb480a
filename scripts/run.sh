#!/usr/bin/env bash
# Builds an example and runs it: on the GPU if there is one, and on the host if not.
# usage: scripts/run.sh [EXAMPLE [ARGUMENT...]]    (the default is dense_layer)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
example=$(basename -- "${1:-dense_layer}" .cpp)

if [[ ! -f $root/examples/$example.cpp ]]; then
  echo "There is no example $example. Choose one of:" $(basename -s .cpp "$root"/examples/*.cpp) >&2
  exit 2
fi
"$root/scripts/setup.sh" $([[ $example == mpi_* ]] && echo libopenmpi-dev openmpi-bin)
cmake -S "$root" --preset release >/dev/null
cmake --build "$root/build/release" --target "$example" >&2
exec "$root/build/release/examples/$example" "${@:2}"
