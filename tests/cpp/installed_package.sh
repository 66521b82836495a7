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

# A post of two points, which the example's stand-in for a network takes for an object.
printf '%s\n' 'FIELDS x y z' 'SIZE 4 4 4' 'TYPE F F F' 'POINTS 2' 'DATA ascii' '5 5 0' '5 5 1.5' \
  > "$work/post.pcd"
test "$("$work/build/birds_eye" "$work/post.pcd" "$work/post.png")" = "2 points, 1 pillars, 1 boxes"
