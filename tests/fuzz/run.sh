#!/usr/bin/env bash
# Fuzzes a parser under the address and undefined-behaviour sanitizers, for a minute by default.
#   tests/fuzz/run.sh points|images [FOLDER of samples] [libFuzzer's options]
# It needs Clang 16 or later with its runtime (Debian 12: clang-16 libclang-rt-16-dev, and
# CXX=clang++-16). `images` also needs samples, and the library that `make demo` builds.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
target=${1:-}
work=$root/build/fuzz/$target

case $target in
  points) parts=("$root/src/io/pcd.cpp") seeds=("$root/tests/fuzz/pcd") ;;
  images)
    parts=("$root"/src/io/*.cpp "${FOVEAL_LIBRARY:-$root/build/demo/src/libfoveal.a}"
      -lhwy -ljpeg -lpng -ltiff -lwebp -lwebpdemux) seeds=()
    ;;
  *) sed -n '2,5s/^# //p' "$0" >&2 && exit 2 ;;
esac

mkdir -p "$work/corpus"
"${CXX:-clang++}" -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -I "$root/include" -I "$root/src" "$root/tests/fuzz/$target.cpp" "${parts[@]}" -lfmt -o "$work/fuzzer"
# An image within the limit may take 8 GiB.
"$work/fuzzer" -max_total_time=60 -max_len=4096 -rss_limit_mb=20000 -artifact_prefix="$work/" \
  "$work/corpus" "${seeds[@]}" "${@:2}"
