import itertools

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run

SPACES = ["hsv", "hls", "lab", "xyz", "ycrcb", "yuv"]
LINEAR = SPACES[3:]


def both_ways(spaces):
    return [pair for space in spaces for pair in [("rgb", space), (space, "rgb")]]


def opencv(image, source, target):
    return cv2.cvtColor(
        image, getattr(cv2, f"COLOR_{source}2{target}".upper().replace("YCRCB", "YCrCb"))
    )


@pytest.fixture(scope="module")
def colours():
    return np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()


@pytest.mark.parametrize(("source", "target"), [("rgb", "hsv"), *both_ways(["lab", *LINEAR])])
def test_every_colour_matches_opencv(device, colours, source, target):
    actual = run(fv.convert_color, device, colours, source, target)
    assert np.count_nonzero(actual != opencv(colours, source, target)) == 0


@pytest.mark.parametrize(("source", "target"), [("hsv", "rgb"), *both_ways(["hls"])])
def test_every_colour_is_within_a_level_of_opencv(device, colours, source, target):
    actual = run(fv.convert_color, device, colours, source, target)
    assert cv2.absdiff(actual, opencv(colours, source, target)).max() <= 1
    assert np.array_equal(actual, fv.convert_color(colours, source, target))


@pytest.mark.parametrize(("source", "target"), both_ways(LINEAR))
def test_16_bits_match_opencv(device, rng, source, target):
    image = noise(rng, (64, 256, 3), "uint16")
    image[0, :8] = list(itertools.product([0, 65535], repeat=3))
    assert_same(run(fv.convert_color, device, image, source, target), opencv(image, source, target))


def float_colours(rng):
    image = rng.random((64, 256, 3), np.float32)
    image[0, :27] = list(itertools.product([0, 0.5, 1], repeat=3))
    image[1] *= 0.05
    return image


@pytest.mark.parametrize(("source", "target"), both_ways(SPACES))
def test_floats_match_opencv(device, rng, source, target):
    image = float_colours(rng)
    if source != "rgb":
        image = opencv(image, "rgb", source)
    actual = run(fv.convert_color, device, image, source, target)
    expected = opencv(image, source, target)
    bound = {"lab": 0.5 / 255}.get(source, 0.5 if target == "lab" else 1e-5)
    if target in ("hsv", "hls"):
        bound = bound * np.array([360, 1, 1])
    assert (np.abs(actual - expected) <= bound).all()
    assert_same(actual, fv.convert_color(image, source, target))


def test_float_lab_follows_its_definition(rng):
    rgb = float_colours(rng)
    x = rgb.astype(np.float64)
    light = np.where(x > 0.04045, ((x + 0.055) / 1.055) ** 2.4, x / 12.92)
    matrix = np.array([[412453, 357580, 180423], [212671, 715160, 72169], [19334, 119193, 950227]])
    t = light @ (matrix / matrix.sum(1, keepdims=True)).T
    x, y, z = np.moveaxis(np.where(t > 216 / 24389, np.cbrt(t), t * 841 / 108 + 4 / 29), 2, 0)
    lab = np.dstack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
    assert np.abs(fv.convert_color(rgb, "rgb", "lab") - lab).max() < 0.005
    assert np.abs(fv.convert_color(lab.astype(np.float32), "lab", "rgb") - rgb).max() < 1e-4


@pytest.mark.parametrize("space", ["hsv", "hls"])
def test_hue_wraps_around(space):
    turns = np.float32([[[hue, 0.5, 0.75] for hue in (100, 460, -260, 820)]])
    rgb = fv.convert_color(turns, space, "rgb")
    assert np.abs(rgb - opencv(turns, space, "rgb")[0, 0]).max() < 1e-5


@pytest.mark.parametrize("space", SPACES)
def test_other_formats_go_through_rgb(rng, space):
    image = noise(rng, (2, 7, 45, 4))
    rgb = fv.convert_color(image, "bgra", "rgb")
    converted = fv.convert_color(image, "bgra", space)
    assert_same(converted, fv.convert_color(rgb, "rgb", space))
    assert_same(fv.convert_color(converted, space, space), converted)
    for target in {"bgra", "gray", "hsv"} - {space}:
        expected = fv.convert_color(fv.convert_color(converted, space, "rgb"), "rgb", target)
        assert_same(fv.convert_color(converted, space, target), expected)


def test_halves_round_the_float_result(device, rng):
    image = float_colours(rng).astype(np.float16)
    expected = fv.convert_color(image.astype(np.float32), "rgb", "hsv").astype(np.float16)
    assert_same(run(fv.convert_color, device, image, "rgb", "hsv"), expected)


@pytest.mark.parametrize("space", SPACES[:3])
def test_16_bits_are_refused_where_opencv_has_none(space):
    with pytest.raises(fv.InvalidArgument, match=f"for {space}.*uint8, float16, float32"):
        fv.convert_color(np.zeros((2, 2, 3), np.uint16), "rgb", space)
