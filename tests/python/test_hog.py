import cv2
import foveal as fv
import numpy as np
import pytest
from scenes import real_image, texture
from support import assert_same, run, to_host, unaligned

with_opencv = pytest.mark.skipif(
    not hasattr(cv2, "HOGDescriptor"), reason="needs OpenCV's contrib modules, which have its HOG"
)

SMALL = {"win_size": (24, 32)}
LAYOUTS = [
    {},
    {"gamma_correction": False, "win_stride": (4, 12), "padding": (5, 16), **SMALL},
    {"signed_gradient": True, "bins": 18, "win_sigma": 2.5, **SMALL},
    {
        "win_size": (20, 21),
        "block_size": (10, 9),
        "block_stride": (5, 6),
        "cell_size": (5, 3),
        "bins": 7,
    },
    {"win_size": (96, 64), "block_size": (64, 64), "block_stride": (32, 1), "cell_size": (16, 64)},
]


def opencv(
    win_size=(64, 128),
    block_size=(16, 16),
    block_stride=(8, 8),
    cell_size=(8, 8),
    bins=9,
    win_sigma=-1,
    gamma_correction=True,
    signed_gradient=False,
    win_stride=(0, 0),
    padding=(0, 0),
):
    """The descriptor, and the keywords of its calls."""
    hog = cv2.HOGDescriptor(
        win_size,
        block_size,
        block_stride,
        cell_size,
        bins,
        1,
        win_sigma,
        0,
        0.2,
        gamma_correction,
        64,
        signed_gradient,
    )
    return hog, {"winStride": win_stride, "padding": padding}


def opencv_descriptors(x, **layout):
    hog, keywords = opencv(**layout)
    return hog.compute(x, **keywords).reshape(-1, hog.getDescriptorSize())


@with_opencv
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_descriptors_of_a_photo(data, device, mode):
    x = real_image(data("photos/street_pedestrians.jpg"), mode)[400:700, 800:1200].copy()
    np.testing.assert_allclose(run(fv.hog_descriptors, device, x), opencv_descriptors(x), 0, 1e-4)


@with_opencv
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(rng, layout):
    for shape in [(128, 96), (141, 411), (130, 100, 3)]:
        x = texture(rng, shape)
        np.testing.assert_allclose(
            fv.hog_descriptors(x, **layout), opencv_descriptors(x, **layout), 0, 1e-4
        )


@pytest.mark.parametrize("layout", [*LAYOUTS, {"block_norm": "l1", **SMALL}])
def test_devices_agree(rng, gpu, layout):
    x = texture(rng, (141, 411) if layout else (150, 301, 3))
    assert_same(run(fv.hog_descriptors, gpu, x, **layout), fv.hog_descriptors(x, **layout))


def test_block_norms(rng):
    x = texture(rng, (16, 16))
    l2_hys, l2, l1 = (
        fv.hog_descriptors(x, win_size=16, block_norm=norm, l2_hys_threshold=0.1)[0].astype(
            np.float64
        )
        for norm in ("l2_hys", "l2", "l1")
    )
    # l2 is h / (|h| + 3.6), which gives the histogram h back.
    histogram = l2 * 3.6 / (1 - np.linalg.norm(l2))
    np.testing.assert_allclose(l1, histogram / (histogram.sum() + 3.6), 1e-4)
    clipped = np.minimum(l2, 0.1)
    np.testing.assert_allclose(l2_hys, clipped / (np.linalg.norm(clipped) + 1e-3), 1e-5)


def test_descriptors_of_batches_lists_views_and_flat_images(rng, device):
    batch = np.stack([texture(rng, (40, 33, 1)), np.full((40, 33, 1), 200, np.uint8)])
    wanted = np.stack([fv.hog_descriptors(x, **SMALL) for x in batch])
    assert wanted.shape == (2, 4, 216) and not wanted[1].any()
    assert_same(run(fv.hog_descriptors, device, batch, **SMALL), wanted)
    images = [texture(rng, size) for size in [(32, 24), (50, 300)]]
    assert_same(
        run(fv.hog_descriptors, device, images, **SMALL),
        [fv.hog_descriptors(x, **SMALL) for x in images],
    )
    out = unaligned(np.zeros_like(wanted[0]), device)
    fv.hog_descriptors(unaligned(batch[0], device), **SMALL, out=out)
    assert_same(out.numpy(), wanted[0])


