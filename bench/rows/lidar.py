"""Points, voxels and boxes, with workloads W6 to W8."""

import functools
from typing import Any

import cv2
import foveal as fv
import numpy as np

from tests.python import lidar_oracles as oracles

from .. import autoware
from ..row import DATA, Row
from ..timing import by_wall_clock

F = np.float32
lidar = fv.lidar
PILLARS = lidar.Grid(*oracles.PILLARS)
FINE = lidar.Grid((-75.2, -75.2, -4), (75.2, 75.2, 2), (0.1, 0.1, 0.15))
POSE = np.c_[cv2.Rodrigues(np.array([1.2, -1.2, 1.2]))[0], [0.1, -0.2, 0.3]]
CAMERA = np.array([[720, 0, 610], [0, 720, 180], [0, 0, 1.0]])
DISTORTION = np.array([-0.3, 0.1, 1e-3, -1e-3, 0.01])


def overlaid_scans(count: int = 250_000) -> Any:
    scan = np.fromfile(DATA / "lidar/kitti_000001.bin", F).reshape(-1, 4)
    shifts = np.arange(count // len(scan) + 1, dtype=F)[:, None, None] * np.array([9, 27, 0, 0], F)
    return (scan + shifts % 70).reshape(-1, 4)[:count]


@functools.cache
def on_gpu(numbers: Any) -> Any:
    import torch

    return torch.tensor(numbers, dtype=torch.float32, device="cuda")


def torch_cells(points: Any, grid: lidar.Grid) -> tuple[Any, Any]:
    """The points in the grid, and the numbers of their cells."""
    lo, hi, voxel = on_gpu(grid)
    points = points[((points[:, :3] >= lo) & (points[:, :3] < hi)).all(1)]
    x, y, z = ((points[:, :3] - lo) / voxel).int().unbind(1)
    return points, (z * grid.cells[1] + y) * grid.cells[0] + x


def torch_voxelize(points: Any, grid: lidar.Grid, places: int, most: int) -> tuple[Any, Any, Any]:
    """By a stable sort, with the voxels in the order of their first points."""
    import torch

    points, cells = torch_cells(points, grid)
    cells, order = cells.sort(stable=True)
    cells, runs, counts = cells.unique_consecutive(return_inverse=True, return_counts=True)
    starts = counts.cumsum(0) - counts
    by_first = order[starts].argsort()
    numbers = torch.empty_like(by_first)
    numbers[by_first] = torch.arange(len(cells), device="cuda")
    ranks = torch.arange(len(order), device="cuda") - starts[runs]
    # What is cut goes to a spare row, which saves a wait.
    rows = torch.where(
        (ranks < places) & (numbers[runs] < most), numbers[runs] * places + ranks, -1
    )
    voxels = points.new_zeros(most * places + 1, 4)
    voxels[rows] = points[order]
    kept = by_first[:most]
    return (
        voxels[:-1].view(most, places, 4)[: len(kept)],
        counts[kept].clamp(max=places),
        cells[kept],
    )


def torch_pillars(points: Any) -> Any:
    import torch

    voxels, counts, cells = torch_voxelize(points, PILLARS, 32, 40_000)
    lo, _, voxel = on_gpu(PILLARS)
    centres = (torch.stack([cells % 480, cells // 480], 1) + 0.5) * voxel[:2] + lo[:2]
    means = voxels[..., :3].sum(1, keepdim=True) / counts[:, None, None]
    features = torch.cat([voxels, voxels[..., :3] - means, voxels[..., :2] - centres[:, None]], 2)
    return features * (torch.arange(32, device="cuda") < counts[:, None])[..., None]


def pillars_job(points: Any) -> Any:
    voxels = lidar.voxelize(points, PILLARS, max_points=32, max_voxels=40_000)
    return lidar.pillar_features(voxels, PILLARS, features=9), voxels.coords


def pillars_oracle(points: Any) -> Any:
    voxels, counts, coords, _, _ = oracles.voxelize(points, PILLARS, 32, 40_000)
    return oracles.pillar_features(voxels, counts, coords, PILLARS, 9), coords


def torch_means(points: Any) -> Any:
    points, cells = torch_cells(points, FINE)
    cells, voxels, counts = cells.unique(return_inverse=True, return_counts=True)
    return points.new_zeros(len(cells), 4).index_add_(0, voxels, points) / counts[:, None]


def check_means(points: Any, result: Any) -> None:
    cells = oracles.cells_of(points, FINE)
    inside = cells[:, 0] >= 0
    numbers = np.ravel_multi_index(tuple(cells[inside].T), FINE.cells[::-1])
    _, voxels, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(voxels, column) for column in points[inside].T], 1)
    np.testing.assert_allclose(result.trim().points, sums / counts[:, None], 0, 1e-4)


def encoded_pillars() -> Any:
    coords = (
        lidar.voxelize(overlaid_scans(), PILLARS, max_points=1, max_voxels=40_000).trim().coords
    )
    return np.random.default_rng(0).random((len(coords), 32), F), coords


def scatter(pillars: Any, canvas: Any) -> Any:
    canvas[:, pillars[1][:, 1], pillars[1][:, 2]] = pillars[0].T
    return canvas


def torch_move(points: Any) -> Any:
    import torch

    pose = on_gpu(tuple(map(tuple, np.r_[np.c_[POSE[:, :3], np.zeros(3)], [[0, 0, 0, 1]]].T)))
    return torch.addmm(on_gpu((*POSE[:, 3], 0)), points, pose)


def torch_project(points: Any) -> Any:
    seen = torch_move(points)
    xy = seen[:, :2] / seen[:, 2:3]
    r2 = xy.square().sum(1, keepdim=True)
    k1, k2, p1, p2, k3 = DISTORTION
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (xy * on_gpu((p2, p1))).sum(1, keepdim=True)
    return (xy * radial + r2 * on_gpu((p2, p1))) * 720 + on_gpu((610, 180)), seen[:, 2] > 0


def opencv_project(points: Any, _out: Any = None) -> Any:
    rotation = cv2.Rodrigues(POSE[:, :3])[0]
    xyz = np.ascontiguousarray(points[:, :3])
    return cv2.projectPoints(xyz, rotation, POSE[:, 3], CAMERA, DISTORTION)[0][:, 0]


def check_projection(points: Any, result: Any) -> None:
    expected = opencv_project(points[::50])
    seen = result.in_front[::50] & (np.abs(expected - 400) < 900).all(1)
    np.testing.assert_allclose(result.pixels[::50][seen], expected[seen], 0, 0.1)


def check_merged(sweeps: Any, result: Any) -> None:
    moved = sweeps[..., :3] @ POSE[:, :3].T + POSE[:, 3]
    np.testing.assert_allclose(result.points[:, :3], moved.reshape(-1, 3), 0, 1e-4)


def torch_merge(sweeps: Any) -> Any:
    import torch

    lags = on_gpu(tuple(np.arange(10) * 0.05))[:, None, None].expand(10, sweeps.shape[1], 1)
    return torch.cat([torch_move(sweeps.flatten(0, 1)), lags.flatten(0, 1)], 1)


def to_the_host(job: Any, pool: list[Any]) -> float:
    """By the wall clock, one frame at a time: a graph that ends with the copy, and the wait."""
    import cupy
    import torch

    fields = pool[0][1]
    sizes = [field.numel() for field in fields]
    device = torch.empty(sum(sizes), device="cuda")
    host = torch.empty(sum(sizes), pin_memory=True)
    out = [
        part.view(f.dtype).view(f.shape)
        for part, f in zip(device.split(sizes), fields, strict=True)
    ]
    # CuPy launches a graph with no work of its own.
    stream, graphs = cupy.cuda.Stream(non_blocking=True), []
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        for heads, _ in pool:
            stream.begin_capture()
            job(heads, out=out)
            host.copy_(device, non_blocking=True)
            graphs.append(stream.end_capture())

    def frame(i: int) -> None:
        graphs[i].launch(stream)
        stream.synchronize()

    time = by_wall_clock(frame, len(pool))
    assert torch.equal(host[: sizes[0]], fields[0].flatten().cpu())
    return time


@functools.cache
def crowded_heads(candidates: int) -> Any:
    return tuple(oracles.crowded_heads(np.random.default_rng(0), 480, 480, candidates).values())


def decode_row(name: str, candidates: int, allocate_once: bool, **targets: Any) -> Row:
    peer = "Autoware's method" + (", allocating once" if allocate_once else "")

    def check(heads: Any, result: Any) -> None:
        named = dict(zip(["heatmap", *oracles.HEADS], heads, strict=True))
        oracles.assert_detections(result.trim(), oracles.decode(named, PILLARS, "autoware"))

    return Row(
        name,
        f"CenterPoint's heads, 480x480, 5 classes, {candidates:,} candidates, to boxes on the host",
        lambda: crowded_heads(candidates),
        lambda heads: lidar.decode_centerpoint(
            *heads, grid=PILLARS, convention="autoware", max_detections=candidates
        ),
        None,
        check=check,
        share_read=1 / 3,
        waiting={peer: lambda heads: autoware.decode(heads, allocate_once)},
        cuda_timer=to_the_host,
        **targets,
    )


def scored_boxes(objects: int) -> Any:
    """5,000 boxes in a 1080p frame, around that many objects."""
    rng = np.random.default_rng(0)
    things = rng.uniform((0, 0, 20, 20), (1920, 1080, 200, 200), (objects, 4))[
        np.arange(5000) % objects
    ]
    centres, halves = things[:, :2], things[:, 2:] / 2
    boxes = np.hstack([centres - halves, centres + halves]) + rng.normal(
        0, 0.2, (5000, 4)
    ) * np.tile(halves, 2)
    return boxes.astype(F), (rng.permutation(5000).astype(F) + 1) / 5000


def dense_boxes() -> Any:
    corners, sizes = np.random.default_rng(0).uniform(1, 500, (2, 5000, 2))
    return np.hstack([corners, corners + sizes]).astype(F), scored_boxes(1)[1]


def torchvision_nms(x: Any) -> Any:
    from torchvision.ops import nms

    return nms(*x, 0.5)


def nms_row(name: str, title: str, boxes: Any) -> Row:
    return Row(
        name,
        f"NMS of 5,000 boxes {title}",
        boxes,
        lambda x: fv.nms(x[0], x[1], 0.5),
        None,
        check=lambda x, kept: np.testing.assert_array_equal(
            kept.trim().indices, oracles.nms(x[0], x[1], 0.5)
        ),
        target_us=200,
        target_lead=4,
        waiting={"torchvision": torchvision_nms},
        cpu={
            "OpenCV": lambda x, _: cv2.dnn.NMSBoxes(
                np.c_[x[0][:, :2], x[0][:, 2:] - x[0][:, :2]], x[1], 0, 0.5
            )
        },
    )


def vehicles() -> Any:
    rng = np.random.default_rng(0)
    least, most = (-50, -50, -1, 3, 1.5, 1.4, -3), (50, 50, 1, 6, 2.5, 2, 3)
    return rng.uniform(least, most, (1000, 7)).astype(F), rng.random(1000, F)


def opencv_rotated_nms(x: Any, _out: Any = None) -> Any:
    rectangles = [(box[:2], box[3:5], np.degrees(box[6])) for box in x[0].tolist()]
    return cv2.dnn.NMSBoxesRotated(rectangles, x[1], 0, 0.2)


ROWS = [
    Row(
        "w6",
        "250,000 real points to 40,000 pillars of 32, with 9 features",
        overlaid_scans,
        pillars_job,
        pillars_oracle,
        target_us=100,
        target_lead=5,
        waiting={"PyTorch, by sorting": torch_pillars},
    ),
    decode_row("w7", 900, False, target_us=50, target_lead=10),
    decode_row("w7_once", 900, True, target_us=50),
    decode_row("w8_decode", 8800, False, target_us=200),
    decode_row("w8_decode_once", 8800, True, target_us=200),
    nms_row("w8_nms", "scattered over a 1080p frame", lambda: scored_boxes(5000)),
    nms_row("nms_clustered", "around 50 objects", lambda: scored_boxes(50)),
    nms_row("nms_dense", "up to 500 pixels wide, in 1,000", dense_boxes),
    Row(
        "voxelize_fine",
        "250,000 real points to 150,000 voxels of 5 in a 1504x1504x40 grid",
        overlaid_scans,
        lambda x: lidar.voxelize(x, FINE, max_points=5, max_voxels=150_000),
        lambda x: oracles.voxelize(x, FINE, 5, 150_000),
        waiting={"PyTorch, by sorting": lambda x: torch_voxelize(x, FINE, 5, 150_000)},
    ),
    Row(
        "voxel_mean",
        "250,000 real points to the means of their voxels in that grid",
        overlaid_scans,
        lambda x: lidar.voxel_mean(x, FINE),
        None,
        check=check_means,
        waiting={"PyTorch": torch_means},
    ),
    Row(
        "scatter_to_bev",
        "W6's pillars, of 32 float32 channels, to a 480x480 canvas",
        encoded_pillars,
        lambda x: lidar.scatter_to_bev(x[0], x[1], PILLARS),
        lambda x: scatter(x, np.zeros((32, 480, 480), F)),
        torch=lambda x: scatter(x, x[0].new_zeros(32, 480, 480)),
        cpu={"NumPy": lambda x, _: scatter(x, np.zeros((32, 480, 480), F))},
    ),
    Row(
        "transform_points",
        "1,000,000 points of 4 columns",
        lambda: overlaid_scans(1_000_000),
        lambda x: lidar.transform_points(x, POSE),
        lambda x: np.c_[x[:, :3] @ POSE[:, :3].T + POSE[:, 3], x[:, 3]].astype(F),
        tolerance=1e-4,
        torch=torch_move,
        compiles=False,
        cpu={
            "OpenCV": lambda x, out: cv2.transform(
                x[None], np.r_[np.insert(POSE, 3, 0, 1), np.eye(5)[3:4]], out[None]
            )
        },
    ),
    Row(
        "project_points",
        "250,000 points through a lens of 5 coefficients",
        overlaid_scans,
        lambda x: lidar.project_points(x, CAMERA, distortion=DISTORTION, matrix=POSE),
        None,
        check=check_projection,
        torch=torch_project,
        compiles=False,
        cpu={"OpenCV": opencv_project},
    ),
    Row(
        "merge_sweeps",
        "10 sweeps of 34,000 points",
        lambda: overlaid_scans(340_000).reshape(10, -1, 4),
        lambda x: lidar.merge_sweeps(
            x, [POSE] * 10, -0.05 * np.arange(10), world_to_current=np.eye(4)
        ),
        None,
        check=check_merged,
        torch=torch_merge,
        compiles=False,
    ),
    Row(
        "rotated_iou",
        "All pairs of 1,000 vehicles",
        lambda: vehicles()[0],
        lambda x: lidar.rotated_iou(x, x),
        None,
        check=lambda x, iou: np.testing.assert_allclose(
            iou[:99], oracles.rotated_iou(x[:99], x), 0, 2e-6
        ),
    ),
    Row(
        "rotated_nms",
        "Rotated NMS of 1,000 vehicles",
        vehicles,
        lambda x: lidar.rotated_nms(x[0], x[1], 0.2),
        None,
        check=lambda x, kept: np.testing.assert_array_equal(
            kept.trim().indices, opencv_rotated_nms(x)
        ),
        cpu={"OpenCV": opencv_rotated_nms},
    ),
]
