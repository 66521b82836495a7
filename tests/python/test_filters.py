"""The linear filters."""

import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORDERS, assert_close, assert_same, noise, padded, run, unaligned

DEPTHS = {"uint8": cv2.CV_8U, "uint16": cv2.CV_16U, "int16": cv2.CV_16S, "float32": cv2.CV_32F}
SIZES = [(1, 1), (3, 5), (37, 1), (2, 71), (150, 601)]


def check(device, x, job, oracle, reach, levels=0, aligned=False):
    """Each border against the oracle on a padded copy, and against the CPU's bits."""
    for border in BORDERS:
        options = {"border": border, "value": (9, 100, 30, 77)[: x.shape[2]]}
        result = job(fv.asarray(x, device) if aligned else unaligned(x, device), **options).numpy()
        assert_close(result, padded(oracle, x, reach, **options), levels)
        if result.dtype.kind != "f" and x.dtype.kind != "f":
            assert_same(result, job(x, **options))


def check_sizes(device, rng, dtype, channels, *arguments):
    for size in SIZES:
        check(device, noise(rng, (*size, channels), dtype), *arguments)


def box_case(size, dtype, anchor=(-1, -1)):
    exact = dtype == "uint8" and 3 <= size[0] * size[1] <= 256
    return (
        lambda x, **options: fv.box_blur(x, size, anchor=anchor, **options),
        lambda x: cv2.blur(x, size, None, anchor),
        max(size),
        0 if exact else 1,
    )


def gaussian_case(size, sigma, dtype):
    return (
        lambda x, **options: fv.gaussian_blur(x, size, sigma, **options),
        lambda x: cv2.GaussianBlur(x, size, sigma[0], None, sigma[1]),
        max(*size, round(4 * max(sigma)) + 1),
        0 if dtype in ("uint8", "uint16") else 1,
    )


def weights(shape, whole=False):
    rng = np.random.default_rng(3)
    if whole:
        return rng.integers(-3, 5, shape).astype(np.float32)
    return ((rng.random(shape) - 0.2) * 3 / np.prod(shape)).astype(np.float32)


def correlate(x, kernel, anchor, delta, dtype):
    """In float64, since OpenCV's own large kernels go through a transform."""
    sums = cv2.filter2D(x.astype(np.float64), -1, kernel.astype(np.float64), None, anchor, delta)
    if dtype == "float32":
        return sums.astype(dtype)
    return np.rint(sums).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def dense_case(kernel, dtype, anchor=(-1, -1), delta=0, levels=1):
    return (
        lambda x, **options: fv.filter2d(
            x, kernel, anchor=anchor, delta=delta, dtype=dtype, **options
        ),
        lambda x: correlate(x, kernel, anchor, delta, dtype),
        max(kernel.shape),
        levels,
    )


def separable_case(across, down, dtype, anchor=(-1, -1), delta=0):
    return (
        lambda x, **options: fv.sep_filter2d(
            x, across, down, anchor=anchor, delta=delta, dtype=dtype, **options
        ),
        lambda x: correlate(x, np.outer(down.astype(float), across), anchor, delta, dtype),
        max(len(across), len(down)),
        1,
    )


@pytest.mark.parametrize(
    ("size", "dtype", "channels"),
    [
        ((5, 5), "uint8", 1),
        ((4, 4), "uint8", 3),
        ((15, 15), "uint8", 1),
        ((23, 17), "uint8", 3),
        ((47, 63), "uint8", 1),
        ((255, 200), "uint8", 2),
        ((3, 7), "int16", 4),
        ((31, 21), "uint16", 1),
        ((200, 19), "int16", 3),
        ((3, 3), "float32", 3),
        ((11, 70), "float32", 1),
    ],
)
def test_box(device, rng, size, dtype, channels):
    check_sizes(device, rng, dtype, channels, *box_case(size, dtype))


