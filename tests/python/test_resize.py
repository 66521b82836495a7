import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import opencv_resize, pillow_resize
from support import assert_same, noise, run, run_python, unaligned

MODES = [("nearest", False), ("linear", False), ("linear", True), ("cubic", True)]
sides = st.one_of(st.integers(1, 12), st.integers(1, 400))


def expected(image, width, height, interpolation, antialias):
    return (pillow_resize if antialias else opencv_resize)(image, width, height, interpolation)


def resized(image, device, width, height, interpolation="linear", antialias=False):
    options = {"interpolation": interpolation, "antialias": antialias}
    return run(fv.resize, device, image, width=width, height=height, **options)


def check(image, device, *how):
    assert_same(resized(image, device, *how), expected(image, *how))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
@given(source=st.tuples(sides, sides), width=sides, height=sides)
def test_bytes_at_any_size(device, mode, channels, source, width, height):
    check(noise(np.random.default_rng(width), source + channels), device, width, height, *mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [(224, 224), (640, 640), (1001, 333)])
def test_photos(device, photos, mode, size):
    for photo in photos:
        check(photo, device, *size, *mode)
    together = resized(photos, device, *size, *mode)
    assert_same(together, np.stack([expected(photo, *size, *mode) for photo in photos]))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_halving_is_opencvs_area(device, rng, channels):
    check(noise(rng, (62, 94, channels)), device, 47, 31, "linear", False)


@pytest.mark.parametrize("mode", MODES)
def test_unaligned_and_planar_views(device, rng, mode):
    image = noise(rng, (61, 203, 3))
    wanted = expected(image, 77, 45, *mode)
    assert_same(resized(unaligned(image, device), device, 77, 45, *mode), wanted)
    planar = fv.asarray(image.transpose(2, 0, 1).copy(), device).permute(1, 2, 0)
    assert_same(resized(planar, device, 77, 45, *mode), wanted)
    flipped = fv.asarray(image[::-1, ::-1, ::-1].copy(), device)[::-1, ::-1, ::-1]
    assert_same(resized(flipped, device, 77, 45, *mode), wanted)


@pytest.mark.parametrize("mode", MODES)
def test_batches(device, rng, mode):
    batch = noise(rng, (5, 48, 64, 3))
    wanted = np.stack([expected(image, 40, 56, *mode) for image in batch])
    assert_same(resized(batch, device, 40, 56, *mode), wanted)
    assert resized(batch[:0], device, 40, 56, *mode).shape == (0, 56, 40, 3)


@pytest.mark.parametrize(("mode", "channels"), [(MODES[1], 2), (MODES[3], 4), (MODES[3], 1)])
def test_a_list_whose_images_fall_under_different_rules(device, rng, mode, channels):
    # Halved, unchanged, ordinary, taller than 100 widths, shrunk very far, and one pixel.
    shapes = [(12, 16), (6, 8), (31, 45), (404, 3), (9, 700), (1, 1)]
    images = [noise(rng, (*shape, channels)) for shape in shapes]
    wanted = np.stack([expected(image, 8, 6, *mode) for image in images])
    assert_same(resized(images, device, 8, 6, *mode), wanted)


@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 3), ("int16", 1), ("float32", 4)])
@given(source=st.tuples(sides, sides), width=sides, height=sides)
def test_wider_types_with_opencv(device, dtype, channels, source, width, height):
    image = noise(np.random.default_rng(width), (*source, channels), dtype)
    check(image, device, width, height, "nearest", False)
    actual = resized(image, device, width, height)
    assert_same(actual, resized(image, "cpu", width, height))
    bound = 1e-6 * np.abs(image).max() if dtype == "float32" else 1
    assert np.abs(actual - opencv_resize(image, width, height).astype(np.float64)).max() <= bound


@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 1), ("float32", 3)])
@given(source=st.tuples(sides, sides), width=sides, height=sides, mode=st.sampled_from(MODES[2:]))
def test_wider_types_with_pillow(device, dtype, channels, source, width, height, mode):
    image = noise(np.random.default_rng(width), (*source, channels), dtype)
    if dtype == "uint16":
        image = image // 2 + 16384  # Pillow wraps the low byte where a cubic overshoots
    check(image, device, width, height, *mode)


def test_float16_rounds_the_float32_result(device, rng):
    image = noise(rng, (33, 47, 3), "float16")
    wanted = resized(image.astype(np.float32), "cpu", 20, 50).astype(np.float16)
    assert_same(resized(image, device, 20, 50), wanted)


def test_an_overshoot_saturates(device):
    edge = np.uint16([[0, 0, 0, 65535, 65535, 65535]])
    row = resized(edge, device, 24, 1, "cubic", True)[0]
    assert (row[:9] == 0).all() and (row[15:] == 65535).all()


@pytest.mark.parametrize(
    ("row", "width", "antialias", "wanted"),
    [
        ([0, 100], 4, False, [0, 25, 75, 100]),
        ([0, 40, 80, 120], 2, False, [20, 100]),
        ([0, 0, 0, 255, 0, 0, 0, 0], 2, True, [46, 27]),
        ([0, 0, 0, 255, 0, 0, 0, 0], 2, False, [0, 0]),
    ],
)
def test_sample_positions(device, row, width, antialias, wanted):
    assert resized(np.uint8([row]), device, width, 1, "linear", antialias)[0].tolist() == wanted


def test_pillows_cubic_constant(device):
    row = resized(np.float32([[0, 0, 100, 0, 0]]), device, 10, 1, "cubic", True)[0]
    assert row[2:5] == pytest.approx([-6.87023, 22.65625, 86.71875], abs=1e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((600000, 1), (1, 250001)),
        ((1, 600000), (250001, 1)),
        ((3, 2), (2, 600000)),
        ((2, 70000), (3, 2)),
    ],
)
def test_extreme_shapes(device, rng, mode, shape, size):
    check(noise(rng, shape), device, *size, *mode)


def test_a_batch_past_the_grid_limit(device, rng):
    batch = noise(rng, (70000, 2, 2, 1))
    assert_same(resized(batch, device, 4, 4, "nearest"), batch.repeat(2, 1).repeat(2, 2))


def test_devices_without_float64_take_tables_from_the_host(gpu):
    if not gpu.startswith("opencl"):
        pytest.skip("every CUDA device has float64")
    code = f"""
import numpy as np, foveal as fv
images = [np.random.default_rng(1).integers(0, 256, (h, 90, 3), np.uint8) for h in (50, 70)]
for how in [{{}}, {{"interpolation": "cubic", "antialias": True}}]:
    actual = fv.resize(fv.asarray(images, "{gpu}"), width=31, height=23, **how).numpy()
    assert (actual == fv.resize(images, width=31, height=23, **how)).all()
try:
    fv.resize(fv.empty((9, 9), "float32", "{gpu}"), width=4, height=4, antialias=True)
except fv.DeviceUnavailable as error:
    print(error)
"""
    assert "has no float64" in run_python(code, FOVEAL_NO_FLOAT64=1)
