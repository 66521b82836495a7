# Written by `make stubs`, from the operators' parameter lists.
from typing import Any, Literal, NamedTuple, TypeAlias

# An array of NumPy, PyTorch, CuPy, JAX or foveal, or a list of images. Results are of its kind.
_Array: TypeAlias = Any
# A number, one per channel, or an array that broadcasts.
_Values: TypeAlias = Any
# A name, or a NumPy, PyTorch or JAX type.
_DType: TypeAlias = object

class Components(NamedTuple):
    labels: _Array
    areas: _Array
    boxes: _Array
    centroids: _Array
    count: _Array
    found: _Array
    def trim(self) -> Any: ...

class Corners(NamedTuple):
    points: _Array
    scores: _Array
    count: _Array
    found: _Array
    def trim(self) -> Any: ...

class HogDetections(NamedTuple):
    boxes: _Array
    scores: _Array
    count: _Array
    found: _Array
    def trim(self) -> Any: ...

class Letterboxed(NamedTuple):
    image: _Array
    transform: _Array

class Selection(NamedTuple):
    indices: _Array
    count: _Array
    found: _Array
    def trim(self) -> Any: ...

class Tracks(NamedTuple):
    points: _Array
    status: _Array
    error: _Array

def abs(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def absdiff(a: _Values, b: _Values, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def adaptive_threshold(
    x: _Array,
    max_value: _Values,
    method: Literal["mean", "gaussian"] = "mean",
    mode: Literal["binary", "binary_inv"] = "binary",
    block_size: int = 3,
    c: _Values = 0,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "replicate",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def add(a: _Values, b: _Values, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def add_weighted(
    a: _Values,
    alpha: _Values,
    b: _Values,
    beta: _Values,
    gamma: _Values = 0,
    *,
    dtype: _DType = None,
    out: _Array = None,
) -> _Array: ...
def bilateral_filter(
    x: _Array,
    d: int,
    sigma_color: _Values,
    sigma_space: _Values,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def bitwise_and(a: _Values, b: _Values, *, out: _Array = None) -> _Array: ...
def bitwise_not(x: _Array, *, out: _Array = None) -> _Array: ...
def bitwise_or(a: _Values, b: _Values, *, out: _Array = None) -> _Array: ...
def bitwise_xor(a: _Values, b: _Values, *, out: _Array = None) -> _Array: ...
def box_blur(
    x: _Array,
    size: _Values,
    *,
    anchor: _Values = None,
    normalize: bool = True,
    dtype: _DType = None,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def canny(
    x: _Array,
    low: _Values,
    high: _Values,
    *,
    aperture_size: int = 3,
    l2_gradient: bool = False,
    out: _Array = None,
) -> _Array: ...
def center_crop(x: _Array, *, width: int, height: int, out: _Array = None) -> _Array: ...
def clahe(
    x: _Array, clip_limit: _Values = 40, tile_grid_size: _Values = None, *, out: _Array = None
) -> _Array: ...
def column_sum(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def compare(
    a: _Values,
    b: _Values,
    op: Literal["eq", "ne", "lt", "le", "gt", "ge"],
    *,
    dtype: _DType = "bool",
    out: _Array = None,
) -> _Array: ...
def composite(a: _Values, b: _Values, alpha: _Array, *, out: _Array = None) -> _Array: ...
def connected_components(
    x: _Array, *, connectivity: int = 8, max_blobs: int | None = None, out: _Array = None
) -> Components: ...
def convert(
    x: _Array, dtype: _DType, *, scale: _Values = None, shift: _Values = None, out: _Array = None
) -> _Array: ...
def convert_color(
    x: _Array,
    source: Literal[
        "gray",
        "rgb",
        "bgr",
        "rgba",
        "bgra",
        "hsv",
        "hls",
        "lab",
        "xyz",
        "ycrcb",
        "yuv",
        "nv12",
        "nv21",
        "p010",
        "i420",
        "yuv444",
        "yuyv",
        "uyvy",
        "bayer_rggb",
        "bayer_grbg",
        "bayer_gbrg",
        "bayer_bggr",
    ],
    target: Literal[
        "gray",
        "rgb",
        "bgr",
        "rgba",
        "bgra",
        "hsv",
        "hls",
        "lab",
        "xyz",
        "ycrcb",
        "yuv",
        "nv12",
        "nv21",
        "p010",
        "i420",
        "yuv444",
        "yuyv",
        "uyvy",
        "bayer_rggb",
        "bayer_grbg",
        "bayer_gbrg",
        "bayer_bggr",
    ],
    *,
    matrix: Literal["bt601", "bt709", "bt2020"] | None = None,
    range: Literal["limited", "full"] = "limited",
    out: _Array = None,
) -> _Array: ...
def count_nonzero(x: _Array, *, mask: _Array = None, out: _Array = None) -> _Array: ...
def crop(
    image: _Array, x: int = 0, y: int = 0, *, width: int, height: int, out: _Array = None
) -> _Array: ...
def crop_resize(
    x: _Array,
    boxes: _Values,
    *,
    width: int,
    height: int,
    count: _Values = None,
    interpolation: Literal[
        "nearest", "linear", "cubic", "nearest_exact", "linear_exact", "area", "lanczos"
    ] = "linear",
    out: _Array = None,
) -> _Array: ...
def dilate(
    x: _Array,
    element: _Values = None,
    anchor: _Values = None,
    iterations: int = 1,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = None,
    out: _Array = None,
) -> _Array: ...
def divide(
    a: _Values, b: _Values, *, scale: _Values = None, dtype: _DType = None, out: _Array = None
) -> _Array: ...
def equalize_hist(x: _Array, *, out: _Array = None) -> _Array: ...
def erode(
    x: _Array,
    element: _Values = None,
    anchor: _Values = None,
    iterations: int = 1,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = None,
    out: _Array = None,
) -> _Array: ...
def exp(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def fast_corners(
    x: _Array,
    threshold: _Values = 10,
    *,
    nonmax_suppression: bool = True,
    max_corners: int | None = None,
    out: _Array = None,
) -> Corners: ...
def filter2d(
    x: _Array,
    kernel: _Values,
    *,
    anchor: _Values = None,
    delta: _Values = 0,
    dtype: _DType = None,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def flip(
    x: _Array, direction: Literal["horizontal", "vertical", "both"], *, out: _Array = None
) -> _Array: ...
def from_planar(x: _Array, *, out: _Array = None) -> _Array: ...
def gaussian_blur(
    x: _Array,
    size: _Values = 0,
    sigma: _Values = 0,
    *,
    sigma_y: _Values = 0,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def good_features(
    x: _Array,
    max_corners: int | None = None,
    quality_level: _Values = 0.01,
    min_distance: _Values = 1,
    *,
    mask: _Array = None,
    block_size: int = 3,
    gradient_size: int = 3,
    use_harris_detector: bool = False,
    k: _Values = 0.04,
    out: _Array = None,
) -> Corners: ...
def histogram(
    x: _Array,
    bins: int | None = None,
    range: _Values = None,
    *,
    edges: _Values = None,
    mask: _Array = None,
    out: _Array = None,
) -> _Array: ...
def hog_descriptors(
    x: _Array,
    *,
    win_size: _Values = None,
    block_size: _Values = 16,
    block_stride: _Values = 8,
    cell_size: _Values = 8,
    win_stride: _Values = None,
    padding: _Values = 0,
    bins: int = 9,
    signed_gradient: bool = False,
    gamma_correction: bool = True,
    win_sigma: _Values = None,
    block_norm: Literal["l2_hys", "l2", "l1"] = "l2_hys",
    l2_hys_threshold: _Values = 0.2,
    out: _Array = None,
) -> _Array: ...
def hog_detect(
    x: _Array,
    weights: _Values,
    *,
    hit_threshold: _Values = 0,
    scale: _Values = 1.05,
    max_levels: int = 64,
    group_threshold: int = 2,
    max_detections: int | None = None,
    win_size: _Values = None,
    block_size: _Values = 16,
    block_stride: _Values = 8,
    cell_size: _Values = 8,
    win_stride: _Values = None,
    padding: _Values = 0,
    bins: int = 9,
    signed_gradient: bool = False,
    gamma_correction: bool = True,
    win_sigma: _Values = None,
    block_norm: Literal["l2_hys", "l2", "l1"] = "l2_hys",
    l2_hys_threshold: _Values = 0.2,
    out: _Array = None,
) -> HogDetections: ...
def in_range(
    x: _Array, lower: _Values, upper: _Values, *, dtype: _DType = "bool", out: _Array = None
) -> _Array: ...
def integral(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def laplacian(
    x: _Array,
    size: int = 1,
    *,
    scale: _Values = 1,
    delta: _Values = 0,
    dtype: _DType = None,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def letterbox(
    x: _Array,
    *,
    width: int,
    height: int,
    interpolation: Literal[
        "nearest", "linear", "cubic", "nearest_exact", "linear_exact", "area", "lanczos"
    ] = "linear",
    antialias: bool = False,
    value: _Values = 114,
    center: bool = True,
    enlarge: bool = True,
    out: _Array = None,
) -> Letterboxed: ...
def log(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def lut(x: _Array, table: _Array, *, out: _Array = None) -> _Array: ...
def magnitude(
    x: _Values,
    y: _Values,
    *,
    norm: Literal["l2", "l1"] = "l2",
    dtype: _DType = None,
    out: _Array = None,
) -> _Array: ...
def match_template(
    x: _Array,
    template: _Array,
    method: Literal["sqdiff", "sqdiff_normed", "ccorr", "ccorr_normed", "ccoeff", "ccoeff_normed"],
    *,
    out: _Array = None,
) -> _Array: ...
def maximum(a: _Values, b: _Values, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def mean_stddev(
    x: _Array, *, mask: _Array = None, dtype: _DType = "float64", out: _Array = None
) -> tuple[_Array, ...]: ...
def median_blur(
    x: _Array,
    size: int,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "replicate",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def merge(channels: _Array, *, out: _Array = None) -> _Array: ...
def min_max(x: _Array, *, mask: _Array = None, out: _Array = None) -> tuple[_Array, ...]: ...
def min_max_loc(x: _Array, *, mask: _Array = None, out: _Array = None) -> tuple[_Array, ...]: ...
def minimum(a: _Values, b: _Values, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def morphology(
    x: _Array,
    op: Literal["open", "close", "gradient", "tophat", "blackhat", "erode", "dilate"],
    element: _Values = None,
    anchor: _Values = None,
    iterations: int = 1,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = None,
    out: _Array = None,
) -> _Array: ...
def multiply(
    a: _Values,
    b: _Values,
    *,
    scale: _Values = None,
    rounding: Literal["half_even", "half_up", "toward_zero"] = "half_even",
    overflow: Literal["saturate", "wrap"] = "saturate",
    dtype: _DType = None,
    out: _Array = None,
) -> _Array: ...
def nms(
    boxes: _Array,
    scores: _Array,
    iou_threshold: _Values,
    *,
    labels: _Array = None,
    score_threshold: _Values = None,
    max_detections: int | None = None,
    count: _Values = None,
    box_format: Literal["xyxy", "xywh", "cxcywh"] = "xyxy",
    out: _Array = None,
) -> Selection: ...
def norm(
    x: _Array,
    norm_type: Literal["l1", "l2", "inf"] = "l2",
    *,
    mask: _Array = None,
    out: _Array = None,
) -> _Array: ...
def normalize(
    x: _Array,
    *,
    mean: _Values = None,
    std: _Values = None,
    scale: _Values = None,
    epsilon: _Values = 0,
    global_scale: _Values = 1,
    global_shift: _Values = 0,
    input_scale: _Values = 1,
    dtype: _DType = "float32",
    out: _Array = None,
) -> _Array: ...
def otsu(x: _Array, *, mask: _Array = None, out: _Array = None) -> _Array: ...
def pad(
    x: _Array,
    top: int,
    bottom: int,
    left: int,
    right: int,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def phase(
    x: _Values,
    y: _Values,
    *,
    angle_in_degrees: bool = False,
    signed: bool = True,
    dtype: _DType = None,
    out: _Array = None,
) -> _Array: ...
def pow(x: _Values, power: _Values, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def pyr_down(
    x: _Array,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    out: _Array = None,
) -> _Array: ...
def pyr_up(
    x: _Array, *, width: _Values = None, height: _Values = None, out: _Array = None
) -> _Array: ...
def pyramid_levels(
    x: _Array,
    levels: int,
    *,
    halving: Literal["gaussian", "mean"] = "gaussian",
    copy: bool = True,
    out: _Array = None,
) -> tuple[_Array, ...]: ...
def remap(
    x: _Array,
    map_x: _Array,
    map_y: _Array,
    *,
    interpolation: Literal["nearest", "linear", "cubic"] = "linear",
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def resize(
    x: _Array,
    *,
    width: _Values = None,
    height: _Values = None,
    short_side: int | None = None,
    interpolation: Literal[
        "nearest", "linear", "cubic", "nearest_exact", "linear_exact", "area", "lanczos"
    ] = "linear",
    antialias: bool = False,
    out: _Array = None,
) -> _Array: ...
def rotate(
    x: _Array,
    angle: _Values,
    *,
    center: _Values = None,
    shift: _Values = None,
    width: _Values = None,
    height: _Values = None,
    interpolation: Literal["nearest", "linear", "cubic"] = "linear",
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def scharr(
    x: _Array,
    dx: int,
    dy: int,
    *,
    scale: _Values = 1,
    delta: _Values = 0,
    dtype: _DType = None,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def select(
    mask: _Array, a: _Values, b: _Values, *, dtype: _DType = None, out: _Array = None
) -> _Array: ...
def sep_filter2d(
    x: _Array,
    kernel_x: _Values,
    kernel_y: _Values,
    *,
    anchor: _Values = None,
    delta: _Values = 0,
    dtype: _DType = None,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def sigmoid(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def sobel(
    x: _Array,
    dx: int,
    dy: int,
    size: int = 3,
    *,
    scale: _Values = 1,
    delta: _Values = 0,
    dtype: _DType = None,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "reflect101",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def split(x: _Array, *, out: _Array = None) -> tuple[_Array, ...]: ...
def sqr_integral(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def sqrt(x: _Array, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def stereo_bm(
    left: _Array,
    right: _Array,
    *,
    disparities: int = 64,
    block_size: int = 21,
    min_disparity: int = 0,
    pre_filter: Literal["normalized_response", "xsobel"] = "xsobel",
    pre_filter_size: int = 9,
    pre_filter_cap: int = 31,
    texture_threshold: int = 10,
    uniqueness_ratio: int = 15,
    out: _Array = None,
) -> _Array: ...
def subtract(a: _Values, b: _Values, *, dtype: _DType = None, out: _Array = None) -> _Array: ...
def sum(x: _Array, *, mask: _Array = None, out: _Array = None) -> _Array: ...
def swap_channels(x: _Array, order: _Values, *, out: _Array = None) -> _Array: ...
def take(x: _Array, indices: _Array, axis: int = 0, *, out: _Array = None) -> _Array: ...
def threshold(
    x: _Array,
    thresh: _Values,
    max_value: _Values = None,
    mode: Literal["binary", "binary_inv", "trunc", "tozero", "tozero_inv"] = "binary",
    *,
    out: _Array = None,
) -> _Array: ...
def to_planar(x: _Array, *, out: _Array = None) -> _Array: ...
def track_points(
    before: _Array,
    after: _Array,
    points: _Array,
    *,
    win_size: _Values = 21,
    max_level: int = 3,
    iterations: int = 30,
    epsilon: _Values = 0.01,
    min_eig_threshold: _Values = 0.0001,
    initial: _Array = None,
    count: _Values = None,
    out: _Array = None,
) -> Tracks: ...
def transform_boxes(
    boxes: _Array,
    transform: _Values,
    *,
    indices: _Array = None,
    count: _Values = None,
    clip: _Values = None,
    box_format: Literal["xyxy", "xywh", "cxcywh"] = "xyxy",
    target_format: Literal["xyxy", "xywh", "cxcywh"] | None = None,
    out: _Array = None,
) -> _Array: ...
def transpose(x: _Array, *, out: _Array = None) -> _Array: ...
def warp_affine(
    x: _Array,
    matrix: _Values,
    *,
    width: _Values = None,
    height: _Values = None,
    interpolation: Literal["nearest", "linear", "cubic"] = "linear",
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = 0,
    inverse: bool = False,
    out: _Array = None,
) -> _Array: ...
def warp_perspective(
    x: _Array,
    matrix: _Values,
    *,
    width: _Values = None,
    height: _Values = None,
    interpolation: Literal["nearest", "linear", "cubic"] = "linear",
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = 0,
    inverse: bool = False,
    out: _Array = None,
) -> _Array: ...

__all__ = [
    "Components",
    "Corners",
    "HogDetections",
    "Letterboxed",
    "Selection",
    "Tracks",
    "abs",
    "absdiff",
    "adaptive_threshold",
    "add",
    "add_weighted",
    "bilateral_filter",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "box_blur",
    "canny",
    "center_crop",
    "clahe",
    "column_sum",
    "compare",
    "composite",
    "connected_components",
    "convert",
    "convert_color",
    "count_nonzero",
    "crop",
    "crop_resize",
    "dilate",
    "divide",
    "equalize_hist",
    "erode",
    "exp",
    "fast_corners",
    "filter2d",
    "flip",
    "from_planar",
    "gaussian_blur",
    "good_features",
    "histogram",
    "hog_descriptors",
    "hog_detect",
    "in_range",
    "integral",
    "laplacian",
    "letterbox",
    "log",
    "lut",
    "magnitude",
    "match_template",
    "maximum",
    "mean_stddev",
    "median_blur",
    "merge",
    "min_max",
    "min_max_loc",
    "minimum",
    "morphology",
    "multiply",
    "nms",
    "norm",
    "normalize",
    "otsu",
    "pad",
    "phase",
    "pow",
    "pyr_down",
    "pyr_up",
    "pyramid_levels",
    "remap",
    "resize",
    "rotate",
    "scharr",
    "select",
    "sep_filter2d",
    "sigmoid",
    "sobel",
    "split",
    "sqr_integral",
    "sqrt",
    "stereo_bm",
    "subtract",
    "sum",
    "swap_channels",
    "take",
    "threshold",
    "to_planar",
    "track_points",
    "transform_boxes",
    "transpose",
    "warp_affine",
    "warp_perspective",
]
