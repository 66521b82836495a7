"""histogram, otsu, equalize_hist and clahe."""

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run, unaligned

# Odd widths, so that they share a kernel.
SIZES = [(2, 3), (41, 131), (64, 97), (300, 1031)]


def planes(image):
    return [np.ascontiguousarray(image[..., c]) for c in range(image.shape[2])]


def by_plane(function, image):
    return np.stack([function(plane) for plane in planes(image)], -1)


def even_counts(image, bins, limits, mask=None):
    if image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.float32)
    counts = [cv2.calcHist([p], [0], mask, [bins], limits).ravel() for p in planes(image)]
    return np.int32(counts)


def counts_between(image, edges):
    edges = np.float32(edges)
    return np.int32([np.histogram(p[p < edges[-1]], edges)[0] for p in planes(image)])


def blotchy(rng, shape):
    """Uneven histograms, which differ from place to place."""
    ramp = np.linspace(20, 120, shape[1]).reshape(-1, *[1] * (len(shape) - 2))
    return np.clip(rng.normal(ramp, 12, shape) + 90 * (rng.random(shape) < 0.3), 0, 255).astype(
        "u1"
    )


EVEN = [
    ("uint8", 1, 256, (0, 256), False),
    ("uint8", 3, 7, (10.5, 201), True),
    ("uint8", 4, 1000, (-3, 300), False),
    ("int8", 2, 16, (-100, 100), False),
    ("uint16", 1, 65536, (0, 65536), True),
    # Each value names its bin, and most are past the last.
    *[("uint16", channels, 1000, (0, 1000), False) for channels in (1, 2, 3, 4)],
    ("uint16", 3, 1000, (100, 60000), False),
    ("int16", 1, 5000, (-30000, 30000), False),
    ("float16", 1, 3, (-50, 50), True),
    ("float32", 4, 100, (-0.1, 170.3), False),
]


@pytest.mark.parametrize(("dtype", "channels", "bins", "limits", "masked"), EVEN)
def test_even_bins(device, rng, dtype, channels, bins, limits, masked):
    for size in SIZES:
        x = noise(rng, (*size, channels), dtype)
        mask = rng.integers(0, 3, size, np.uint8) if masked else None
        counts = run(fv.histogram, device, x, bins=bins, range=limits, mask=mask)
        assert_same(counts, even_counts(x, bins, limits, mask))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_the_default_range_is_the_whole_type(rng, dtype):
    x, limits = noise(rng, (50, 60, 2), dtype), np.iinfo(dtype)
    assert_same(fv.histogram(x), even_counts(x, 256, (limits.min, limits.max + 1)))


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 1), ("int16", 2)])
def test_given_edges(device, rng, dtype, channels):
    x = noise(rng, (41, 131, channels), dtype)
    for edges in [(3, 200), (-np.inf, -5, 0, 1, 2.5, 77, 200, 255), np.arange(-9, 12.0) ** 3]:
        given = edges if isinstance(edges, tuple) else np.float32(edges)
        assert_same(run(fv.histogram, device, x, edges=given), counts_between(x, edges))


def test_the_upper_end_and_non_finite_values_are_left_out(device):
    x = np.float32([[0, 1, 2, np.nan, np.inf, -np.inf, -1e-30, np.nextafter(np.float32(2), 0)]])
    assert run(fv.histogram, device, x, bins=2, range=(0, 2)).tolist() == [1, 2]
    assert run(fv.histogram, device, x, edges=(0, 1, 2)).tolist() == [1, 2]


def test_a_view_leaves_out_its_parent(device):
    for offset in range(18):
        view = unaligned(np.full((8, 16), 7, np.uint8), device, offset, 19)
        assert fv.histogram(view).numpy().tolist() == [128 * (v == 7) for v in range(256)]


def test_out_is_overwritten_and_may_be_strided(device, rng):
    x = noise(rng, (2, 40, 64, 3))
    out = fv.asarray(np.full((2, 256, 3), 9, np.int32), device).permute(0, 2, 1)
    fv.histogram(fv.asarray(x, device), out=out)
    assert_same(out.numpy(), np.stack([even_counts(image, 256, (0, 256)) for image in x]))


