import cv2
import foveal as fv
import numpy as np
import pytest
from scenes import gray, real_image, sizes, texture
from support import assert_same, noise, run, unaligned


def rows(record, item=...):
    """The points and scores that count, once the rest are seen to be zero."""
    points, scores, count, _ = (field[item] for field in record)
    assert not (points[count:].any() or scores[count:].any())
    return points[:count], scores[:count]


def opencv_fast(x, threshold=10, suppress=True):
    found = cv2.FastFeatureDetector_create(threshold, suppress).detect(x)
    return np.float32([k.pt for k in found]).reshape(-1, 2), np.float32([k.response for k in found])


def check_fast(device, x, threshold, suppress=True):
    record = run(fv.fast_corners, device, x, threshold, nonmax_suppression=suppress)
    points, scores = rows(record)
    wanted = opencv_fast(x, threshold, suppress)
    assert record.count == record.found
    assert_same(points, wanted[0])
    # OpenCV scores no corner unless it suppresses some.
    assert_same(scores, wanted[1]) if suppress else np.testing.assert_array_less(
        threshold - 1, scores
    )
    return len(points)


@pytest.mark.parametrize("suppress", [True, False])
def test_fast_on_photos(photos, device, suppress):
    for photo in photos:
        assert check_fast(device, gray(photo), 15, suppress) > 100


