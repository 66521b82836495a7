import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, noise, run, unaligned


@pytest.mark.parametrize(
    ("dtype", "channels"),
    [("uint8", 3), ("uint8", 4), ("int16", 2), ("float32", 3), ("float16", 1)],
)
@pytest.mark.parametrize("size", [(32, 64), (17, 41)])
def test_to_planar(device, rng, dtype, channels, size):
    batch = noise(rng, (2, *size, channels), dtype)
    assert_same(run(fv.to_planar, device, batch), batch.transpose(0, 3, 1, 2))
    assert_same(run(fv.to_planar, device, batch[1]), batch[1].transpose(2, 0, 1))


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("uint8", 4), ("int16", 2)])
def test_planes_at_every_alignment(device, rng, dtype, channels):
    for width in range(1361, 1377):
        image = noise(rng, (3, width, channels), dtype)
        assert_same(run(fv.to_planar, device, image), image.transpose(2, 0, 1))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_other_column(rng, dtype, channels):
    for width in [1, 3, 127, 129, 2049, 4223]:
        view = noise(rng, (2, width, channels), dtype)[:, ::2]
        assert_same(fv.to_planar(view), view.transpose(2, 0, 1))


def test_to_planar_of_gray_and_of_lists(device, rng):
    images = [noise(rng, shape) for shape in [(5, 9, 3), (40, 33, 3), (2, 3, 3)]]
    assert_same(run(fv.to_planar, device, images), [image.transpose(2, 0, 1) for image in images])
    gray = noise(rng, (6, 7))
    assert_same(run(fv.to_planar, device, gray), gray[None])


@given(
    x=st.integers(0, 40), y=st.integers(0, 9), width=st.integers(1, 90), height=st.integers(1, 9)
)
def test_crop(device, x, y, width, height):
    image = noise(np.random.default_rng(x), (18, 130, 3))
    actual = run(fv.crop, device, image, x, y, width=width, height=height)
    assert_same(actual, image[y : y + height, x : x + width])


def test_crop_copies(rng):
    image = noise(rng, (8, 8))
    assert not np.shares_memory(fv.crop(image, width=4, height=4), image)


def test_crop_makes_a_list_one_batch(device, rng):
    images = [noise(rng, shape) for shape in [(9, 30), (40, 21)]]
    wanted = np.stack([image[2:8, 1:21, None] for image in images])
    assert_same(run(fv.crop, device, images, 1, 2, width=20, height=6), wanted)


def test_a_permuted_tensor_is_as_its_packed_copy(device, rng):
    planar = noise(rng, (1, 3, 2, 4))
    view = fv.asarray(planar, device).permute(0, 2, 3, 1)
    packed = planar.transpose(0, 2, 3, 1).copy()
    assert_same(
        fv.convert_color(view, "rgb", "gray").numpy(), fv.convert_color(packed, "rgb", "gray")
    )


def test_shifting_into_itself(device):
    row = fv.asarray(np.uint8([[0, 1, 2, 3, 4]]), device)
    fv.crop(row, width=4, height=1, out=row[:, 1:])
    assert row.numpy()[0, 1:].tolist() == [0, 1, 2, 3]


def test_out_may_be_the_input_or_a_view_of_it(device, rng):
    image = noise(rng, (40, 90, 3))
    tensor = fv.asarray(image.copy(), device)
    assert fv.convert_color(tensor, "rgb", "bgr", out=tensor) is tensor
    assert_same(tensor.numpy(), image[..., ::-1])
    fv.to_planar(tensor, out=tensor.reshape(3, 40, 90))
    assert_same(tensor.numpy().reshape(3, 40, 90), image[..., ::-1].transpose(2, 0, 1))
    tensor = fv.asarray(image.copy(), device)
    fv.resize(tensor[:20, :45], width=90, height=40, out=tensor)
    assert_same(tensor.numpy(), fv.resize(image[:20, :45], width=90, height=40))


def test_out_may_have_any_strides(device, rng):
    image = noise(rng, (20, 35, 3))
    wanted = fv.resize(image, width=50, height=13)
    transposed = fv.empty((50, 3, 13), "uint8", device).permute(2, 0, 1)
    reversed_ = fv.empty((13, 50, 3), "uint8", device)[::-1, :, ::-1]
    for out in [transposed, reversed_, unaligned(np.zeros_like(wanted), device)]:
        fv.resize(fv.asarray(image, device), width=50, height=13, out=out)
        assert_same(out.numpy(), wanted)


