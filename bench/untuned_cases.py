"""What `python -m bench.untuned` times."""

import math
from collections.abc import Callable
from typing import Any

import foveal as fv
import numpy as np

from .untuned_inputs import Subject, activations, clouds, images, wide_levels


def size_of(x: Any) -> tuple[int, int]:
    return x.shape[-2], x.shape[-3]


def resized(scale: float, **options: Any) -> Callable[[Any], Any]:
    def job(x: Any) -> Any:
        width, height = (round(side * scale) for side in size_of(x))
        return fv.resize(x, width=width, height=height, **options)

    return job


def from_nv12(x: Any) -> Any:
    width, height = size_of(x)
    frames = x[..., : height // 3 * 3, : width // 2 * 2, :]
    return fv.convert_color(frames, "nv12", "rgb", matrix="bt601")


def look_up(x: Any) -> Any:
    return fv.lut(x, fv.asarray(np.arange(256, dtype=np.uint8) ^ 85, x.device))


def to_gray(x: Any) -> Any:
    return fv.convert_color(x, "rgba" if x.shape[-1] == 4 else "rgb", "gray")


def count_spots(x: Any) -> Any:
    mask = fv.threshold(fv.gaussian_blur(to_gray(x), 5), 127, 255)
    return fv.count_nonzero(fv.morphology(mask, "open"))


def find_template(x: Any) -> Any:
    """It matches nowhere. At a match float sums cancel, and only their rounding would be left."""
    return fv.match_template(x, x[..., :16:2, :8, :], "sqdiff")


def model_input(x: Any) -> Any:
    small = resized(1 / 3)(x)
    return fv.to_planar(fv.normalize(small, mean=120, std=58, dtype="float16"))


def weights(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32) / math.prod(shape[-2:])


def depthwise(x: Any) -> Any:
    return fv.nn.relu(fv.nn.depthwise_conv2d(x, weights(x.shape[1], 1, 3, 3), padding=1))


def voxelize(points: Any) -> Any:
    """Cells and voxels are in proportion to the points, as results are to pixels."""
    count = points.shape[0]
    side = 256 / math.isqrt(count // 4)
    grid = fv.lidar.Grid((0, 0, 0), (256, 256, 256), (side, side, 256))
    return fv.lidar.voxelize(points, grid, max_points=32, max_voxels=count * 4 // 25)


def colours(source: Any, target: Any) -> Subject:
    return Subject(
        f"{source}_to_{target}", lambda x: fv.convert_color(x, source, target), images(3)
    )


def to_video(target: Any) -> Subject:
    def job(x: Any) -> Any:
        width, height = (side // 2 * 2 for side in size_of(x))
        return fv.convert_color(x[..., :height, :width, :], "rgb", target, matrix="bt601")

    return Subject(f"rgb_to_{target}", job, images(3))


def cropped(x: Any) -> Any:
    width, height = size_of(x)
    return fv.crop(x, 3, 2, width=width - 9, height=height - 7)


def boxed(x: Any) -> Any:
    side = max(size_of(x)) * 2 // 3
    return fv.letterbox(x, width=side, height=side)


def tilt(width: int, height: int) -> list[list[float]]:
    return [[1, 0.1, -0.05 * height], [-0.1, 1, 0.05 * width], [0.02 / width, 0, 1]]


def tilted(x: Any) -> Any:
    return fv.warp_perspective(x, tilt(*size_of(x)))


def undistorted(x: Any) -> Any:
    width, height = size_of(x)
    camera = [[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]]
    maps = fv.undistort_maps(
        camera, [-0.2, 0.05, 0, 0], width=width, height=height, device=x.device
    )
    return fv.remap(x, *maps)


def shuffled(x: Any) -> Any:
    order = np.random.default_rng(0).permutation(x.shape[-3]).astype(np.int32)
    return fv.take(x, fv.asarray(order, x.device), -3)


def normed(x: Any) -> Any:
    return fv.nn.batch_norm(x, weights(1, x.shape[1])[0], weights(1, x.shape[1])[0] + 1)


FLOATS = images(1, dtype="float32")
CAMERA = [[1000, 0, 960], [0, 1000, 540], [0, 0, 1]]
ELLIPSE = fv.structuring_element("ellipse", 7)
SQUARE = np.ones((9, 9), np.uint8)

SUBJECTS = [
    Subject("threshold", lambda x: fv.threshold(x, 100, 120), images(1)),
    Subject("add", fv.add, images(1), arity=2),
    *(
        Subject(job.__name__, job, images(1), arity=2)
        for job in (fv.subtract, fv.absdiff, fv.minimum, fv.bitwise_and)
    ),
    *(Subject(job.__name__, job, FLOATS) for job in (fv.exp, fv.log, fv.sqrt, fv.sigmoid)),
    *(Subject(job.__name__, job, FLOATS, arity=2) for job in (fv.divide, fv.magnitude, fv.phase)),
    Subject("pow", lambda x: fv.pow(x, 2.2), FLOATS),
    Subject("abs", fv.abs, images(1, dtype="int16")),
    Subject("multiply", lambda a, b: fv.multiply(a, b, scale=1 / 255), images(1), arity=2),
    Subject("add_weighted", lambda a, b: fv.add_weighted(a, 0.3, b, 0.7), images(1), arity=2),
    Subject("compare", lambda a, b: fv.compare(a, b, "lt"), images(1), arity=2),
    Subject("select", lambda a, b: fv.select(a > 100, a, b), images(1), arity=2),
    Subject("composite", fv.composite, images(1), arity=3),
    Subject("in_range", lambda x: fv.in_range(x, 50, 100), images(3)),
    Subject("convert", lambda x: fv.convert(x, "float32", scale=0.5), images(3)),
    Subject("normalize", lambda x: fv.normalize(x, mean=120, std=58), images(3)),
    Subject("lut", look_up, images(1)),
    Subject("to_gray", to_gray, images(3)),
    Subject("to_hsv", lambda x: fv.convert_color(x, "rgb", "hsv"), images(3)),
    *(colours("rgb", target) for target in ("bgr", "hls", "lab", "xyz", "ycrcb")),
    *(colours(source, "rgb") for source in ("hsv", "hls", "lab", "yuv")),
    *map(to_video, ("i420", "yuyv")),
    Subject("from_nv12", from_nv12, images(1)),
    Subject("demosaic", lambda x: fv.convert_color(x, "bayer_rggb", "rgb"), images(1)),
    Subject("to_planar", fv.to_planar, images(3)),
    Subject("swap_channels", lambda x: fv.swap_channels(x, range(x.shape[-1])[::-1]), images(4)),
    Subject("merge", lambda *planes: fv.merge(planes), images(1), arity=3),
    Subject("crop", cropped, images(3)),
    Subject("take", shuffled, images(3)),
    Subject("flip", lambda x: fv.flip(x, "horizontal"), images(3)),
    Subject("transpose", fv.transpose, images(1, 3, 4)),
    Subject("pad", lambda x: fv.pad(x, 5, 5, 5, 5, border="replicate"), images(3)),
    Subject("sum", fv.sum, images(1)),
    Subject("mean_stddev", fv.mean_stddev, images(1)),
    Subject("min_max_loc", fv.min_max_loc, images(1)),
    *(
        Subject(job.__name__, job, images(1))
        for job in (fv.min_max, fv.count_nonzero, fv.norm, fv.otsu)
    ),
    Subject("histogram", lambda x: fv.histogram(x, 256, (0, 256)), images(1)),
    Subject("equalize_hist", fv.equalize_hist, images(1)),
    Subject("clahe", fv.clahe, images(1) | wide_levels()),
    Subject("integral", fv.integral, images(1)),
    Subject("sqr_integral", fv.sqr_integral, images(1)),
    Subject("column_sum", fv.column_sum, images(1)),
    Subject("erode3", fv.erode, images(1, 3, 4)),
    Subject("erode15", lambda x: fv.erode(x, np.ones((15, 15), np.uint8)), images(1, 3)),
    Subject("box15", lambda x: fv.box_blur(x, 15), images(1)),
    Subject("gauss5", lambda x: fv.gaussian_blur(x, 5), images(3)),
    Subject("filter7", lambda x: fv.filter2d(x, weights(7, 7)), images(1)),
    Subject("scharr", lambda x: fv.scharr(x, 1, 0), images(1)),
    Subject("median3", lambda x: fv.median_blur(x, 3), images(1)),
    Subject("ellipse7", lambda x: fv.dilate(x, ELLIPSE), images(1)),
    Subject("tophat9", lambda x: fv.morphology(x, "tophat", SQUARE), images(1)),
    Subject("box5", lambda x: fv.box_blur(x, 5), images(1, 3)),
    Subject("gauss21", lambda x: fv.gaussian_blur(x, 21), images(1)),
    Subject("sep_filter7", lambda x: fv.sep_filter2d(x, *weights(2, 7)), images(1)),
    Subject("laplacian", lambda x: fv.laplacian(x, 3), images(1)),
    Subject("median5", lambda x: fv.median_blur(x, 5), images(1, 3)),
    Subject("bilateral5", lambda x: fv.bilateral_filter(x, 5, 50, 3), images(1)),
    Subject(
        "adaptive11",
        lambda x: fv.adaptive_threshold(x, 255, block_size=11),
        images(1),
        has_ties=True,
    ),
    Subject("count_spots", count_spots, images(3)),
    Subject("resize_linear", resized(2 / 3), images(3, 1)),
    Subject("resize_area", resized(0.3, interpolation="area"), images(3)),
    *(
        Subject(f"resize_{how}", resized(2 / 3, interpolation=how), images(3))
        for how in ("nearest", "cubic", "lanczos")
    ),
    Subject("letterbox", boxed, images(3)),
    Subject("resize_pillow", resized(0.2, interpolation="cubic", antialias=True), images(3)),
    Subject("model_input", model_input, images(3)),
    Subject("rotate", lambda x: fv.rotate(x, 6), images(3, 1)),
    Subject("perspective", tilted, images(3, 1)),
    Subject("remap", undistorted, images(3), table_bytes=8),
    Subject("pyr_down", fv.pyr_down, images(1, 3)),
    Subject("pyr_up", fv.pyr_up, images(1, 3)),
    Subject("canny", lambda x: fv.canny(x, 100, 300, l2_gradient=True), images(1)),
    Subject("blobs", lambda x: fv.connected_components(x > 127, max_blobs=256), images(1)),
    Subject("fast_corners", lambda x: fv.fast_corners(x, 100, max_corners=256), images(1)),
    Subject("good_features", lambda x: fv.good_features(x, 100), images(1)),
    Subject("stereo", fv.stereo_bm, images(1), arity=2),
    Subject("template", find_template, images(1)),
    Subject("hog", lambda x: fv.hog_descriptors(x, win_size=16), images(3)),
    Subject("nn_depthwise", depthwise, activations(), pixel=1),
    Subject("nn_response", fv.nn.local_response_norm, activations(), pixel=1),
    Subject("nn_softmax", lambda x: fv.nn.softmax(x, 1), activations("float32", 21), pixel=1),
    Subject("nn_stretch", lambda x: fv.nn.interpolate(x, scale_factor=2), activations(), pixel=1),
    Subject("nn_norm", normed, activations(), pixel=1),
    Subject("nn_quantize", lambda x: fv.nn.quantize(x, 2.0), activations("float32"), pixel=1),
    Subject("nn_range", fv.nn.quantize_min_max, activations("float32"), pixel=1),
    Subject("nn_argmax", lambda x: fv.nn.argmax(x, 1), activations("float32", 21), pixel=1),
    Subject("nn_zeros", lambda x: fv.nn.zero_upsample(x, 2), activations(), pixel=1),
    Subject("nn_im2col", lambda x: fv.nn.im2col(x, 3, padding=1), activations(), pixel=1),
    Subject("move_points", lambda x: fv.lidar.transform_points(x, np.eye(4)), clouds(1_000_000)),
    Subject("voxelize", voxelize, clouds(250_000)),
    Subject("project_points", lambda x: fv.lidar.project_points(x, CAMERA), clouds(250_000)),
]
