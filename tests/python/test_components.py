import cv2
import foveal as fv
import numpy as np
import pytest
from scenes import gray, sizes, spiral, texture
from support import assert_same, to_device, unaligned


def blobs(device, x, **options):
    return to_parts(fv.connected_components(to_device(x, device), **options))


def to_parts(record):
    return [[y.numpy() for y in x] if isinstance(x, list) else x.numpy() for x in record]


def check(parts, x, connectivity=8):
    """Wu's algorithm is the one of OpenCV's that labels in raster order."""
    labels, areas, boxes, centroids, count, found = parts
    total, wanted, stats, centres = cv2.connectedComponentsWithStatsWithAlgorithm(
        x.astype(np.uint8), connectivity, cv2.CV_32S, cv2.CCL_WU
    )
    assert_same(labels.reshape(wanted.shape), wanted)
    assert (count, found) == (min(total - 1, len(areas)), total - 1)
    assert_same(areas[:count], stats[1 : count + 1, 4])
    assert_same(boxes[:count], stats[1 : count + 1, :4])
    np.testing.assert_allclose(centroids[:count], centres[1 : count + 1], rtol=2e-7)
    assert not (areas[count:].any() or boxes[count:].any() or centroids[count:].any())


@pytest.mark.parametrize("connectivity", [4, 8])
def test_noise_of_every_density(rng, device, connectivity):
    for size in [(1, 1), (64, 512), (65, 513), (200, 1100), *sizes(rng, 40)]:
        x = (rng.random(size) < rng.uniform(0.2, 0.8)) * rng.integers(1, 256, size, np.uint8)
        check(blobs(device, x, connectivity=connectivity), x, connectivity)


@pytest.mark.parametrize("width", [33, 64, 65, 128, 129])
def test_narrow_images_in_one_tile_and_in_several(rng, device, width):
    for height in [64, 65, 128, 129, 400]:
        x = (rng.random((height, width)) < 0.55).astype(np.uint8)
        check(blobs(device, x), x)


def test_photos(photos, device):
    for photo in photos:
        x = gray(photo) > 110
        check(blobs(device, x), x)


@pytest.mark.parametrize("connectivity", [4, 8])
def test_extreme_shapes(device, connectivity):
    y, x = np.mgrid[:97, :529]
    patterns = [x < 0, x >= 0, (x + y) % 2 == 0, (x | y) % 2 == 0, (x + y) % 3 == 0, x % 2 == 0]
    patterns += [(x - y) % 32 == 0, (x % 2 == 0) | (y == 96), spiral(801, 2)]
    for pattern in patterns:
        parts = blobs(device, pattern.astype(np.uint8), connectivity=connectivity)
        check(parts, pattern, connectivity)
        assert parts[4] == parts[5]


@pytest.mark.parametrize("shape", [(600_000, 1), (1, 600_001), (2100, 4001)])
def test_sums_pass_32_bits(device, shape):
    x = np.ones(shape, np.uint8)
    check(blobs(device, x, max_blobs=3), x)


@pytest.mark.parametrize("limit", [0, 1, 50])
def test_a_limit_cuts_the_rows_but_not_the_labels(rng, device, limit):
    x = (texture(rng, (90, 400)) > 170).astype(np.uint8)
    parts = blobs(device, x, max_blobs=limit)
    check(parts, x)
    assert parts[5] > parts[4] == limit


def test_batches_lists_and_views(rng, device):
    batch = (rng.random((3, 70, 300, 1)) < 0.4).astype(np.uint8)
    images = [(rng.random(size) < 0.4).astype(np.uint8) for size in [(70, 300), (2, 3), (99, 64)]]
    for x in (batch, images):
        parts = blobs(device, x)
        for i, image in enumerate(x):
            check([part[i] for part in parts], image)
    for record, image in zip(fv.connected_components(images).trim(), images, strict=True):
        assert record.labels.shape == image.shape and len(record.areas) == record.labels.max()
    record = fv.connected_components(unaligned(images[0], device))
    check(to_parts(record), images[0])
    fv.connected_components(fv.asarray(np.zeros_like(images[0]), device), out=record)
    check(to_parts(record), np.zeros_like(images[0]))


def test_a_threshold_fuses_in(rng, device):
    x = texture(rng, (80, 333)).astype(np.float32)
    job = fv.fuse(lambda x: fv.connected_components(x > 150))
    check(to_parts(job(fv.asarray(x, device))), x > 150)
    assert job.plan(fv.asarray(x, device)).kernels == 1


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.zeros((4, 4), np.int32), {}, "must be one of bool, uint8"),
        (np.zeros((4, 4, 3), np.uint8), {}, "one channel"),
        (np.zeros((4, 4), np.uint8), {"connectivity": 6}, "4 or 8"),
        (np.zeros((4, 4), np.uint8), {"max_blobs": -1}, "max_blobs must be 0 to"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(fv.InvalidArgument, match=f"connected_components: .*{message}"):
        fv.connected_components(x, **options)
