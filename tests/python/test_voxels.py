"""From points to a pillar encoder's input, and on to the canvas."""

import foveal as fv
import lidar_oracles as oracles
import numpy as np
import pytest
from support import assert_same, run, to_host

F = np.float32
lidar = fv.lidar
PILLARS = lidar.Grid(*oracles.PILLARS)
FINE = lidar.Grid((0, -40, -3), (70.4, 40, 1), (0.05, 0.05, 0.1))
UNIT = lidar.Grid((0, 0, 0), (7, 5, 3), (1, 1, 1))


def scattered(rng, count, columns=4):
    return rng.uniform(-0.5, 6, (count, columns)).astype(F)


def test_the_grid_rounds_to_the_nearest():
    assert PILLARS.cells == (480, 480, 1)
    assert lidar.Grid((-75.2, -74.88, 0), (75.2, 74.88, 4), (0.1, 0.32, 0.1)).cells == (
        1504,
        468,
        40,
    )


def test_the_limits_cut_in_the_order_of_the_input(device):
    points = F([[1, 0, 0, 0], [0, 0, 0, 1], [1, 0, 0, 2], [2, 0, 0, 3], [1, 0, 0, 4]])
    voxels = run(lidar.voxelize, device, points, UNIT, max_points=2, max_voxels=2)
    assert voxels.points[..., 3].tolist() == [[0, 2], [1, 0]]
    assert voxels.coords.tolist() == [[0, 0, 1], [0, 0, 0]]
    assert (voxels.counts.tolist(), voxels.count, voxels.found) == ([2, 1], 2, 3)


@pytest.mark.parametrize("count", [0, 1, 20, 255, 256, 257, 5000, 70_000])
@pytest.mark.parametrize(("sample", "columns", "voxels"), [("first", 4, 200), ("spread", 5, 37)])
def test_voxelize_shuffled_points(device, rng, count, sample, columns, voxels):
    points = scattered(rng, count, columns)
    result = run(
        lidar.voxelize, device, points, UNIT, max_points=7, max_voxels=voxels, sample=sample
    )
    assert_same(result, oracles.voxelize(points, UNIT, 7, voxels, sample == "spread"))


@pytest.mark.parametrize(
    ("grid", "points", "voxels", "sample"),
    [(PILLARS, 32, 40_000, "first"), (PILLARS, 32, 3000, "spread"), (FINE, 5, 16_000, "first")],
)
def test_real_scans_give_the_same_bytes_every_time(device, scans, grid, points, voxels, sample):
    for scan in scans:
        expected = oracles.voxelize(scan, grid, points, voxels, sample == "spread")
        wanted = [part.tobytes() for part in expected]
        cloud = fv.asarray(scan, device)
        for _ in range(100 if "NVIDIA" in fv.Device(device).description else 2):
            result = lidar.voxelize(
                cloud, grid, max_points=points, max_voxels=voxels, sample=sample
            )
            assert [part.numpy().tobytes() for part in result] == wanted


def test_all_points_in_one_voxel(device):
    points = np.full((300_000, 4), 0.5, F)
    points[:, 3] = np.arange(300_000)
    voxels = run(lidar.voxelize, device, points, UNIT, max_points=3, sample="spread").trim()
    assert voxels.points[..., 3].tolist() == [[0, 100_000, 200_000]]


@pytest.mark.parametrize("edges", ["clamp", "drop"])
def test_points_on_cell_edges(device, edges):
    exact = (np.arange(481) * 0.32 - 76.8).astype(F)
    along = np.concatenate([exact, np.nextafter(exact, F(-99)), np.nextafter(exact, F(99))])
    points = np.stack([along, np.zeros_like(along), np.zeros_like(along)], 1)
    points = np.vstack([points, points[:, [1, 0, 2]], points[:, [1, 2, 0]]])
    cells = run(lidar.voxel_index, device, points, PILLARS, edges=edges)
    assert_same(cells, oracles.cells_of(points, PILLARS, edges == "drop"))
    assert cells.max(0).tolist() == [0, 479, 479]
    assert cells[2 * 481 - 1, 2] == (479 if edges == "clamp" else -1)
    voxels = run(lidar.voxelize, device, points, PILLARS, max_points=2, max_voxels=999, edges=edges)
    assert_same(voxels, oracles.voxelize(points, PILLARS, 2, 999, drop=edges == "drop"))


