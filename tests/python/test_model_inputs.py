"""center_crop, letterbox and crop_resize."""

import functools
import runpy
from pathlib import Path

import cv2
import foveal as fv
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import assert_same, noise, run, to_device, unaligned

EXAMPLES = Path(__file__).parents[2] / "examples"
sides = st.one_of(st.integers(1, 12), st.integers(1, 300))
SHAPES = [(30, 47), (47, 30), (64, 64), (9, 9), (2, 300), (404, 3), (128, 144)]


def middle(image, width, height):
    top, left = round((len(image) - height) / 2), round((image.shape[1] - width) / 2)
    return image[top : top + height, left : left + width]


def test_center_crop_rounds_as_torchvision(device, rng):
    images = [noise(rng, (6 + spare, 16 - spare, 3)) for spare in range(8)]
    wanted = np.stack([middle(image, 9, 6) for image in images])
    assert_same(run(fv.center_crop, device, images, width=9, height=6), wanted)
    assert_same(run(fv.center_crop, device, images[3], width=9, height=6), wanted[3])
    with pytest.raises(fv.InvalidArgument, match="10x6 from 9x13; resize or pad"):
        fv.center_crop(images, width=10, height=6)


def test_the_vit_example_gives_pillows_pixels_in_one_kernel(device, photos):
    example = runpy.run_path(str(EXAMPLES / "vit_input.py"))
    wanted = []
    for photo in photos:
        image = Image.fromarray(photo)
        size = [int(256 * length / min(image.size)) for length in image.size]
        pixels = middle(np.asarray(image.resize(size, Image.Resampling.BICUBIC)), 224, 224)
        wanted.append((pixels / 255 - example["MEAN"]) / example["STD"])
    assert example["prepare"].plan(photos).kernels == 1
    actual = run(example["prepare"], device, photos)
    # One level of a pixel would be 0.017.
    np.testing.assert_allclose(actual, np.stack(wanted).transpose(0, 3, 1, 2), 0, 1e-6)


def test_the_yolo_example_gives_opencvs_pixels(device, photos):
    prepare = runpy.run_path(str(EXAMPLES / "yolo_input.py"))["prepare"]
    boxed = np.stack([oracles.letterbox(photo, 640, 640) for photo in photos])
    wanted = (boxed[..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)).astype(np.float16)
    assert_same(run(prepare, device, photos)[0], wanted)


def letterboxed(image, device, width, height, **options):
    result = fv.letterbox(to_device(image, device), width=width, height=height, **options)
    return result.image.numpy(), result.transform.numpy()


@given(source=st.tuples(sides, sides), width=sides, height=sides, flags=st.integers(0, 3))
def test_letterbox_at_any_size(device, source, width, height, flags):
    image = noise(np.random.default_rng(width), (*source, 3))
    how = {"center": flags < 2, "enlarge": flags % 2 == 0}
    actual, transform = letterboxed(image, device, width, height, **how)
    assert_same(actual, oracles.letterbox(image, width, height, **how))
    rows, columns = np.nonzero(
        oracles.letterbox(np.zeros(source, np.uint8), width, height, **how) == 0
    )
    corners = [[columns[0], columns[-1] + 1], [rows[0], rows[-1] + 1], [1, 1]]
    np.testing.assert_allclose(transform @ corners, [[0, source[1]], [0, source[0]]], 0, 1e-2)


@pytest.mark.parametrize(
    ("interpolation", "antialias", "dtype", "channels"),
    [
        ("linear", False, "uint8", 3),
        ("nearest", False, "float32", 1),
        ("area", False, "uint8", 3),
        ("cubic", True, "uint8", 3),
    ],
)
def test_letterbox_of_a_list(device, rng, interpolation, antialias, dtype, channels):
    images = [noise(rng, (*shape, channels), dtype) for shape in SHAPES]
    oracle = oracles.pillow_resize if antialias else oracles.opencv_resize
    resize = functools.partial(oracle, interpolation=interpolation)
    value = (9, 200, 31, 7)[:channels]
    how = {"interpolation": interpolation, "antialias": antialias, "value": value}
    actual, transforms = letterboxed(images, device, 72, 64, **how)
    assert_same(actual, np.stack([oracles.letterbox(x, 72, 64, resize, value) for x in images]))
    assert_same(transforms, np.stack([fv.letterbox(x, width=72, height=64)[1] for x in images]))


