import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, noise, run, unaligned

PATTERNS = ["rggb", "grbg", "gbrg", "bggr"]


def opencv(mosaic, pattern, target):
    code = getattr(cv2, f"COLOR_Bayer{pattern.upper()}2{target[:3].upper()}")
    image = cv2.cvtColor(mosaic, code)
    return cv2.cvtColor(image, cv2.COLOR_RGB2RGBA) if len(target) == 4 else image


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("target", ["rgb", "bgr", "rgba", "bgra"])
def test_every_pattern_matches_opencv(device, rng, dtype, target):
    batch = noise(rng, (2, 70, 1024, 1), dtype)
    for pattern in PATTERNS:
        expected = np.stack([opencv(mosaic, pattern, target) for mosaic in batch])
        assert_same(run(fv.convert_color, device, batch, f"bayer_{pattern}", target), expected)


@given(width=st.integers(3, 150), height=st.integers(3, 20), pattern=st.sampled_from(PATTERNS))
def test_any_size_and_pitch(device, width, height, pattern):
    mosaic = noise(np.random.default_rng(width), (height, width))
    actual = fv.convert_color(unaligned(mosaic, device), f"bayer_{pattern}", "rgb")
    assert_same(actual.numpy(), opencv(mosaic, pattern, "rgb"))


def test_lists(device, rng):
    mosaics = [noise(rng, shape) for shape in [(3, 3), (41, 133), (18, 20)]]
    expected = [opencv(mosaic, "grbg", "bgr") for mosaic in mosaics]
    assert_same(run(fv.convert_color, device, mosaics, "bayer_grbg", "bgr"), expected)


@pytest.mark.parametrize("target", ["gray", "hsv"])
def test_other_targets_store_no_rgb(device, rng, target):
    convert = fv.fuse(lambda x: fv.convert_color(x, "bayer_rggb", target))
    for shape in [(9, 41), (3, 3), (30, 531)]:
        mosaic = noise(rng, shape)
        expected = fv.convert_color(opencv(mosaic, "rggb", "rgb"), "rgb", target)
        assert_same(run(convert, device, mosaic), expected)
        assert convert.plan(mosaic).scratch_bytes == 0


@pytest.mark.parametrize("target", ["nv12", "yuyv"])
def test_video_targets_store_no_planes(device, rng, target):
    convert = fv.fuse(lambda x: fv.convert_color(x, "bayer_gbrg", target, matrix="bt709"))
    for shape in [(4, 6), (30, 534)]:
        mosaic = noise(rng, shape)
        expected = fv.convert_color(opencv(mosaic, "gbrg", "rgb"), "rgb", target, matrix="bt709")
        assert_same(run(convert, device, mosaic), expected)
        assert convert.plan(mosaic).scratch_bytes == 0


@pytest.mark.parametrize(
    ("shape", "dtype", "formats", "advice"),
    [
        ((2, 8), "uint8", ("bayer_rggb", "rgb"), "at least 3x3"),
        ((8, 8), "float32", ("bayer_rggb", "rgb"), "uint8, uint16"),
        ((8, 8, 3), "uint8", ("rgb", "bayer_rggb"), "only a source"),
    ],
)
def test_bad_calls_say_what_to_do(shape, dtype, formats, advice):
    with pytest.raises(fv.InvalidArgument, match=advice):
        fv.convert_color(np.zeros(shape, dtype), *formats)
