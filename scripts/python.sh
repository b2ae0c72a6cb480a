#!/usr/bin/env bash
# Runs Python with the packages of the tests and the lint, which it installs under build/ at first.
# usage: scripts/python.sh ARGUMENT...
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/build/python-tools

mkdir -p "$root/build"
(
  flock 9  # Tests run side by side.
  if ! cmp --silent "$root/scripts/requirements.txt" "$tools/requirements.txt"; then
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/scripts/requirements.txt"
    cp "$root/scripts/requirements.txt" "$tools"
  fi
) 9>"$tools.lock"
exec "$tools/bin/python" "$@"