def test_steps_fuse_into_a_histogram(device, rng):
    x = noise(rng, (60, 80, 3))
    grays = fv.fuse(lambda x: fv.histogram(fv.convert_color(x, "rgb", "gray")))
    plan = grays.plan(fv.asarray(x, device))
    assert (plan.kernels, plan.scratch_bytes) == (1, 0)
    gray = cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)
    assert_same(run(grays, device, x), np.int32(np.bincount(gray.ravel(), minlength=256)))


def test_a_lookup_fuses_into_a_histogram(device, rng):
    x = blotchy(rng, (2, 64, 96, 1))
    counts = fv.fuse(lambda x: fv.histogram(fv.equalize_hist(x)))
    assert counts.plan(fv.asarray(x, device)).scratch_bytes < x.size / 2
    equalized = [by_plane(cv2.equalizeHist, image) for image in x]
    assert_same(
        run(counts, device, x), np.stack([even_counts(e, 256, (0, 256)) for e in equalized])
    )


def otsu_level(plane):
    return plane.dtype.type(cv2.threshold(plane, 0, 255, cv2.THRESH_OTSU)[0])


def test_otsu(device, rng):
    for size in SIZES:
        x = blotchy(rng, (*size, 3))
        assert_same(run(fv.otsu, device, x), by_plane(otsu_level, x))
    assert run(fv.otsu, device, np.uint8([[10, 10, 200, 200]])) == 10


def test_threshold_takes_the_level_from_the_device(device, rng):
    x = blotchy(rng, (64, 96))
    binary = fv.fuse(lambda x: fv.threshold(x, fv.otsu(x), 255))
    assert_same(run(binary, device, x), cv2.threshold(x, 0, 255, cv2.THRESH_OTSU)[1])


def test_otsu_with_a_mask(device, rng):
    x, mask = blotchy(rng, (64, 96)), np.arange(64 * 96).reshape(64, 96) % 96 < 30
    assert run(fv.otsu, device, x, mask=mask) == otsu_level(x[mask]) != otsu_level(x)


@pytest.mark.parametrize("channels", [1, 3])
def test_equalize_hist(device, rng, channels):
    for x in [blotchy(rng, (*size, channels)) for size in SIZES]:
        assert_same(run(fv.equalize_hist, device, x), by_plane(cv2.equalizeHist, x))
    flat = np.full((64, 96, channels), 77, np.uint8)
    assert_same(run(fv.equalize_hist, device, flat), flat)


@pytest.mark.parametrize("channels", [1, 3])
def test_clahe(device, rng, channels):
    for size in [*SIZES, (1, 1), (64, 96), (35, 99)]:
        x = blotchy(rng, (*size, channels))
        for limit, grid in [(40, (8, 8)), (2.5, (3, 5)), (0, (4, 1)), (0.01, (1, 1))]:
            expected = by_plane(cv2.createCLAHE(limit, grid).apply, x)
            assert_same(run(fv.clahe, device, x, limit, grid), expected)


def test_clahe_of_cells_larger_than_a_patch(device, rng):
    x = blotchy(rng, (333, 1203))
    for grid in [(2, 3), (9, 7), (40, 30)]:
        assert_same(run(fv.clahe, device, x, 3, grid), cv2.createCLAHE(3, grid).apply(x))


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((150, 64, 64, 1), (8, 8)), ((70, 37, 51, 3), (7, 9)), ((2, 1024, 1, 1), (1, 1))],
)
def test_clahe_of_many_small_tiles_needs_no_scratch(device, rng, shape, grid):
    batch = blotchy(rng, shape)
    batch[0] = 255
    expected = np.stack([by_plane(cv2.createCLAHE(3, grid).apply, x) for x in batch])
    job = fv.fuse(lambda x: fv.clahe(x, 3, grid))
    assert_same(run(job, device, batch), expected)
    assert job.plan(fv.asarray(batch, device)).scratch_bytes == 0


