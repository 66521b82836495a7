"""Suppression, overlap and transforms of boxes, upright and turned."""

import pickle

import cv2
import foveal as fv
import lidar_oracles as oracles
import numpy as np
import pytest
from support import assert_same, run, to_host

F = np.float32


def upright(rng, count, extent, side=60):
    corner = rng.uniform(0, extent, (count, 2))
    return np.hstack([corner, corner + rng.uniform(1, side, (count, 2))]).astype(F)


def turned(rng, count, extent):
    ranges = [(-extent, extent)] * 2 + [(-1, 1), (1, 6), (0.5, 3), (1, 3), (-7, 7)]
    return rng.uniform(*np.transpose(ranges), (count, 7)).astype(F)


def assert_kept(result, expected, capacity=None):
    count = min(len(expected), capacity or len(expected))
    assert (result.count, result.found) == (count, len(expected))
    assert_same(result.indices[:count], expected[:count])
    assert (result.indices[count:] == -1).all()


@pytest.mark.parametrize("count", [0, 1, 2, 31, 33, 255, 256, 257, 1000, 8193, 9000])
@pytest.mark.parametrize("extent", [40, 1500])
def test_nms_is_the_sequential_algorithm(device, rng, count, extent):
    boxes = upright(rng, count, extent)
    scores = rng.integers(-50, 50, count).astype(F)  # with many ties
    assert_kept(run(fv.nms, device, boxes, scores, 0.3), oracles.nms(boxes, scores, 0.3))


@pytest.mark.parametrize("threshold", [0, 0.05, 0.7, 1])
def test_nms_with_labels_and_limits(device, rng, threshold):
    boxes, scores = upright(rng, 3000, 300), rng.random(3000, F)
    labels = rng.integers(-1, 3, 3000)
    expected = oracles.nms(boxes[:2500], scores[:2500], threshold, labels)
    how = {"score_threshold": 0.2, "max_detections": 100, "count": np.array(2500, np.int32)}
    result = run(fv.nms, device, boxes, scores, np.array(threshold, F), labels=labels, **how)
    assert_kept(result, expected[scores[expected] > F(0.2)], 100)


@pytest.mark.parametrize("scale", [1, 1e-21, 1e15])
@pytest.mark.parametrize("threshold", [0.25, 0.5, 0.4999999])
def test_nms_where_many_pairs_are_at_the_threshold(device, rng, scale, threshold):
    boxes = np.ceil(upright(rng, 2000, 12, side=9)) * F(scale)
    scores = rng.random(2000, F)
    result = run(fv.nms, device, boxes, scores, threshold)
    assert_kept(result, oracles.nms(boxes, scores, threshold))


def test_nms_agrees_with_opencv_in_each_format(device, rng):
    boxes, scores = np.rint(upright(rng, 700, 300)), rng.random(700, F)
    low, size = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    expected = cv2.dnn.NMSBoxes(np.hstack([low, size]).tolist(), scores.tolist(), 0.1, 0.4003)
    forms = {
        "xyxy": boxes,
        "xywh": np.hstack([low, size]),
        "cxcywh": np.hstack([low + size / 2, size]),
    }
    for name, given in forms.items():
        result = run(fv.nms, device, given, scores, 0.4003, score_threshold=0.1, box_format=name)
        assert_kept(result, np.array(expected, np.int32))


def test_ties_chains_and_boxes_that_are_no_boxes(device):
    same = np.tile(F([0, 0, 9, 9]), (650, 1))
    for count in (65, 650):
        assert_kept(run(fv.nms, device, same[:count], np.ones(count, F), 0.5), np.int32([0]))
    # Each box decides about the next, through all the blocks.
    chain = np.arange(700, dtype=F)[:, None] * F([1, 0, 1, 0]) + F([0, 0, 2, 2])
    assert_kept(run(fv.nms, device, chain, np.ones(700, F), 0.2), np.arange(0, 700, 2, np.int32))
    odd = F(
        [[0, 0, 9, 9], [np.nan] * 4, [9, 9, 0, 0], [4, 4, 4, 4], [0, 0, np.inf, 9], [0, 0, 9, 9]]
    )
    scores = F([-0.0, np.inf, 0, -np.inf, -1, np.nan])
    assert_kept(run(fv.nms, device, odd, scores, 0), np.int32([1, 0, 2, 4, 3]))