def test_box_is_exact_at_every_small_area():
    x = np.repeat(np.arange(256, dtype=np.uint8), 20)[None].repeat(20, 0)
    x[::3, ::7] //= 2
    for size in [(w, h) for w in range(1, 21) for h in range(1, 21) if 3 <= w * h <= 256]:
        assert_same(fv.box_blur(x, size), cv2.blur(x, size))


def test_box_keeps_white_and_sums_without_wrapping(device):
    white = np.full((3, 40), 255, np.uint8)
    assert_same(fv.box_blur(white, (2, 1)), white)
    sums = run(
        fv.box_blur,
        device,
        np.full((3, 5), 65535, np.uint16),
        255,
        normalize=False,
        dtype="float32",
    )
    assert_same(sums, np.full((3, 5), 65535.0 * 255 * 255, np.float32))


def test_large_box_sums_are_exact(device, rng):
    """A mean would hide an error of one."""
    x = noise(rng, (150, 601))
    for size in (35, 36, 37, 38):
        sums = fv.box_blur(unaligned(x, device), size, normalize=False, dtype="int32").numpy()
        assert_same(sums, cv2.boxFilter(x, cv2.CV_32S, (size, size), normalize=False))


def test_a_nan_stays_within_its_window(device):
    x = np.ones((150, 601, 1), np.float32)
    x[70, 300] = np.nan
    result = fv.box_blur(unaligned(x, device), (11, 70)).numpy()
    assert np.isnan(result).sum() == 11 * 70


@pytest.mark.parametrize(
    ("size", "sigma", "dtype", "channels"),
    [
        ((3, 3), (0, 0), "uint8", 1),
        ((5, 5), (0, 0), "uint8", 3),
        ((5, 7), (1.1, 1.9), "uint8", 3),
        ((0, 0), (2.2, 0), "uint8", 1),
        ((31, 21), (0, 0), "uint8", 4),
        ((41, 101), (9, 30), "uint8", 1),
        ((5, 5), (0, 0), "uint16", 2),
        ((7, 5), (1.3, 0), "uint16", 3),
        ((3, 67), (0.7, 12), "uint16", 1),
        ((21, 9), (0, 0), "uint16", 1),
        ((5, 3), (0.9, 0), "int16", 1),
        ((13, 13), (3, 0), "float32", 3),
        ((3, 141), (0, 0), "float32", 1),
    ],
)
def test_gaussian(device, rng, size, sigma, dtype, channels):
    check_sizes(device, rng, dtype, channels, *gaussian_case(size, sigma, dtype))


def test_longest_gaussian_of_bright_uint16(device, rng):
    x = rng.integers(65000, 65536, (300, 70), np.uint16)
    result = run(fv.gaussian_blur, device, x, 255, 500)
    np.testing.assert_array_equal(result, cv2.GaussianBlur(x, (255, 255), 500))


def test_gaussian_is_not_a_level_off(device):
    x = np.zeros((9, 9), np.uint8)
    x[4, 4] = 255
    result = run(fv.gaussian_blur, device, x, 5, 0.5)
    assert result[3:6, 3:6].tolist() == [[3, 21, 3], [21, 159, 21], [3, 21, 3]]


@pytest.mark.parametrize(
    ("shape", "whole", "source", "dtype", "channels", "anchor", "delta"),
    [
        ((3, 3), False, "uint8", "uint8", 1, (-1, -1), 0),
        ((3, 3), True, "uint8", "uint8", 3, (-1, -1), 0),
        ((2, 5), True, "uint8", "int16", 2, (4, 0), 3),
        ((7, 7), False, "float32", "float32", 1, (-1, -1), 0),
        ((4, 3), False, "int16", "int16", 3, (0, 3), -7.5),
        ((11, 21), False, "uint8", "uint8", 3, (-1, -1), 0),
        ((40, 70), False, "float32", "float32", 4, (3, 39), 0),
        ((1, 30), False, "uint16", "float32", 1, (-1, -1), 1),
    ],
)
def test_filter2d(device, rng, shape, whole, source, dtype, channels, anchor, delta):
    case = dense_case(weights(shape, whole), dtype, anchor, delta, 0 if whole else 1)
    check_sizes(device, rng, source, channels, *case)


