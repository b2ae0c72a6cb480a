#!/usr/bin/env bash
# Builds the library and the examples, with warnings as errors, with the newest g++ and clang that
# conda-forge has, and runs an example. Needs micromamba and libkissfft-dev. Everything goes into
# build/newest; delete that to move on to newer compilers.
# usage: [JOBS=N] scripts/newest_compilers.sh [g++] [clang++]
set -euo pipefail
cd "$(dirname "$0")/.."

command -v micromamba >/dev/null || { echo "$0 needs micromamba on the PATH" >&2; exit 1; }
(($# > 0)) || set -- g++ clang++

for compiler; do
  case $compiler in
    g++) packages=(gxx) ;;
    clang++) packages=(clangxx llvm-openmp) ;;
    *) echo "usage: [JOBS=N] $0 [g++] [clang++]" >&2; exit 2 ;;
  esac
  folder=$PWD/build/newest/$compiler
  tools=$folder/tools
  # These compilers have a system root of their own, so the libraries come from the same place.
  [[ -x $tools/bin/$compiler ]] ||
    micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge \
      "${packages[@]}" cmake ninja libboost-devel range-v3 fmt openblas zlib libzip jsoncpp pkg-config
  ln -sfn /usr/include/kissfft "$tools/include/kissfft"  # It is one header, which conda-forge lacks.
  (
    PATH=$tools/bin:$PATH
    "$compiler" --version | sed -n 1p
    cmake -S . -B "$folder/gx" -G Ninja -DCMAKE_CXX_COMPILER="$tools/bin/$compiler" \
      -DCMAKE_PREFIX_PATH="$tools" -DCMAKE_BUILD_RPATH="$tools/lib" -DGX_WARNINGS_AS_ERRORS=ON \
      -DGX_BUILD_TESTS=OFF -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON -DCMAKE_CXX_SCAN_FOR_MODULES=OFF
    cmake --build "$folder/gx" --parallel "${JOBS:-$(nproc)}" -- -k 0
    "$folder/gx/examples/dense_layer"
  )
done
