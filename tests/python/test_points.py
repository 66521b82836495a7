"""Packed points, and moving points between frames and onto images."""

import array

import cv2
import foveal as fv
import lidar_oracles as oracles
import numpy as np
import pytest
from support import assert_same, noise, run, to_host

F = np.float32
lidar = fv.lidar
ROTATION, TRANSLATION = np.array([0.3, -1.1, 2.0]), np.array([4.0, -2.5, 0.75])
AUTOWARE = np.dtype(
    {"names": ["x", "y", "z", "intensity"], "formats": ["<f4"] * 3 + ["u1"], "itemsize": 16}
)


def matrix_of(rotation, translation):
    return np.block([[cv2.Rodrigues(rotation)[0], translation[:, None]], [np.eye(4)[3]]])


def cloud(rng, count, columns=4):
    return rng.uniform(-50, 50, (count, columns)).astype(F)


def packed(records, device):
    fields = {name: (offset, kind) for name, (kind, offset) in records.dtype.fields.items()}
    return lidar.Points(fv.asarray(records.view(np.uint8), device), records.itemsize, fields)


def test_fields_of_every_type_at_any_offset(device, rng):
    kinds = ["u1", "i1", "<u2", "<i2", "<u4", "<i4", "<f4", "<f8", "<i8", "<u8"]
    fields = [
        ("z", "<i2"),
        *((f"f{k}", kind) for k, kind in enumerate(kinds)),
        ("y", "<f8"),
        ("x", "u1"),
    ]
    records = noise(rng, 4000 * np.dtype(fields).itemsize).view(fields)
    records["y"] = rng.standard_normal(4000)
    # Every exponent of float32, beyond both ends, and values halfway between two floats.
    records["f7"][:2000] = rng.integers(-(1 << 25), 1 << 25, 2000) * 2.0 ** rng.integers(
        -180, 110, 2000
    )
    records["f7"][:4] = np.inf, np.nan, -0.0, 2.0**128 - 2.0**103
    with np.errstate(all="ignore"):
        expected = np.stack(
            [records[n].astype(F) for n in ("x", "y", "z", *records.dtype.names[1:-2])], 1
        )
    assert_same(lidar.transform_points(packed(records, device), np.eye(4)).numpy(), expected)


def test_a_ros_message_goes_straight_in(device, rng):
    records = np.zeros(3000, AUTOWARE)
    rows = np.column_stack([cloud(rng, 3000, 3) / 10, rng.integers(0, 256, 3000)]).astype(F)
    for k, name in enumerate(AUTOWARE.names):
        records[name] = rows[:, k]
    grid = lidar.Grid(*oracles.PILLARS)
    job = fv.fuse(lambda points: lidar.voxelize(points, grid, max_points=4, max_voxels=800))
    expected = oracles.voxelize(rows, grid, 4, 800)
    assert_same(to_host(job(packed(records, device))), expected)
    assert job.plan(packed(records, device)).kernels == 1
    assert_same(
        to_host(lidar.voxel_mean(packed(records, device), grid)), lidar.voxel_mean(rows, grid)
    )
    by_number = {"intensity": (12, 2), "x": (0, 7), "y": (4, 7), "z": (8, 7)}
    for data in (records.tobytes(), array.array("B", records.tobytes())):
        assert_same(job(lidar.Points(data, 16, by_number)), expected)


@pytest.mark.parametrize(("count", "columns"), [(0, 4), (1, 3), (3001, 4), (3001, 5)])
def test_transform_points(device, rng, count, columns):
    points, matrix = cloud(rng, count, columns), matrix_of(ROTATION, TRANSLATION)
    expected = np.hstack([points[:, :3] @ matrix[:3, :3].T + TRANSLATION, points[:, 3:]])
    by_vectors = {"rotation": ROTATION.astype(F), "translation": TRANSLATION.astype(F)}
    for how in {"matrix": matrix.astype(F)}, {"matrix": matrix[:3].tolist()}, by_vectors:
        result = run(lidar.transform_points, device, points, **how)
        np.testing.assert_allclose(result, expected, 0, 4e-5)
        assert_same(result, lidar.transform_points(points, **how))


def test_transform_batches_in_place(device, rng):
    points = cloud(rng, 60).reshape(2, 30, 4)
    shifts, turns = [[1, 2, 3], [4, 5, 6]], [[0, 0, 0], [0, 0, 1e-9]]
    expected = points + F(np.pad(shifts, [(0, 0), (0, 1)]))[:, None]
    expected[1, 11:] = 0
    x = fv.asarray(points.copy(), device)
    lidar.transform_points(x, rotation=turns, translation=shifts, count=(30, 11), out=x)
    np.testing.assert_allclose(x.numpy(), expected, 0, 1e-5)