@pytest.mark.parametrize(
    ("size", "source", "dtype", "channels", "anchor"),
    [
        ((4, 9), "uint8", "float32", 1, (0, 8)),
        ((19, 3), "int16", "int16", 3, (-1, -1)),
        ((20, 150), "uint8", "uint8", 4, (-1, -1)),
    ],
)
def test_sep_filter2d(device, rng, size, source, dtype, channels, anchor):
    case = separable_case(weights(size[0]), weights(size[1]), dtype, anchor, 2)
    check_sizes(device, rng, source, channels, *case)


@pytest.mark.parametrize("size", [3, 20])
def test_weights_may_lie_on_the_device(device, rng, size):
    x = noise(rng, (2, 30, 48, 1))
    kernel = weights((size, size + 1))
    on_device = fv.fuse(lambda x, kernel: fv.filter2d(x, kernel))
    assert_same(run(on_device, device, x, kernel), fv.filter2d(x, kernel))
    on_device = fv.fuse(lambda x, kernel: fv.sep_filter2d(x, kernel[0], kernel[:, 1]))
    assert_same(run(on_device, device, x, kernel), fv.sep_filter2d(x, kernel[0], kernel[:, 1]))


def derivative_case(name, source, *arguments, **options):
    dtype = options.get("dtype", "int16" if source == "uint8" else "float32")
    scaling = {key: options[key] for key in ("scale", "delta") if key in options}
    *orders, size = (*arguments, None) if name == "Scharr" else arguments
    if size:
        scaling["ksize"] = size
    exact = dtype != "float32" and "scale" not in options
    return (
        lambda x, **border: getattr(fv, name.lower())(x, *arguments, **options, **border),
        lambda x: getattr(cv2, name)(x, DEPTHS[dtype], *orders, **scaling),
        size or 3,
        0 if exact else 1,
    )


@pytest.mark.parametrize(
    ("name", "source", "channels", "arguments", "options"),
    [
        ("Sobel", "uint8", 1, (1, 0, 3), {}),
        ("Sobel", "uint8", 3, (1, 2, 5), {}),
        ("Sobel", "uint8", 1, (0, 1, 7), {}),
        ("Sobel", "uint16", 2, (0, 2, 1), {"scale": 0.25}),
        ("Scharr", "uint8", 4, (0, 1), {"dtype": "uint8", "scale": 0.1, "delta": 128}),
        ("Scharr", "float32", 1, (1, 0), {}),
        ("Laplacian", "uint8", 1, (1,), {}),
        ("Laplacian", "uint8", 1, (5,), {"dtype": "float32"}),
    ],
)
def test_derivatives(device, rng, name, source, channels, arguments, options):
    check_sizes(
        device, rng, source, channels, *derivative_case(name, source, *arguments, **options)
    )


@pytest.mark.parametrize(
    ("case", "dtype", "channels"),
    [
        (box_case((5, 5), "uint8"), "uint8", 1),
        (gaussian_case((5, 5), (1.2, 0), "uint8"), "uint8", 3),
        (gaussian_case((21, 21), (0, 0), "uint8"), "uint8", 1),
        (dense_case(weights((3, 3)), "float32"), "float32", 3),
        (derivative_case("Scharr", "uint8", 1, 0), "uint8", 1),
    ],
)
def test_aligned_images(device, rng, case, dtype, channels):
    for size in [(2, 16), (130, 1040)]:
        check(device, noise(rng, (*size, channels), dtype), *case, aligned=True)