def test_out_for_a_list(device, rng):
    images = [noise(rng, shape) for shape in [(5, 9, 3), (12, 33, 3)]]
    tensors = fv.asarray([image.copy() for image in images], device)
    fv.convert_color(tensors, "rgb", "bgr", out=tensors)
    assert_same([tensor.numpy() for tensor in tensors], [image[..., ::-1] for image in images])


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 2)])
def test_from_planar(device, rng, dtype, channels):
    batch = noise(rng, (2, channels, 17, 41), dtype)
    assert_same(run(fv.from_planar, device, batch), batch.transpose(0, 2, 3, 1))
    assert_same(run(fv.from_planar, device, batch[1]), batch[1].transpose(1, 2, 0))


def test_from_planar_undoes_to_planar_of_a_list(device, rng):
    images = [noise(rng, shape) for shape in [(5, 9, 3), (40, 33, 3), (2, 3, 3)]]
    planar = [image.transpose(2, 0, 1).copy() for image in images]
    assert_same(run(fv.from_planar, device, planar), images)


@pytest.mark.parametrize(("dtype", "count"), [("uint8", 3), ("uint16", 4), ("float32", 2)])
def test_merge(device, rng, dtype, count):
    planes = [noise(rng, (9, 71), dtype) for _ in range(count)]
    merged = fv.merge([fv.asarray(plane, device) for plane in planes])
    assert_same(merged.numpy(), cv2.merge(planes))


def test_merge_of_batches_lists_and_several_channels(rng):
    rgb, alpha = noise(rng, (2, 5, 9, 3)), noise(rng, (2, 5, 9, 1))
    rgba = np.concatenate([rgb, alpha], 3)
    assert_same(fv.merge((rgb, alpha)), rgba)
    assert_same(fv.fuse(lambda a, b: fv.merge([a, b]))(rgb, alpha), rgba)
    parts = [[batch[0], batch[1, :3]] for batch in (rgb, alpha, rgba)]
    assert_same(fv.merge(parts[:2]), parts[2])


@pytest.mark.parametrize(("direction", "code"), [("horizontal", 1), ("vertical", 0), ("both", -1)])
def test_flip(device, rng, direction, code):
    images = [noise(rng, shape) for shape in [(9, 171, 3), (1, 1, 3), (4, 64, 3)]]
    expected = [cv2.flip(image, code) for image in images]
    assert_same(run(fv.flip, device, images, direction), expected)
    tensor = fv.asarray(images[0].copy(), device)
    assert_same(fv.flip(tensor, direction, out=tensor).numpy(), expected[0])


@pytest.mark.parametrize("order", [(2, 1, 0, 3), (3, 3, 0), (1,)])
def test_swap_channels(device, rng, order):
    batch = noise(rng, (2, 9, 71, 4))
    assert_same(run(fv.swap_channels, device, batch, order), batch[..., order])


def test_swap_channels_in_place(device, rng):
    image = noise(rng, (9, 71, 4))
    tensor = fv.asarray(image.copy(), device)
    fv.swap_channels(tensor, (1, 2, 3, 0), out=tensor)
    assert_same(tensor.numpy(), image[..., (1, 2, 3, 0)])


RGB = np.zeros((5, 6, 3), np.uint8)


@pytest.mark.parametrize(
    ("function", "arguments", "advice"),
    [
        (fv.from_planar, [RGB], r"\(C, H, W\)"),
        (fv.merge, [[RGB, RGB]], "at most 4 channels"),
        (fv.merge, [[RGB, RGB[1:, :, 0]]], "one size and type"),
        (fv.merge, [[RGB[..., 0]] * 5], "1 to 4 images"),
        (fv.merge, [RGB], "tuple or list"),
        (fv.swap_channels, [RGB, (0, 1, 3)], "from 0 to 2"),
        (fv.swap_channels, [RGB, (0.5,)], "whole numbers"),
        (fv.flip, [RGB, "x"], "horizontal"),
    ],
)
def test_bad_calls_say_what_to_do(function, arguments, advice):
    with pytest.raises(fv.Error, match=advice):
        function(*arguments)


def test_two_views_of_one_tensor_keep_long_rows(rng):
    x = noise(rng, (20, 30, 3))
    job = fv.fuse(lambda x: fv.absdiff(x, x[0, 0]))
    assert "1 x 1 x 600" in str(job.plan(x))
    assert_same(job(x), np.uint8(abs(np.int16(x) - x[0, 0])))


@given(st.data())
def test_a_fused_reshape_of_any_view(data):
    x = np.arange(4 * 6 * 8, dtype=np.int32).reshape(4, 6, 8)
    cuts = st.sampled_from([slice(None), slice(1, 3), slice(None, None, 2), slice(None, None, -1)])
    view = x[data.draw(st.tuples(cuts, cuts, cuts))].transpose(data.draw(st.permutations(range(3))))
    first, last = data.draw(st.sampled_from([(1, 1), (2, 2), (1, 4), (4, 1), (len(view), 2)]))
    shape = (first, view.size // (first * last), last)
    assert_same(fv.fuse(lambda x: x.reshape(shape) + 1)(view), view.reshape(shape) + 1)
