"""What a call costs apart from its kernel, in microseconds."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import foveal as fv

from .rows.workloads import camera_job
from .timing import in_turns

IMPORT = "import time; t = time.perf_counter(); import foveal; print(time.perf_counter() - t)"
FIRST_CALL = """
import time, foveal as fv
frame = fv.empty((1620, 1920), "uint8", "cuda")
@fv.fuse
def job(frame):
    small = fv.resize(fv.convert_color(frame, "nv12", "rgb", matrix="bt709"), width=640, height=640)
    return fv.to_planar(fv.normalize(small, mean=(1, 2, 3), std=(4, 5, 6), dtype="float16"))
t = time.perf_counter()
job(frame)
fv.synchronize()
print(time.perf_counter() - t)
"""


def host_times(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Medians of many bursts, each short enough that the driver's queue never fills."""
    times = in_turns(list(calls.values()), [200] * len(calls), 51)
    return dict(zip(calls, map(statistics.median, times), strict=True))


def in_new_process(code: str, cache: str) -> float:
    # The driver keeps compiled kernels too.
    environment = os.environ | {"FOVEAL_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment)) * 1e6


def measure_call_costs(program: Path) -> dict[str, float]:
    import torch

    image = torch.randint(256, (64, 64, 3), dtype=torch.uint8, device="cuda")
    tensor, frame = fv.asarray(image), fv.empty((96, 64), "uint8", "cuda")
    job = fv.fuse(camera_job)
    costs = {
        f"cpp_{name}": us for name, us in json.loads(subprocess.check_output([program])).items()
    }
    costs |= host_times(
        {
            "torch_add": lambda: image + 1,
            "python_tensor": lambda: fv.convert(tensor, "uint8", shift=1),
            "python_torch": lambda: fv.convert(image, "uint8", shift=1),
            "python_fused": lambda: job(frame),
        }
    )
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            runs.append([in_new_process(code, cache) for code in (IMPORT, FIRST_CALL, FIRST_CALL)])
    medians = map(statistics.median, zip(*runs, strict=True))
    return costs | dict(zip(["import", "first_call", "first_call_cached"], medians, strict=True))
