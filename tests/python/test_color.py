import itertools

import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import nv12_definition, split_nv12
from support import assert_same, noise, run, unaligned

CHANNELS = {"gray": (), "rgb": (3,), "bgr": (3,), "rgba": (4,), "bgra": (4,)}


def opencv(image, source, target):
    if source == target:
        return image
    name = f"{target}_{source}" if source == "nv12" else target
    code = f"COLOR_{'YUV' if source == 'nv12' else source}2{name}".upper()
    return cv2.cvtColor(np.ascontiguousarray(image), getattr(cv2, code))


def every_yuv():
    """A frame in which each 2x2 block has four lumas, and all 2^24 colours appear."""
    block = np.arange(1 << 22).reshape(2048, 2048)
    y = (block >> 16 << 2).repeat(2, 0).repeat(2, 1) + np.tile([[0, 1], [2, 3]], (2048, 2048))
    uv = np.dstack([block & 255, block >> 8 & 255])
    return np.vstack([y, uv.reshape(2048, -1)]).astype(np.uint8)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(CHANNELS, CHANNELS)))
def test_bytes_match_opencv(device, rng, source, target):
    image = noise(rng, (37, 83, *CHANNELS[source]))
    assert_same(run(fv.convert_color, device, image, source, target), opencv(image, source, target))


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
@pytest.mark.parametrize(("source", "target"), [("bgr", "gray"), ("rgb", "bgra"), ("gray", "rgba")])
def test_wider_types_match_opencv(device, rng, dtype, source, target):
    # OpenCV's float gray rounds differently in the tail of a row, so rows are whole vectors.
    image = noise(rng, (9, 64, *CHANNELS[source]), dtype)
    assert_same(run(fv.convert_color, device, image, source, target), opencv(image, source, target))


def test_gray_of_every_colour(device):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    assert_same(
        run(fv.convert_color, device, colours, "rgb", "gray"), opencv(colours, "rgb", "gray")
    )


def test_nv12_of_every_colour_matches_opencv(device):
    frame = every_yuv()
    actual = run(fv.convert_color, device, frame, "nv12", "rgb", matrix="bt601")
    assert_same(actual, opencv(frame, "nv12", "rgb"))


@pytest.mark.parametrize(
    ("matrix", "range"),
    [("bt601", "full"), *itertools.product(["bt709", "bt2020"], ["limited", "full"])],
)
def test_other_matrices_round_their_definition(device, rng, matrix, range):
    frame = noise(rng, (768, 1024))
    actual = run(fv.convert_color, device, frame, "nv12", "rgb", matrix=matrix, range=range)
    # Three coefficients, each within 2^-21, times at most 255.
    assert np.abs(actual - nv12_definition(*split_nv12(frame), matrix, range)).max() < 0.5 + 2**-12


@pytest.mark.parametrize("target", ["bgr", "rgba", "bgra", "gray"])
def test_nv12_targets(device, rng, target):
    frame = noise(rng, (27, 70))
    actual = run(fv.convert_color, device, frame, "nv12", target, matrix="bt601")
    assert_same(actual, opencv(frame, "nv12", target))


@given(width=st.integers(1, 90), height=st.integers(1, 9), left=st.integers(0, 17))
def test_planes_of_any_size_and_pitch(device, width, height, left):
    rng = np.random.default_rng(width)
    frame = noise(rng, ((height + 1) // 2 * 3, (width + 1) // 2 * 2))
    y, uv = split_nv12(frame)
    planes = fv.Planes(unaligned(y[:height, :width], device, left, 18), unaligned(uv, device))
    actual = fv.convert_color(planes, "nv12", "rgb", matrix="bt601").numpy()
    assert_same(actual, opencv(frame, "nv12", "rgb")[:height, :width])


def test_decoder_planes_in_separate_allocations(device):
    y = fv.asarray(np.full((4, 64), 81, np.uint8), device)[:, :6]
    uv = fv.asarray(np.tile(np.uint8([90, 240]), (2, 16)), device)[:, :6]
    rgb = fv.convert_color(fv.Planes(y, uv), "nv12", "rgb", matrix="bt601").numpy()
    assert_same(rgb, np.tile(np.uint8([254, 0, 0]), (4, 6, 1)))


def test_batches_keep_their_axes(device, rng):
    frames = noise(rng, (3, 18, 32, 1))
    rgb = run(fv.convert_color, device, frames, "nv12", "rgb", matrix="bt601")
    assert_same(rgb, np.stack([opencv(frame, "nv12", "rgb") for frame in frames]))
    gray = run(fv.convert_color, device, rgb, "rgb", "gray")
    assert_same(gray, np.stack([opencv(image, "rgb", "gray") for image in rgb])[..., None])


def test_lists_of_mixed_sizes(device, rng):
    frames = [noise(rng, shape) for shape in [(9, 14), (48, 100), (3, 2)]]
    expected = [opencv(frame, "nv12", "rgb") for frame in frames]
    assert_same(run(fv.convert_color, device, frames, "nv12", "rgb", matrix="bt601"), expected)
    planes = fv.Planes(*map(list, zip(*map(split_nv12, frames), strict=True)))
    assert_same(run(fv.convert_color, device, planes, "nv12", "rgb", matrix="bt601"), expected)
    gray = run(fv.convert_color, device, expected, "rgb", "gray")
    assert_same(gray, [opencv(image, "rgb", "gray") for image in expected])
