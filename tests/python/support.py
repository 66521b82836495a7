"""Inputs, and running one call on a device."""

import os
import subprocess
import sys

import cv2
import foveal as fv
import numpy as np

BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "replicate": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT,
    "reflect101": cv2.BORDER_REFLECT_101,
    "wrap": cv2.BORDER_WRAP,
}


def noise(rng, shape, dtype="uint8"):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return (rng.standard_normal(shape) * 100).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def to_device(value, device):
    if isinstance(value, fv.Planes):
        return fv.Planes(*(to_device(plane, device) for plane in value))
    is_list = isinstance(value, list) and isinstance(value[0], np.ndarray)
    return fv.asarray(value, device) if is_list or isinstance(value, np.ndarray) else value


def to_host(result):
    if isinstance(result, list | tuple):
        return getattr(result, "_make", type(result))(to_host(part) for part in result)
    return result.numpy()


def run(function, device, *args, **kwargs):
    """Calls with each NumPy array moved to the device, and brings the result back."""
    args = [to_device(value, device) for value in args]
    kwargs = {name: to_device(value, device) for name, value in kwargs.items()}
    return to_host(function(*args, **kwargs))


def unaligned(image, device, offset=1, gap=3):
    """The image on the device, as a view with an odd start and pitch."""
    wide = np.full((len(image), image.shape[1] + gap, *image.shape[2:]), 99, image.dtype)
    wide[:, offset : offset + image.shape[1]] = image
    return fv.asarray(wide, device)[:, offset : offset + image.shape[1]]


def assert_same(actual, expected):
    """The same type, shape and bits."""
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    np.testing.assert_array_equal(actual, expected, strict=True)
    if expected.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        assert (np.signbit(actual[numbers]) == np.signbit(expected[numbers])).all()


def assert_close(actual, expected, levels, share=1e-6):
    """Integers within `levels`, and floats within that `share` of the largest."""
    if expected.dtype.kind == "f":
        levels = share * max(abs(expected).max(), 300)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual.astype(float), expected.astype(float), 0, levels)


def padded(oracle, x, reach, border, value=0):
    """The oracle's result for `x`, taken from the middle of a copy that has the border."""
    big = cv2.copyMakeBorder(x, *[reach] * 4, BORDERS[border], value=np.resize(value, 4).tolist())
    result = oracle(big.reshape(*big.shape[:2], *x.shape[2:]))
    return result[reach:-reach, reach:-reach].reshape(x.shape)


def run_python(code, **environment):
    """Runs in a new process and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=1200,  # an emulator takes minutes
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
