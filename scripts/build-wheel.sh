#!/usr/bin/env bash
# Builds a wheel that holds the libraries it needs, with their licences, into the given folder.
# It runs on Linux with this machine's glibc or a newer one, and the same version of Python.
set -euo pipefail
output=$(realpath -m "${1:?usage: build-wheel.sh FOLDER}")
cd "$(dirname "$0")/.."
scripts/install-packages.sh python

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m venv "$work/tools"
PATH=$work/tools/bin:$PATH
pip install --quiet auditwheel patchelf wheel
pip wheel --no-deps --wheel-dir "$work/plain" .
wheel unpack --dest "$work" "$work"/plain/*.whl
contents=$(echo "$work"/foveal-*)

# Debian's libtiff links JBIG-KIT, whose GPL would bind the wheel's users. foveal refuses such files
# before they reach libtiff, so a library with only the names takes its place.
libraries=$(ldd "$contents"/foveal/_core*.so | awk '/=> \// { print $3 }')
mkdir "$work/names"
nm --dynamic --undefined-only --format=just-symbols "$(grep /libtiff <<< "$libraries")" |
  sed -n 's/^jbg_.*/void &(void) { __builtin_trap(); }/p' |
  gcc -x c - -shared -fPIC -Wl,-soname,libjbig.so.0 -o "$work/names/libjbig.so.0"

# The C and C++ libraries and zlib are the system's own.
for library in $(grep -vE '/lib(c|m|z|gcc_s|stdc\+\+|jbig)\.so' <<< "$libraries"); do
  package=$(dpkg-query --search "*/$(basename "$library")" | head -1 | cut -d: -f1)
  install -D -m 644 "/usr/share/doc/$package/copyright" \
    "$(echo "$contents"/*.dist-info)/licenses/bundled/$package"
done

mkdir "$work/whole"
wheel pack --dest-dir "$work/whole" "$contents"
LD_LIBRARY_PATH=$work/names auditwheel repair --wheel-dir "$output" "$work"/whole/*.whl
