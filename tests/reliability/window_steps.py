"""Steps that read around a position."""

import foveal as fv
import numpy as np
from steps import (
    FILTERED,
    RESAMPLED,
    Step,
    beside,
    border_of,
    call,
    cv2,
    image_step,
    keeper,
    oracles,
    support,
)

# Filters


@keeper(types=("uint8", "uint16", "int16"))
def box_blur(d):
    size = d.pick(3, 3, 5, 4, 11, 33), d.pick(3, 3, 5, 2, 19)
    how, padded = border_of(d, max(size))
    return call(fv.box_blur, size, **how)(padded(lambda x: cv2.blur(x, size)), levels=1)


@keeper(types=FILTERED, weight=2)
def gaussian_blur(d):
    size, sigma = d.pick(3, 3, 5, 5, 7, 9, 15, 31), d.pick(0, d.real(0.7, 4))
    how, padded = border_of(d, size)
    return call(fv.gaussian_blur, size, sigma, **how)(
        padded(lambda x: cv2.GaussianBlur(x, (size, size), sigma)), d.dtype == "int16", 1e-6
    )


@keeper(types=FILTERED)
def filter2d(d):
    shape = d.pick(1, 3, 3, 5, 9), d.pick(2, 3, 3, 7, 11)
    kernel = np.float32(d.array(shape, -20, 61, "int32")) / (20.5 * shape[0] * shape[1])
    anchor = d.pick(*range(shape[1])), d.pick(*range(shape[0]))
    how, padded = border_of(d, max(shape))
    return call(fv.filter2d, kernel.tolist(), anchor=anchor, **how)(
        padded(lambda x: cv2.filter2D(x, -1, kernel, anchor=anchor)), 1, 2e-6
    )


@image_step(types=("uint8",))
def sobel(d):
    (dx, dy), size = d.pick((1, 0), (0, 1), (1, 1), (2, 0)), d.pick(3, 3, 5)
    how, padded = border_of(d, size)
    return call(fv.sobel, dx, dy, size, **how)(
        padded(lambda x: cv2.Sobel(x, cv2.CV_16S, dx, dy, ksize=size))
    )


@image_step(types=("uint8",), weight=2)
def gradients(d):
    how, padded = border_of(d, 3)

    def oracle(x):
        return np.hypot(*(cv2.Scharr(x, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0)))

    return Step(
        f"magnitude of scharr({how})",
        lambda x: fv.magnitude(fv.scharr(x, 1, 0, **how), fv.scharr(x, 0, 1, **how)),
        padded(oracle),
        share=1e-6,
    )


@keeper(types=FILTERED)
def sep_filter2d(d):
    sizes = d.pick(1, 3, 4, 13), d.pick(3, 5, 8, 25)
    kernels = [np.float32(d.array(n, -9, 30, "int32")) / (10.5 * n) for n in sizes]
    how, padded = border_of(d, max(sizes))
    return call(fv.sep_filter2d, *[kernel.tolist() for kernel in kernels], **how)(
        padded(lambda x: oracles.saturate(cv2.sepFilter2D(np.float32(x), -1, *kernels), x.dtype)),
        1,
        2e-6,
    )


@keeper(types=("uint8",), channels=(1,), weight=2)
def adaptive_threshold(d):
    numbers = d.pick(3, 7, 15), d.number(-5, 5)
    return call(fv.adaptive_threshold, 200, "mean", "binary", *numbers)(
        lambda x: cv2.adaptiveThreshold(
            x, 200, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, *numbers
        )
    )


@keeper(types=FILTERED)
def median_blur(d):
    size = d.pick(3, 5, 7, 13) if d.dtype == "uint8" else d.pick(3, 5)
    how, padded = border_of(d, size)
    return call(fv.median_blur, size, **how)(
        padded(lambda x: cv2.merge([cv2.medianBlur(plane, size) for plane in cv2.split(x)]))
    )