@pytest.mark.parametrize("coefficients", [0, 4, 5, 8, 12])
def test_project_points(device, rng, coefficients):
    seen = rng.uniform((-1, -0.6, -20), (1, 0.6, 60), (2000, 3))
    seen[:, :2] *= seen[:, 2:]
    seen = seen[np.abs(seen[:, 2]) > 2]
    points = ((seen - TRANSLATION) @ cv2.Rodrigues(ROTATION)[0]).astype(F)
    camera = np.array([[720, 0, 610], [0, 715, 180], [0, 0, 1.0]])
    distortion = rng.uniform(-0.05, 0.05, coefficients) if coefficients else None
    how = {"distortion": distortion, "rotation": ROTATION, "translation": TRANSLATION}
    result = to_host(lidar.project_points(fv.asarray(points, device), camera, **how))
    pixels = cv2.projectPoints(points.astype(float), ROTATION, TRANSLATION, camera, distortion)[0]
    assert_same(result.in_front, seen[:, 2] > 0)
    np.testing.assert_allclose(result.depths, seen[:, 2], 0, 4e-5)
    expected = np.where(result.in_front[:, None], pixels[:, 0], np.nan)
    np.testing.assert_allclose(result.pixels, expected, 0, 2e-3)
    assert_same(result, lidar.project_points(points, camera, **how))


@pytest.mark.parametrize(("limit", "kept"), [(None, 4), (1000, 4), (650, 3), (649, 2), (99, 0)])
@pytest.mark.parametrize("form", ["list", "batch"])
def test_merge_sweeps(device, rng, limit, kept, form):
    sizes = [300, 0, 350, 1]
    sweeps = [cloud(rng, size) for size in sizes]
    # A map's coordinates and a clock's seconds, which float32 cannot hold.
    origin, now = np.array([8.1e5, 4.2e6, 40]), 1.7e9 + 0.123
    poses = np.stack([matrix_of(ROTATION + k / 50, origin + k * TRANSLATION) for k in range(4)])
    times = now - 0.05 * np.arange(4)
    if form == "list":
        current, how = np.linalg.inv(poses[0]), {}
        given = fv.asarray(sweeps, device), poses, times
    else:
        current = np.linalg.inv(poses[2])
        how = {"world_to_current": current, "count": fv.asarray(np.int32(sizes), device)}
        padded = np.stack([np.resize(sweep, (400, 4)) for sweep in sweeps])
        given = [fv.asarray(x, device) for x in (padded, poses, times)]
    result = to_host(lidar.merge_sweeps(*given, max_points=limit, **how))
    parts = [np.zeros((0, 5))]
    for sweep, pose, time in zip(sweeps[:kept], current @ poses, times, strict=False):
        xyz = sweep[:, :3] @ pose[:3, :3].T + pose[:3, 3]
        parts.append(np.column_stack([xyz, sweep[:, 3], np.full(len(sweep), now - time)]))
    assert (result.count, result.found) == (sum(sizes[:kept]), 651)
    np.testing.assert_allclose(result.trim().points, np.vstack(parts), 0, 2e-5)
    assert not result.points[result.count :].any()


def test_merge_a_list_of_messages(device, rng):
    sweeps = [cloud(rng, size, 3) for size in (70, 0, 5)]
    rest = [np.eye(4)] * 3, [2, 1, 0]
    given = [fv.asarray(np.frombuffer(sweep.tobytes(), np.uint8), device) for sweep in sweeps]
    messages = [lidar.Points(data, 12, XYZ) for data in given]
    assert_same(to_host(lidar.merge_sweeps(messages, *rest)), lidar.merge_sweeps(sweeps, *rest))
    fused = fv.fuse(lambda messages: lidar.merge_sweeps(messages, *rest))
    joined = lidar.Points([data.reshape(-1, 12) for data in given], 12, XYZ)
    assert_same(to_host(fused(joined)), lidar.merge_sweeps(sweeps, *rest))
    messages[2] = lidar.Points(given[2], 12, XYZ | {"x": XYZ["y"]})
    with pytest.raises(fv.InvalidArgument, match="the same fields"):
        lidar.merge_sweeps(messages, *rest)


POINTS, BYTES = np.zeros((6, 4), F), np.zeros(48, np.uint8)
XYZ = {"x": (0, "float32"), "y": (4, "float32"), "z": (8, "float32")}


def move_packed(*arguments):
    return lidar.transform_points(lidar.Points(*arguments), np.eye(4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lidar.transform_points(POINTS), "give a matrix"),
        (lambda: lidar.transform_points(POINTS, np.eye(3)), r"\(3, 4\) or \(4, 4\)"),
        (lambda: lidar.transform_points(POINTS, np.eye(4) * np.nan), "must be finite"),
        (lambda: lidar.transform_points(POINTS, np.eye(4), rotation=(0, 0, 1)), "either"),
        (lambda: lidar.project_points(POINTS, np.eye(3), distortion=[0] * 14), "distortion"),
        (lambda: lidar.merge_sweeps(POINTS, [np.eye(4)], [0]), "a list or a batch"),
        (lambda: lidar.merge_sweeps([POINTS] * 2, [np.eye(4)], [0, 1]), r"\(2, 4, 4\)"),
        (lambda: move_packed(BYTES[:47], 12, XYZ), "whole points of 12 bytes"),
        (lambda: move_packed(BYTES, 0, XYZ), "point_step must be"),
        (lambda: move_packed(BYTES, 12, XYZ | {"i": (11, "int16")}), "field 3 must lie within"),
        (lambda: move_packed(BYTES, 12, XYZ | {"i": (0, ">f4")}), "the type of i"),
        (lambda: move_packed(BYTES, 12, {"x": XYZ["x"]}), "must have x, y and z"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        call()
