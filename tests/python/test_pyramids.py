"""pyr_down, pyr_up and Pyramid, against OpenCV."""

import itertools

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run, to_device, to_host, unaligned

TYPES = ["uint8", "uint16", "int16", "float16", "float32"]
BORDERS = {
    "replicate": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT,
    "reflect101": cv2.BORDER_REFLECT_101,
    "wrap": cv2.BORDER_WRAP,
}
PAIRS = {"down": (fv.pyr_down, cv2.pyrDown), "up": (fv.pyr_up, cv2.pyrUp)}


def assert_opencv(actual, reference, image, **options):
    """Exact for integers. Floats differ by the order of their sums, and float16 by its rounding."""
    is_float = image.dtype.kind == "f"
    expected = reference(np.float32(image) if is_float else image, **options)
    expected = expected.reshape(*expected.shape[:2], *image.shape[2:])
    if not is_float:
        assert_same(actual, expected)
        return
    assert actual.dtype == image.dtype
    rounding = 2.0**-11 if image.dtype == np.float16 else 0
    np.testing.assert_allclose(actual, expected, rounding, 1e-6 * float(abs(image).max()))


@pytest.mark.parametrize("way", PAIRS)
def test_every_type(device, rng, way):
    ours, theirs = PAIRS[way]
    for (i, dtype), channels in itertools.product(enumerate(TYPES), (1, 2, 3, 4)):
        if device != "cpu" and (i + channels) % 4 != len(way) % 4 and dtype != "uint8":
            continue
        for shape in [(37, 96), (18, 160), (3, 32)]:
            image = noise(rng, (*shape, channels), dtype)
            actual = run(ours, device, image)
            assert_opencv(actual, theirs, image)
            assert_same(actual, ours(image))


@pytest.mark.parametrize("way", PAIRS)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_small_size(device, rng, way, channels):
    ours, theirs = PAIRS[way]
    # Views of one width keep their alignment, and so their kernel.
    for width in range(1 if device == "cpu" else 3, 70):
        image = noise(rng, (width % 13 + (1 if device == "cpu" else 3), width, channels))
        expected = ours(image)
        out = unaligned(np.zeros_like(expected), device, gap=81 - expected.shape[1] % 80)
        assert_opencv(
            ours(unaligned(image, device, gap=81 - width), out=out).numpy(), theirs, image
        )


def test_the_extremes_do_not_overflow(device):
    for (ours, _), level in itertools.product(PAIRS.values(), (0, 255)):
        assert (run(ours, device, np.full((20, 96), level, np.uint8)) == level).all()
    for (ours, _), level in itertools.product(PAIRS.values(), (-32768, 32767)):
        assert (ours(np.full((20, 96), level, np.int16)) == level).all()


@pytest.mark.parametrize("border", BORDERS)
def test_borders(device, rng, border):
    for shape in [(40, 96), (5, 32), (2, 64)]:
        image = noise(rng, shape)
        actual = run(fv.pyr_down, device, image, border=border)
        assert_opencv(actual, cv2.pyrDown, image, borderType=BORDERS[border])


def test_up_to_an_odd_size(device, rng):
    image = noise(rng, (21, 47, 3))
    assert_opencv(
        run(fv.pyr_up, device, image, width=93, height=41), cv2.pyrUp, image, dstsize=(93, 41)
    )


@pytest.mark.parametrize("way", PAIRS)
def test_batches_lists_and_views(device, rng, way):
    ours, theirs = PAIRS[way]
    batch = noise(rng, (3, 70, 96, 3))
    assert_same(run(ours, device, batch), np.stack([theirs(image) for image in batch]))
    images = [noise(rng, (*size, 3)) for size in [(40, 52), (131, 7), (1, 1), (9, 200)]]
    assert_same(run(ours, device, images), [theirs(image) for image in images])
    planar = fv.asarray(np.ascontiguousarray(batch[0].transpose(2, 0, 1)), device)
    assert_same(ours(planar.permute(1, 2, 0)[::-1]).numpy(), theirs(batch[0, ::-1]))
    for shape in ((600000, 1), (1, 600000)):
        line = noise(rng, shape)
        assert_same(run(ours, device, line), theirs(line))


