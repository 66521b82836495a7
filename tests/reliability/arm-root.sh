#!/usr/bin/env bash
# Unpacks Debian 12's libraries and Python for 64-bit Arm into a folder, leaving the host's packages
# alone. FOLDER/python then runs that Python under QEMU.
set -euo pipefail
root=$(realpath --canonicalize-missing "${1:?usage: arm-root.sh FOLDER}")

mkdir -p "$root"/apt/{lists,archives}/partial
touch "$root/apt/status"
apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 "-oDir::Cache=$root/apt"
  "-oDir::State::Lists=$root/apt/lists" "-oDir::State::status=$root/apt/status")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends libhwy-dev \
  libfmt-dev libcli11-dev libjpeg-dev libpng-dev libtiff-dev libwebp-dev libgtest-dev \
  opencl-c-headers libpython3-dev python3-minimal
for package in "$root"/apt/archives/*.deb; do
  # The cross compiler has its own C headers, which do not mix with these.
  [[ $package == */libc6-dev_* ]] || dpkg --extract "$package" "$root"
done
# Absolute links would lead out of the folder.
find "$root" -lname '/*' -printf "$root%l\0%p\0" | xargs -0 -n2 ln -sfn

"${PYTHON:-python3}" -m pip install --quiet --upgrade --only-binary=:all: --python-version 3.11 \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
  --target "$root/usr/lib/python3/dist-packages" --constraint <(grep -v '\[' requirements-dev.txt) \
  hypothesis nanobind numpy pillow pytest pytest-xdist

# Python takes this script for sys.executable, so that it can start itself.
cat >"$root/python" <<'END'
#!/bin/sh
root=$(dirname "$0")
exec qemu-aarch64-static -L "$root" -0 "$0" "$root/usr/bin/python3" "$@"
END
chmod +x "$root/python"
