"""integral, sqr_integral and column_sum."""

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run, unaligned

SIZES = [(2, 3), (33, 5), (32, 257), (601, 531)]
OPERATORS = [fv.integral, fv.sqr_integral, fv.column_sum]


def running_sums(operator, x):
    """Exact for integers, but for the squares of int32."""
    floats = x.dtype.kind == "f" or (x.dtype == np.int32 and operator is fv.sqr_integral)
    wide = x.astype(np.float64 if floats else np.int64)
    if operator is fv.column_sum:
        return wide.cumsum(0)
    sums = (wide**2 if operator is fv.sqr_integral else wide).cumsum(0).cumsum(1)
    return np.pad(sums, [(1, 0), (1, 0), (0, 0)][: x.ndim])


def check(device, rng, operator, source, channels, dtype):
    for size in SIZES:
        x = noise(rng, (*size, channels), source)
        result, expected = run(operator, device, x, dtype=dtype), running_sums(operator, x)
        assert dtype in (None, result.dtype)
        if expected.dtype.kind == "f":
            bound = (1e-7 if dtype == "float32" else 1e-12) * abs(expected).max()
            np.testing.assert_allclose(result, expected, rtol=0, atol=bound)
        else:
            assert_same(result, expected.astype(result.dtype))
            assert dtype is not None or (result == expected).all()


@pytest.mark.parametrize("source", ["uint8", "int8", "uint16", "int16", "int32", "float32"])
@pytest.mark.parametrize("operator", OPERATORS)
def test_each_form_on_the_cpu(rng, operator, source):
    dtypes = [None, "float32", "float64"]
    if running_sums(operator, np.zeros((1, 1), source)).dtype.kind == "i":
        dtypes += ["int32", "int64"]
    for k, dtype in enumerate(dtypes):
        check("cpu", rng, operator, source, k % 4 + 1, dtype)
        check("cpu", rng, operator, source, (k + 2) % 4 + 1, dtype)


@pytest.mark.parametrize(
    ("operator", "source", "channels", "dtype"),
    [
        (fv.integral, "uint8", 3, "int32"),
        (fv.integral, "int16", 2, "int64"),
        (fv.integral, "float16", 1, "float32"),
        (fv.sqr_integral, "uint16", 4, "float64"),
        (fv.column_sum, "uint8", 1, "float32"),
    ],
)
def test_forms_on_a_gpu(gpu, rng, operator, source, channels, dtype):
    check(gpu, rng, operator, source, channels, dtype)


def test_both_integrals_share_a_scan(device, rng):
    both = fv.fuse(lambda x: (fv.integral(x), fv.sqr_integral(x)))
    for size in [(200, 4400), (1400, 304), (2100, 3200)]:
        x = noise(rng, size)
        assert both.plan(x).kernels == 1
        assert_same(run(both, device, x), cv2.integral2(x, sdepth=cv2.CV_32S, sqdepth=cv2.CV_64F))


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_gray_integrals_of_many_tiles(device, rng, dtype):
    job = fv.fuse(lambda x: (fv.sqr_integral(x, dtype=dtype), fv.integral(x, dtype=dtype)))
    for x in [noise(rng, (131, 115)), noise(rng, (257, 233)), np.full((2201, 4001), 255, np.uint8)]:
        expected = [running_sums(operator, x).astype(dtype) for operator in OPERATORS[1::-1]]
        assert_same(run(job, device, x), expected)


def test_scans_of_other_sources_or_kinds_stay_apart(rng):
    x, y = noise(rng, (2, 40, 50), "int32")
    operators = [fv.integral, fv.sqr_integral, fv.column_sum]
    job = fv.fuse(lambda x, y: (*(operator(x) for operator in operators), fv.integral(y)))
    assert job.plan(x, y).kernels == 4
    assert_same(job(x, y), (*(operator(x) for operator in operators), fv.integral(y)))


def test_every_width(device):
    for width in range(1, 131):
        result = fv.integral(unaligned(np.ones((3, width), np.uint8), device)).numpy()
        assert_same(result, np.int32(np.outer(range(4), range(width + 1))))


def test_the_default_type_never_wraps():
    assert fv.integral(np.full((2160, 3840), 255, np.uint8)).dtype == np.int32
    assert fv.integral(np.full((2200, 3840), 255, np.uint8))[-1, -1] == 255 * 2200 * 3840 > 2**31
    assert fv.column_sum(np.full((40_000, 2), 65535, np.uint16))[-1, 0] == 65535 * 40_000 > 2**31


@pytest.mark.parametrize("shape", [(600_000, 1), (1, 600_000)])
def test_long_sides(device, rng, shape):
    x = noise(rng, shape)
    assert_same(run(fv.integral, device, x), cv2.integral(x))


def test_batches_and_lists(device, rng):
    batch = noise(rng, (3, 70, 304, 1))
    expected = np.stack([cv2.integral(image)[..., None] for image in batch])
    assert_same(run(fv.integral, device, batch), expected)
    images = [noise(rng, size) for size in SIZES]
    assert_same(run(fv.integral, device, images), [cv2.integral(image) for image in images])


def test_steps_fuse_into_a_scan(device, rng):
    frame = noise(rng, (60, 80))
    job = fv.fuse(lambda x: fv.integral(fv.convert_color(x, "nv12", "rgb", matrix="bt601")))
    assert job.plan(fv.asarray(frame, device)).kernels == 1
    assert_same(run(job, device, frame), cv2.integral(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)))
    floats = noise(rng, (40, 300, 4), "float32")
    job = fv.fuse(lambda x: fv.column_sum(fv.convert(x[..., 0], "uint8")))
    assert_same(run(job, device, floats), fv.convert(floats[..., 0], "uint8").cumsum(0, np.int32))


def test_out_may_be_planar_or_the_input(rng):
    x = noise(rng, (20, 30, 3), "int32")
    planar = np.zeros((3, 21, 31), np.int64)
    fv.integral(x, out=planar.transpose(1, 2, 0))
    assert_same(planar.transpose(1, 2, 0), running_sums(fv.integral, x))
    expected = x.cumsum(0, np.int32)
    assert_same(fv.column_sum(x, dtype="int32", out=x), expected)


@pytest.mark.parametrize(
    ("x", "dtype", "words"),
    [
        (np.zeros((4, 6), np.uint8), "uint8", "dtype must be one of int32, int64"),
        (np.zeros((4, 6), np.float32), "int64", "must be float32 or float64"),
        (np.zeros((0, 6), np.uint8), None, "must have a pixel"),
    ],
)
def test_a_wrong_call_says_how_to_fix_it(x, dtype, words):
    with pytest.raises(fv.InvalidArgument, match=f"^integral: .*{words}"):
        fv.integral(x, dtype=dtype)
