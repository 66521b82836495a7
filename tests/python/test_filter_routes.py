"""The ways in which filters treat long rows, small images, loose rows and extreme weights."""

import sys

import cv2
import foveal as fv
import numpy as np
import pytest
from support import BORDERS, assert_same, noise, padded, run, run_python, unaligned
from test_filters import box_case, check, dense_case, gaussian_case, separable_case, weights

BYTE_SUMS = [
    (box_case((25, 47), "uint8", (24, 2)), 1, True),
    (gaussian_case((19, 15), (0, 0), "uint8"), 3, False),
    (gaussian_case((131, 99), (0, 0), "uint8"), 2, False),
]


def check_byte_sums(device):
    rng = np.random.default_rng(1)
    for case, channels, aligned in BYTE_SUMS:
        for size in [(1, 16), (210, 400)] if aligned else [(1, 1), (37, 3), (150, 141)]:
            x = noise(rng, (*size, channels))
            x[len(x) // 2 :, : size[1] // 2] = 255
            check(device, x, *case, aligned=aligned)


def test_long_sums_of_bytes_on_the_cpu():
    check_byte_sums("cpu")


def test_long_sums_of_bytes_as_products_of_matrices(gpu):
    """Only NVIDIA's devices take that route by themselves."""
    code = f"""
import sys
sys.path[:0] = {sys.path!r}
import cv2, test_filter_routes
cv2.ipp.setUseIPP(False)
test_filter_routes.check_byte_sums({gpu!r})
print("right")
"""
    assert run_python(code, FOVEAL_MATRICES=1) == "right"


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("channels", [1, 3])
def test_long_rows_are_read_where_they_lie(rng, dtype, channels):
    x = noise(rng, (23, 2501, channels), dtype)
    for case in [
        box_case((5, 4), dtype, (4, 0)),
        box_case((1, 3), dtype),
        box_case((70, 9), dtype, (0, 8)),
        gaussian_case((7, 5), (1.3, 0), dtype),
        dense_case(weights((3, 4)), dtype, (0, 2)),
        separable_case(weights(9), weights(4), dtype, (7, 1)),
    ]:
        check("cpu", x, *case)
    for border in BORDERS:
        options = {"border": border, "value": 7}
        for size in 3, 5:
            expected = padded(lambda big, size=size: cv2.medianBlur(big, size), x, 2, **options)
            assert_same(fv.median_blur(x, size, **options), expected)
        for shape in [(3, 3), (4, 1), (1, 8), (9, 9), (12, 1), (11, 70)]:
            element = np.ones(shape, np.uint8)
            expected = padded(
                lambda big, e=element: cv2.dilate(big, e, None, (0, 0)), x, 70, **options
            )
            assert_same(fv.dilate(x, element, (0, 0), **options), expected)


def test_rows_of_any_length_at_any_address(device, rng):
    """Their pitch is odd, so each row starts at another byte of a vector."""
    for width in [*range(1, 36), 255, 257, 271]:
        x = noise(rng, (17, width))
        around = fv.asarray(np.full((19, (width | 1) + 34), 9, np.uint8), device)
        fv.erode(unaligned(x, device), out=around[1:-1, 17 : 17 + width])
        expected = np.full(around.shape, 9, np.uint8)
        expected[1:-1, 17 : 17 + width] = cv2.erode(x, None)
        assert_same(around.numpy(), expected)


def test_many_small_images_take_narrow_tiles(device, rng):
    job = fv.fuse(lambda x: fv.morphology(fv.gaussian_blur(x, 5), "open"))
    for shape in [(40, 33, 47, 1), (33, 70, 63, 1)]:
        x = noise(rng, shape)
        expected = [
            cv2.morphologyEx(cv2.GaussianBlur(one, (5, 5), 0), cv2.MORPH_OPEN, None) for one in x
        ]
        assert_same(run(job, device, x), np.stack(expected)[..., None])


@pytest.mark.parametrize("power", [-140, -28, -26, 26, 28, 110])
def test_weights_of_any_magnitude_give_the_same_bits(gpu, rng, power):
    x = noise(rng, (20, 33, 1))
    kernel = np.ldexp(rng.uniform(0.5, 2, (3, 3)) * [1, -1, 1], power).astype(np.float32)
    assert_same(
        run(fv.filter2d, gpu, x, kernel=kernel.tolist(), dtype="float32"),
        fv.filter2d(x, kernel, dtype="float32"),
    )


def test_sums_past_any_integer_saturate_to_bytes(device):
    x = np.repeat(np.float32([[np.nan, -np.inf, -3e9, 0.5, 1.5, 254.5, 3e9, np.inf]]), 16, 1)
    result = run(fv.filter2d, device, x, kernel=[[1.0]], dtype="uint8")
    assert result[0, ::16].tolist() == [0, 0, 0, 0, 2, 254, 255, 255]


def test_wide_sums_of_a_gaussian_round_exactly(device, rng):
    """Among a million, some are within a millionth of a half. The brightest are the least exact."""
    x = noise(rng, (1000, 1000, 3), "uint16")
    x[:500] |= 0xFF00
    x[:20] = 65535
    result = fv.gaussian_blur(unaligned(x, device), (7, 5), 1.3).numpy()
    assert_same(result, cv2.GaussianBlur(x, (7, 5), 1.3))


def test_a_box_of_floats_has_the_same_bits_in_a_chain(device, rng):
    def job(x):
        return fv.box_blur(fv.box_blur(x, 7), 3)

    x = noise(rng, (50, 71), "float32")
    assert_same(run(fv.fuse(job), device, x), run(job, device, x))
