"""Plain sequential versions of the box and lidar operators, and inputs for them."""

import numpy as np

F = np.float32
PILLARS = ((-76.8, -76.8, -4), (76.8, 76.8, 6), (0.32, 0.32, 10))
HEADS = {"offset": 2, "z": 1, "dim": 3, "rot": 2, "vel": 2}


def suppress(scores, conflicts, greedy=True):
    """`conflicts(i, others)` says which of the later rows row i rules out."""
    order = np.argsort(-scores, kind="stable")
    order = order[~np.isnan(scores[order])]
    alive = np.ones(len(order), bool)
    for k, i in enumerate(order):
        if alive[k] or not greedy:
            alive[k + 1 :] &= ~conflicts(i, order[k + 1 :])
    return order[alive].astype(np.int32)


def nms(boxes, scores, threshold, labels=None):
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])

    def conflicts(i, others):
        low = np.maximum(boxes[i, :2], boxes[others, :2])
        common = (np.minimum(boxes[i, 2:], boxes[others, 2:]) - low).clip(0).prod(1)
        with np.errstate(all="ignore"):
            above = common / (areas[i] + areas[others] - common) > F(threshold)
        return above if labels is None else above & (labels[others] == labels[i])

    return suppress(scores, conflicts)


def circle_nms(centres, scores, radius, squared=False):
    def conflicts(i, others):
        dx, dy = (centres[others, k] - centres[i, k] for k in range(2))
        return dx * dx + dy * dy <= F(radius) if squared else dx * dx + dy * dy < F(radius) ** 2

    return suppress(scores, conflicts)


def corners(box):
    c, s = np.cos(box[6]), np.sin(box[6])
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    return list(box[:2] + signs * box[3:5] / 2 @ np.array([(c, s), (-s, c)]))


def common_area(a, b):
    """By Sutherland and Hodgman's clipping, in float64."""
    polygon, window = corners(a), corners(b)
    for start, end in zip(window, window[1:] + window[:1], strict=True):
        (dx, dy), clipped = end - start, []
        sides = [dx * (y - start[1]) - dy * (x - start[0]) for x, y in polygon]
        for k in range(len(polygon)):
            if (sides[k - 1] < 0) != (sides[k] < 0):
                share = sides[k - 1] / (sides[k - 1] - sides[k])
                clipped.append(polygon[k - 1] + share * (polygon[k] - polygon[k - 1]))
            if sides[k] >= 0:
                clipped.append(polygon[k])
        polygon = clipped
    return (
        sum(polygon[k - 1][0] * y - polygon[k - 1][1] * x for k, (x, y) in enumerate(polygon)) / 2
    )


def rotated_iou(first, second, volumes=False):
    first, second = first.astype(float), second.astype(float)
    result = np.zeros((len(first), len(second)))
    radii = [np.hypot(boxes[:, 3], boxes[:, 4]) / 2 for boxes in (first, second)]
    distances = np.linalg.norm(first[:, None, :2] - second[:, :2], axis=2)
    for i, j in np.argwhere(distances < radii[0][:, None] + radii[1]):
        a, b = first[i], second[j]
        common = common_area(a, b)
        if volumes:
            top, bottom = (
                min(a[2] + a[5] / 2, b[2] + b[5] / 2),
                max(a[2] - a[5] / 2, b[2] - b[5] / 2),
            )
            common *= max(top - bottom, 0)
        result[i, j] = common / (a[3 : 5 + volumes].prod() + b[3 : 5 + volumes].prod() - common)
    return result


def cells_of(points, grid, drop=False):
    """(z, y, x), or -1."""
    lo, hi, voxel = np.array(grid, F)
    sizes = np.rint((hi - lo) / voxel)
    with np.errstate(all="ignore"):
        cells = np.floor((points[:, :3] - lo) / voxel)
    inside = (
        (cells >= 0) & (cells < sizes) if drop else (points[:, :3] >= lo) & (points[:, :3] < hi)
    )
    return np.where(inside.all(1)[:, None], np.minimum(cells, sizes - 1), -1)[:, ::-1].astype("i4")


def members_of(points, grid, drop=False):
    """The rows in each cell, with cells in the order of their first rows."""
    members = {}
    for row, cell in enumerate(map(tuple, cells_of(points, grid, drop).tolist())):
        if cell[0] >= 0:
            members.setdefault(cell, []).append(row)
    return members