def test_clahe_of_a_list_of_small_images(device, rng):
    images = [blotchy(rng, size) for size in SIZES[:-1]]
    assert_same(run(fv.clahe, device, images), [cv2.createCLAHE().apply(x) for x in images])


def deepened(rng, shape, bits):
    """uint16, of which `bits` are used."""
    fine = rng.integers(0, 1 << bits - 8, shape)
    return np.uint16(blotchy(rng, shape).astype(int) << bits - 8 | fine)


@pytest.mark.parametrize("bits", [12, 16])
def test_levels_of_uint16(device, rng, bits):
    for size in [*SIZES[:2], SIZES[-1]]:
        x = deepened(rng, (*size, 3), bits)
        assert_same(run(fv.otsu, device, x), by_plane(otsu_level, x))
        for limit, grid in [(40, (3, 2)), (0, (1, 2))]:
            expected = by_plane(cv2.createCLAHE(limit, grid).apply, x)
            assert_same(run(fv.clahe, device, x, limit, grid), expected)


def equalized(x):
    top = np.iinfo(x.dtype).max
    upto = np.bincount(x.ravel(), minlength=top + 1).cumsum()
    above = upto - upto[x.min()]
    if above[-1] == 0:
        return x
    return np.rint(np.float32(above) * (np.float32(top) / np.float32(above[-1])))[x].astype(x.dtype)


def test_equalize_hist_of_uint16(device, rng):
    x = deepened(rng, SIZES[-1], 14)
    x[:100] = 9000
    assert_same(run(fv.equalize_hist, device, x), equalized(x))


def wide_contents(rng, shape):
    """All values; a narrow band high up; two bands far apart; and the two ends alone."""
    x = deepened(rng, shape, 16)
    return [
        x,
        x // 64 + 50000,
        x // 128 + (x > 30000) * np.uint16(61000),
        (x > 999) * np.uint16(65535),
    ]


# Tiles with fewer pixels than levels, with a few more, and with over three times as many.
@pytest.mark.parametrize("size", [(1, 1), (9, 300), (255, 257), (301, 283), (449, 451)])
def test_uint16_levels_at_each_size_of_tile(device, rng, size):
    for x in wide_contents(rng, size):
        assert run(fv.otsu, device, x) == otsu_level(x)
        assert_same(run(fv.equalize_hist, device, x), equalized(x))
    for x in wide_contents(rng, (2 * size[0], 3 * size[1] + 1)):
        for limit in 40, 0:
            expected = cv2.createCLAHE(limit, (3, 2)).apply(x)
            assert_same(run(fv.clahe, device, x, limit, (3, 2)), expected)


def test_uint16_levels_of_a_list_with_steps_around_them(device, rng):
    images = [deepened(rng, (*size, 2), 13) for size in [(3, 5), (300, 401), (64, 64), (1, 70)]]
    job = fv.fuse(lambda x: fv.convert(fv.clahe(fv.bitwise_not(x), 3, (4, 3)), "float32"))
    expected = [np.float32(by_plane(cv2.createCLAHE(3, (4, 3)).apply, ~x)) for x in images]
    assert_same(run(job, device, images), expected)
    mask = images[1][..., 0] % 3 == 0
    x = images[1][..., 1]
    assert run(fv.otsu, device, x, mask=mask) == otsu_level(x[mask])


@pytest.mark.parametrize(
    ("size", "grid"), [((50, 70), (9, 7)), ((150, 170), (30, 21)), ((330, 390), (19, 17))]
)
def test_clahe_of_small_tiles_with_many_channels(device, rng, size, grid):
    x = blotchy(rng, (*size, 4))
    assert_same(run(fv.clahe, device, x, 3, grid), by_plane(cv2.createCLAHE(3, grid).apply, x))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    "operator", [fv.otsu, fv.equalize_hist, fv.clahe, lambda x: fv.clahe(x, 2, (32, 30))]
)
def test_levels_need_less_scratch_than_their_input(operator, dtype):
    job = fv.fuse(operator)
    for side in sorted({*(round(1.05**k) for k in range(180)), *(1 << k for k in range(13))}):
        for channels in 1, 3, 4:
            x = np.empty((side, side, channels), dtype)
            assert job.plan(x).scratch_bytes < x.nbytes, x.shape


