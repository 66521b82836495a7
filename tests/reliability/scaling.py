"""Prints how many times the time and the memory ten times the input takes."""

import argparse
import sys

import foveal as fv
import numpy as np
from jobs import LOCAL, WHOLE, pattern

from bench import timing

GRID = fv.lidar.Grid((0, 0, 0), (256, 256, 256), (0.5, 0.5, 256))


def image(times, device):
    return pattern(2160 * max(times // 5, 1), 3840 * min(times, 5), device)[0]


def cloud(times, device):
    return fv.asarray(
        np.random.default_rng(0).random((200_000 * times, 4), np.float32) * 256, device
    )


def boxes(times, device):
    """As a detector's anchors lie: in raster order, and each on a few of its neighbours."""
    corners = np.stack(np.divmod(np.arange(8400 * times), 80), 1) * 8
    scores = np.random.default_rng(0).random((len(corners), 1))
    return fv.asarray(np.float32(np.hstack([corners, corners + 30, scores])), device)


JOBS = [(name, job, image) for name, job in (LOCAL | WHOLE).items()] + [
    ("voxelize", lambda x: fv.lidar.voxelize(x, GRID, max_points=20, max_voxels=40_000), cloud),
    ("voxel_mean", lambda x: fv.lidar.voxel_mean(x, GRID), cloud),
    ("nms", lambda x: fv.nms(x[:, :4], x[:, 4], 0.5), boxes),
]


def cost(job, x):
    """The time, and the bytes of the input, the scratch and the results."""
    fused = fv.fuse(job)
    bound = fused.bind(x)
    tensors = [x, *(bound.outputs if isinstance(bound.outputs, tuple) else [bound.outputs])]
    sizes = [np.prod(t.shape) * np.dtype(t.dtype).itemsize for t in tensors]
    bound.run()
    calls = 1 if x.device == "cpu" else 10
    return timing.by_wall_clock(lambda _: bound.run(), calls), sum(sizes) + fused.plan(
        x
    ).scratch_bytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="*", help="by default, all")
    too_much = []
    for device in parser.parse_args().devices or fv.devices():
        for name, job, make in JOBS:
            usual, tenfold = (cost(job, make(times, device)) for times in (1, 10))
            time, memory = np.divide(tenfold, usual)
            print(f"{device} {name}: {time:.1f} x the time, {memory:.1f} x the memory", flush=True)
            too_much += [name] * int(memory > 11)
    return f"memory grows too fast in {too_much}" if too_much else 0


if __name__ == "__main__":
    sys.exit(main())