def in_order(boxes, scores):
    boxes, scores = np.reshape(boxes, (-1, 4)), np.ravel(scores)
    order = np.argsort(scores, kind="stable")
    return boxes[order], scores[order]


def check_detections(device, x, weights, threshold, scale, group, **layout):
    record = run(
        fv.hog_detect,
        device,
        x,
        weights,
        hit_threshold=threshold,
        scale=scale,
        group_threshold=group,
        **layout,
    )
    hog, keywords = opencv(**layout)
    hog.setSVMDetector(weights)
    wanted = hog.detectMultiScale(
        x, hitThreshold=threshold, scale=scale, groupThreshold=group, **keywords
    )
    boxes, scores = in_order(*wanted)
    assert record.count == record.found == len(boxes) > 0
    ours = in_order(*record.trim()[:2])
    np.testing.assert_allclose(ours[1], scores, 0, 1e-3)
    # A mean that ends in a half may round either way.
    for box in boxes:
        assert np.abs(ours[0] - box).max(1).min() <= (group > 0)


@with_opencv
@pytest.mark.parametrize(("threshold", "group"), [(0, 2), (0.2, 0), (-0.3, 1)])
def test_people_in_the_street(data, device, threshold, group):
    x = real_image(data("photos/street_pedestrians.jpg"), "RGB")[350:750, 700:1600]
    # The people are smaller than the window.
    x = cv2.resize(x, None, fx=1.5, fy=1.5)
    people = cv2.HOGDescriptor.getDefaultPeopleDetector().ravel()
    check_detections(device, x, people, threshold, 1.1, group, padding=(8, 8))


def planted(rng, shape):
    """An image with a patch at two sizes, and a model of that patch."""
    x, patch = texture(rng, shape), texture(rng, (32, 24), 4)
    x[8:40, 16:40] = patch
    x[10:58, 60:96] = cv2.resize(patch, (36, 48))
    weights = fv.hog_descriptors(patch, **SMALL)[0]
    weights -= weights.mean()
    return x, np.append(weights / (weights @ weights), np.float32(-0.3))


@with_opencv
@pytest.mark.parametrize(("scale", "group"), [(1, 0), (1.5, 0), (1.07, 1), (1.07, 4)])
def test_grouping(rng, scale, group):
    x, weights = planted(rng, (120, 160))
    check_detections("cpu", x, weights, 0, scale, group, win_stride=(4, 2), padding=(4, 6), **SMALL)
    check_detections("cpu", x, weights[:-1], 0.3, scale, group, win_stride=(16, 4), **SMALL)


def test_detections_of_batches_and_lists(rng, device):
    x, weights = planted(rng, (120, 161))
    options = {"scale": 1.1, "group_threshold": 1, "win_stride": 4, **SMALL}
    images = [x, np.full((33, 40), 9, np.uint8), x[:70, :111].copy()]
    for given in (images, np.stack([x, x[::-1], x])[..., None]):
        found = to_host(fv.hog_detect(fv.asarray(given, device), weights, **options))
        for record, image in zip(found.trim(), given, strict=True):
            assert_same(tuple(record), tuple(fv.hog_detect(image, weights, **options).trim()))
        assert found.count[0] >= 2 and not found.boxes[0, found.count[0] :].any()
    cut = run(fv.hog_detect, device, x, weights, max_detections=1, **options)
    assert (cut.count, cut.found) == (1, found.count[0])
    centres = found.boxes[0, :2, :2] + found.boxes[0, :2, 2:] / 2
    np.testing.assert_allclose(centres, [[28, 24], [78, 34]], atol=2)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((100, 100), {}, "win_size must fit"),
        ((128, 64, 4), {}, "1 or 3 channels"),
        ((128, 64), {"cell_size": 5}, "block_size must be a multiple of cell_size"),
        ((128, 64), {"win_size": 60}, "multiple of block_stride"),
        ((128, 64), {"win_size": 8}, "multiple of block_stride"),
        ((128, 64), {"cell_size": 1, "bins": 100}, "fewer bins"),
        ((128, 64), {"weights": np.zeros(100, np.float32)}, "weights must have 3780"),
    ],
)
def test_refusals(shape, options, message):
    function = fv.hog_detect if "weights" in options else fv.hog_descriptors
    with pytest.raises(fv.InvalidArgument, match=message):
        function(np.zeros(shape, np.uint8), **options)
