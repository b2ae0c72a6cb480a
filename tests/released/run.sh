#!/usr/bin/env bash
# Compiles the examples of every release, unchanged, against today's headers, links them to today's
# library, and runs them. Most check their own results.
# usage: run.sh LIBGX COMPILER [INCLUDE_FOLDER...]
set -euo pipefail
library=$(realpath "$1")
compiler=$2
source=$(realpath "$(dirname "$0")/../..")
flags=(-std=c++20 -O0 -I"$source/include")
for headers in "${@:3}"; do flags+=(-idirafter "$headers"); done
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

mapfile -t commits < <(grep '^[0-9a-f]' "$source/tests/released/commits.txt")
for commit in "${commits[@]:?no release is listed}"; do
  git -C "$source" cat-file -e "$commit^{commit}" 2>/dev/null ||
    { echo "Skipped: needs git, and the history back to $commit"; exit 77; }
done

for commit in "${commits[@]}"; do
  mkdir "$commit"
  git -C "$source" archive "$commit" examples | tar x --directory "$commit"
  for example in "$commit"/examples/*.cpp; do
    echo "== $example"
    build=("$compiler")
    if grep -q '<mpi.h>' "$example"; then
      command -v mpicxx >/dev/null || { echo "Left out: needs mpicxx"; continue; }
      build=(env OMPI_CXX="$compiler" MPICH_CXX="$compiler" mpicxx -DOMPI_SKIP_MPICXX)
    fi
    "${build[@]}" "${flags[@]}" "$example" "$library" -Wl,-rpath,"$(dirname "$library")" -o program
    # That of MPI would need a launcher.
    ((${#build[@]} > 1)) || ./program
  done
done
