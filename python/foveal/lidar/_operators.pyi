# Written by `make stubs`, from the operators' parameter lists.
from typing import Any, Literal, NamedTuple, TypeAlias

from .._operators import Selection

# An array of NumPy, PyTorch, CuPy, JAX or foveal, or a list of images. Results are of its kind.
_Array: TypeAlias = Any
# A number, one per channel, or an array that broadcasts.
_Values: TypeAlias = Any
# A name, or a NumPy, PyTorch or JAX type.
_DType: TypeAlias = object

class Cloud(NamedTuple):
    points: _Array
    count: _Array
    found: _Array
    def trim(self) -> Any: ...

class Detections(NamedTuple):
    boxes: _Array
    scores: _Array
    labels: _Array
    velocity: _Array
    variance: _Array
    count: _Array
    found: _Array
    def trim(self) -> Any: ...

class Projection(NamedTuple):
    pixels: _Array
    depths: _Array
    in_front: _Array

class Voxels(NamedTuple):
    points: _Array
    counts: _Array
    coords: _Array
    count: _Array
    found: _Array
    def trim(self) -> Any: ...

def circle_nms(
    boxes: _Array,
    scores: _Array,
    radius: _Values,
    *,
    labels: _Array = None,
    score_threshold: _Values = None,
    max_detections: int | None = None,
    count: _Values = None,
    rule: Literal["autoware", "mmdet3d"] = "autoware",
    out: _Array = None,
) -> Selection: ...
def decode_centerpoint(
    heatmap: _Array,
    offset: _Array,
    z: _Array,
    dim: _Array,
    rot: _Array,
    vel: _Array = None,
    *,
    grid: _Values,
    convention: Literal["autoware", "mmdet3d", "openpcdet"],
    downsample: int = 1,
    score_threshold: _Values = None,
    distance_bins: _Values = None,
    yaw_norm_threshold: _Values = None,
    nms_radius: _Values = None,
    iou_threshold: _Values = None,
    center_range: _Values = None,
    max_candidates: int | None = None,
    max_detections: int | None = None,
    out: _Array = None,
) -> Detections: ...
def merge_sweeps(
    sweeps: _Array,
    poses: _Values,
    timestamps: _Values,
    *,
    world_to_current: _Values = None,
    max_points: int | None = None,
    count: _Values = None,
    out: _Array = None,
) -> Cloud: ...
def pillar_features(
    voxels: _Array, grid: _Values, *, features: int, out: _Array = None
) -> _Array: ...
def project_points(
    points: _Array,
    camera: _Values,
    *,
    distortion: _Values = None,
    matrix: _Values = None,
    rotation: _Values = None,
    translation: _Values = None,
    count: _Values = None,
    out: _Array = None,
) -> Projection: ...
def rotated_iou(
    a: _Array,
    b: _Array,
    *,
    mode: Literal["bev", "3d"] = "bev",
    a_count: _Values = None,
    b_count: _Values = None,
    out: _Array = None,
) -> _Array: ...
def rotated_nms(
    boxes: _Array,
    scores: _Array,
    iou_threshold: _Values,
    *,
    labels: _Array = None,
    score_threshold: _Values = None,
    max_detections: int | None = None,
    count: _Values = None,
    rule: Literal["greedy", "autoware"] = "greedy",
    search_distance: _Values = None,
    out: _Array = None,
) -> Selection: ...
def scatter_to_bev(
    features: _Array, coords: _Array, grid: _Values, *, count: _Values = None, out: _Array = None
) -> _Array: ...
def transform_points(
    points: _Array,
    matrix: _Values = None,
    *,
    rotation: _Values = None,
    translation: _Values = None,
    count: _Values = None,
    out: _Array = None,
) -> _Array: ...
def voxel_index(
    points: _Array,
    grid: _Values,
    *,
    edges: Literal["clamp", "drop"] = "clamp",
    count: _Values = None,
    out: _Array = None,
) -> _Array: ...
def voxel_mean(
    points: _Array,
    grid: _Values,
    *,
    reduce: Literal["mean", "sum", "max"] = "mean",
    max_voxels: int | None = None,
    edges: Literal["clamp", "drop"] = "clamp",
    count: _Values = None,
    out: _Array = None,
) -> Voxels: ...
def voxelize(
    points: _Array,
    grid: _Values,
    *,
    max_points: int,
    max_voxels: int | None = None,
    sample: Literal["first", "spread"] = "first",
    edges: Literal["clamp", "drop"] = "clamp",
    count: _Values = None,
    out: _Array = None,
) -> Voxels: ...

__all__ = [
    "Cloud",
    "Detections",
    "Projection",
    "Voxels",
    "circle_nms",
    "decode_centerpoint",
    "merge_sweeps",
    "pillar_features",
    "project_points",
    "rotated_iou",
    "rotated_nms",
    "scatter_to_bev",
    "transform_points",
    "voxel_index",
    "voxel_mean",
    "voxelize",
]
