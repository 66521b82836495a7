import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import OPENCV_MODES, PILLOW_MODES, normalize, opencv_resize, pillow_resize
from support import assert_same, noise, run, run_python, unaligned

OPENCV = [(name, False) for name in OPENCV_MODES]
PILLOW = [(name, True) for name in PILLOW_MODES]
NEAREST, LINEAR, AREA = ("nearest", False), ("linear", False), ("area", False)
CUBIC, BICUBIC, LANCZOS = ("cubic", False), ("cubic", True), ("lanczos", True)
#: One for each kernel.
KINDS = [NEAREST, LINEAR, CUBIC, BICUBIC]
sides = st.one_of(st.integers(1, 12), st.integers(1, 400))


def expected(image, width, height, interpolation, antialias):
    return (pillow_resize if antialias else opencv_resize)(image, width, height, interpolation)


def resized(image, device, width, height, interpolation="linear", antialias=False):
    options = {"interpolation": interpolation, "antialias": antialias}
    return run(fv.resize, device, image, width=width, height=height, **options)


def bound(image, width, height, interpolation, antialias):
    """How far the manual lets a result be from its oracle."""
    if antialias or interpolation.startswith("nearest"):
        return 0
    if image.dtype.kind == "f":
        return (2e-6 if interpolation in ("cubic", "lanczos") else 1e-6) * np.abs(image).max()
    if interpolation == "area" and width <= image.shape[1] and height <= image.shape[0]:
        cell = image.shape[0] * image.shape[1] / (width * height)
        return int(cell * np.iinfo(image.dtype).max > 2**24)
    return int(image.dtype != np.uint8 or interpolation in ("cubic", "lanczos"))


def assert_resized(actual, image, *how):
    wanted = expected(image, *how)
    if limit := bound(image, *how):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        assert np.abs(actual - wanted.astype(np.float64)).max() <= limit
        wanted = resized(image, "cpu", *how)
    assert_same(actual, wanted)


def check(image, device, *how):
    assert_resized(resized(image, device, *how), image, *how)


def check_each(images, device, *how):
    for actual, image in zip(resized(images, device, *how), images, strict=True):
        assert_resized(actual, image, *how)


def check_noise(device, dtype, channels, source, width, height, mode):
    image = noise(np.random.default_rng(width), (*source, channels), dtype)
    if mode[1] and dtype == "uint16":
        image = image // 3 + 21845  # Pillow wraps the low byte where a curve overshoots
    check(image, device, width, height, *mode)


@pytest.mark.parametrize("mode", OPENCV + PILLOW)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@given(channels=st.integers(1, 4), source=st.tuples(sides, sides), width=sides, height=sides)
def test_every_type_at_any_size(mode, dtype, channels, source, width, height):
    if mode[1] and dtype == "int16":
        # Pillow has no such images, but a shift by a whole number changes no rounding.
        image = noise(np.random.default_rng(width), (*source, channels), dtype) // 3
        wanted = pillow_resize((image + np.int32(32768)).astype(np.uint16), width, height, mode[0])
        actual = resized(image, "cpu", width, height, *mode)
        assert np.abs(actual - (wanted - np.int32(32768))).max() <= 1
    else:
        check_noise("cpu", dtype, channels, source, width, height, mode)


@pytest.mark.parametrize("mode", OPENCV + PILLOW)
@given(source=st.tuples(sides, sides), width=sides, height=sides)
def test_gpus_at_any_size(gpu, mode, source, width, height):
    check_noise(gpu, "uint8", 3, source, width, height, mode)


@pytest.mark.parametrize(
    ("mode", "dtype", "channels", "size"),
    [
        (LINEAR, "uint8", 1, (133, 51)),
        (AREA, "uint8", 1, (19, 13)),
        (BICUBIC, "uint8", 2, (33, 13)),
        (("linear_exact", False), "uint8", 4, (301, 99)),
        (BICUBIC, "uint8", 4, (33, 13)),
        (("linear_exact", False), "uint16", 3, (133, 51)),
        (CUBIC, "uint16", 3, (133, 51)),
        (LANCZOS, "uint16", 3, (301, 99)),
        (LANCZOS, "uint16", 1, (9, 13)),
        (NEAREST, "int16", 1, (133, 51)),
        (LINEAR, "float32", 4, (133, 51)),
        (("lanczos", False), "float32", 4, (133, 51)),
        (BICUBIC, "float32", 3, (133, 13)),
    ],
)
def test_gpus_with_other_types(gpu, mode, dtype, channels, size):
    check_noise(gpu, dtype, channels, (77, 203), *size, mode)


