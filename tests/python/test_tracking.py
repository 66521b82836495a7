import cv2
import foveal as fv
import numpy as np
import pytest
from scenes import real_image, texture
from support import assert_same, run, to_host, unaligned


def opencv(
    before,
    after,
    points,
    win_size=(21, 21),
    max_level=3,
    iterations=30,
    epsilon=0.01,
    initial=None,
    min_eig_threshold=1e-4,
):
    found, status, error = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points,
        None if initial is None else initial.copy(),
        winSize=win_size,
        maxLevel=max_level,
        criteria=(3, iterations, epsilon),
        minEigThreshold=min_eig_threshold,
        flags=0 if initial is None else cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return found, status.ravel() != 0, error.ravel()


def check(device, before, after, points, **options):
    found = run(fv.track_points, device, before, after, points, **options)
    assert_same(tuple(found), tuple(fv.track_points(before, after, points, **options)))
    wanted, status, error = opencv(before, after, points, **options)
    near = (np.abs(found.points - wanted).max(1) <= 0.05) & (np.abs(found.error - error) <= 0.1)
    assert ((found.status == status) & (near | ~status)).mean() >= 0.99
    assert not found.error[~found.status].any()
    return found


def frames(rng, height, width, shift=(3.3, -1.6)):
    before = texture(rng, (height, width), 2.5)
    matrix = np.float32([[1, 0, shift[0]], [0, 1, shift[1]]])
    return before, cv2.warpAffine(before, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


def scattered(rng, count, height, width, beyond=0):
    return rng.uniform(-beyond, (width + beyond, height + beyond), (count, 2)).astype(np.float32)


def test_rubber_whale(data, device):
    before, after = (real_image(data(f"flow/rubberwhale_frame{k}.png")) for k in (10, 11))
    flow = cv2.readOpticalFlow(str(data("flow/rubberwhale_flow10.flo")))
    points = cv2.goodFeaturesToTrack(before, 1000, 0.01, 5).reshape(-1, 2)
    truth = flow[points[:, 1].astype(int), points[:, 0].astype(int)]
    errors = []
    for found, status, _ in (check(device, before, after, points), opencv(before, after, points)):
        known = status & (np.abs(truth).max(1) < 1e9)
        errors.append(np.linalg.norm((found - points - truth)[known], axis=1))
        print(
            f"{known.sum()} points: mean {errors[-1].mean():.4f},",
            f"median {np.median(errors[-1]):.4f}",
        )
    assert errors[0].mean() < 1.01 * errors[1].mean() and np.median(errors[0]) < 0.1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"win_size": (5, 9), "max_level": 0, "epsilon": 0.1},
        {"win_size": (63, 40), "iterations": 3},
        {"win_size": (32, 31), "min_eig_threshold": 0.1},
        {"win_size": (15, 15), "max_level": 9, "iterations": 0},
    ],
)
def test_options_and_points_near_the_frame(rng, device, options):
    shift = (0.7, -0.4) if options.get("max_level") == 0 else (3.3, -1.6)
    found = check(
        device, *frames(rng, 187, 231, shift), scattered(rng, 400, 187, 231, 20), **options
    )
    assert 40 < found.status.sum() < 400


def test_initial_estimates(rng, device):
    before, after = frames(rng, 187, 231, (40, 25))
    points = scattered(rng, 200, 100, 130) + 20
    found = check(device, before, after, points, max_level=0, initial=points + np.float32([39, 26]))
    np.testing.assert_allclose(found.points - points, np.tile([40, 25], (200, 1)), atol=0.05)


def test_lost_points(rng, device):
    before, after = frames(rng, 187, 231)
    flat = np.full_like(before, 80)
    assert not check(device, flat, flat, scattered(rng, 9, 187, 231)).status.any()
    points = np.float32([[-50, 5], [5, 900], [np.nan, 5], [5, np.inf], [-3e38, 3e38], [90, 90]])
    assert run(fv.track_points, device, before, after, points).status.tolist() == [0] * 5 + [1]
    assert run(fv.track_points, device, before, after, points[:0]).points.shape == (0, 2)


def test_pyramids_are_used_as_they_are(rng, device):
    before, after = (fv.asarray(x, device) for x in frames(rng, 187, 231))
    points = fv.asarray(scattered(rng, 50, 187, 231), device)
    wanted = tuple(to_host(fv.track_points(before, after, points)))
    pyramids = fv.Pyramid(before, 4), fv.Pyramid(after, 5)
    for pair in [pyramids, (fv.Pyramid(before, 2), after)]:
        assert_same(tuple(to_host(fv.track_points(*pair, points))), wanted)
    job = fv.fuse(fv.track_points)
    assert job.plan(*pyramids, points).kernels == 1
    assert_same(tuple(to_host(job(*pyramids, points))), wanted)


def test_batches_lists_counts_and_views(rng, device):
    pairs = [frames(rng, *size) for size in [(100, 120), (100, 120), (30, 200)]]
    points = np.stack([scattered(rng, 20, 30, 120) for _ in pairs])
    wanted = [fv.track_points(*pair, own) for pair, own in zip(pairs, points, strict=True)]
    counts = np.int32([20, 0, 7])
    found = run(fv.track_points, device, *map(list, zip(*pairs, strict=True)), points, count=counts)
    for i, count in enumerate(counts):
        for field, expected in zip(found, wanted[i], strict=True):
            assert_same(field[i, :count], expected[:count])
            assert not field[i, count:].any()
    batches = (np.stack(side)[..., None] for side in zip(*pairs[:2], strict=True))
    found = run(fv.track_points, device, *batches, points[1], count=15)
    assert_same(found.points[1, :15], wanted[1].points[:15])
    own = fv.asarray(points[0].copy(), device)
    strided = fv.asarray(np.dstack([pairs[0][1]] * 2), device)[:, :, 1]
    out = (own, *(fv.asarray(field.copy(), device) for field in wanted[1][1:]))
    fv.track_points(unaligned(pairs[0][0], device), strided, own, out=out)
    assert_same(to_host(out), tuple(wanted[0]))


IMAGE = np.zeros((50, 60), np.uint8)
POINTS = np.zeros((3, 2), np.float32)


@pytest.mark.parametrize(
    ("after", "points", "options", "message"),
    [
        (IMAGE[1:], POINTS, {}, "same shape"),
        (IMAGE, POINTS.T, {}, r"rows of \(x, y\)"),
        (IMAGE, POINTS, {"win_size": 51}, "larger than win_size"),
        (IMAGE, POINTS, {"win_size": (9, 64)}, "from 3 to 63"),
        (IMAGE, POINTS, {"initial": POINTS[:2]}, "same shape"),
        (fv.Pyramid._make([IMAGE, IMAGE]), POINTS, {}, "half the one before"),
    ],
)
def test_refusals(after, points, options, message):
    with pytest.raises(fv.InvalidArgument, match=f"track_points: .*{message}"):
        fv.track_points(IMAGE, after, points, **options)
