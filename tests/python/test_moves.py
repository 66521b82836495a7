"""The layout operators that have a pattern of their own, and split."""

import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORDERS, assert_same, noise, run, unaligned

# Pixels of 1, 2, 3, 4, 6, 8, 12 and 16 bytes.
PIXELS = [
    ("uint8", 1),
    ("float16", 1),
    ("uint8", 3),
    ("uint8", 4),
    ("int16", 3),
    ("uint16", 4),
    ("int32", 3),
    ("float32", 4),
]


def padded(image, margins, border, value=(0,) * 4):
    return cv2.copyMakeBorder(image, *margins, BORDERS[border], value=value)


@pytest.mark.parametrize(("dtype", "channels"), PIXELS)
def test_transpose(device, rng, dtype, channels):
    for size in [(301, 145), (131, 1101), (3, 7)][: 3 if device == "cpu" else 1]:
        batch = noise(rng, (2, *size, channels), dtype)
        assert_same(run(fv.transpose, device, batch), batch.transpose(0, 2, 1, 3))


@pytest.mark.parametrize("shape", [(272, 144), (144, 80, 3), (1, 600000), (600000, 1), (0, 5)])
def test_transpose_of_aligned_and_extreme_shapes(device, rng, shape):
    image = noise(rng, shape)
    assert_same(run(fv.transpose, device, image), image.swapaxes(0, 1))


@pytest.mark.parametrize("shape", [(9, 21), (9, 21, 2)])
def test_transpose_of_64_bits(device, rng, shape):
    image = noise(rng, shape, "float64")
    assert_same(run(fv.transpose, device, image), image.swapaxes(0, 1))


def test_transpose_of_lists_and_into_itself(device, rng):
    images = [noise(rng, shape) for shape in [(5, 9), (140, 333), (1, 1)]]
    assert_same(run(fv.transpose, device, images), [image.T for image in images])
    image = noise(rng, (144, 144))
    tensor = fv.asarray(image.copy(), device)
    assert_same(fv.transpose(tensor, out=tensor).numpy(), image.T)


@given(
    width=st.integers(1, 90),
    height=st.integers(1, 7),
    margins=st.tuples(*[st.integers(0, 40)] * 4),
    border=st.sampled_from(list(BORDERS)),
)
def test_pad_matches_opencv(device, width, height, margins, border):
    image = noise(np.random.default_rng(width), (height, width, 3))
    actual = fv.pad(unaligned(image, device), *margins, border=border, value=(1, 2, 3))
    assert_same(actual.numpy(), padded(image, margins, border, (1, 2, 3)))


@pytest.mark.parametrize(
    ("dtype", "channels", "margins"),
    [
        ("uint8", 1, (2, 3, 16, 32)),
        ("uint8", 3, (2, 3, 16, 32)),
        ("int16", 2, (0, 1, 3, 13)),
        ("float32", 3, (3, 0, 5, 5)),
    ],
)
def test_pad_of_batches(device, rng, dtype, channels, margins):
    batch = noise(rng, (2, 40, 1024, channels), dtype)
    for border in BORDERS:
        expected = [np.atleast_3d(padded(image, margins, border, (-7.5,) * 4)) for image in batch]
        assert_same(
            run(fv.pad, device, batch, *margins, border=border, value=-7.5), np.stack(expected)
        )


def test_pad_of_lists(device, rng):
    images = [noise(rng, shape) for shape in [(5, 9), (40, 133), (1, 1)]]
    expected = [padded(image, (1, 2, 3, 4), "reflect101") for image in images]
    assert_same(run(fv.pad, device, images, 1, 2, 3, 4, border="reflect101"), expected)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("uint8", 300, 255),
        ("int32", 2**31 - 2, 2**31 - 2),
        ("float16", -np.inf, -np.inf),
        ("bool", 2, True),
    ],
)
def test_pad_converts_its_value(dtype, value, expected):
    assert fv.pad(np.zeros((1, 1), dtype), 0, 0, 0, 1, value=value).tolist() == [[0, expected]]


@pytest.mark.parametrize(
    "move", [fv.transpose, lambda x, **out: fv.pad(x, 1, 2, 3, 4, border="wrap", **out)]
)
def test_steps_fuse_in_and_out_has_any_strides(device, rng, move):
    frame = noise(rng, (57, 150))

    def steps(frame):
        return move(fv.convert_color(frame, "nv12", "rgb", matrix="bt709"))

    fused = fv.fuse(steps)
    assert fused.plan(frame).kernels == 1
    expected = steps(frame)
    out = fv.empty((*expected.shape[:2], 4), "uint8", device)[::-1, :, :3]
    assert_same(fused(fv.asarray(frame, device), out=out).numpy(), expected)


