#!/usr/bin/env bash
# Checks that configuring finds CUDA's headers, laid out as apt, pip and conda lay them out.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
folder=$(realpath "$(mktemp -d)")
trap 'rm -rf "$folder"' EXIT
cd "$folder"
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(probe LANGUAGES NONE)
set(GX_WITH_CUDA ON)
include("$source/cmake/cuda_headers.cmake")
message(STATUS "found \${GX_HAS_CUDA} \${GX_CUDA_INCLUDE_DIR} \${GX_NVRTC_INCLUDE_DIR}.")
END

# usage: finds CUDA_HOME FOLDER_OF_CUDA_H [FOLDER_OF_NVRTC_H [CMAKE_OPTION...]]
finds() {
  local cuda=$folder/$2 nvrtc=$folder/${3:-$2}
  mkdir -p "$cuda" "$nvrtc"
  echo '#define CUDA_VERSION 12040' >"$cuda/cuda.h"
  touch "$cuda/cudaTypedefs.h" "$nvrtc/nvrtc.h"
  rm -rf out
  CUDA_HOME=$folder/$1 cmake -S . -B out -G Ninja "${@:4}" | grep -F "found ON $cuda $nvrtc."
}

packages=lib/python3.12/site-packages/nvidia
finds cuda-12.4 cuda-12.4/include
finds conda "conda/targets/$(uname -m | sed s/aarch64/sbsa/)-linux/include"
finds pip13 pip13/$packages/cu13/include
finds pip13/$packages/cu13 pip13/$packages/cu13/include
for home in pip12 pip12/$packages/ pip12/$packages/cuda_nvrtc; do
  finds $home pip12/$packages/{cuda_runtime,cuda_nvrtc}/include
done
# CUDA_HOME wins over CMake's own path, and loses to the option.
finds pip13 pip13/$packages/cu13/include{,} -DCMAKE_PREFIX_PATH="$folder/cuda-12.4"
finds pip13 cuda-12.4/include{,} -DCUDAToolkit_ROOT="$folder/cuda-12.4"
finds pip13 cuda-12.4/include{,} -DGX_CUDA_INCLUDE_DIR="$folder/cuda-12.4/include"