@given(st.integers(0, 1 << 30))
def test_any_call_on_the_cpu(seed):
    rng = np.random.default_rng(seed)
    dtype = str(rng.choice(list(DEPTHS)))
    size = tuple(rng.integers(1, rng.choice([6, 20, 70]), 2).tolist())
    odd = (size[0] | 1, size[1] | 1)
    anchor = tuple(rng.integers(size).tolist())
    aperture = int(rng.choice([1, 3, 5, 7]))
    x = noise(rng, (*rng.integers(1, 90, 2), rng.integers(1, 5)), dtype)
    for case in [
        box_case(size, dtype, anchor) if np.prod(size) > 2 else box_case((3, 3), dtype),
        gaussian_case(odd, (float(rng.choice([0, rng.random() * 6])), 0), dtype),
        dense_case(weights(size[::-1]), dtype, anchor, 3),
        separable_case(weights(size[0]), weights(size[1]), dtype, anchor),
        derivative_case("Sobel", dtype, int(rng.integers(3)), int(rng.integers(1, 3)), aperture),
        derivative_case("Laplacian", dtype, min(aperture, 5)),
    ]:
        check("cpu", x, *case)


def test_photos(photos):
    for photo in photos:
        assert_same(fv.gaussian_blur(photo, 7, 1.5), cv2.GaussianBlur(photo, (7, 7), 1.5))
        assert_same(
            fv.gaussian_blur(photo, sigma=1, sigma_y=2),
            cv2.GaussianBlur(photo, (0, 0), 1, sigmaY=2),
        )
        assert_same(fv.box_blur(photo, 9), cv2.blur(photo, (9, 9)))
        assert_close(
            fv.filter2d(photo, weights((5, 5))), cv2.filter2D(photo, -1, weights((5, 5))), 1
        )
        line = weights(7)
        assert_close(fv.sep_filter2d(photo, line, line), cv2.sepFilter2D(photo, -1, line, line), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: fv.box_blur(x, 0), "box_blur: each side of size must be a whole number from 1"),
        (lambda x: fv.box_blur(x, (3, 256)), "from 1 to 255, got 3x256"),
        (lambda x: fv.box_blur(x, 2.5), "whole number"),
        (lambda x: fv.box_blur(x, (3, 3, 3)), "one number or two"),
        (lambda x: fv.box_blur(x, 3, anchor=(1, 3)), "anchor must be an .x, y. inside"),
        (lambda x: fv.box_blur(x.astype("int32"), 3), "the type of x"),
        (lambda x: fv.box_blur(x[:0], 3), "each side of x"),
        (lambda x: fv.gaussian_blur(x, 4), "size must be odd"),
        (lambda x: fv.gaussian_blur(x, 0), "size must be odd, or 0 with a sigma"),
        (lambda x: fv.gaussian_blur(x, 0, 1e9), "past the limit of 255"),
        (lambda x: fv.gaussian_blur(x, 3, np.nan), "sigma must be finite"),
        (lambda x: fv.filter2d(x, [1, 2, 1]), "rows and columns"),
        (lambda x: fv.filter2d(x, np.ones((300, 1))), "each side of kernel must be 1 to 255"),
        (lambda x: fv.filter2d(x, [[np.inf]]), "must be finite"),
        (lambda x: fv.sep_filter2d(x, np.ones((2, 2)), [1]), "one row or one column"),
        (lambda x: fv.sep_filter2d(x, [], [1]), "each side of kernel_x"),
        (lambda x: fv.sobel(x, 0, 0), "not both 0"),
        (lambda x: fv.sobel(x, 3, 0), "must be 0 to 2 for size 3"),
        (lambda x: fv.sobel(x, 1, 0, 4), "size must be odd"),
        (lambda x: fv.scharr(x, 1, 1), r"must be \(1, 0\) or \(0, 1\)"),
        (lambda x: fv.laplacian(x, dtype="int64"), "dtype"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        call(np.zeros((4, 4), np.uint8))