def test_levels_of_a_megapixel_of_uint16(device, rng):
    x = deepened(rng, (1031, 1031), 16)
    assert_same(run(fv.histogram, device, x, 65536), np.int32(np.bincount(x.ravel(), None, 65536)))
    assert_same(run(fv.clahe, device, x, 40, (3, 2)), cv2.createCLAHE(40, (3, 2)).apply(x))


def test_counts_start_from_zero_in_each_call(device, rng):
    x = fv.asarray(noise(rng, (2, 700, 1031, 1)), device)
    out = fv.histogram(x)
    expected = out.numpy().copy()
    for _ in range(5):
        fv.histogram(x, out=out)
    assert expected.sum() == 2 * 700 * 1031
    assert_same(out.numpy(), expected)


def test_photos(device, photos):
    for gray in [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in photos]:
        assert run(fv.otsu, device, gray) == otsu_level(gray)
        assert_same(run(fv.equalize_hist, device, gray), cv2.equalizeHist(gray))
        assert_same(run(fv.clahe, device, gray), cv2.createCLAHE().apply(gray))


@pytest.mark.parametrize(
    ("operator", "oracle"),
    [(fv.equalize_hist, cv2.equalizeHist), (fv.clahe, cv2.createCLAHE().apply)],
)
def test_each_image_of_a_batch_or_list_has_its_own_levels(device, rng, operator, oracle):
    batch = blotchy(rng, (3, 64, 96, 1))
    assert_same(run(operator, device, batch), np.stack([by_plane(oracle, x) for x in batch]))
    images = [blotchy(rng, size) for size in SIZES]
    assert_same(run(operator, device, images), [oracle(image) for image in images])


def test_clahe_in_place_and_into_a_strided_view(device, rng):
    x = blotchy(rng, (64, 96))
    expected, tensor = cv2.createCLAHE().apply(x), fv.asarray(x.copy(), device)
    wide = fv.asarray(np.zeros((64, 96, 2), np.uint8), device)
    fv.clahe(tensor, out=wide[..., 1])
    assert_same(wide.numpy(), np.dstack([np.zeros_like(x), expected]))
    assert_same(fv.clahe(tensor, out=tensor).numpy(), expected)


GRAY = np.zeros((4, 6), np.uint8)


@pytest.mark.parametrize(
    ("operator", "x", "options", "words"),
    [
        (fv.histogram, GRAY.astype(np.float32), {}, "no default range"),
        (fv.histogram, GRAY.astype(np.int32), {}, "the type of x"),
        (fv.histogram, GRAY, {"bins": 0}, "bins must be 1 to"),
        (fv.histogram, GRAY, {"range": (5, 5)}, "that increase"),
        (fv.histogram, GRAY, {"range": (0, np.inf)}, "must be finite"),
        (fv.histogram, GRAY, {"range": 5}, "range must be two numbers"),
        (fv.histogram, GRAY, {"edges": (1, 3, 2)}, "that increase"),
        (fv.histogram, GRAY, {"edges": np.zeros((3, 3))}, "edges must be a row"),
        (fv.histogram, GRAY, {"edges": (1, 2), "bins": 1}, "not both"),
        (fv.otsu, GRAY.astype(np.int16), {}, "must be uint8 or uint16"),
        (fv.clahe, GRAY.astype(np.uint16), {"tile_grid_size": (33, 32)}, "at most 1024 tiles"),
        (fv.equalize_hist, GRAY[:0], {}, "must have a pixel"),
        (fv.clahe, GRAY, {"clip_limit": -1}, "clip_limit must be"),
        (fv.clahe, GRAY, {"tile_grid_size": (0, 8)}, "tile_grid_size must be"),
    ],
)
def test_a_wrong_call_says_how_to_fix_it(operator, x, options, words):
    with pytest.raises(fv.InvalidArgument, match=f"^{operator.__name__}: .*{words}"):
        operator(x, **options)
