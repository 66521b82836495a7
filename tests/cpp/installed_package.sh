#!/usr/bin/env bash
# Installs the library, then builds and runs the examples against it as a user's project would.
set -euo pipefail
source=$1 build=$2 compiler=$3 foveal=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$build" --component development --prefix "$work/prefix"
cmake -S "$source/examples" -B "$work/build" -G Ninja \
  -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_CXX_COMPILER="$compiler"
cmake --build "$work/build"
ctest --test-dir "$work/build" --output-on-failure --no-tests=error

"$foveal" demo --device cpu -o "$work"
"$work/build/thumbnail" "$work/before_after.png" "$work/thumbnail.jpg"
test -s "$work/thumbnail.jpg"
