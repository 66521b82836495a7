"""The CPU's wide loads and stores stay inside the caller's arrays."""

import ctypes
import mmap

import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise


def fenced(array, at_end):
    """A copy whose first or last byte lies against a page that faults when touched."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for page in (0, size + mmap.PAGESIZE):
        address = ctypes.c_void_p(memory.ctypes.data + page)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (size - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def resizing(**how):
    return lambda x, size: fv.resize(x, width=size, height=5, **how)


JOBS = {
    "nearest": resizing(interpolation="nearest"),
    "linear": resizing(),
    "cubic": resizing(interpolation="cubic", antialias=True),
    "plain_cubic": resizing(interpolation="cubic"),
    "halve": lambda x, size: fv.resize(
        x, width=(x.shape[1] + 1) // 2, height=(x.shape[0] + 1) // 2
    ),
    "pyr_down": lambda x, size: fv.pyr_down(x),
    "pyr_up": lambda x, size: fv.pyr_up(x),
    "area": resizing(interpolation="area"),
    "lanczos": resizing(interpolation="lanczos"),
    "letterbox": lambda x, size: fv.letterbox(x, width=size, height=9).image,
    "crop_resize": lambda x, size: fv.crop_resize(
        x, [[0, 0, 999, 999], [size / 9, 1, 999, 99], [0, 0, 1, 1]], width=size, height=5
    ),
    "normalize": lambda x, size: fv.normalize(x, mean=size, dtype="float16"),
    "to_planar": lambda x, size: fv.to_planar(x),
    "flip": lambda x, size: fv.flip(x, "horizontal"),
    "reverse_channels": lambda x, size: fv.swap_channels(x, list(range(x.shape[2]))[::-1]),
    "count_nonzero": lambda x, size: fv.count_nonzero(x),
    "mean_stddev": lambda x, size: fv.mean_stddev(x)[1],
    "sqr_integral": lambda x, size: fv.sqr_integral(x),
    "pad": lambda x, size: fv.pad(x, 1, 2, size, 3, border="reflect"),
    "transpose": lambda x, size: fv.transpose(x),
    "sum": lambda x, size: fv.sum(x),
    "min_max_loc": lambda x, size: fv.min_max_loc(x)[3],
    "histogram": lambda x, size: fv.histogram(x, range=(0, 256)),
    "integral": lambda x, size: fv.integral(x),
}


def check(job, x, size):
    wanted = job(x, size)
    for at_end in (False, True):
        out = fenced(np.zeros_like(wanted), at_end)
        assert_same(job(fenced(x, at_end), size, out=out), wanted)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("name", JOBS)
def test_images(rng, name, dtype):
    job = fv.fuse(JOBS[name])
    for _ in range(60):
        width, size = (2 ** rng.uniform(0, 9.5, 2)).astype(int)
        check(job, noise(rng, (rng.integers(1, 40), width, rng.integers(1, 5)), dtype), size)


@pytest.mark.parametrize(
    "name", ["nearest", "linear", "cubic", "area", "crop_resize", "flip", "to_planar"]
)
def test_video_frames(rng, name):
    job = fv.fuse(lambda x, n: JOBS[name](fv.convert_color(x, "nv12", "rgb", matrix="bt709"), n))
    for _ in range(60):
        width, size = (2 ** rng.uniform(0, 9, 2)).astype(int)
        check(job, noise(rng, (3 * rng.integers(1, 9), 2 * width)), size)