@pytest.mark.parametrize("edges", ["clamp", "drop"])
def test_points_that_are_not_finite_are_dropped(device, edges):
    points = np.full((13, 3), 0.5, F)
    for row in range(12):
        points[row, row % 3] = (np.nan, np.inf, -np.inf, 1e30)[row // 3]
    voxels = run(lidar.voxelize, device, points, UNIT, max_points=4, edges=edges).trim()
    means = run(lidar.voxel_mean, device, points, UNIT, edges=edges).trim()
    assert voxels.counts.tolist() == means.counts.tolist() == [1]
    assert means.points.tolist() == [[0.5] * 3]


def test_batches_lists_views_and_counts(device, rng):
    clouds, counts = scattered(rng, 1800).reshape(3, 600, 4), [600, 0, 259]
    expected = [oracles.voxelize(x[:n], UNIT, 3, 50) for x, n in zip(clouds, counts, strict=True)]
    planar = fv.asarray(clouds.transpose(2, 0, 1).copy(), device).permute(1, 2, 0)
    listed = [fv.asarray(x[:n], device) for x, n in zip(clouds, counts, strict=True)]
    beyond = fv.asarray(np.int32([9999, 0 if device == "cpu" else -5, 259]), device)
    for points, count in (planar, counts), (planar, beyond), (listed, None):
        result = to_host(lidar.voxelize(points, UNIT, max_points=3, max_voxels=50, count=count))
        assert_same(result, [np.stack(parts) for parts in zip(*expected, strict=True)])
    cells = [oracles.cells_of(x[:n], UNIT) for x, n in zip(clouds, counts, strict=True)]
    assert_same(to_host(lidar.voxel_index(listed, UNIT)), cells)
    means = to_host(lidar.voxel_mean(listed, UNIT)).trim()
    assert_same(means[2], lidar.voxel_mean(clouds[2, :259], UNIT).trim())
    assert means[1].count == 0


@pytest.mark.parametrize("count", [0, 1, 300, 20_000])
@pytest.mark.parametrize(("reduce", "voxels"), [("mean", 105), ("sum", 9), ("max", 200)])
def test_voxel_mean(device, rng, count, reduce, voxels):
    points = scattered(rng, count, 5) - F([0, 0, 0, 9, 0])
    members = sorted(oracles.members_of(points, UNIT).items())
    result = run(lidar.voxel_mean, device, points, UNIT, reduce=reduce, max_voxels=voxels)
    expected = np.zeros((voxels, 5), F), np.zeros(voxels, "i4"), np.full((voxels, 3), -1, "i4")
    for i, (cell, rows) in enumerate(members[:voxels]):
        total = points[rows].cumsum(0)[-1]
        row = {"mean": total / F(len(rows)), "sum": total, "max": points[rows].max(0)}[reduce]
        expected[0][i], expected[1][i], expected[2][i] = row, len(rows), cell
    assert_same(result[:3], expected)
    assert (result.count, result.found) == (min(len(members), voxels), len(members))


@pytest.mark.parametrize("side", [2, 16, 41, 300])
@pytest.mark.parametrize(("rows", "count"), [(32_769, 32_769), (300_000, 290_001), (40_000, 70)])
def test_voxel_mean_of_a_long_cloud(gpu, rng, side, rows, count):
    """GPUs sort those in a pass for each byte of a cell's number."""
    grid = lidar.Grid((0, 0, 0), (side,) * 3, (1, 1, 1))
    points = rng.uniform(-0.1, side, (rows, 4)).astype(F)
    results = [run(lidar.voxel_mean, d, points, grid, count=count) for d in (gpu, "cpu")]
    assert_same(*results)


@pytest.mark.parametrize(
    ("columns", "features", "places"), [(4, 9, 32), (4, 10, 5), (5, 11, 3), (5, 10, 20)]
)
def test_pillar_features(device, rng, columns, features, places):
    points = scattered(rng, 3000, columns)

    def prepare(points):
        voxels = lidar.voxelize(points, PILLARS, max_points=places, max_voxels=501)
        return lidar.pillar_features(voxels, PILLARS, features=features)

    voxels = oracles.voxelize(points, PILLARS, places, 501)
    expected = oracles.pillar_features(*voxels[:3], PILLARS, features)
    assert_same(run(prepare, device, points), expected)
    assert_same(run(fv.fuse(prepare), device, np.stack([points] * 2)), np.stack([expected] * 2))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("width", "height", "channels"), [(48, 40, 32), (7, 5, 3), (1, 1, 9)])
def test_scatter_to_bev(device, rng, dtype, width, height, channels):
    grid = lidar.Grid((0, 0, 0), (width, height, 1), (1, 1, 1))
    features = rng.standard_normal((2, 900, channels)).astype(dtype)
    coords = rng.integers(-1, (1, height + 1, width + 1), (2, 900, 3), np.int32)
    expected = np.zeros((2, channels, height, width), dtype)
    for item, count in enumerate((900, 20)):
        for row, (_, y, x) in zip(features[item], coords[item, :count], strict=False):
            if 0 <= y < height and 0 <= x < width:
                expected[item, :, y, x] = row
    result = run(lidar.scatter_to_bev, device, features, coords, grid, count=np.int32([900, 20]))
    assert_same(result, expected)


POINTS = np.zeros((6, 4), F)
VOXELS = (np.zeros((6, 2, 4), F), np.zeros(6, np.int32), np.zeros((6, 3), np.int32))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lidar.voxelize(POINTS, UNIT), "max_points is required"),
        (lambda: lidar.voxelize(POINTS, UNIT, max_points=0), "max_points must be 1 to"),
        (lambda: lidar.voxelize(POINTS[:, :2], UNIT, max_points=1), r"rows of \(x, y, z"),
        (lambda: lidar.voxel_index(POINTS.astype(float), UNIT), "type of points"),
        (lambda: lidar.voxel_index(POINTS, (1, 2, 3)), "must be a Grid"),
        (lambda: lidar.voxel_index(POINTS, UNIT._replace(voxel=(1, 0, 1))), "cells along y"),
        (lambda: lidar.voxel_index(POINTS, UNIT._replace(hi=(1, 1, np.nan))), "cells along z"),
        (lambda: lidar.voxel_index(POINTS, UNIT._replace(voxel=(1e-3,) * 3)), r"fewer than 2\^31"),
        (lambda: lidar.pillar_features(VOXELS, UNIT, features=11), "give 9 features, or 10"),
        (lambda: lidar.pillar_features(VOXELS[0], UNIT, features=9), "must be a record"),
        (lambda: lidar.scatter_to_bev(POINTS, VOXELS[2], UNIT), "one cell high"),
        (lambda: lidar.scatter_to_bev(POINTS, VOXELS[2][:5], PILLARS), r"int32 \(6, 3\)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        call()
