import cv2
import foveal as fv
import numpy as np
import pytest
from scenes import gray, sizes, spiral, texture
from support import assert_same, noise, run, unaligned

#: About how much each aperture multiplies a slope.
GAIN = {3: 1, 5: 13, 7: 180}


def check(device, x, low, high, aperture=3, l2=False):
    edges = run(fv.canny, device, x, low, high, aperture_size=aperture, l2_gradient=l2)
    assert_same(edges, cv2.Canny(x, low, high, apertureSize=aperture, L2gradient=l2))
    return edges


@pytest.mark.parametrize(("aperture", "l2"), [(3, False), (3, True), (5, False), (7, True)])
def test_photos(photos, device, aperture, l2):
    for photo in photos:
        # A multiple of 16 columns keeps to one kernel; the other tests have the rest.
        x = gray(photo[:, : photo.shape[1] // 16 * 16])
        assert check(device, x, 30 * GAIN[aperture], 90.5 * GAIN[aperture], aperture, l2).any()


@pytest.mark.parametrize(
    ("channels", "aperture", "l2"), [(1, 3, True), (3, 3, False), (4, 5, True)]
)
def test_sizes_and_channels(rng, device, channels, aperture, l2):
    for i, size in enumerate([(2, 3), (2, 257), (65, 513), *sizes(rng, 30, 2)]):
        shape = (size[0], size[1] | 1, channels)[: 2 if channels == 1 else 3]
        x = noise(rng, shape) if i % 2 else texture(rng, shape)
        check(device, x, *rng.uniform(0, 500 * GAIN[aperture], 2), aperture, l2)


@pytest.mark.parametrize("l2", [False, True])
@pytest.mark.parametrize("aperture", [3, 5, 7])
def test_every_option_on_the_cpu(rng, aperture, l2):
    for channels in range(1, 5):
        check(
            "cpu",
            texture(rng, (50, 1100, channels)).squeeze(),
            90 * GAIN[aperture],
            250 * GAIN[aperture],
            aperture,
            l2,
        )


@pytest.mark.parametrize("l2", [False, True])
def test_ties_and_extreme_thresholds(rng, device, l2):
    x = cv2.resize(rng.integers(0, 2, (20, 40), np.uint8) * 255, None, fx=4, fy=3, interpolation=0)
    for low, high in [(0, 0), (-5, -1), (-1, 1e6), (1020, 1020), (900, 100), (0, 2039.9)]:
        check(device, x, low, high, 3, l2)


def test_a_step_reaches_the_frame(device):
    x = np.zeros((8, 8), np.uint8)
    x[:, 4:] = 255
    assert (check(device, x, 50, 150) == np.where(np.arange(8) == 3, 255, 0)).all()
    assert not check(device, np.full((40, 48), 77, np.uint8), 0, 0).any()


def test_one_strong_pixel_lights_a_long_spiral(device):
    x = cv2.dilate(spiral(1024, 8), np.ones((3, 3), np.uint8)) * 20
    assert not check(device, x, 40, 400).any()
    x[7:10, 7:10] = 255
    assert np.count_nonzero(check(device, x, 40, 400)) > 200_000


def test_few_seeds_among_weak_edges_that_cross_tiles(rng, device):
    for low, high in [(0, 1300), (200, 1250), (400, 1200)]:
        assert check(device, noise(rng, (250, 688)), low, high).any()
    # Every other column is a faint edge, which is as many as there can be. A few start strongly.
    x = np.tile(np.uint8([0, 10, 20, 10]), (250, 172))
    x[:64] = x[:64] * np.linspace(4, 1, 64)[:, None] ** (np.arange(688) // 4 % 5 == 0)
    for stripes in x, x[::-1].copy(), x[:240].T.copy():
        assert 0.05 < np.mean(check(device, stripes, 40, 250) != 0) < 0.4


@pytest.mark.parametrize("shape", [(600_000, 1), (1, 600_001), (1, 1)])
def test_long_images(rng, device, shape):
    check(device, noise(rng, shape), 100, 600, l2=True)


def test_batches_lists_and_views(rng, device):
    batch = np.stack([texture(rng, (50, 300, 1)) for _ in range(3)])
    wanted = np.stack([cv2.Canny(x, 60, 200) for x in batch])
    assert_same(run(fv.canny, device, batch, 60, 200), wanted[..., None])
    images = [texture(rng, size) for size in [(70, 300), (3, 5), (33, 64)]]
    assert_same(run(fv.canny, device, images, 60, 200), [cv2.Canny(x, 60, 200) for x in images])
    x = unaligned(batch[0, :, :, 0], device)
    fv.canny(x, 60, 200, out=x)
    assert_same(x.numpy(), wanted[0])
    out = fv.asarray(np.full((50, 300, 2), 7, np.uint8), device)
    fv.canny(fv.asarray(batch[1, :, :, 0], device), 60, 200, out=out[:, :, 1])
    assert_same(out.numpy(), np.dstack([np.full((50, 300), 7, np.uint8), wanted[1]]))


def test_many_narrow_images(rng, device):
    batch = np.stack([texture(rng, (70, 61, 1)) for _ in range(60)])
    wanted = np.stack([cv2.Canny(x, 60, 200) for x in batch])
    assert_same(run(fv.canny, device, batch, 60, 200), wanted[..., None])


def test_thresholds_on_the_device(rng, device):
    batch = np.stack([texture(rng, (40, 64, 1)) for _ in range(4)])
    lows = np.float32([30.25, 300, -4, 70.7107])
    edges = run(fv.canny, device, batch, lows, 150, l2_gradient=True)
    for x, low, found in zip(batch, lows, edges, strict=True):
        assert_same(found[..., 0], cv2.Canny(x, float(low), 150, L2gradient=True))


def test_a_conversion_fuses_in(rng, device):
    rgb = texture(rng, (70, 301, 3))
    job = fv.fuse(lambda x: fv.canny(fv.convert_color(x, "rgb", "gray"), 50, 150))
    assert_same(run(job, device, rgb), cv2.Canny(gray(rgb), 50, 150))
    assert job.plan(fv.asarray(rgb, device)).kernels == 1


@pytest.mark.parametrize(
    ("x", "low", "options", "message"),
    [
        (np.zeros((4, 4), np.float32), 1, {}, "must be one of uint8"),
        (np.zeros((0, 4), np.uint8), 1, {}, "each side of x"),
        (np.zeros((4, 4), np.uint8), 1, {"aperture_size": 4}, "must be odd"),
        (np.zeros((4, 4), np.uint8), np.nan, {}, "low must be"),
        (np.zeros((4, 4), np.uint8), (1, 2), {}, "low must be one number"),
        (np.broadcast_to(np.uint8(0), (1 << 16, 1 << 15)), 1, {}, r"at most 2\^30 pixels"),
    ],
)
def test_refusals(x, low, options, message):
    with pytest.raises(fv.InvalidArgument, match=f"canny: .*{message}"):
        fv.canny(x, low, 9, **options)