def test_fast_at_any_size_and_threshold(rng, device):
    for i, size in enumerate([(1, 1), (6, 50), (7, 7), (57, 113), *sizes(rng, 40)]):
        x = [noise(rng, size), texture(rng, size), noise(rng, size) // 128 * 255][i % 3]
        check_fast(device, x, int(rng.choice([0, 1, 10, 40, 126])), i % 4 != 0)
    assert check_fast(device, np.full((30, 30), 50, np.uint8), 0) == 0


def test_fast_at_the_ends_of_the_range(device):
    x = np.zeros((7, 7), np.uint8)
    x[3, 3] = 255
    for image in (x, ~x):
        assert_same(
            rows(run(fv.fast_corners, device, image, 254)),
            (np.float32([[3, 3]]), np.float32([254])),
        )
        assert run(fv.fast_corners, device, image, 255).count == 0


def test_fast_limits_batches_lists_and_views(rng, device):
    batch = noise(rng, (3, 60, 130, 1))
    images = [noise(rng, size) for size in [(70, 40), (3, 3), (20, 250)]]
    for x in (batch, images):
        record = run(fv.fast_corners, device, x)
        for i, image in enumerate(x):
            assert_same(rows(record, i), opencv_fast(image))
    record = fv.fast_corners(unaligned(images[0], device), max_corners=9)
    wanted = opencv_fast(images[0])
    assert record.found.numpy() == len(wanted[0])
    assert_same(record.trim().points.numpy(), wanted[0][:9])
    fv.fast_corners(fv.asarray(np.zeros_like(images[0]), device), max_corners=9, out=record)
    assert not any(field.numpy().any() for field in record)


def test_thresholds_on_the_device(rng, device):
    batch = noise(rng, (2, 40, 48, 1))
    thresholds, qualities = np.int32([5, 60]), np.float32([0.1, 0.6])
    fast = run(fv.fast_corners, device, batch, thresholds)
    good = run(fv.good_features, device, batch, 0, qualities)
    for i, x in enumerate(batch):
        assert_same(rows(fast, i), opencv_fast(x, int(thresholds[i])))
        assert_same(rows(good, i), rows(fv.good_features(x, 0, float(qualities[i]))))


def opencv_good(
    x,
    most=0,
    quality=0.01,
    distance=1,
    mask=None,
    block_size=3,
    gradient_size=3,
    use_harris_detector=False,
    k=0.04,
):
    points, scores = cv2.goodFeaturesToTrackWithQuality(
        x,
        most,
        quality,
        distance,
        mask,
        blockSize=block_size,
        gradientSize=gradient_size,
        useHarrisDetector=use_harris_detector,
        k=k,
    )
    if points is None:
        return np.zeros((0, 2), np.float32), np.zeros(0, np.float32)
    return points.reshape(-1, 2), scores.ravel()


def compare_good(found, wanted):
    """Gives how many points only one has. Rounding decides between scores that are nearly equal."""
    ours, theirs = (
        {tuple(point): score for point, score in zip(*one, strict=True)} for one in (found, wanted)
    )
    assert (np.diff(found[1]) <= 0).all()
    assert all(
        abs(ours[point] - theirs[point]) <= 2e-6 * wanted[1][0]
        for point in ours.keys() & theirs.keys()
    )
    return len(ours.keys() - theirs.keys()) + len(theirs.keys() - ours.keys())


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((500, 0.01, 10), {}),
        ((0, 0.02, 1), {"use_harris_detector": True}),
        ((0, 0.005, 3.5), {"block_size": 7, "gradient_size": 5}),
    ],
)
def test_good_features_on_photos(photos, device, arguments, options):
    for photo in photos:
        x = gray(photo[:, : photo.shape[1] // 16 * 16])
        found = rows(run(fv.good_features, device, x, *arguments, **options))
        wanted = opencv_good(x, *arguments, **options)
        assert compare_good(found, wanted) <= 0.01 * len(wanted[0])
        # Wider windows' sums are not exact in float32.
        if "block_size" not in options:
            assert_same(found, rows(fv.good_features(x, *arguments, **options)))


def test_good_features_options(rng):
    missed = total = 0
    for size in sizes(rng, 60, 8, (120, 200)):
        x = texture(rng, size)
        arguments = (
            int(rng.choice([0, 20])),
            rng.choice([0.001, 0.2]),
            rng.choice([0, 1, 1.5, 2, 7.3, 500]),
        )
        options = {
            "mask": noise(rng, size) // 64 if rng.random() < 0.5 else None,
            "block_size": int(rng.integers(2, 8)),
            "gradient_size": int(rng.choice([3, 5, 7])),
            "use_harris_detector": bool(rng.integers(2)),
            "k": 0.06,
        }
        wanted = opencv_good(x, *arguments, **options)
        missed += compare_good(rows(fv.good_features(x, *arguments, **options)), wanted)
        total += len(wanted[0])
    assert missed <= 0.01 * total and total > 1000


def test_good_features_keep_their_distance_on_every_device(rng, device):
    for size in [(1, 1), (2, 9), (3, 3), (200, 333), *sizes(rng, 8, 4, (100, 200))]:
        x, distance = noise(rng, (size[0], size[1] | 1)), rng.uniform(1.1, 12)
        found = rows(run(fv.good_features, device, x, 0, 0.01, distance))
        assert_same(found, rows(fv.good_features(x, 0, 0.01, distance)))
        assert compare_good(found, opencv_good(x, 0, 0.01, distance)) <= 0.01 * len(found[0])


@pytest.mark.parametrize("distance", [1, 3, 9])
def test_equal_corners_come_later_pixel_first(device, distance):
    board = np.kron(np.indices((20, 24)).sum(0) % 2, np.full((8, 8), 255)).astype(np.uint8)
    points, scores = rows(run(fv.good_features, device, board, None, 0.5, distance))
    assert len(set(scores)) == 1 and len(points) > 200
    assert (np.diff(points[:, 1] * board.shape[1] + points[:, 0]) < 0).all()
    record = run(fv.good_features, device, board, 30, 0.5, distance)
    assert_same(record.points, points[:30])
    assert (record.count, record.found) == (30, 31)


def test_flat_images_and_empty_masks_have_no_good_features(rng, device):
    assert run(fv.good_features, device, np.full((40, 48), 3, np.uint8), 10).found == 0
    x = noise(rng, (40, 48))
    assert run(fv.good_features, device, x, 10, mask=np.zeros(x.shape, bool)).found == 0


def test_good_features_store_their_response_once():
    plan = fv.fuse(fv.good_features).plan(np.zeros((40, 48), np.uint8))
    assert "float32 x3" not in str(plan)


@pytest.mark.parametrize("shape", [(5, 901, 1003, 1), (70, 255, 255, 1)])
def test_millions_of_pixels_have_the_good_features_of_each_image(rng, gpu, shape):
    # A GPU sorts so many by digits, in many parts for each image or in few. Image 3 has ties.
    batch = rng.integers(0, 256, shape, np.uint8)
    batch[3] = np.tile(batch[3, :17, :17], (shape[1] // 17, shape[2] // 17, 1))
    record = run(fv.good_features, gpu, batch, 3000, 0.01, 2)
    for i, x in enumerate(batch):
        assert_same(rows(record, i), rows(fv.good_features(x, 3000, 0.01, 2)))


def test_good_features_of_batches_and_lists(rng, device):
    batch, mask = noise(rng, (2, 40, 48, 1)), noise(rng, (40, 48)) // 128
    images = [noise(rng, size) for size in [(50, 20), (2, 2), (20, 150)]]
    for x, options in [(batch, {"mask": mask}), (images, {})]:
        record = run(fv.good_features, device, x, 40, 0.05, 4, **options)
        for i, image in enumerate(x):
            assert_same(rows(record, i)[0], opencv_good(image, 40, 0.05, 4, **options)[0])


def test_corners_go_straight_to_the_tracker(data, device):
    before, after = (real_image(data(f"flow/rubberwhale_frame{k}.png")) for k in (10, 11))

    @fv.fuse
    def step(before, after):
        corners = fv.good_features(before, 2000, 0.1, 8)
        return corners, fv.track_points(before, after, corners.points, count=corners.count)

    corners, tracks = run(step, device, before, after)
    assert 50 < corners.count < 2000
    assert tracks.status[: corners.count].all() and not tracks.status[corners.count :].any()


@pytest.mark.parametrize(
    ("function", "shape", "options", "message"),
    [
        (fv.fast_corners, (9, 9, 3), {}, "convert it to gray"),
        (fv.fast_corners, (9, 9), {"threshold": 256}, "threshold must be 0 to 255"),
        (fv.good_features, (9, 9), {"quality_level": 2}, "quality_level must be 0 to 1"),
        (fv.good_features, (9, 9), {"min_distance": np.nan}, "min_distance must be"),
        (fv.good_features, (9, 9), {"mask": np.ones((9, 8), bool)}, "mask must have the height"),
    ],
)
def test_refusals(function, shape, options, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        function(np.zeros(shape, np.uint8), **options)
