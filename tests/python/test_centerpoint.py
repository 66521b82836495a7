"""From CenterPoint's heads to boxes."""

import re
from pathlib import Path

import foveal as fv
import lidar_oracles as oracles
import numpy as np
import pytest
from support import assert_same, run, to_host

F = np.float32
PILLARS = fv.lidar.Grid(*oracles.PILLARS)
SMALL = fv.lidar.Grid((-9, -12, -4), (11.8, 12, 4), (0.16, 0.25, 8))  # heads of 48 x 65 at 2
EXACT = fv.lidar.Grid((0, 0, 0), (8, 8, 1), (0.25, 0.25, 1))
BODY = {"z": [1], "dim": np.log([7, 1, 2]), "vel": [5, -5]}


def decode(device, heads, grid, convention="autoware", **how):
    return run(
        fv.lidar.decode_centerpoint, device, **heads, grid=grid, convention=convention, **how
    )


def put(heads, column, row, label=2, logit=1, **channels):
    heads["heatmap"][label, row, column] = logit
    for name, values in channels.items():
        heads[name][: len(values), row, column] = values
    return heads


@pytest.mark.parametrize("case", ["empty", "single", "invalid yaw", "circle"])
def test_conformance(device, case):
    heads, offset = oracles.blank_heads(480, 480), F([0.75003052, 7.6293945e-6])
    if case == "single":
        put(heads, 458, 120, offset=offset, rot=[0.5**0.5] * 2, **BODY)
    elif case == "invalid yaw":
        put(heads, 458, 120, offset=offset, z=[1], rot=[0.2, 0])
    elif case == "circle":
        put(heads, 458, 120, offset=offset, rot=[1, 0], **BODY)
        put(heads, 459, 121, offset=offset - 1, rot=[0, 1], **BODY)
    how = {"score_threshold": 0.35, "yaw_norm_threshold": [0.5] * 5, "nms_radius": 0.5}
    result = decode(device, heads, PILLARS, **how)
    count = int(case in ("single", "circle"))
    assert (result.count, result.found, len(result.boxes)) == (count, count, 480 * 480)
    assert not any(field[count:].any() for field in result[:5])
    if count:
        yaw = -(np.pi / 4 if case == "single" else np.pi / 2) - np.pi / 2
        found = [*result.boxes[0], result.scores[0], result.labels[0], *result.velocity[0]]
        np.testing.assert_allclose(
            found, [70, -38.4, 1, 1, 7, 2, yaw, 0.7310586, 2, 5, -5], 0, 2e-5
        )


def test_the_edges_of_each_rule(device):
    def columns_and_labels(cells, **how):
        heads = oracles.blank_heads(32, 32)
        for column, label, logit in cells:
            put(heads, column, 0, label, logit, rot=[0, 1])
        result = decode(device, heads, EXACT, **how).trim()
        return list(zip((result.boxes[:, 0] * 4).tolist(), result.labels.tolist(), strict=True))

    assert columns_and_labels([(0, 0, 2), (2, 0, 1)]) == [(0, 0), (2, 0)]  # one radius apart
    assert columns_and_labels([(0, 0, 1), (1, 1, 2)]) == [(1, 1)]
    assert columns_and_labels([(0, 0, 3), (1, 0, 2), (2, 0, 1)]) == [(0, 0), (2, 0)]
    assert columns_and_labels([(0, 3, 20), (0, 4, 30)]) == [(0, 3)]  # both sigmoids are 1
    assert columns_and_labels([(0, 0, 0)], score_threshold=0.5) == []
    assert columns_and_labels([(0, 0, 0)], score_threshold=0.5, distance_bins=[1]) == [(0, 0)]
    assert columns_and_labels([(4, 0, 5)], distance_bins=[1]) == []
    assert columns_and_labels([(0, k, np.nan) for k in range(5)], score_threshold=0) == []
    assert columns_and_labels([(0, 0, np.nan), (0, 1, 1)]) == [(0, 1)]
    assert columns_and_labels([(0, 0, 1)], yaw_norm_threshold=1) == [(0, 0)]
    # Autoware replaces settings that make no sense.
    assert columns_and_labels([(0, 0, -9)], score_threshold=1.5) == [(0, 0)]
    assert columns_and_labels([(0, 0, 3), (5, 0, 2), (6, 0, 1)], nms_radius=0) == [(0, 0), (6, 0)]