@keeper(types=("uint8",), channels=(1, 3))
def bilateral_filter(d):
    numbers = d.pick(3, 5, 9), d.real(10, 90), d.real(1, 9)
    how, padded = border_of(d, 9)
    return call(fv.bilateral_filter, *numbers, **how)(
        padded(lambda x: cv2.bilateralFilter(x, *numbers)), levels=1
    )


@keeper(types=FILTERED, weight=3)
def morphology(d):
    op = d.pick("erode", "dilate", "open", "close", "gradient", "tophat")
    size = d.pick((3, 3), (3, 3), (5, 5), (2, 7), (9, 9), (21, 15))
    element = fv.structuring_element(d.pick("rect", "rect", "cross", "ellipse"), size)
    step = call(fv.morphology, op, element.tolist())
    return step(lambda x: cv2.morphologyEx(x, getattr(cv2, f"MORPH_{op.upper()}"), element))


@keeper(types=("uint8",))
def level(d):
    if d.pick(True, False):
        return call(fv.equalize_hist)(lambda x: cv2.merge([*map(cv2.equalizeHist, cv2.split(x))]))
    limit, grid = d.number(1, 40), (d.number(1, 9), d.number(1, 9))
    return call(fv.clahe, limit, grid)(
        lambda x: cv2.merge([*map(cv2.createCLAHE(limit, grid).apply, cv2.split(x))])
    )


# Geometry


@image_step(types=RESAMPLED, weight=5)
def resize(d):
    mode = d.pick("linear", "linear", "nearest", "nearest_exact", "cubic", "area", "lanczos")
    if d.pick(0, 0, 1):
        factor = d.pick(0.5, 2, 0.25, 1 / 3)
        width, height = (min(max(int(n * factor), 1), 700) for n in (d.width, d.height))
    else:
        width, height = d.size(300), d.size(100)
    exact = d.dtype == "uint8" and mode not in ("cubic", "lanczos")

    def oracle(x):
        if x.dtype == np.float16:
            return np.float16(oracle(np.float32(x)))
        return oracles.opencv_resize(x, width, height, mode)

    step = call(fv.resize, width=width, height=height, interpolation=mode)
    return step(oracle, not exact, 2e-6)


@image_step(types=("uint8", "float32"), weight=3)
def pillow_resize(d):
    mode, width, height = d.pick("area", "linear", "cubic", "lanczos"), d.size(200), d.size(100)
    step = call(fv.resize, width=width, height=height, interpolation=mode, antialias=True)
    return step(lambda x: oracles.pillow_resize(x, width, height, mode))


@image_step(types=("uint8",))
def letterbox(d):
    width, height = d.size(200), d.size(200)
    return Step(
        f"letterbox(width={width}, height={height})",
        lambda x: fv.letterbox(x, width=width, height=height).image,
        lambda x: oracles.letterbox(x, width, height),
    )


@image_step(types=RESAMPLED, weight=4)
def warp(d):
    """Its positions are multiples of 1/32, which OpenCV's roundings all keep."""
    reach = d.pick(8, 48, 160)
    matrix = np.eye(3) + d.array((3, 3), -reach, reach, "int32") / 32
    matrix[:2, 2], matrix[2] = (d.number(-300, 300) / 32, d.number(-300, 300) / 32), (0, 0, 1)
    if matrix[0, 0] * matrix[1, 1] == matrix[0, 1] * matrix[1, 0]:
        matrix[:2, :2] = np.eye(2)
    operator, rows = d.pick((fv.warp_affine, 2), (fv.warp_perspective, 3))
    mode, (how, _) = d.pick("nearest", "linear", "linear", "cubic"), border_of(d, 0)
    size = d.size(300), d.size(100)
    step = call(
        operator,
        matrix[:rows].tolist(),
        width=size[0],
        height=size[1],
        interpolation=mode,
        inverse=True,
        **how,
    )

    def oracle(x):
        flags = oracles.OPENCV_MODES[mode] | cv2.WARP_INVERSE_MAP
        border = support.BORDERS[how["border"]]
        planes = zip(cv2.split(np.float32(x)), np.ravel(how["value"]).tolist(), strict=True)
        results = [cv2.warpAffine(a, matrix[:2], size, None, flags, border, v) for a, v in planes]
        return oracles.saturate(np.dstack(results), x.dtype)

    # OpenCV's cubic stops reflecting and wrapping far from the image.
    same_border = mode != "cubic" or how["border"] in ("constant", "replicate")
    return step(oracle if same_border else None, 1, 2e-6)


