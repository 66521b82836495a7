"""Where pip keeps CUDA's run-time compiler."""

import os
import sys


def nvrtc_folders() -> list[str]:
    """In the layouts of CUDA 13 and 12."""
    folders = [
        os.path.join(site, "nvidia", package, "lib")
        for site in sys.path
        if os.path.isabs(site)
        for package in ("cu13", "cuda_nvrtc")
    ]
    return list(filter(os.path.isdir, folders))
