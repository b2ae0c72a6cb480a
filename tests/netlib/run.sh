#!/usr/bin/env bash
# Runs one of Netlib's testers, unmodified and on its own input, with the drop-in preloaded.
# usage: run.sh LIBRARY TESTER
set -euo pipefail
[[ -x $2 ]] || { echo "Skipped: needs the package libblas-test"; exit 77; }
library=$(realpath "$1")
tester=$(realpath "$2")
name=${tester##*/}

input=/dev/null
[[ $name =~ ^xblat([23])(.)$ ]] && input=${tester%/*}/${BASH_REMATCH[2]}blat${BASH_REMATCH[1]}.in
[[ $name =~ ^x(.)cblat([23])$ ]] && input=${tester%/*}/${BASH_REMATCH[1]}in${BASH_REMATCH[2]}

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
fail() {
  sed '/PASSED THE\|^ *$/d' report | sed -n 1,60p
  sed '/^gx: plan\|^ /d' log | sed -n 1,10p
  echo "$name: $1"
  exit 1
}
GX_LOG=plan LD_PRELOAD=$library "$tester" <"$input" >report 2>log || fail "it ended with status $?"
find . -name '*.out' -exec cat {} + >>report

# The testers exit with 0 whatever they find.
! grep -qE 'FAIL|FATAL|SUSPECT|ABANDON|\*\*\*\*\*' report || fail "it found errors"
if [[ $input == /dev/null ]]; then
  routines=$(grep -c 'Test of subprogram' report)
  expected=$routines
else
  # Each routine's error exits, and its computations in one order or in both.
  routines=$(grep -cE '^(cblas_)?[A-Za-z0-9]+ +T PUT' "$input")
  [[ $name == xblat* ]] && expected=$((2 * routines)) || expected=$((3 * routines))
fi
passed=$(grep -cE 'PASSED THE|- PASS -' report) || true
((passed == expected && routines > 0)) || fail "$passed of $expected parts passed"

device=host
[[ ${GX_DEVICE:-} == gpu* ]] && device=gpu
plans=$(grep -c "^gx: plan for $device" log) || fail "no call reached gx's planner for the $device"
echo "$name: $routines routines passed, through $plans plans for the $device"
