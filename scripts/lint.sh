#!/usr/bin/env bash
# Checks layers, formatting, Python and C++. Needs build/release, configured with the benchmarks.
set -euo pipefail
cd "$(dirname "$0")/.."

# Older versions of clang-tidy also check the system's headers, which takes most of their time.
scripts/setup.sh clang-format clang-tidy-22 clang-22 clang libomp-dev python3 python3-venv

python3 scripts/check_layers.py
git ls-files -z '*.cpp' '*.cu' '*.hpp' '*.cuh' | xargs -0 clang-format --dry-run --Werror
scripts/python.sh -m ruff check
scripts/python.sh -m ruff format --check
scripts/python.sh -m mypy bench scripts tests/netlib

# Headers, and the files of a folder, are checked through those that include them. No such file includes the kernels, so
# they are checked as CUDA, each on its own. The check for cloned branches cannot read assembly.
tidy() { xargs -P "$(nproc)" -I{} clang-tidy-22 --quiet {} "$@" 2> >(grep -v 'warnings\? generated' >&2); }
# A precompiled header suits only files with its own flags, so these override the build's.
flags=(-std=c++20 -O0 -DNDEBUG -fPIC -fopenmp -pthread -fno-math-errno -fvisibility=default -fvisibility-inlines-hidden)
clang++-22 "${flags[@]}" -fpch-instantiate-templates -x c++-header scripts/system_headers.hpp -o build/system_headers.pch
flags+=(-include-pch "$PWD/build/system_headers.pch")
sed -n "s|^ *\"file\": \"$PWD/\(.*\)\",\?$|\1|p" build/release/compile_commands.json |
  grep -v 'embedded_headers' | sort -u |
  tidy -p build/release "${flags[@]/#/--extra-arg=}" --extra-arg=-Wno-deprecated-declarations \
    --extra-arg="-idirafter$(clang++ -print-resource-dir)/include"  # for omp.h
echo src/jit/without_cuda.cpp tests/emulator/intrinsics.hpp tests/ways_in/print_source.cpp | tr ' ' '\n' |
  tidy -- -x c++ -std=c++20 -Iinclude -Isrc
git ls-files 'src/*.cuh' |
  tidy --checks=-bugprone-branch-clone -- -x cuda -std=c++17 --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib \
    -Iinclude -Isrc -include scripts/nvrtc_builtins.cuh