BY_CLASS = [0.4, 0.6, 0.35, 0.9, 0.5]
RANGE = [[-5, -9, -1], [9, 7, 1.5]]


@pytest.mark.parametrize(
    ("convention", "how"),
    [
        ("autoware", {}),
        ("autoware", {"score_threshold": BY_CLASS, "yaw_norm_threshold": [0.3, 0.9, 0, 0.5, 0.7]}),
        ("autoware", {"score_threshold": [BY_CLASS, BY_CLASS[::-1]], "distance_bins": [6, 11]}),
        ("autoware", {"nms_radius": 2.5, "yaw_norm_threshold": 0.8, "max_detections": 20}),
        ("mmdet3d", {"nms_radius": 0.85, "center_range": RANGE}),
        ("mmdet3d", {"max_candidates": 200, "max_detections": 83}),
        ("openpcdet", {"iou_threshold": 0.01, "center_range": RANGE, "max_candidates": 300}),
    ],
)
@pytest.mark.parametrize(("dtype", "variance"), [("float32", True), ("float16", False)])
def test_crowded_heads(device, rng, convention, how, dtype, variance):
    heads = oracles.crowded_heads(rng, 48, 65, 1500, variance=variance)
    heads["heatmap"][1, :9] = heads["heatmap"][3, :9]
    heads = {name: head.astype(dtype) for name, head in heads.items()}
    result = decode(device, heads, SMALL, convention, downsample=2, **how)
    expected = oracles.decode(heads, SMALL, convention, 2, **how)
    assert len(expected[0]) >= 20
    oracles.assert_detections(result.trim(), expected)
    assert not any(field[result.count :].any() for field in result[:5])
    assert_same(result, decode("cpu", heads, SMALL, convention, downsample=2, **how))


@pytest.mark.parametrize("tied", [True, False])
def test_every_cell_passes(device, rng, tied):
    heads = oracles.blank_heads(480, 480)
    # Equal scores decide along chains through the whole frame.
    heads["heatmap"][0] = 0 if tied else rng.integers(0, 1000, (480, 480)) / 500
    heads["vel"][...] = np.mgrid[:480, :480]
    # Within the radius are a cell's eight neighbours.
    free, expected = np.ones((482, 482), bool), []
    for cell in np.argsort(-heads["heatmap"][0].ravel(), kind="stable").tolist():
        y, x = divmod(cell, 480)
        if free[y + 1, x + 1]:
            free[y : y + 3, x : x + 3] = False
            expected.append([y, x])
    assert decode(device, heads, PILLARS).trim().velocity.tolist() == expected


def test_a_batch_of_views_with_new_thresholds_and_no_stale_rows(device, rng):
    frames = [oracles.crowded_heads(rng, 48, 65, count) for count in (300, 1, 900)]
    # One channel-last tensor holds all the heads.
    joined = np.stack([np.concatenate(list(heads.values())) for heads in frames])
    joined = fv.asarray(joined.transpose(0, 2, 3, 1).copy(), device).permute(0, 3, 1, 2)

    @fv.fuse
    def detect(x, threshold):
        heads = x[:, :5], x[:, 5:7], x[:, 7:8], x[:, 8:11], x[:, 11:13]
        return fv.lidar.decode_centerpoint(
            *heads, grid=SMALL, downsample=2, convention="autoware", score_threshold=threshold
        )

    threshold = fv.asarray(F(BY_CLASS), device)
    bound = detect.bind(joined, threshold)
    for result, heads in zip(to_host(bound.run()).trim(), frames, strict=True):
        expected = oracles.decode(heads, SMALL, "autoware", 2, BY_CLASS)
        oracles.assert_detections(result, (*expected[:3], expected[3][:, :0], expected[4]))
    with threshold.map() as numbers:
        numbers[:] = 0.999
    assert not any(field.any() for field in to_host(bound.run()))