def voxelize(points, grid, max_points, max_voxels, spread=False, drop=False):
    members = members_of(points, grid, drop)
    voxels = np.zeros((max_voxels, max_points, points.shape[1]), F)
    counts, coords = np.zeros(max_voxels, np.int32), np.full((max_voxels, 3), -1, np.int32)
    for voxel, (cell, rows) in zip(range(max_voxels), members.items(), strict=False):
        if spread and len(rows) > max_points:
            rows = [rows[k * len(rows) // max_points] for k in range(max_points)]
        counts[voxel], coords[voxel] = min(len(rows), max_points), cell
        voxels[voxel, : len(rows)] = points[rows[:max_points]]
    return voxels, counts, coords, np.int32(min(len(members), max_voxels)), np.int32(len(members))


def pillar_features(points, counts, coords, grid, features):
    lo, _, voxel = np.array(grid, F)
    xyz = points[..., :3]
    means = xyz.cumsum(1)[:, -1] / np.maximum(counts, 1).astype(F)[:, None]
    centres = lo + (coords[:, ::-1].astype(F) + F(0.5)) * voxel
    every = np.concatenate([points, xyz - means[:, None], xyz - centres[:, None]], 2)
    used = np.arange(points.shape[1]) < counts[:, None]
    return np.where(used[..., None], every[..., :features], F(0))


def blank_heads(height, width, classes=5, variance=False):
    heads = {name: np.zeros((n * (1 + variance), height, width), F) for name, n in HEADS.items()}
    return {"heatmap": np.full((classes, height, width), -1e6, F)} | heads


def crowded_heads(rng, height, width, candidates, classes=5, variance=False):
    """Heads on which that many cells score above 0.35, in clumps of up to 3 x 3."""
    heads = blank_heads(height, width, classes, variance)
    for head in heads.values():
        head[...] = rng.standard_normal(head.shape)
    heads["offset"][:2] = rng.random((2, height, width))
    heads["dim"] *= F(0.4)
    heads["heatmap"] = rng.uniform(-9, -3, (classes, height, width)).astype(F)
    centres = rng.integers(0, (height, width), (candidates, 1, 2))
    clumps = (centres + rng.integers(0, 3, (candidates, 9, 2))) % (height, width)
    cells = (clumps[..., 0] * width + clumps[..., 1]).ravel()
    cells = cells[np.sort(np.unique(cells, return_index=True)[1])[:candidates]]
    # Evenly spaced logits, so that no order rests on the last bit of a sigmoid.
    logits = rng.permutation(np.linspace(-0.5, 3, len(cells)))
    heads["heatmap"].reshape(classes, -1)[rng.integers(0, classes, len(cells)), cells] = logits
    return heads


def decode(heads, grid, convention, downsample=1, score_threshold=None, distance_bins=None, **how):
    """The fields of the result, trimmed. `how` has the other arguments of decode_centerpoint."""
    autoware = convention == "autoware"
    classes, _, width = heads["heatmap"].shape
    flat = {name: head.astype(F).reshape(len(head), -1) for name, head in heads.items()}
    with np.errstate(over="ignore"):
        chances = np.nan_to_num(1 / (1 + np.exp(-flat["heatmap"])), nan=-1)
    if autoware:
        labels, cells = chances.argmax(0), np.arange(chances.shape[1])
    else:
        best = np.argsort(-chances.ravel(), kind="stable")[: how.get("max_candidates", 500)]
        labels, cells = np.divmod(best, chances.shape[1])
    scores = chances[labels, cells]
    offset, z, dim, rot, vel = (flat[name][:, cells] for name in HEADS)
    lo, _, voxel = np.array(grid, F)
    pitch = voxel * F(downsample)
    x = ((cells % width).astype(F) + offset[0]) * pitch[0] + lo[0]
    y = ((cells // width).astype(F) + offset[1]) * pitch[1] + lo[1]
    sizes, (s, c) = (
        [1, 0, 2] if autoware else [0, 1, 2],
        (1, 0) if convention == "openpcdet" else (0, 1),
    )
    yaw = np.arctan2(rot[s], rot[c])
    boxes = np.stack([x, y, z[0], *np.exp(dim[sizes]), -yaw - np.pi / 2 if autoware else yaw], 1)
    variance = np.zeros((len(cells), 0), F)
    if len(z) == 2:
        squares = rot[s] ** 2, rot[c] ** 2
        of_yaw = (squares[1] * np.exp(rot[2 + s]) + squares[0] * np.exp(rot[2 + c])) / sum(
            squares
        ) ** 2
        of_centre = [*(pitch[:2, None] * np.exp(offset[2:])), np.exp(z[1])]
        variance = np.stack([*of_centre, *np.exp(dim[3:][sizes]), of_yaw, *np.exp(vel[2:])], 1)

    limits = np.array(
        (0.35 if autoware else 0.1) if score_threshold is None else score_threshold, F
    )
    if distance_bins:
        bins = np.searchsorted(np.array(distance_bins, F), np.sqrt(x * x + y * y), side="right")
        table = np.vstack([np.broadcast_to(limits, (len(distance_bins), classes)), [9] * classes])
        passes = (scores >= table[bins, labels]) & (scores > 0)
    else:
        passes = scores > np.broadcast_to(limits, classes)[labels]
    norms = np.broadcast_to(np.array(how.get("yaw_norm_threshold", 0), F), classes)
    passes &= np.sqrt(rot[0] * rot[0] + rot[1] * rot[1]) >= norms[labels]
    least, most = np.array(how.get("center_range", [[-np.inf] * 3, [np.inf] * 3]), F)
    rows = np.flatnonzero(passes & ((boxes[:, :3] >= least) & (boxes[:, :3] <= most)).all(1))
    if autoware or "nms_radius" in how:
        kept = circle_nms(boxes[rows], scores[rows], how.get("nms_radius", 0.5), not autoware)
    else:
        above = rotated_iou(boxes[rows], boxes[rows]) > how.get("iou_threshold", 0.2)
        kept = suppress(scores[rows], lambda i, others: above[i, others])
    rows = rows[kept][: how.get("max_detections")]
    return boxes[rows], scores[rows], labels[rows], vel[:2].T[rows], variance[rows]


def assert_detections(result, expected):
    """`result` is a trimmed record."""
    for actual, wanted in zip(result[:5], expected, strict=True):
        assert actual.shape == wanted.shape
        np.testing.assert_allclose(actual, wanted, 2e-6, 1e-6)
