#!/usr/bin/env bash
# usage: gx_info.sh GX_INFO
set -euo pipefail
export GX_CACHE_DIR=$(mktemp -d)
trap 'rm -r "$GX_CACHE_DIR"' EXIT
cd "$GX_CACHE_DIR"
touch 0123456789abcdef.kernel 0123456789abcdef.kernel.1.partial notes.kernel

says() { "${@:2}" | grep -E "$1"; }
fails() { "$@" && return 1 || (($? == 1)); }
says '^device  host, because [a-z]' env GX_DEVICE= CUDA_VISIBLE_DEVICES= "$1"
says '^device  host, because GX_DEVICE is host' env GX_DEVICE=host "$1"
says '^device  none, because GX_DEVICE.*tpu' fails env GX_DEVICE=tpu "$1"
says '^device  none, because ' fails env GX_DEVICE=gpu CUDA_VISIBLE_DEVICES= "$1"
says '^\| A \* B, double, 512 \| [0-9]+ \| [0-9.]+ TFLOP/s \| [0-9]+% ' env GX_DEVICE=host "$1" --bench
says "^cache   $GX_CACHE_DIR, 2 entries" "$1"
says '^removed 2 entries' "$1" --clear-cache
[[ $(ls) == notes.kernel ]]
"$1" --clear 2>/dev/null && exit 1 || (($? == 2))