def test_nms_memory_is_linear(device, rng):
    corner = np.stack(np.divmod(np.arange(400_000), 640), 1).astype(F) * 2
    boxes, scores = np.hstack([corner, corner + 1]), rng.random(400_000, F)
    expected = np.argsort(-scores, kind="stable").astype(np.int32)
    assert_kept(run(fv.nms, device, boxes, scores, 0.5), expected)
    assert fv.fuse(fv.nms).plan(boxes, scores, 0.5).scratch_bytes < 200 * len(boxes)


def test_batches_lists_views_and_out(device, rng):
    head = np.concatenate([upright(rng, 1200, 200), rng.random((1200, 1), F)], 1).reshape(3, 400, 5)
    counts = np.int32([400, 0, 170])
    expected = [
        oracles.nms(rows[:n, :4], rows[:n, 4], 0.4) for rows, n in zip(head, counts, strict=True)
    ]
    planar = fv.asarray(head.transpose(0, 2, 1).copy(), device).permute(0, 2, 1)
    out = fv.Selection(
        fv.empty((3, 400), "int32", device)[:, ::-1],
        *[fv.empty((3,), "int32", device) for _ in "cf"],
    )
    assert fv.nms(planar[..., :4], planar[..., 4], 0.4, count=counts, out=out) is out
    items = [planar[i, :n] for i, n in enumerate(counts.tolist())]
    listed = fv.nms([x[:, :4] for x in items], [x[:, 4:] for x in items], 0.4)
    for result in (out, listed):
        assert_same([one.indices.numpy() for one in result.trim()], expected)


def test_a_yolo_head_becomes_boxes_in_the_photo(device, rng):
    head = np.concatenate([rng.uniform(20, 600, (2, 2, 900)), rng.uniform(9, 99, (2, 2, 900))], 1)
    head = np.concatenate([head, rng.random((2, 1, 900))], 1).astype(F)
    back = F([[[2, 0, 0], [0, 2, -280]], [[3, 0, -420], [0, 3, 0]]])

    @fv.fuse
    def detect(head, back):
        boxes = head[:, :4].permute(0, 2, 1)
        kept = fv.nms(boxes, head[:, 4], 0.45, max_detections=999, box_format="cxcywh")
        how = {"clip": (1280, 720), "box_format": "cxcywh", "target_format": "xyxy"}
        return kept, fv.transform_boxes(boxes, back, indices=kept.indices, **how)

    kept, boxes = run(detect, device, head, back)
    assert type(kept) is fv.Selection
    for i, one in enumerate(kept.trim()):
        centre, half = head[i, :2].T, head[i, 2:4].T / 2
        xyxy = np.hstack([centre - half, centre + half])
        assert_same(one.indices, oracles.nms(xyxy, head[i, 4], 0.45))
        moved = cv2.transform(xyxy[one.indices].reshape(-1, 2, 2), back[i]).clip(0, (1280, 720))
        np.testing.assert_allclose(boxes[i, : one.count], moved.reshape(-1, 4), atol=2e-4)
        assert not boxes[i, one.count :].any()


def test_transform_boxes_bounds_turned_corners(device):
    boxes = [F([[1, 2, 3, 4], [9, 9, 9, 9]]), F([[0, 0, 2, 2]])]
    result = run(
        fv.transform_boxes, device, boxes, [[0, -1, 10], [1, 1, 0]], box_format="xywh", count=1
    )
    assert_same(result, [F([[4, 3, 4, 7], [0, 0, 0, 0]]), F([[8, 0, 2, 4]])])


@pytest.mark.parametrize("rule", ["autoware", "mmdet3d"])
@pytest.mark.parametrize("radius", [0, 1, 4, 25])
def test_circle_nms(device, rng, rule, radius):
    # On whole numbers, many distances are exactly the limit.
    centres, scores = rng.integers(-60, 60, (3000, 2)).astype(F), rng.random(3000, F)
    result = run(fv.lidar.circle_nms, device, centres, scores, radius, rule=rule)
    assert_kept(result, oracles.circle_nms(centres, scores, radius, rule == "mmdet3d"))


@pytest.mark.parametrize("mode", ["bev", "3d"])
def test_rotated_iou(device, rng, mode):
    a, b = turned(rng, 50, 6), turned(rng, 37, 6)
    b[:9], b[5:9, 6] = a[:9], a[5:9, 6] + F([np.pi / 2, 1e-6, 1e-3, np.pi])
    a[:, :2] += 5000
    b[:, :2] += 5000
    result = run(fv.lidar.rotated_iou, device, a, b, mode=mode)
    expected = oracles.rotated_iou(a, b, mode == "3d")
    np.testing.assert_allclose(result, expected, atol=2e-6)
    assert not result[expected == 0].any()
    assert_same(result, fv.lidar.rotated_iou(a, b, mode=mode))
    batch = run(
        fv.lidar.rotated_iou, device, np.stack([a, a]), b, mode=mode, a_count=(50, 7), b_count=30
    )
    result[:, 30:] = 0
    assert_same(batch, np.stack([result, result * (np.arange(50) < 7)[:, None]]))


