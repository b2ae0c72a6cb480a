#!/usr/bin/env bash
# What may happen to a process and its cache on a shared machine. Runs on the GPU if there is one.
# usage: run.sh CASE FOLDER_OF_PROGRAMS
set -euo pipefail
programs=$(realpath "$2")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export GX_CACHE_DIR=$folder/cache

skip() { echo "Skipped: $1"; exit 77; }
job() { timeout 120 "$@" "$programs/process_linked" cache; }
compiles() { job "$@" | grep -x 'compiles [1-9].*'; }
compiles_nothing() { job "$@" | grep -x 'compiles 0'; }
is_silent() {
  timeout 120 "$@" >output 2>&1
  if grep -v '^gx: running on the host' output; then return 1; fi
}

case $1 in
  together)
    for _ in {1..16}; do job & jobs+=($!); done
    for each in "${jobs[@]}"; do wait "$each"; done
    compiles_nothing
    [[ $(ls cache) != *partial* ]]
    ;;
  damaged)
    compiles
    for damage in 'truncate --size 0' 'truncate --size -100' 'truncate --size +1' 'sed -i s/ELF/ELK/'; do
      $damage cache/*
      compiles
      compiles_nothing
    done
    ;;
  killed)
    for delay in 0.05 0.1 0.2 0.4; do job timeout --foreground --signal KILL $delay || true; done
    # A limit on the size of files kills it in the middle of writing an entry.
    rm -f cache/*.kernel
    (ulimit -c 0 -f 1 && job) && exit 1
    [[ $(ls cache) == *partial* ]]
    compiles
    compiles_nothing
    ;;
  no_cache)
    touch file
    compiles env -u GX_CACHE_DIR -u XDG_CACHE_HOME -u HOME
    compiles env -u GX_CACHE_DIR -u XDG_CACHE_HOME HOME="$folder/file"
    # With its signal ignored, the limit acts as a full disk.
    (trap '' XFSZ && ulimit -f 1 && compiles >/dev/null)
    [[ $(ls -R) != *kernel* ]]
    ;;
  two_users)
    as_other=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    "${as_other[@]}" "$programs/process_linked" thread 2>/dev/null || skip "needs root, and a build that others can read"
    chmod 755 .
    (umask 077 && mkdir -m 1777 cache && compiles)
    compiles "${as_other[@]}"  # It can neither read the entries nor replace them.
    chmod 644 cache/*
    compiles_nothing "${as_other[@]}"
    compiles_nothing
    ;;
  exit)
    is_silent "$programs/process_linked" thread
    is_silent "$programs/process_loader" thread "$programs/libprocess_subject.so"
    ;;
  fork)
    OMP_NUM_THREADS=4 is_silent "$programs/process_linked" fork
    ;;
esac