@pytest.mark.parametrize("mode", [NEAREST, LINEAR, ("linear_exact", False)])
def test_gray_bytes_whose_taps_lie_close(device, rng, mode):
    for width in [7, 8, 9, 11, 200, 333]:
        for target in {width // 2 - 1, width // 2 + 1, width * 2 // 3, width - 1, 3 * width + 1}:
            check(noise(rng, (37, width)), device, target, int(rng.integers(1, 80)), *mode)
    check_each(
        [noise(rng, size) for size in [(9, 8, 1), (70, 230, 1), (33, 131, 1)]],
        device,
        131,
        41,
        *mode,
    )


@pytest.mark.parametrize("mode", [LINEAR, AREA, CUBIC, BICUBIC])
@pytest.mark.parametrize("size", [(224, 224), (1001, 333)])
def test_photos(device, photos, mode, size):
    for photo in photos[:3]:
        check(photo, device, *size, *mode)
    if mode in (LINEAR, BICUBIC):
        check_each(photos, device, *size, *mode)


@pytest.mark.parametrize("mode", [LINEAR, AREA])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_halving_is_opencvs_area(device, rng, mode, channels):
    check(noise(rng, (62, 94, channels)), device, 47, 31, *mode)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(100, 20), (133, 30), (23, 5), (301, 77)])
def test_packed_and_planar_pixels_give_the_same_bits(rng, dtype, channels, size):
    image = noise(rng, (40, 200, channels), dtype)
    for mode in OPENCV:
        mirrored = image[:, ::-1].copy()[:, ::-1]
        assert_same(
            resized(image, "cpu", *size, *mode),
            fv.resize(mirrored, width=size[0], height=size[1], interpolation=mode[0]),
        )


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("width", [3100, 1500, 700, 300])
def test_wide_packed_rows_give_the_same_bits(rng, dtype, channels, width):
    image = noise(rng, (11, 1400, channels), dtype)
    if dtype.startswith("float"):
        image[::5, ::37], image[1:, 200:300] = np.inf, -0.0
    mirrored = image[:, ::-1].copy()[:, ::-1]
    for mode in OPENCV_MODES:
        packed, planar = (
            fv.resize(x, width=width, height=7, interpolation=mode) for x in (image, mirrored)
        )
        assert_same(packed, planar)


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("int16", 1)])
@pytest.mark.parametrize("ratios", [(2, 2), (4, 4), (3, 1), (20, 20), (49, 2), (1, 1)])
def test_area_at_whole_ratios(device, rng, dtype, channels, ratios):
    image = noise(rng, (9 * ratios[1], 37 * ratios[0], channels), dtype)
    check(image, device, 37, 9, *AREA)


@pytest.mark.parametrize("mode", [AREA, CUBIC, *PILLOW])
@pytest.mark.parametrize("size", [(65, 37), (21, 13), (5, 400), (1, 1)])
def test_shrinking_far(device, rng, mode, size):
    check(noise(rng, (750, 1310, 3)), device, *size, *mode)


@pytest.mark.parametrize(
    ("mode", "dtype", "channels"),
    [(AREA, "uint8", 3), (AREA, "float32", 1), (BICUBIC, "uint16", 1)],
)
def test_very_long_windows(device, rng, mode, dtype, channels):
    batch = noise(rng, (2, 1201, 701, channels), dtype)
    for size in [(3, 7), (2, 1201), (333, 2), (5, 50)]:
        check_each(batch, device, *size, *mode)


def test_very_long_windows_in_a_list_with_margins(device, rng):
    images = [noise(rng, (*shape, 3)) for shape in [(700, 1310), (90, 17), (9, 9), (333, 500)]]
    how = {"width": 7, "height": 6, "interpolation": "area"}
    boxed = fv.letterbox(fv.asarray(images, device), **how).image
    assert_same(boxed.numpy(), np.stack([fv.letterbox(image, **how).image for image in images]))


@pytest.mark.parametrize(
    "lengths", [(2, 7), (10, 15), (14, 49), (3840, 1792), (6000, 2100), (600, 44100), (98000, 2450)]
)
def test_nearest_exact_where_centres_fall_on_edges(device, lengths):
    row = np.arange(lengths[0], dtype=np.float32)[None]
    check(row, device, lengths[1], 1, "nearest_exact", False)


@pytest.mark.parametrize("mode", KINDS)
def test_unaligned_and_planar_views(device, rng, mode):
    image = noise(rng, (61, 203, 3))
    planar = fv.asarray(image.transpose(2, 0, 1).copy(), device).permute(1, 2, 0)
    flipped = fv.asarray(image[::-1, ::-1, ::-1].copy(), device)[::-1, ::-1, ::-1]
    upended = fv.asarray(image[::-1].copy(), device)[::-1]
    for view in (unaligned(image, device), planar, flipped, upended):
        assert_resized(resized(view, device, 77, 45, *mode), image, 77, 45, *mode)