def test_out_may_overlap(device, rng):
    image = noise(rng, (40, 96))
    x = fv.asarray(image.copy(), device)
    assert_same(fv.pyr_down(x, out=x[:20, :48]).numpy(), cv2.pyrDown(image))


@pytest.mark.parametrize("way", PAIRS)
def test_steps_fold_in_on_both_sides(device, rng, way):
    def prepare(frame):
        rgb = PAIRS[way][0](fv.convert_color(frame, "nv12", "rgb", matrix="bt709"))
        return fv.to_planar(fv.normalize(rgb, mean=120, std=58, dtype="float16"))

    frame = noise(rng, (60, 96))
    assert_same(run(fv.fuse(prepare), device, frame), prepare(frame))
    assert fv.fuse(prepare).plan(to_device(frame, device)).kernels == 1


def test_levels(device, rng):
    image = noise(rng, (75, 256))
    x = fv.asarray(image.copy(), device)
    pyramid, borrowing = fv.Pyramid(x, 10), fv.Pyramid(x, 3, copy=False)
    fv.bitwise_not(x, out=x)
    expected = list(itertools.accumulate(range(9), lambda a, _: cv2.pyrDown(a), initial=image))
    assert_same([level.numpy() for level in pyramid], expected)
    assert_same(to_host(borrowing.levels), [~image, *expected[1:3]])
    assert len(fv.Pyramid(x, 1)) == len(fv.Pyramid(x, 1, copy=False)) == 1
    plan = fv.fuse(lambda x: fv.Pyramid(x, 4, copy=False).levels[1:]).plan(x)
    assert (plan.kernels, plan.scratch_bytes) == (3, 0)


def block_means(image):
    height, width = image.shape[0] // 2, image.shape[1] // 2
    blocks = image[: 2 * height, : 2 * width].reshape(height, 2, width, 2, -1)
    return np.uint8((blocks.sum((1, 3)) + 2) // 4)


def test_mean_levels(device, rng):
    images = [noise(rng, (*size, 3)) for size in [(75, 101), (16, 64)]]
    pyramid = fv.Pyramid(to_device(images, device), 4, halving="mean")
    for level in pyramid.levels[1:]:
        images = [block_means(image) for image in images]
        assert_same(to_host(level), images)


def aligned_resize(image, width, height):
    for axis, count in enumerate((height, width)):
        length = image.shape[axis]
        wanted, known = np.linspace(0, length - 1, count), np.arange(length)
        image = np.apply_along_axis(lambda line: np.interp(wanted, known, line), axis, image)  # noqa: B023
    return image


def test_layers(device, rng):
    image = noise(rng, (80, 128, 3))
    pyramid = fv.Pyramid(to_device(image, device), 3)
    levels = to_host(pyramid.levels)
    for level in levels:
        assert_same(pyramid.layer(width=level.shape[1], height=len(level)).numpy(), level)
    for width, height, level in [(100, 70, 0), (60, 30, 1), (12, 41, 0), (8, 1, 2), (200, 90, 0)]:
        layer = pyramid.layer(width=width, height=height).numpy()
        np.testing.assert_allclose(layer, aligned_resize(levels[level], width, height), 0, 0.51)


def test_each_image_of_a_list_has_its_own_level(rng):
    images = [noise(rng, size) for size in [(80, 128), (20, 30), (1, 300)]]
    each = [fv.Pyramid(image, 3).layer(width=24, height=16) for image in images]
    assert_same(fv.Pyramid(images, 3).layer(width=24, height=16), np.stack(each)[..., None])


GRAY = np.zeros((4, 4), np.uint8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fv.pyr_down(GRAY, border="constant"), "must not be constant"),
        (lambda: fv.pyr_down(GRAY[:0]), "each side of x"),
        (lambda: fv.pyr_up(np.int32(GRAY)), "type of x"),
        (lambda: fv.pyr_up(GRAY, width=9), "width must be 8 or 7"),
        (lambda: fv.Pyramid(GRAY, 0), "levels must be 1 to 32"),
        (lambda: fv.Pyramid(GRAY, 2).layer(width=0, height=1), "width must be"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        call()
