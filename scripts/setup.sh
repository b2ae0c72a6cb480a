#!/usr/bin/env bash
# Installs whichever of the Debian or Ubuntu packages that gx builds with are missing, and any
# further ones named as arguments. Elsewhere, install their equivalents yourself.
set -euo pipefail

packages=(g++ cmake ninja-build ccache pkg-config libboost-dev librange-v3-dev libfmt-dev libopenblas-dev
          libkissfft-dev zlib1g-dev libzip-dev libjsoncpp-dev libgtest-dev libeigen3-dev libdlpack-dev "$@")
command -v dpkg-query >/dev/null || exit 0

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
    missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update --quiet=2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install --quiet=2 --yes --no-install-recommends "${missing[@]}" >&2
