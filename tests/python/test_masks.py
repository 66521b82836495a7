"""Comparisons, selection, bitwise operators and thresholds."""

import itertools
import operator

import cv2
import foveal as fv
import numpy as np
import pytest
from oracles import saturate
from PIL import Image
from support import assert_same, noise, run, unaligned

COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
MODES = ["binary", "binary_inv", "trunc", "tozero", "tozero_inv"]


@pytest.mark.parametrize("op", COMPARISONS)
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_compare(device, op, dtype):
    values = np.array([-np.inf, -1, -0.0, 0, 2**24, 2**24 + 1, np.inf, np.nan])
    a, b = np.meshgrid(*[saturate(values, dtype)] * 2)
    assert_same(run(fv.compare, device, a, b, op), getattr(operator, op)(a, b))


@pytest.mark.parametrize("op", COMPARISONS)
def test_compare_with_numbers(op):
    x = np.arange(256, dtype=np.uint8).reshape(2, -1)
    for number in (-1, 0, 77, 77.5, 255, 256):
        wanted = getattr(operator, op)(x, number)
        assert_same(fv.compare(x, number, op), wanted)
        assert_same(fv.compare(x, number, op, dtype="uint8"), wanted * np.uint8(255))
    tenths = np.float16(x / 10)
    assert_same(fv.compare(tenths, 0.1, op), getattr(operator, op)(tenths, 0.1))


def test_select(device, rng):
    mask, a = noise(rng, (9, 70, 1)) > 99, noise(rng, (9, 70, 3))
    b = noise(rng, (70, 3), "float16")
    assert_same(run(fv.select, device, mask, a, b), np.where(mask, a, b))
    painted = np.where(mask, np.uint8([255, 0, 9]), a)
    assert_same(run(fv.select, device, mask * np.uint8(200), (255, 0, 9), a), painted)
    assert_same(fv.select(mask, 1, -1), np.int32(np.where(mask, 1, -1)))
    assert_same(fv.select(mask, np.nan, 0), np.float32(np.where(mask, np.nan, 0)))


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("int16", 1), ("float32", 4)])
def test_in_range(device, rng, dtype, channels):
    x = rng.integers(0, 12, (2, 9, 70, channels)).astype(dtype)
    lower, upper = (1, 2, 3, 0)[:channels], (9, 8, 11, 7)[:channels]
    wanted = np.stack([cv2.inRange(image, lower, upper) for image in x])
    assert_same(run(fv.in_range, device, x, lower, upper, dtype="uint8"), wanted[..., None])
    assert_same(fv.in_range(x[0], lower, upper), wanted[0] > 0)
    assert_same(fv.in_range([x[0], x[1, :3]], lower, upper), [wanted[0] > 0, wanted[1, :3] > 0])
    assert_same(fv.in_range(x[0], x[1], 9), cv2.inRange(x[0], x[1], np.full_like(x[1], 9)) > 0)
    assert_same(fv.in_range(x.ravel(), 2.5, 7), (x.ravel() >= 3) & (x.ravel() <= 7))


@pytest.mark.parametrize("name", ["bitwise_and", "bitwise_or", "bitwise_xor"])
def test_bitwise(device, rng, name):
    ours, numpys = getattr(fv, name), getattr(np, name)
    a, b = noise(rng, (9, 70, 3)), noise(rng, (9, 70, 1), "int8")
    assert_same(run(ours, device, a, b), numpys(a, b))
    assert_same(ours(a, (1, 128, 240)), numpys(a, np.uint8([1, 128, 240])))
    assert_same(ours(a > 99, b > 0), numpys(a > 99, b > 0))
    assert_same(ours(True, b > 0), numpys(True, b > 0))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "uint16", "int16", "int32"])
def test_bitwise_not(rng, dtype):
    x = (noise(rng, 999, "int32") * rng.integers(0, 2, 999)).astype(dtype)
    assert_same(fv.bitwise_not(x), ~x)


def opencv_threshold(x, level, top, mode):
    return cv2.threshold(x, level, top, getattr(cv2, f"THRESH_{mode.upper()}"))[1]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_threshold(device, mode, dtype):
    x = saturate(np.arange(-300, 300).reshape(3, -1), dtype)
    for level, top in itertools.product([-1.5, 0, 99.9, 100, 255, 1e6], [255, 7.5, 1e6]):
        actual = fv.threshold(unaligned(x, device), level, top, mode).numpy()
        assert_same(actual, opencv_threshold(x, level, top, mode))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16"])
def test_numbers_at_and_past_the_ends_of_narrow_lanes(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    wide = np.arange(low, high + 1)
    x = wide.astype(dtype)
    for number in [low - 1, low, low + 1, (low + high) // 2 + 1, high, high + 1]:
        assert_same(fv.add(x, number), saturate(wide + number, dtype))
        assert_same(fv.subtract(number, x), saturate(number - wide, dtype))
        assert_same(fv.absdiff(x, number), saturate(abs(wide - number), dtype))
        assert_same(fv.minimum(x, number), saturate(np.minimum(wide, number), dtype))
        assert_same(fv.compare(x, number, "ge"), wide >= number)
        assert_same(fv.threshold(x, number, high), saturate((wide > number) * high, dtype))


def test_threshold_keeps_all_bits_of_int32():
    x = np.int32([2**30, 2**30 + 1, 2**30 + 2])
    assert fv.threshold(x, 2**30 + 1, 2**31 - 1).tolist() == [0, 0, 2**31 - 1]


@pytest.mark.parametrize(("mode", "dtype"), [("binary", "int32"), ("trunc", "float32")])
def test_levels_on_the_device(device, rng, mode, dtype):
    x = noise(rng, (2, 9, 70, 3))
    levels = rng.uniform(50, 200, (2, 3)).astype(dtype)
    actual = run(fv.threshold, device, x, levels, 255, mode)
    for n, c in np.ndindex(levels.shape):
        wanted = opencv_threshold(x[n, ..., c].copy(), float(levels[n, c]), 255, mode)
        assert_same(actual[n, ..., c], wanted)
    assert_same(fv.threshold([x[0], x[1, :4]], levels, 255, mode), [actual[0], actual[1, :4]])


def test_a_bound_call_sees_a_new_level(device):
    x, level = fv.asarray(np.uint8([1, 5, 9]), device), fv.asarray(np.int32([0]), device)
    bound = fv.fuse(lambda x, level: fv.threshold(x, level, 1)).bind(x, level)
    assert bound.run().numpy().tolist() == [1, 1, 1]
    level[:] = np.int32([5])
    assert bound.run().numpy().tolist() == [0, 0, 1]


def test_composite_gives_pillows_pixels_for_all_bytes(device):
    a, b, alpha = (x.reshape(4096, 4096) for x in np.indices((256,) * 3, "uint8"))
    expected = Image.composite(*map(Image.fromarray, (a, b, alpha)))
    assert_same(run(fv.composite, device, a, b, alpha), np.asarray(expected))


def test_composite_broadcasts_and_takes_only_bytes(rng):
    rgba = noise(rng, (9, 70, 4))
    image = Image.fromarray(rgba)
    expected = Image.composite(image.convert("RGB"), Image.new("RGB", (70, 9), (9, 0, 255)), image)
    assert_same(fv.composite(rgba[..., :3], (9, 0, 255), rgba[..., 3:]), np.asarray(expected))
    for b, alpha in (256, rgba), (0.5, rgba), (rgba.astype("int16"), rgba), (0, rgba > 9):
        with pytest.raises(fv.InvalidArgument, match="must be uint8"):
            fv.composite(rgba, b, alpha)