@pytest.mark.parametrize("convention", ["autoware", "mmdet3d", "openpcdet"])
def test_recorded_boxes_come_back(device, data, convention):
    recorded = np.loadtxt(data("centerpoint/detections_0a0d6b8c.txt"))
    recorded = recorded[np.argsort(-recorded[:, 9], kind="stable")]
    grid = fv.lidar.Grid((-64, -64, -5), (64, 64, 3), (0.2, 0.2, 8))
    places = (recorded[:, :2] + 64) / 0.2
    # A cell holds one box, so a box in a taken one moves aside and points back by its offset.
    heads, taken = oracles.blank_heads(640, 640, classes=10), set()
    for place, (_, _, z, width, length, height, vx, vy, yaw, score, label) in zip(
        places, recorded, strict=True
    ):
        cell = next(c for k in range(9) if (c := (int(place[0]) + k, int(place[1]))) not in taken)
        taken.add(cell)
        angle = yaw if convention == "autoware" else -yaw - np.pi / 2
        sizes = (width, length, height) if convention == "autoware" else (length, width, height)
        rot = [np.sin(angle), np.cos(angle)][:: -1 if convention == "openpcdet" else 1]
        logit = np.log(score / (1 - score))
        put(
            heads,
            *cell,
            int(label),
            logit,
            offset=place - cell,
            z=[z],
            dim=np.log(sizes),
            rot=rot,
            vel=[vx, vy],
        )
    # The boxes come from six task heads, so some overlap.
    how = {"nms_radius": 1e-4} if convention == "autoware" else {"iou_threshold": 1}
    result = decode(device, heads, grid, convention, score_threshold=0.05, **how).trim()
    found = np.column_stack([result.boxes, result.velocity, result.scores, result.labels])
    expected = recorded[:, [0, 1, 2, 4, 3, 5, 8, 6, 7, 9, 10]]
    expected[:, 6] = -expected[:, 6] - np.pi / 2
    assert (np.diff(result.scores) <= 0).all()
    found, expected = (
        rows[np.lexsort(rows[:, [10, 3, 2]].astype(F).T)] for rows in (found, expected)
    )
    found[:, 6] += np.rint((expected[:, 6] - found[:, 6]) / (2 * np.pi)) * 2 * np.pi
    np.testing.assert_allclose(found, expected, 0, 2e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"yaw_norm_threshold": [0.5] * 3}, r"yaw_norm_threshold must .* \(5,\) for 5 classes"),
        ({"score_threshold": [0.5] * 6}, "score_threshold must be one number"),
        ({"score_threshold": np.zeros((3, 5)), "distance_bins": [1, 2]}, r"\(2, 5\)"),
        ({"score_threshold": np.nan}, "must not be NaN"),
        ({"distance_bins": [2, 1]}, "must ascend"),
        ({"downsample": 2}, r"heatmap must be \(classes, 16, 16\)"),
        ({"rot": np.zeros((4, 32, 32), F)}, r"rot must be float32 \(2, 32, 32\)"),
        ({"z": np.zeros((1, 32, 32), np.float16)}, "z must be float32"),
        ({"convention": None}, "convention is required"),
        ({"iou_threshold": 0.1}, "pass the result to rotated_nms"),
        ({"convention": "openpcdet", "nms_radius": 1}, "takes no nms_radius"),
    ],
)
def test_refusals(change, message):
    call = oracles.blank_heads(32, 32) | {"grid": EXACT, "convention": "autoware"} | change
    with pytest.raises(fv.InvalidArgument, match=message):
        fv.lidar.decode_centerpoint(**call)


def test_the_manual_runs():
    page = Path(__file__).parents[2] / "docs/lidar_models.md"
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), names)
    assert names["features"].shape == (40_000, 32, 9)
    np.testing.assert_allclose(names["boxes"], [[0, 0, 0, 1, 1, 1, -np.pi / 2]], atol=1e-5)
    assert len(names["cars"].boxes) == 83