@image_step(types=RESAMPLED)
def tilt(d):
    """A perspective at any positions, where OpenCV's own rounding varies."""
    matrix = np.eye(3) + d.array((3, 3), -999, 999, "int32") / [[3e3, 3e3, 50]] / [[1], [1], [99]]
    mode, (how, _) = d.pick("nearest", "linear", "cubic"), border_of(d, 0)
    return call(fv.warp_perspective, matrix.tolist(), interpolation=mode, inverse=True, **how)()


@image_step(types=RESAMPLED)
def remap(d):
    size, (how, _) = (d.size(60), d.size(200)), border_of(d, 0)
    maps = [np.float32(d.array(size, -99, 32 * n + 99, "int32")) / 32 for n in (d.width, d.height)]

    def oracle(x):
        border = support.BORDERS[how["border"]]
        planes = zip(cv2.split(np.float32(x)), np.ravel(how["value"]).tolist(), strict=True)
        results = [cv2.remap(a, *maps, cv2.INTER_LINEAR, None, border, v) for a, v in planes]
        return oracles.saturate(np.dstack(results), x.dtype)

    return Step(
        f"remap({size}, {how})",
        lambda x: fv.remap(x, *[beside(x, map) for map in maps], **how),
        oracle,
        1,
        2e-6,
    )


@image_step(types=FILTERED, weight=2)
def octave(d):
    if d.pick(True, True, False):
        return call(fv.pyr_down)(lambda x: cv2.pyrDown(x), share=1e-6)
    return call(fv.pyr_up)(lambda x: cv2.pyrUp(x), share=1e-6)


# Neural layers, on a channel-last view


def layer(step, oracle=None, **bounds):
    def run(x):
        return step().run(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    return Step(step().name, run, oracle, **bounds)


@image_step(types=("float16", "float32"), forms=("batch",), weight=4)
def neural(d):
    def softmax():
        axis = d.pick(1, 2, 3)

        def oracle(x):
            powers = np.exp(np.float64(x) - x.max((axis + 1) % 3, keepdims=True))
            return (powers / powers.sum((axis + 1) % 3, keepdims=True)).astype(x.dtype)

        return layer(call(fv.nn.softmax, axis), oracle, share=4e-6)

    def depthwise():
        side, stride = d.pick(3, 3, 5), d.pick(1, 1, 2)
        weights = np.float32(d.array((d.channels, side, side), -9, 10, "int32")) / 64

        def oracle(x):
            pairs = zip(cv2.split(np.float32(x)), weights, strict=True)
            planes = [cv2.filter2D(a, -1, w, borderType=cv2.BORDER_CONSTANT) for a, w in pairs]
            return np.dstack(planes)[::stride, ::stride].astype(x.dtype)

        step = call(fv.nn.depthwise_conv2d, weights, stride=stride, padding=side // 2)
        return layer(step, oracle, share=4e-6)

    def interpolate():
        mode = d.pick("linear", "nearest")
        return layer(
            call(fv.nn.interpolate, width=d.size(200), height=d.size(90), interpolation=mode)
        )

    def response():
        region = d.pick("channels", "row", "square")
        return layer(call(fv.nn.local_response_norm, d.pick(3, 5), region=region))

    def upsample():
        return layer(call(fv.nn.zero_upsample, 2, padding=d.number(0, 3)))

    def quantize():
        return layer(
            call(fv.nn.quantize, 0.75, 9),
            lambda x: oracles.saturate(np.rint(np.float32(x) / 0.75) + 9, "uint8"),
        )

    return d.pick(softmax, depthwise, interpolate, response, upsample, quantize)()
