"""Runs frames from eight threads, on streams that come and go, and checks that memory is level."""

import argparse
import random
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

import foveal as fv
import numpy as np

THREADS, ROUNDS = 8, 10
#: Of each thread in each round. Their plans fill the threads' caches within the first rounds.
STREAMS = 25
#: What the second half of the run may add: 17 bytes for each frame of a million.
SLACK = 8 << 20


@fv.fuse
def job(frame, width):
    rgb = fv.convert_color(frame, "nv12", "rgb", matrix="bt709")
    return fv.erode(fv.resize(rgb, width=width, height=24))


def run_frames(device, inputs, count, seed):
    rng = random.Random(seed)
    for _ in range(STREAMS):
        with fv.Stream(device):
            # One frame is uploaded anew, and all threads share the others.
            pixels, _, width = rng.choice(inputs)
            frames = [(pixels, fv.asarray(pixels, device), width), *rng.sample(inputs, 7)]
            for chosen in rng.choices(frames, k=count // STREAMS):
                pixels, frame, width = chosen
                result = job(frame, width)
            np.testing.assert_array_equal(result.numpy(), job(pixels, width))


def is_level(device, frames):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 9, (64, 3)) * [12, 16, 16]
    images = [(rng.integers(0, 256, size[:2], np.uint8), int(size[2])) for size in sizes]
    inputs = [(pixels, fv.asarray(pixels, device), width) for pixels, width in images]
    share, held = max(frames // (THREADS * ROUNDS * STREAMS), 1) * STREAMS, []
    with ThreadPoolExecutor(THREADS) as threads:
        for done in range(1, ROUNDS + 1):
            seeds = range(done * THREADS, (done + 1) * THREADS)
            list(threads.map(lambda seed: run_frames(device, inputs, share, seed), seeds))
            fv.synchronize()
            pool = fv.memory_stats(device)
            host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
            held.append((host, pool.in_use + pool.cached))
            print(
                f"{device}: after {done * THREADS * share:,} frames, the host's peak is "
                f"{host / 2**20:.1f} MiB and the device holds {held[-1][1] / 2**20:.1f} MiB",
                flush=True,
            )
    return (np.subtract(held[-1], held[ROUNDS // 2 - 1]) <= SLACK).all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--devices", nargs="*", help="by default, all")
    parser.add_argument("--let-grow", action="store_true", help="for sanitizers, which keep memory")
    options = parser.parse_args()
    devices = options.devices or fv.devices()
    growing = [str(device) for device in devices if not is_level(device, options.frames)]
    return f"memory grows on {', '.join(growing)}" if growing and not options.let_grow else 0


if __name__ == "__main__":
    sys.exit(main())