@pytest.mark.parametrize(
    ("move", "channels"),
    [
        (fv.transpose, 3),
        (lambda x: fv.pad(x, 1, 2, 3, 4, value=(7, 8, 9)), 3),
        (lambda x: fv.convert_color(x, "bayer_gbrg", "bgr"), 1),
    ],
)
def test_steps_and_layout_fuse_after_a_move(device, rng, move, channels):
    def steps(x, offsets):
        return fv.to_planar(fv.normalize(move(x), mean=(1, 2, 3), std=(4, 5, 6)) + offsets)

    fused = fv.fuse(steps)
    for size in [(131, 70), (3, 5)]:
        x = noise(rng, (2, *size, channels))
        offsets = noise(rng, move(x).shape[1:])
        assert fused.plan(x, offsets).kernels == 1
        assert_same(run(fused, device, x, offsets), steps(x, offsets))


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 2)])
def test_split(device, rng, dtype, channels):
    image = noise(rng, (9, 71, channels), dtype)
    assert_same(run(fv.split, device, image), cv2.split(image))


def test_split_of_batches_lists_and_into_out(rng):
    batch = noise(rng, (2, 5, 9, 4))
    assert_same(fv.split(batch), np.split(batch, 4, 3))
    images = [batch[0], batch[1, :3]]
    assert_same(fv.merge(fv.split(images)), images)
    out = np.zeros((4, 5, 9), np.uint8)
    fv.split(batch[0], out=tuple(out))
    assert_same(out, batch[0].transpose(2, 0, 1))


def test_a_fused_split_follows_the_channel_count(rng):
    reverse = fv.fuse(lambda x: fv.merge(fv.split(x)[::-1]))
    for channels in (3, 4, 2):
        image = noise(rng, (5, 9, channels))
        assert_same(reverse(image), image[..., ::-1])
        assert reverse.plan(image).kernels == 1


@pytest.mark.parametrize(
    ("shape", "dtype", "picks", "axis"),
    [
        ((50, 4), "float32", (70,), 0),
        ((50,), "int64", (3, 5), 0),
        ((6, 40, 112, 3), "uint8", (4,), 0),
        ((3, 9, 7), "uint8", (20,), 1),
        ((300, 9), "int16", (2, 2), -1),
        ((5, 3), "float32", (), 0),
        ((5, 3), "float32", (0,), 0),
    ],
)
def test_take_matches_numpy(device, rng, shape, dtype, picks, axis):
    x = noise(rng, shape, dtype)
    indices = np.asarray(rng.integers(0, shape[axis], picks))
    assert_same(run(fv.take, device, x, indices, axis), np.take(x, indices, axis))


@pytest.mark.parametrize("columns", [65, 79, 80, 81, 4099])
def test_take_moves_unaligned_rows_and_nothing_beside_them(device, rng, columns):
    x, indices = noise(rng, (17, columns)), rng.integers(-1, 17, 33)
    expected = np.full((33, columns + 3), 99, np.uint8)
    wide = fv.asarray(expected.copy(), device)
    fv.take(unaligned(x, device), fv.asarray(indices, device), out=wide[:, 1:-2])
    expected[:, 1:-2] = np.where(indices[:, None] < 0, 0, x[indices])
    assert_same(wide.numpy(), expected)


@pytest.mark.parametrize(("dtype", "huge"), [("int32", 2**31 - 1), ("int64", 2**32 + 1)])
def test_take_gives_zeros_outside(device, rng, dtype, huge):
    boxes = noise(rng, (5, 9), "float32")
    indices = fv.asarray(np.array([4, -1, 5, huge, 0], dtype), device)
    expected = np.zeros((5, 5), np.float32)
    expected[[0, 4]] = boxes[[4, 0], ::2]
    assert_same(fv.take(fv.asarray(boxes, device)[:, ::2], indices).numpy(), expected)


GRAY = np.zeros((4, 6), np.uint8)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: fv.pad(GRAY, 0, -1, 0, 0), "bottom must be 0 to"),
        (lambda: fv.pad(GRAY, 1, 1, 1, 1, value=(1, 2)), "one for each of 1 channels"),
        (lambda: fv.pad(GRAY, 1, 1, 1, 1, value=np.nan), "must be a number"),
        (lambda: fv.pad(GRAY[:0], 1, 1, 1, 1), "each side of x"),
        (lambda: fv.take(GRAY, GRAY), "int32, int64"),
        (lambda: fv.take(GRAY, np.int32([0]), 2), "less than 2"),
        (lambda: fv.transpose(np.zeros((3, 8, 8), np.uint8)), "planar"),
    ],
)
def test_bad_calls_say_what_to_do(call, advice):
    with pytest.raises(fv.InvalidArgument, match=advice):
        call()


def test_a_lookup_fuses_into_a_move(device, rng):
    image, table = noise(rng, (20, 64, 3)), noise(rng, (256,))
    fused = fv.fuse(
        lambda x, table: fv.convert_color(fv.lut(x, table), "rgb", "nv12", matrix="bt709")
    )
    assert_same(
        run(fused, device, image, table),
        fv.convert_color(table[image], "rgb", "nv12", matrix="bt709"),
    )
    assert fused.plan(image, table).kernels == 1
