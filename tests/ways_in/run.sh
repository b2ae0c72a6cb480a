#!/usr/bin/env bash
# Gets gx in one of the usual ways, in a folder outside the checkout, and runs the main example.
# usage: run.sh WAY BUILD_FOLDER
set -euo pipefail
way=$1
build=$(realpath "$2")
source=$(realpath "$(dirname "$0")/../..")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
cp "$source"/tests/ways_in/{CMakeLists.txt,own_kernels.cu,print_source.cpp} "$source/examples/dense_layer.cpp" .

need() { for tool; do command -v "$tool" >/dev/null || { echo "Skipped: needs $tool"; exit 77; }; done; }
install_and_move() { cmake --install "$build" --prefix first >/dev/null && mv first prefix; }
configure() { cmake -S . -B out -G Ninja -DWAY="$way" -DCMAKE_PREFIX_PATH="$folder/prefix" "$@"; }
make() { configure "$@" && cmake --build out --parallel "$(nproc)"; }
package() { cpack --config "$build/CPackConfig.cmake" -G "$1" -B packages; }

case $way in
  find_package)
    install_and_move
    make
    prefix/bin/gx-info
    # The installed headers of gx/detail are exactly those that installed headers include.
    diff <(cd prefix/include && printf '%s\n' gx/detail/* | sort) \
      <(grep -rhoP '^#include <\Kgx/detail/[^>]+' prefix/include | sort -u)
    ;;
  clang)
    need clang++
    install_and_move
    make -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'
    ;;
  nvcc)
    PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
    need nvcc
    install_and_move
    make -DCMAKE_CUDA_ARCHITECTURES=75
    out/own_kernels
    out/print_source >kernels.cu
    nvcc -std=c++20 -arch=sm_90a -cubin kernels.cu
    # nvcc rewrites templates for the host's compiler, and gets some wrong only when they are used.
    nvcc -std=c++20 -x cu -Iprefix/include -c "$source/examples/gpt2.cpp"
    ;;
  pkg_config)
    need pkg-config
    install_and_move
    mkdir out
    export PKG_CONFIG_PATH=$(dirname "$(find "$folder/prefix" -name gx.pc)")
    g++ -std=c++20 dense_layer.cpp $(pkg-config --cflags --libs gx) -o out/dense_layer
    ;;
  tarball)
    package TGZ
    mkdir prefix
    tar xf packages/*.tar.gz --directory prefix --strip-components 1
    make
    ;;
  deb)
    need dpkg-deb dpkg-shlibdeps file
    package DEB
    dpkg-deb --field packages/*.deb Depends | grep 'libboost-dev.*libfmt'
    dpkg-deb --extract packages/*.deb root
    mv root/usr prefix
    make
    ;;
  subdirectory)
    # FetchContent, below, builds and runs all of a subdirectory. This one has g++ and the toolkit.
    configure -DGX="$source" -DCMAKE_BUILD_TYPE=Release
    cmake --build out --target CMakeFiles/dense_layer.dir/dense_layer.cpp.o
    exit
    ;;
  fetch_content)
    # This is also the build by clang, and the one without the CUDA toolkit.
    need git clang++
    cp "$source/scripts/system_headers.hpp" .
    mkdir origin
    cp -r "$source"/{CMakeLists.txt,LICENSE,cmake,include,src,tools} origin
    git -C origin init --quiet --initial-branch main
    git -C origin add --all
    git -C origin -c user.name=test -c user.email= commit --quiet --message 'A copy of gx'
    make -DGX="file://$folder/origin" -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS=-O0 -DGX_WITH_CUDA=OFF
    unset GX_DEVICE
    out/_deps/gx-build/tools/gx-info | grep 'host, because gx was built without the CUDA toolkit'
    ;;
  missing_package)
    install_and_move
    { configure -DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON 2>&1 || true; } | grep libboost-dev
    way=subdirectory
    { configure -DGX="$source" -DCMAKE_DISABLE_FIND_PACKAGE_Boost=OFF -DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON 2>&1 || true; } | grep libfmt-dev
    exit
    ;;
esac
out/dense_layer
