#!/usr/bin/env bash
# Runs the MPI example on one rank and on two, which must find the same solution.
# usage: compare_ranks.sh PROGRAM
set -euo pipefail
export OMP_NUM_THREADS=1
export LSAN_OPTIONS=detect_leaks=0  # Open MPI leaks
outcome() { mpirun --allow-run-as-root --oversubscribe -n "$1" "$2" 25 | grep -E '^(converged|the centre)'; }
one=$(outcome 1 "$1")
two=$(outcome 2 "$1")
echo "$one" "$two"
[[ $one == "$two" ]]