@pytest.mark.parametrize("mode", KINDS)
def test_batches(device, rng, mode):
    batch = noise(rng, (5, 48, 64, 3))
    check_each(batch, device, 41, 56, *mode)
    assert resized(batch[:0], device, 40, 56, *mode).shape == (0, 56, 40, 3)


@pytest.mark.parametrize(("mode", "width"), [(LINEAR, 21), (LINEAR, 43), (AREA, 19), (AREA, 63)])
def test_a_long_batch_of_narrow_results(device, rng, mode, width):
    check_each(noise(rng, (33, 61, 67, 3)), device, width, 29, *mode)


@pytest.mark.parametrize(("mode", "channels"), [(LINEAR, 2), (AREA, 3), (BICUBIC, 3)])
def test_a_list_whose_images_fall_under_different_rules(device, rng, mode, channels):
    # Halved, unchanged, ordinary, taller than 100 widths, shrunk very far, and one pixel.
    shapes = [(12, 18), (6, 9), (31, 45), (404, 3), (9, 700), (300, 20), (1, 1)]
    check_each([noise(rng, (*shape, channels)) for shape in shapes], device, 9, 6, *mode)


@pytest.mark.parametrize(("mode", "as_list"), [(LINEAR, False), (AREA, True), (BICUBIC, True)])
def test_a_size_for_each_image(device, rng, mode, as_list):
    widths, heights = rng.integers(1, 90, (2, 11))
    batch = noise(rng, (11, 40, 50, 3))
    images = [image[i:, 2 * i :].copy() for i, image in enumerate(batch)] if as_list else batch
    for rows in (heights.tolist(), 17):
        how = {"width": widths, "height": rows, "interpolation": mode[0], "antialias": mode[1]}
        results = fv.resize(fv.asarray(images, device), **how)
        for i, result in enumerate(results):
            size = widths[i], np.broadcast_to(rows, 11)[i]
            assert_resized(result.numpy(), images[i], *size, *mode)


def test_a_list_of_rgba_keeps_an_image_that_has_the_size(rng):
    check_each(
        [noise(rng, (*shape, 4)) for shape in [(6, 9), (31, 45), (404, 3)]], "cpu", 9, 6, *BICUBIC
    )


def test_short_side(device, rng):
    images = [noise(rng, shape) for shape in [(30, 47), (47, 30), (9, 9), (3, 100)]]
    sizes = [(31, 20), (20, 31), (20, 20), (666, 20)]
    wanted = [opencv_resize(image, *size) for image, size in zip(images, sizes, strict=True)]
    assert_same(run(fv.resize, device, images, short_side=20), wanted)
    assert_same(run(fv.resize, device, images[:1], short_side=20), wanted[:1])
    assert_same(run(fv.resize, device, images[0], short_side=20), wanted[0])
    assert fv.resize(np.zeros((2, 30, 47, 3), np.uint8), short_side=20).shape == (2, 20, 31, 3)


@pytest.mark.parametrize("mode", KINDS)
def test_a_video_frame_is_prepared_in_one_kernel(device, rng, mode):
    def prepare(frames):
        rgb = fv.convert_color(frames, "nv12", "rgb", matrix="bt601")
        part = fv.crop(rgb, 3, 5, width=201, height=110)
        small = fv.resize(part, width=132, height=70, interpolation=mode[0], antialias=mode[1])
        return fv.to_planar(fv.normalize(small, mean=(1, 2, 3), std=(4, 5, 6), dtype="float16"))

    frames = noise(rng, (2, 180, 212, 1))
    assert fv.fuse(prepare).plan(frames).kernels == 1
    assert_same(run(fv.fuse(prepare), device, frames), prepare(frames))


def test_a_list_of_stacked_i420_frames(device, rng):
    @fv.fuse
    def prepare(frames):
        return fv.resize(fv.convert_color(frames, "i420", "rgb", matrix="bt601"), width=9, height=7)

    frames = [noise(rng, shape) for shape in [(18, 20), (9, 34), (45, 2)]]
    wanted = np.stack(
        [opencv_resize(cv2.cvtColor(x, cv2.COLOR_YUV2RGB_I420), 9, 7) for x in frames]
    )
    assert prepare.plan(frames).kernels == 1
    assert_same(run(prepare, device, frames), wanted)
    assert_same(prepare([unaligned(frame, device) for frame in frames]).numpy(), wanted)
    assert_same(prepare(frames[:1]), wanted[:1])


