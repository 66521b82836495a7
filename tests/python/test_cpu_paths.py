"""The CPU's ways for large, packed or ordinary inputs give what its plain ways do."""

import functools
import itertools

import cv2
import foveal as fv
import numpy as np
import pytest
from support import BORDERS, assert_same, noise

#: With its result, an image of this size is stored around the caches.
LARGE_BYTES = 11 << 20


def shifted(shape, dtype, offset):
    """An array that starts `offset` elements after a cache line, and the memory around it."""
    size = np.dtype(dtype).itemsize
    memory = np.full(np.prod(shape) + 256, 7, dtype)
    first = 64 + -memory.ctypes.data % 64 // size + offset
    return memory[first : first + np.prod(shape)].reshape(shape), memory


def check_everywhere(job, x, wanted):
    for offset in (0, 1, 22):
        out, memory = shifted(wanted.shape, wanted.dtype, offset)
        job(x, out=out)
        assert np.array_equal(out, wanted)
        out[...] = 7
        assert (memory == 7).all()


MOVES = {
    "flip": (lambda x: fv.flip(x, "horizontal"), lambda x: x[:, ::-1]),
    "transpose": (fv.transpose, lambda x: x.swapaxes(0, 1)),
    "transpose_computed": (lambda x: fv.transpose(~x), lambda x: ~x.swapaxes(0, 1)),
    "to_planar": (fv.to_planar, lambda x: x.transpose(2, 0, 1)),
    "swap_and_invert": (lambda x: ~x[:, :, ::-1], lambda x: ~x[:, :, ::-1]),
}


@pytest.mark.parametrize(
    ("channels", "dtype"), [(1, "uint8"), (3, "uint8"), (4, "uint8"), (3, "uint16"), (2, "int32")]
)
@pytest.mark.parametrize("name", MOVES)
def test_large_moves(rng, name, channels, dtype):
    job, oracle = MOVES[name]
    height = LARGE_BYTES // (2051 * channels * np.dtype(dtype).itemsize) | 1
    x = noise(rng, (height, 2051, channels), dtype)
    check_everywhere(fv.fuse(job), x, oracle(x))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("order", [(0, 1), (0, 1, 2), (2, 0, 1), (1, 1, 0), (3, 2, 1, 0)])
