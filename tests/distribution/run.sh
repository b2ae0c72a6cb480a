#!/usr/bin/env bash
# Starts jobs on this machine's cores, and checks how they end.
# usage: run.sh faults|memory|files SUBJECT, run.sh tests GX_TESTS RANKS OPTION..., or run.sh examples PROGRAM...
set -euo pipefail
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 GX_DEVICE=mpi:host
export LSAN_OPTIONS=detect_leaks=0  # Open MPI leaks
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
program=$2

launch() { timeout 300 mpirun --allow-run-as-root --oversubscribe --bind-to none -n "$@"; }

# usage: expect STATUS PATTERN RANKS ARGUMENT...
expect() {
  local status=0
  launch "$3" "$program" "${@:4}" >output 2>&1 || status=$?
  [[ $1 == ends && $status == 0 || $1 == fails && $status != 0 && $status != 124 ]] && grep -E "$2" output && return
  cat output
  echo "${*:4} on $3 ranks ended with $status; it should have said \"$2\""
  return 1
}

case $1 in
  faults)
    expect fails 'rank 1 of 3: .*300x200.*7' 3 shape
    expect fails 'rank (1 of 3: it and rank .|. of 3: it and rank 1) have run different statements' 3 other
    expect fails 'rank 1 of 3: its program has ended' 3 early
    expect fails 'rank 1 .*signal 9' 3 killed
    GX_MPI_TIMEOUT=1 expect fails 'rank 1 has not come' 2 stuck
    ;;
  memory)
    expect ends 'caught: on rank 1 of 3, cannot allocate' 3 memory
    expect fails 'cannot allocate' 1 cap
    expect ends 'mean 2047.5' 4 cap
    ;;
  files)
    expect ends norm 3 save a.npy
    expect fails 'a.npy: on rank 1 of 3, File too large' 3 full_disk a.npy
    for ranks in 1 5; do expect ends 'norm 0$' $ranks load a.npy; done
    ;;
  tests)
    launch "$3" "$program" --gtest_brief=1 "${@:4}"
    ;;
  examples)
    # Each checks its own results.
    for program in "${@:2}"; do
      for ranks in ${RANKS:-1 2 3 4}; do expect ends . "$ranks" >/dev/null || { cat output; exit 1; }; done
    done
    ;;
esac