def test_a_mean_and_scale_for_each_image_of_a_list(device, rng):
    @fv.fuse
    def prepare(images, mean, scale):
        return fv.normalize(fv.resize(images, width=20, height=12), mean=mean, scale=scale)

    images = [noise(rng, (*shape, 3)) for shape in [(30, 47), (5, 31), (64, 3)]]
    mean, scale = noise(rng, (3, 1, 1, 3), "float32"), noise(rng, (3, 1, 1, 1), "float32")
    small = np.stack([opencv_resize(image, 20, 12) for image in images])
    assert prepare.plan(images, mean, scale).kernels == 1
    assert_same(run(prepare, device, images, mean, scale), normalize(small, mean, scale=scale))
    wanted = [normalize(image, mean[i], scale=scale[i]) for i, image in enumerate(images)]
    assert_same(run(fv.normalize, device, images, mean=mean, scale=scale), wanted)
    assert_same(run(fv.normalize, device, images, mean=mean[:, 0, 0], scale=scale), wanted)
    assert_same(fv.normalize(small, std=mean[:, 0, 0]), fv.normalize(small, std=mean))
    with pytest.raises(fv.InvalidArgument, match="for each image or for each column"):
        fv.normalize(small[:, :, :3], mean=mean[:, 0, 0])


@pytest.mark.parametrize("mode", [LINEAR, CUBIC])
def test_float16_rounds_the_float32_result(device, rng, mode):
    image = noise(rng, (33, 47, 3), "float16")
    wanted = resized(image.astype(np.float32), "cpu", 20, 50, *mode).astype(np.float16)
    assert_same(resized(image, device, 20, 50, *mode), wanted)


def test_float16_rounds_after_each_of_pillows_passes(device, rng):
    image = noise(rng, (33, 47), "float16")
    across = pillow_resize(image.astype(np.float32), 20, 33).astype(np.float16)
    wanted = pillow_resize(across.astype(np.float32), 20, 50).astype(np.float16)
    assert_same(resized(image, device, 20, 50, *BICUBIC), wanted)


@pytest.mark.parametrize("mode", [AREA, BICUBIC])
def test_a_nan_stays_inside_its_window(device, mode):
    image = np.ones((50, 50), np.float32)
    image[21, 28] = np.nan
    actual, wanted = resized(image, device, 15, 15, *mode), expected(image, 15, 15, *mode)
    assert_same(np.isnan(actual), np.isnan(wanted))


def test_an_overshoot_saturates(device):
    edge = np.uint16([[0, 0, 0, 65535, 65535, 65535]])
    row = resized(edge, device, 24, 1, *BICUBIC)[0]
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


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [(CUBIC, [-10.546875, 26.171875, 87.890625]), (BICUBIC, [-6.87023, 22.65625, 86.71875])],
)
def test_cubic_constants(device, mode, wanted):
    row = resized(np.float32([[0, 0, 100, 0, 0]]), device, 10, 1, *mode)[0]
    assert row[2:5] == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("mode", [*KINDS, AREA])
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
    check(noise(rng, (*shape, 3)), device, *size, *mode)


def test_a_batch_past_the_grid_limit(device, rng):
    batch = noise(rng, (70000, 2, 2, 1))
    assert_same(resized(batch, device, 4, 4, "nearest"), batch.repeat(2, 1).repeat(2, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": [4, 5, 6], "height": 4}, "one for each of 2 images, got shape"),
        ({"width": [[4, 5]], "height": 4}, "one for each of 2 images, got shape"),
        ({"width": [4, 0], "height": 4}, "width must be 1 to"),
        ({"width": 4, "height": float("nan")}, "height must be a whole number"),
        ({"width": 4, "short_side": 4}, "not both"),
        ({"short_side": 2**24}, "longer than"),
    ],
)
def test_wrong_sizes_are_refused(options, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        fv.resize(np.zeros((2, 5, 9, 3), np.uint8), **options)


def test_devices_without_float64_take_tables_from_the_host(gpu):
    if not gpu.startswith("opencl"):
        pytest.skip("every CUDA device has float64")
    code = f"""
import numpy as np, foveal as fv
images = [np.random.default_rng(1).integers(0, 256, (h, 90, 3), np.uint8) for h in (50, 70)]
for mode, antialias in [("linear", False), ("area", False), ("lanczos", True)]:
    how = dict(width=31, height=23, interpolation=mode, antialias=antialias)
    assert (fv.resize(fv.asarray(images, "{gpu}"), **how).numpy() == fv.resize(images, **how)).all()
try:
    fv.resize(fv.empty((9, 9), "float32", "{gpu}"), width=4, height=4, antialias=True)
except fv.DeviceUnavailable as error:
    print(error)
"""
    assert "has no float64" in run_python(code, FOVEAL_NO_FLOAT64=1)