@pytest.mark.parametrize("shape", [*SHAPES, (64, 72)])
def test_the_margins_of_rgba_are_not_weighed_by_alpha(rng, shape):
    image, value = noise(rng, (*shape, 4)), (9, 200, 31, 7)
    actual, _ = letterboxed(
        image, "cpu", 72, 64, interpolation="cubic", antialias=True, value=value
    )
    assert_same(actual, oracles.letterbox(image, 72, 64, oracles.pillow_resize, value))


def test_letterbox_of_a_batch_into_out(device, rng):
    batch = noise(rng, (3, 20, 40, 3))
    out = fv.empty((3, 32, 32, 3), "uint8", device), fv.empty((3, 2, 3), "float32", device)
    fv.letterbox(fv.asarray(batch, device), width=32, height=32, out=out)
    assert_same(out[0].numpy(), np.stack([oracles.letterbox(x, 32, 32) for x in batch]))
    assert out[1].numpy().tolist() == [[[1.25, 0, 0], [0, 1.25, -10]]] * 3


@pytest.mark.parametrize("source", ["nv12", "gray"])
def test_steps_fold_into_both_sides_of_a_letterbox(device, rng, source):
    def prepare(frames):
        rgb = fv.convert_color(frames, source, "rgb", matrix="bt709" if source == "nv12" else None)
        boxed = fv.letterbox(rgb, width=70, height=70, value=(1, 2, 1)).image
        part = fv.crop(boxed, 3, 9, width=64, height=56)
        return fv.to_planar(fv.normalize(part, scale=1 / 255, dtype="float16"))

    frames = noise(rng, (2, 81, 96, 1))
    assert fv.fuse(prepare).plan(frames).kernels == 1
    assert_same(run(fv.fuse(prepare), device, frames), prepare(frames))


def random_boxes(rng, count, height, width):
    corners = rng.uniform(-0.1, 1, (count, 2)) * (width, height)
    sizes = rng.uniform(0, 0.8, (count, 2)) ** 2 * (width, height)
    return np.c_[corners, corners + sizes].astype(np.float32)