def test_rotated_iou_of_like_boxes(device):
    square = F([3, 4, 0, 2, 2, 1, 0.3])
    changes = [
        (6, 0.3),
        (6, 0.3 + np.pi),
        (6, 0.3 + np.pi / 4),
        (3, 0),
        (4, -2),
        (0, np.nan),
        (6, np.inf),
    ]
    others = np.tile(square, (len(changes), 1))
    for row, (column, value) in zip(others, changes, strict=True):
        row[column] = value
    result = run(fv.lidar.rotated_iou, device, others, others)
    assert result[0, 0] == 1
    np.testing.assert_allclose(result[0], [1, 1, 0.707107, 0, 0, 0, 0], atol=1e-6)
    assert not result[3:].any()


@pytest.mark.parametrize("rule", ["greedy", "autoware"])
def test_rotated_nms(device, rng, rule):
    boxes, scores = turned(rng, 600, 35), rng.random(600, F)
    walkers = rng.random(600) < 0.3
    iou = oracles.rotated_iou(boxes, boxes)
    assert np.abs(iou - 0.1).min() > 2e-6
    near = np.linalg.norm(boxes[:, None, :2] - boxes[:, :2], axis=2) <= 2.5
    eligible = near & (walkers[:, None] == walkers)
    for how, above in (
        ({}, iou > 0.1),
        ({"labels": walkers, "search_distance": 2.5}, (iou > 0.1) & eligible),
    ):
        expected = oracles.suppress(scores, lambda i, rest, a=above: a[i, rest], rule == "greedy")
        assert_kept(
            run(fv.lidar.rotated_nms, device, boxes, scores, 0.1, rule=rule, **how), expected
        )


def test_records(device, rng):
    boxes, scores = (fv.asarray(x, device) for x in (upright(rng, 50, 50), rng.random(50, F)))
    kept = to_host(fv.nms(boxes, scores, 0.5))
    assert kept._fields == ("indices", "count", "found")
    assert_same(pickle.loads(pickle.dumps(kept)), kept)
    assert len(kept.trim().indices) == kept.count < 50
    bound = fv.fuse(fv.nms).bind(boxes, scores, 0.5, out=fv.nms(boxes, scores, 1))
    assert_same(to_host(bound.run()), kept)
    with pytest.raises(fv.InvalidArgument, match="outside the fused function"):
        fv.fuse(lambda b, s: fv.nms(b, s, 0.5).trim())(boxes, scores)


BOXES, SCORES = np.zeros((5, 4), F), np.zeros(5, F)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fv.nms(BOXES.T, SCORES[:4], 0.5), "must have 4 columns"),
        (lambda: fv.nms(BOXES.astype(float), SCORES, 0.5), "type of boxes"),
        (lambda: fv.nms(BOXES, SCORES[:4], 0.5), r"an entry for each row, as \(5,\)"),
        (lambda: fv.nms(BOXES, SCORES.astype(float), 0.5), "scores must be float32"),
        (lambda: fv.nms(BOXES, SCORES, 45), "iou_threshold must be from 0 to 1"),
        (lambda: fv.nms(BOXES, SCORES, np.nan), "iou_threshold must be from 0 to 1"),
        (lambda: fv.nms(BOXES, SCORES, 0.5, max_detections=0), "max_detections must be 1 to"),
        (lambda: fv.nms(BOXES, SCORES, 0.5, count=-1), "count must be a whole number"),
        (lambda: fv.nms(BOXES, SCORES, 0.5, count=(1, 2)), "count must be one number"),
        (lambda: fv.nms(BOXES, SCORES, 0.5, out=(SCORES,)), "one tensor for each of 3"),
        (lambda: fv.transform_boxes(BOXES, np.eye(3)), r"transform must have shape \(2, 3\)"),
        (lambda: fv.lidar.rotated_iou(BOXES, BOXES), "length, width, height, yaw"),
        (lambda: fv.lidar.circle_nms(BOXES, SCORES, -1), "radius must be from 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        call()
