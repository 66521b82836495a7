#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing: to `build` foveal, to build its `python`
# package too, also to `test` it, or to test it for `arm`.
set -euo pipefail

packages=(g++ make cmake ninja-build pkgconf libhwy-dev libfmt-dev libcli11-dev libjpeg-dev
  libpng-dev libtiff-dev libwebp-dev opencl-c-headers)
if [[ ${1:?usage: install-packages.sh build|python|test|arm} != build ]]; then
  packages+=(git python3-venv python3-dev)
fi
if [[ $1 == test ]]; then
  packages+=(ffmpeg libgtest-dev pocl-opencl-icd ocl-icd-libopencl1)
fi
if [[ $1 == arm ]]; then
  packages+=(g++-aarch64-linux-gnu qemu-user-static)
fi

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu, so install the equivalents of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null || true)
  [[ $status == *"ok installed"* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install --yes --no-install-recommends "${missing[@]}"