@pytest.mark.parametrize("mode", ["linear", "linear_exact", "nearest", "nearest_exact"])
@given(source=st.tuples(sides, sides), width=st.integers(1, 150), height=st.integers(1, 40))
def test_crop_resize_at_any_size(device, mode, source, width, height):
    rng = np.random.default_rng(width)
    image, boxes = noise(rng, (*source, 3)), random_boxes(rng, 12, *source)
    how = {"width": width // 4 * 4 + 1, "height": height, "interpolation": mode}
    assert_same(
        run(fv.crop_resize, device, image, boxes, **how), oracles.crop_resize(image, boxes, **how)
    )


def test_boxes_that_are_not_finite_or_touch_no_pixel(device, rng):
    image = noise(rng, (20, 30, 3)) | 1
    empty = [[5, 5, 5, 9], [9, 9, 4, 12], [30, 0, 40, 9], [0, -9, 9, 0], [np.nan, 0, 9, 9]]
    whole = [[-np.inf, -1e30, np.inf, 6e9], [0, 0, 30, 20]]
    crops = run(fv.crop_resize, device, image, np.float32(empty + whole), width=9, height=7)
    assert not crops[:5].any()
    assert (crops[5:] == cv2.resize(image, (9, 7))).all()


@pytest.mark.parametrize("form", ["batch", "list", "list of parts"])
def test_crop_resize_of_several_images_with_counts(device, rng, form):
    images = noise(rng, (3, 40, 50, 3))
    if form != "batch":
        images = [
            image[: 40 - 7 * i, : 50 - 24 * i - i // 2].copy() for i, image in enumerate(images)
        ]
    boxes, counts = np.stack([random_boxes(rng, 5, 26, 9) for _ in images]), np.int32([5, 0, 3])
    wanted = np.stack(
        [oracles.crop_resize(*pair, 16, 8) for pair in zip(images, boxes, strict=True)]
    )
    wanted[np.arange(5) >= counts[:, None]] = 0
    if form == "list of parts":
        images = tuple(fv.asarray(image, device) for image in images)
    actual = run(fv.crop_resize, device, images, boxes, width=16, height=8, count=counts)
    assert_same(actual, wanted.reshape(15, 8, 16, 3))


def test_boxes_of_any_form(device, rng):
    image = noise(rng, (40, 50, 3))
    rows = np.int32([[3, 4, 20, 30, 77], [10, 0, 50, 9, 77]])
    wanted = oracles.crop_resize(image, rows[:, :4], 9, 7)
    on_device = unaligned(image, device)
    views = [fv.asarray(rows.astype(dtype), device)[:, :4] for dtype in ("int32", "float32")]
    for boxes in (*views, rows[:, :4].tolist()):
        assert_same(fv.crop_resize(on_device, boxes, width=9, height=7).numpy(), wanted)
    wanted[1] = 0
    for count in (1, fv.asarray(np.int64([1]), device), fv.asarray(np.array(1, np.int32), device)):
        assert_same(
            fv.crop_resize(on_device, views[1], width=9, height=7, count=count).numpy(), wanted
        )
    assert fv.crop_resize(on_device, views[1][:0], width=9, height=7).shape == (0, 7, 9, 3)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_crops_of_wider_types_are_those_of_resize(device, rng, dtype):
    image = noise(rng, (40, 50), dtype)
    boxes = np.float32([[3, 4, 20, 30], [0, 5, 1, 9], [49, 39, 50, 40]])
    wanted = [fv.resize(image[t:b, l:r], width=9, height=7) for l, t, r, b in boxes.astype(int)]  # noqa: E741
    assert_same(
        run(fv.crop_resize, device, image, boxes, width=9, height=7), np.stack(wanted)[..., None]
    )


def test_a_bound_crop_resize_is_one_kernel_and_sees_new_boxes(device, rng):
    def crops(frame, boxes, count):
        rgb = fv.convert_color(frame, "nv12", "rgb", matrix="bt601")
        small = fv.crop_resize(rgb, boxes, width=16, height=24, count=count)
        return fv.to_planar(fv.normalize(small, mean=(1, 2, 3), std=58))

    frame, boxes, count = noise(rng, (90, 80)), random_boxes(rng, 9, 60, 80), np.int32([7])
    arguments = [fv.asarray(x, device) for x in (frame, boxes * 0, count * 0)]
    assert fv.fuse(crops).plan(*arguments).kernels == 1
    bound = fv.fuse(crops).bind(*arguments)
    arguments[1][:], arguments[2][:] = fv.asarray(boxes, device), fv.asarray(count, device)
    wanted = oracles.crop_resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), boxes, 16, 24)
    wanted[7:] = 0
    assert_same(bound.run().numpy(), oracles.normalize(wanted, (1, 2, 3), 58).transpose(0, 3, 1, 2))


def test_a_part_of_the_crops_inside_a_fused_function(device, rng):
    def part(image, boxes):
        return fv.crop_resize(image, boxes, width=9, height=7)[2:5, 1:]

    image, boxes = noise(rng, (40, 50, 3)), random_boxes(rng, 6, 40, 50)
    assert_same(run(fv.fuse(part), device, image, boxes), part(image, boxes))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((5, 4), {}, r"boxes must be \(2, K, 4\)"),
        ((2, 5, 5), {}, "got shape"),
        ((2, 40000, 4), {}, "at most 65535 boxes"),
        ((2, 5, 4), {"count": [1, 2, 3]}, "one for each of 2 images"),
        ((2, 5, 4), {"count": -1}, "count must be a whole number"),
        ((2, 5, 4), {"interpolation": "area"}, "must be nearest, nearest_exact, linear"),
    ],
)
def test_wrong_boxes_are_refused(shape, options, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        fv.crop_resize(
            np.zeros((2, 9, 9, 3), np.uint8),
            np.zeros(shape, np.float32),
            width=4,
            height=4,
            **options,
        )