def test_channels_parted_and_joined(rng, order, dtype):
    """Large planes go around the caches only where they all start on a cache line."""
    pixels = LARGE_BYTES // (len(order) * np.dtype(dtype).itemsize)
    part = fv.fuse(lambda x: fv.to_planar(fv.swap_channels(x, order)))
    join = fv.fuse(lambda planes: fv.merge([planes[c] for c in order]))
    for size in (1, 63), (1, 64), (3, 131), (pixels // 2048, 2048), (pixels // 2051 | 1, 2051):
        x = noise(rng, (*size, len(order)), dtype)
        wanted = x[..., list(order)]
        check_everywhere(part, x, wanted.transpose(2, 0, 1))
        check_everywhere(join, x.transpose(2, 0, 1).copy(), wanted)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize(
    ("source", "target", "channels"),
    [("rgb", "bgr", 3), ("rgb", "bgra", 3), ("bgra", "rgb", 4), ("gray", "rgba", 1)],
)
def test_channel_shuffles(rng, source, target, channels, dtype):
    code = getattr(cv2, f"COLOR_{source.upper()}2{target.upper()}")
    job = fv.fuse(lambda x: fv.convert_color(x, source, target))
    large = (LARGE_BYTES // (3 * np.dtype(dtype).itemsize * 1501), 1501)
    for size in [*((3, width) for width in range(1, 90)), large]:
        x = noise(rng, (size[0], size[1] + 1, channels), dtype)[:, 1:]
        check_everywhere(job, x, cv2.cvtColor(x, code))


@pytest.mark.parametrize("width", [1, 5, 6, 300, 5000])
def test_channels_swapped_in_place(rng, width):
    x = noise(rng, (3, width, 3))
    wanted = x[..., ::-1].copy()
    assert_same(fv.swap_channels(x, (2, 1, 0), out=x), wanted)


def test_large_video_frames(rng):
    x = noise(rng, (1500, 3302, 3))
    frame = cv2.cvtColor(x, cv2.COLOR_RGB2YUV_I420)
    check_everywhere(
        fv.fuse(lambda x: fv.convert_color(x, "rgb", "i420", matrix="bt601")), x, frame
    )
    # With an odd pitch, u and v are read apart.
    pitched = np.pad(frame, ((0, 0), (0, 1)))[:, :-1]
    job = fv.fuse(lambda x: fv.convert_color(x, "nv12", "rgb", matrix="bt601"))
    check_everywhere(job, pitched, cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12))


@pytest.mark.parametrize("shape", [(1700, 3301, 1), (700, 3101, 3), (3, 32768, 1), (3, 33100, 1)])
def test_integrals_of_bytes(rng, shape):
    x = noise(rng, shape) if shape[0] > 3 else np.full(shape, 255, np.uint8)
    sums, squares = (part.reshape(*part.shape[:2], -1) for part in cv2.integral2(x))
    check_everywhere(fv.integral, x, sums)
    check_everywhere(fv.sqr_integral, x, squares)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("offset", [0, 1, 63])
def test_reductions_over_joined_rows(rng, channels, offset):
    x, _ = shifted((331, 421, channels), "uint8", offset)
    for values in (255, noise(rng, x.shape) // 2 + 9, noise(rng, x.shape) & 0x81):
        x[...] = values
        assert np.array_equal(fv.sum(x), x.sum((0, 1)))
        assert np.array_equal(fv.count_nonzero(x), np.count_nonzero(x, (0, 1)))
        assert np.array_equal(fv.min_max(x), [x.min((0, 1)), x.max((0, 1))])
        np.testing.assert_allclose(fv.mean_stddev(x)[1], x.std((0, 1)), 1e-12)


@pytest.mark.parametrize("function", [fv.exp, fv.log])
def test_special_values_do_not_change_their_neighbours(function):
    x = np.arange(0, 1 << 32, 4099).astype(np.uint32).view(np.float32)
    beside_nan = np.stack([x, np.full_like(x, np.nan)], 1).ravel()
    assert_same(function(beside_nan)[::2], function(x))


NARROW_FILTERS = {
    "erode": lambda x, **how: fv.erode(x, 15, **how),
    "tophat": lambda x, **how: fv.morphology(x, "tophat", 5, **how),
    "box": lambda x, **how: fv.box_blur(x, 9, **how),
    "gaussian": lambda x, **how: fv.gaussian_blur(x, 5, **how),
    "median3": lambda x, **how: fv.median_blur(x, 3, **how),
    "median5": lambda x, **how: fv.median_blur(x, 5, **how),
    "bilateral": lambda x, **how: fv.bilateral_filter(x, 5, 30, 3, **how),
    "chain": fv.fuse(lambda x, **how: fv.dilate(fv.gaussian_blur(x * 0.5, 3, **how), 3, **how) + x),
    "siblings": fv.fuse(
        lambda x, **how: fv.magnitude(fv.sobel(x, 1, 0, **how), fv.sobel(x, 0, 1, **how))
    ),
}


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("name", NARROW_FILTERS)
def test_narrow_images_side_by_side(rng, name, dtype):
    """A batch is long enough for that on any number of threads, and leaves some over."""
    job = NARROW_FILTERS[name]
    for shape in [(1, 1, 1), (7, 2, 2), (11, 33, 3), (3, 17, 4), (20, 64, 1)]:
        x = noise(rng, (8 * fv.num_threads() + 1, *shape), dtype)
        for border in BORDERS:
            singly = np.stack([job(one, border=border, value=7) for one in x])
            assert_same(job(x, border=border, value=7), singly)


@pytest.mark.parametrize("width", [1, 5, 63, 65, 641])
def test_a_filter_writes_nothing_past_its_rows(rng, width):
    x = noise(rng, (70, width))
    wanted = cv2.blur(x, (3, 3))
    check_everywhere(lambda x, out: fv.box_blur(x, 3, out=out), x, wanted)
    around = np.full((70, width + 2), 7, np.uint8)
    fv.box_blur(x, 3, out=around[:, 1:-1])
    assert_same(around, np.pad(wanted, ((0, 0), (1, 1)), constant_values=7))


SOURCES = {
    "alike": lambda x, y: fv.convert(x, "float32", scale=0.5) + y,
    "shared_steps": lambda x, y: (lambda z: z * z - z)(fv.convert(x, "float32")),
    "own_numbers": lambda x, y: fv.convert(x, "float32", scale=(1, 1, 2)),
    "reversed": lambda x, y: fv.convert(x[:, :, ::-1], "float32") + y,
    "mirrored": lambda x, y: fv.convert(x[:, ::-1], "float32"),
    "one_for_all": lambda x, y: fv.convert(x, "float32") * y[:, :, :1],
}


@pytest.mark.parametrize("name", SOURCES)
def test_channels_of_a_source_are_one_row_only_if_alike(rng, name):
    source = SOURCES[name]
    fused = fv.fuse(lambda x, y: fv.dilate(source(x, y), 3))
    for shape in [(1, 1, 3), (9, 1301, 3)]:
        x, y = noise(rng, shape, "int8"), noise(rng, shape, "float32")
        assert_same(fused(x, y), cv2.dilate(source(x, y), None))


def test_large_softmax_over_short_rows(rng):
    x = rng.random((8, 1000, 24, 24), np.float32)
    check_everywhere(
        lambda x, out: fv.nn.softmax(x, 1, out=out),
        x,
        np.concatenate([fv.nn.softmax(one[None], 1) for one in x]),
    )


@pytest.mark.parametrize("width", [8192, 8193, 20031, LARGE_BYTES // 8 + 5])
def test_long_rows_of_one_step(rng, width):
    x, y = rng.random((2, 2, width), np.float32)
    check_everywhere(lambda x, out: fv.add(x, y, out=out), x, x + y)
    check_everywhere(lambda x, out: fv.add(x, y[:, ::-1], out=out), x, x + y[:, ::-1])
    check_everywhere(lambda x, out: fv.add(x, y[:, :1], out=out), x, x + y[:, :1])
    check_everywhere(lambda x, out: fv.multiply(x, 3, out=out), x, x * 3)
    check_everywhere(fv.sqrt, x, np.sqrt(x))
    cubes = np.hstack([fv.pow(part, 3.0) for part in np.array_split(x, width // 500, 1)])
    check_everywhere(lambda x, out: fv.pow(x, 3.0, out=out), x, cubes)
    squares = x * x
    assert_same(fv.multiply(x, x, out=x), squares)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_mirrors_of_every_width(rng, channels, dtype):
    job = fv.fuse(lambda x: fv.flip(x, "horizontal"))
    for width in [*range(1, 135), 641]:
        x = noise(rng, (3, width, channels), dtype)
        check_everywhere(job, x, x[:, ::-1])


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("border", "mode"), [("constant", "constant"), ("replicate", "edge"), ("wrap", "wrap")]
)
def test_padded_rows_of_views(rng, border, mode, channels):
    x = noise(rng, (9, 50, channels))
    for view in (x, x[::-2, 3:], x[:, ::2], x[:1, :1]):
        for top, bottom, left, right in [(0, 0, 0, 1), (2, 11, 32, 33), (1, 0, 90, 0)]:
            job = functools.partial(
                fv.pad, top=top, bottom=bottom, left=left, right=right, border=border
            )
            check_everywhere(job, view, np.pad(view, [(top, bottom), (left, right), (0, 0)], mode))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_integrals_of_every_width(rng, channels):
    for width in [*range(1, 36), 3072, 3073]:
        x = noise(rng, (3, width, channels))
        wanted = np.pad(x.astype(np.int32), [(1, 0), (1, 0), (0, 0)])
        check_everywhere(fv.integral, x, wanted.cumsum(0).cumsum(1).astype(np.int32))
        check_everywhere(fv.sqr_integral, x, (wanted**2).cumsum(0).cumsum(1).astype(np.float64))


def test_a_long_column_of_shorts_is_counted():
    column = np.ones((70_000, 2), np.uint16)[:, :1]
    assert fv.count_nonzero(column) == 70_000


@pytest.mark.parametrize("channels", [1, 3])
def test_extremes_before_the_first_cache_line(channels):
    x, _ = shifted((150, 150, channels), "uint8", 2)
    for place in range(70):
        x[0, place], x[0, place + 1] = 3, 9
        assert np.array_equal(fv.min_max(x), [[3] * channels, [9] * channels])
        x[0] = 7


def test_unsigned_shorts_to_bytes(rng):
    x, y = noise(rng, (2, 7, 333), "uint16")
    x[0] //= 200
    y[0] //= 200
    wide = x.astype(np.int32)
    assert_same(fv.convert(x, "uint8"), wide.clip(0, 255).astype(np.uint8))
    assert_same(fv.add(x, y, dtype="uint8"), (wide + y).clip(0, 255).astype(np.uint8))
    assert_same(fv.subtract(x, y, dtype="uint8"), (wide - y).clip(0, 255).astype(np.uint8))
    assert_same(fv.compare(x, y, "gt", dtype="uint8"), (x > y).astype(np.uint8) * 255)


@pytest.mark.parametrize("length", [257, 512, 513, 1000, 1024, 1025, 4099, 40_001])
def test_softmax_of_packed_floats(rng, length):
    x = rng.normal(0, 9, (5, length)).astype(np.float32)
    x[1, -1], x[2, : length // 2], x[3, 5] = np.inf, -np.inf, 300
    apart = np.repeat(x, 2, 1)[:, ::2]
    check_everywhere(lambda x, out: fv.nn.softmax(x, 1, out=out), x, fv.nn.softmax(apart, 1))


@pytest.mark.parametrize("width", [63, 64, 65, 127, 129, 641, 9001])
def test_one_step_over_pitched_rows_is_taken_once(rng, width):
    x, y = noise(rng, (2, 3, width + 7))
    view, other = x[:, 2:-5], y[:, :width]
    wanted, around = view ^ other, x[:, -5:].copy()
    assert_same(fv.bitwise_xor(view, other), wanted)
    fv.bitwise_xor(view, other, out=view)
    assert_same(view, wanted)
    assert_same(x[:, -5:], around)


@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
def test_a_small_source_anywhere_in_a_warped_row(rng, interpolation):
    x = noise(rng, (5, 7), "float32")
    padded = np.pad(x, ((0, 0), (300, 300)))
    for shift in np.arange(-9.25, 270, 3):
        options = {"width": 270, "height": 5, "interpolation": interpolation}
        ours = fv.warp_affine(x, [[1, 0, shift], [0, 1, 0]], **options)
        assert_same(ours, fv.warp_affine(padded, [[1, 0, shift - 300], [0, 1, 0]], **options))


LONG_FORMULAS = {
    "gamma": lambda x, **how: fv.multiply(
        fv.pow(fv.multiply(x, 1 / 255, dtype="float32"), 2.2), 255, **how
    ),
    "sigmoid": lambda x, **how: fv.sigmoid(fv.subtract(x, 40, dtype="float32"), **how),
    "log": fv.log,
}


@pytest.mark.parametrize("name", LONG_FORMULAS)
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("result", ["uint8", "int16", "float16", "float32"])
def test_long_formulas_of_a_byte_give_what_those_of_floats_do(rng, name, dtype, result):
    def job(x, other):
        value = LONG_FORMULAS[name](x, dtype=result)
        return value, fv.maximum(value, other, dtype=result)

    x, other = noise(rng, (2, 37, 101, 3), dtype)
    for view in np.s_[:], np.s_[:, 1:], np.s_[..., ::-1]:
        wanted = job(x[view].astype(np.float32), other[view])
        for ours, theirs in zip(fv.fuse(job)(x[view], other[view]), wanted, strict=True):
            assert_same(ours, theirs)


def test_long_formulas_of_bytes_that_are_computed(rng):
    def job(x):
        gray = fv.convert_color(x, "rgb", "gray")
        return fv.exp(fv.convert(fv.gaussian_blur(fv.pow(gray, 0.9, dtype="uint8"), 3), "int8"))

    x = noise(rng, (37, 101, 3))
    assert_same(fv.fuse(job)(x), job(x))


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32"])
@pytest.mark.parametrize("entries", ["uint8", "int16", "float32"])
def test_tables_of_each_length(rng, dtype, entries):
    x = rng.integers(-300, 600, (7, 333)).astype(dtype)
    for length in 1, 100, 255, 256, 257:
        for table in noise(rng, (length,), entries), noise(rng, (2 * length,), entries)[::-2]:
            assert_same(fv.lut(x, table), table[x.astype(int).clip(0, length - 1)])


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("bins", [7, 256, 4096])
def test_wide_histograms_with_most_values_left_out(rng, channels, bins):
    x = noise(rng, (301, 403, channels), "uint16")
    counts = [np.bincount(x[..., c].ravel(), minlength=bins)[:bins] for c in range(channels)]
    assert np.array_equal(np.reshape(fv.histogram(x, bins, (0, bins)), (channels, bins)), counts)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_wide_pixels_are_sampled_as_their_channels_are(rng, dtype, channels, interpolation):
    x = noise(rng, (41, 301, channels), dtype)
    jobs = [
        *(functools.partial(fv.rotate, angle=17, border=border) for border in BORDERS),
        *(functools.partial(fv.resize, width=width, height=30) for width in (1, 90, 200, 411)),
    ]
    for job, given in itertools.product(jobs, (x, x[:2, :3], x[:, ::-1])):
        planes = [job(given[..., c : c + 1], interpolation=interpolation) for c in range(channels)]
        assert_same(job(given, interpolation=interpolation), np.concatenate(planes, -1))


@pytest.mark.parametrize("scale", [1 / 255, 1 / 65535, 0.5, 2**-8, 0.3])
@pytest.mark.parametrize("rounding", ["half_even", "half_up", "toward_zero"])
@pytest.mark.parametrize("dtype", ["uint16", "int16"])
def test_products_do_not_depend_on_their_neighbours(rng, dtype, rounding, scale):
    a, b = noise(rng, (2, 50_000), dtype) >> rng.integers(0, 9, 50).repeat(1000).astype(dtype)
    beside_huge = [np.stack([x, np.full_like(x, 32767)], 1).ravel() for x in (a, b)]
    scales = np.tile(np.float32([scale, 1]), len(a))
    wanted = fv.multiply(*beside_huge, scale=scales, rounding=rounding)[::2]
    assert_same(fv.multiply(a, b, scale=scale, rounding=rounding), wanted)


@pytest.mark.parametrize("job", [fv.integral, fv.sqr_integral, fv.column_sum])
@pytest.mark.parametrize("shape", [(1201, 901, 1), (2, 900, 701, 3), (400_000, 3, 1)])
def test_running_sums_of_floats_do_not_depend_on_threads(rng, job, shape):
    x = np.exp(rng.normal(0, 9, shape)).astype(np.float32)
    usual = fv.num_threads()
    try:
        fv.set_num_threads(1)
        wanted = job(x)
        fv.set_num_threads(5)
        assert_same(job(x), wanted)
    finally:
        fv.set_num_threads(usual)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_bytes_are_counted_whatever_their_number_and_spread(rng, channels):
    """Vectors count them in queues by their top bits, which fill at different rates."""
    for width in 1, 15, 1023, 1024, 1025, 2048, 2049, 3071, 3072, 3073, 40_001:
        for low, high in (0, 256), (0, 1), (255, 256), (63, 65), (100, 250):
            # Rows lie apart, so that each is a piece of its own.
            x = rng.integers(low, high, (3, width + 5, channels), np.uint8)[:, 5:]
            mask = rng.integers(0, 3, (3, width), np.uint8)
            for kept, given in (mask >= 0, None), (mask != 0, mask):
                wanted = [np.bincount(plane, minlength=256) for plane in x[kept].T]
                assert_same(fv.histogram(x, mask=given), np.int32(wanted))
