#!/usr/bin/env bash
# Installs foveal with pip as users do, and runs the main job outside the checkout.
# tests/cpp/installed_package.sh does the same with CMake.
set -euo pipefail
source=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

install_and_try() {
  "${PYTHON:-python3}" -m venv "$1"
  "$1/bin/pip" install --quiet "$2"
  mkdir "$1/job" && cp "$source/docs/pictures/road.png" "$1/job"
  (
    cd "$1/job"
    ../bin/foveal demo road.png --device cpu -o demo
    ../bin/foveal run "resize(width=64, height=36)" road.png --device cpu -o small
    ../bin/python - <<'PYTHON'
import foveal as fv
import numpy as np

assert np.load("demo/model_input.npy").shape[1:] == (3, 640, 640)
small = fv.resize(fv.read_image("road.png"), width=64, height=36).numpy()
assert (fv.read_image("small/road.png").numpy() == small).all()
for suffix in ("jpg", "png", "tiff", "webp"):
    fv.write_image(f"small.{suffix}", small)
    assert np.abs(fv.read_image(f"small.{suffix}").numpy() - small.astype(int)).mean() < 8

prepare = fv.Pipeline.parse(
    "convert_color(nv12, rgb, matrix=bt709) | resize(width=640, height=640)"
    "| normalize(mean=120, std=5, dtype=float16) | to_planar"
)
planes = prepare(np.full((1620, 1920), 128, "uint8"))  # gray 130
assert planes.shape == (3, 640, 640) and (planes == 2).all()
PYTHON
  )
}

"$source/scripts/build-wheel.sh" dist
wheel=$(echo "$work"/dist/foveal-*manylinux*.whl)
echo "The wheel has $(stat --format=%s "$wheel") bytes"
(($(stat --format=%s "$wheel") <= 15000000))
install_and_try from-wheel "$wheel[cuda]"
# It takes no codec from this machine, and nothing under the GPL.
package=$(echo "$work"/from-wheel/lib/python*/site-packages/foveal)
for program in "$package"/_core*.so "$package/bin/foveal"; do
  ldd "$program" | grep -vE '/foveal\.libs/|lib(c|m|z|gcc_s|stdc\+\+)\.so|vdso|ld-linux' && exit 1
done
nm --dynamic "$package".libs/libjbig* | grep arith_decode && exit 1
from-wheel/bin/python - <<'PYTHON'
import ctypes

from foveal._nvrtc import nvrtc_folders

(folder,) = nvrtc_folders()
major, minor = ctypes.c_int(), ctypes.c_int()
ctypes.CDLL(f"{folder}/libnvrtc.so.13").nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
assert major.value == 13
PYTHON

# A repository of the files as they are now, committed or not.
git init --quiet --bare foveal.git
snapshot=(git --git-dir="$work/foveal.git" --work-tree="$source" -c user.name=test -c user.email=test)
"${snapshot[@]}" add --all
"${snapshot[@]}" commit --quiet --no-gpg-sign --message snapshot
install_and_try from-git "git+file://$work/foveal.git"
echo "Both installs work"
