#!/usr/bin/env bash
# Runs a program with another library in the place of the BLAS that gx was linked with.
# usage: with_blas.sh BLAS LIBGX PROGRAM
set -euo pipefail
[[ -e $1 ]] || { echo "Skipped: needs $1"; exit 77; }
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
ln -s "$1" "$folder/$(readelf --dynamic "$2" | grep -om1 'lib[a-z]*blas[a-z.0-9]*')"
LD_LIBRARY_PATH=$folder "$3"
