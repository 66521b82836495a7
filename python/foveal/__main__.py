"""Starts the foveal command, which is a program of its own, so that it too finds pip's NVRTC."""

import os
import signal
import sys

from ._nvrtc import nvrtc_folders


def main() -> None:
    folders = [os.environ.get("LD_LIBRARY_PATH", ""), *nvrtc_folders()]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "foveal"), ["foveal", *sys.argv[1:]])


if __name__ == "__main__":
    main()
