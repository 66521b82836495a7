"""The steps that random chains are made of, each with its oracle.

A maker takes a `Draw` and gives a `Step`, or None if the step does not take such images. What
decides a kernel's text comes from `d.pick`, which repeats in every case of a chain. The rest comes
from `d.number`, which does not.
"""

import functools
import importlib
import random
from collections.abc import Callable
from dataclasses import dataclass

import foveal as fv
import numpy as np

FILTERED = "uint8", "uint16", "int16", "float32"
RESAMPLED = (*FILTERED, "float16")
TYPES = (*RESAMPLED, "int8", "int32")
BORDERS = "constant", "replicate", "reflect", "reflect101", "wrap"


class Lazy:
    """A module that is imported on first use, so that runs without oracles need only NumPy."""

    def __init__(self, name):
        self.name = name

    def __getattr__(self, name):
        return getattr(importlib.import_module(self.name), name)


cv2, oracles, support = Lazy("cv2"), Lazy("oracles"), Lazy("support")


@dataclass
class Draw:
    fixed: random.Random
    varied: random.Random
    #: "image", "batch" or "list".
    form: str
    #: Lengths keep their remainders by 16 throughout a chain, which then needs few kernels.
    steady: bool
    dtype: str = ""
    channels: int = 0
    #: Of the lowest and of the narrowest image.
    height: int = 0
    width: int = 0

    def pick(self, *options):
        return self.fixed.choice(options)

    def number(self, low, high):
        return self.varied.randint(low, high)

    def real(self, low, high):
        return float(np.float32(self.varied.uniform(low, high)))

    def length(self, low, high):
        """Often a multiple of 16."""
        remainders = [rng.choice([*range(16), *[0] * 8]) for rng in (self.varied, self.fixed)]
        return self.varied.choice(
            range(low + (remainders[self.steady] - low) % 16, high + 1, 16) or range(low, high + 1)
        )

    def size(self, most):
        """Small and large alike."""
        shifts = [rng.choice([0, 0, 2, 4]) for rng in (self.varied, self.fixed)]
        most = max(most >> shifts[self.steady], 16 * self.steady, 1)
        return self.length(most // 3 if self.steady else 1, most)

    def each(self, low, high):
        values = tuple(self.number(low, high) for _ in range(self.channels))
        return values if self.channels > 1 else values[0]

    def array(self, shape, low, high, dtype):
        return np.random.default_rng(self.number(0, 1 << 30)).integers(low, high, shape, dtype)

    @property
    def whole(self):
        return "int" in self.dtype


@dataclass
class Step:
    name: str
    #: Of tensors in any form.
    run: Callable
    #: Of one finite (H, W, C) array.
    oracle: Callable | None = None
    #: What the manual allows against the oracle: levels, or for floats a share of the peak.
    levels: int = 0
    share: float = 0
    #: For float sums, the share of the peak by which devices may differ.
    drift: float = 0
    #: The least height and width that it takes.
    least: int = 1
    #: A step that keeps the shape and type, whose result is a second operand.
    side: "Step | None" = None


def call(operator, *args, **kwargs):
    words = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
    name = f"{operator.__name__}({', '.join(words)[:200]})"
    return functools.partial(Step, name, lambda x: operator(x, *args, **kwargs))


SHAPE_KEEPERS, IMAGE_STEPS = [], []


def maker(*lists, types=TYPES, channels=(1, 2, 3, 4), forms=("image", "batch", "list"), weight=1):
    def register(make):
        def checked(d):
            fits = d.dtype in types and d.channels in channels and d.form in forms
            return make(d) if fits else None

        for makers in lists:
            makers += [checked] * weight
        return make

    return register


image_step = functools.partial(maker, IMAGE_STEPS)
keeper = functools.partial(maker, IMAGE_STEPS, SHAPE_KEEPERS)


def draw_step(makers, d):
    while (step := d.fixed.choice(makers)(d)) is None:
        pass
    return step


def border_of(d, reach):
    """The keywords, and a wrapper that gives an oracle the same border."""
    how = {"border": d.pick(*BORDERS), "value": d.each(0, 99)}
    return how, lambda oracle: lambda x: support.padded(oracle, x, reach + 1, **how)


# Element-wise steps


@image_step(weight=3)
def convert(d):
    dtype = d.pick(*TYPES, "uint8", "uint8", "float32")
    if d.pick(True, False):
        return call(fv.convert, dtype)(lambda x: oracles.saturate(x, dtype))
    scale, shift = d.number(2, 40) / 32, d.number(1, 60)
    return call(fv.convert, dtype, scale=scale, shift=shift)(
        lambda x: oracles.saturate(np.float32(np.float64(np.float32(x)) * scale + shift), dtype)
    )


@image_step(weight=2)
def normalize(d):
    how = {"mean": d.each(1, 120), "std": d.each(2, 60), "dtype": d.pick("float16", "float32")}
    return call(fv.normalize, **how)(lambda x: oracles.normalize(x, **how))


@image_step(weight=4)
def combine(d):
    operator, oracle = d.pick(
        (fv.add, np.add),
        (fv.subtract, np.subtract),
        (fv.absdiff, lambda a, b: abs(a - b)),
        (fv.minimum, np.minimum),
        (fv.maximum, np.maximum),
        (fv.multiply, np.multiply),
    )
    side = draw_step(SHAPE_KEEPERS, d)
    wide = np.float64 if d.whole else np.float32
    return Step(
        f"{operator.__name__}(x, {side.name})",
        operator,
        lambda a, b: oracles.saturate(oracle(wide(a), wide(b)), a.dtype),
        side=side,
    )


@image_step()
def choose(d):
    side, other = draw_step(SHAPE_KEEPERS, d), d.number(0, 99)
    return Step(
        f"select(x > {side.name}, x, {other})",
        lambda a, b: fv.select(fv.compare(a, b, "gt"), a, other),
        lambda a, b: np.where(a > b, a, other),
        side=side,
    )


@keeper()
def threshold(d):
    level, mode = d.number(0, 120), d.pick("binary", "trunc", "tozero_inv")
    results = {"binary": (77, 0), "trunc": (level, None), "tozero_inv": (0, None)}
    above, rest = results[mode]
    return call(fv.threshold, level, 77, mode)(
        lambda x: np.where(x > level, above, x if rest is None else rest).astype(x.dtype)
    )


@keeper(types=("uint8", "int8", "uint16", "int16", "int32"))
def bitwise(d):
    bits = d.each(0, 127)
    return call(fv.bitwise_xor, bits)(lambda x: x ^ np.array(bits, x.dtype))


@image_step(types=("uint8", "int16", "float32"))
def function(d):
    operator, oracle = d.pick(
        (fv.sqrt, np.sqrt), (fv.log, np.log), (fv.sigmoid, lambda x: 1 / (1 + np.exp(-x)))
    )
    return call(operator)(lambda x: np.float32(oracle(np.float64(x))), share=4e-7)


@image_step(types=("uint8",))
def lut(d):
    table = d.array(256, 0, 256, "uint8").astype(d.pick("uint8", "uint8", "int16", "float32"))
    return Step(f"lut({table.dtype})", lambda x: fv.lut(x, beside(x, table)), lambda x: table[x])


def beside(x, array):
    return fv.asarray(array, (x[0] if isinstance(x, list) else x).device)


@image_step(types=("uint8",), channels=(1, 3, 4), weight=4)
def color(d):
    others = "hsv", "lab", "xyz", "ycrcb", "yuv"
    source, target = {
        1: lambda: ("gray", d.pick("rgb", "bgra")),
        3: lambda: d.pick(
            ("bgr", "gray"), ("rgb", "bgra"), ("rgb", d.pick(*others)), (d.pick(*others), "bgr")
        ),
        4: lambda: ("rgba", d.pick("gray", "bgr", "bgra")),
    }[d.channels]()
    code = f"COLOR_{source}2{target}".upper().replace("YCRCB", "YCrCb")
    return call(fv.convert_color, source, target)(
        lambda x: cv2.cvtColor(x, getattr(cv2, code)), levels=source == "hsv"
    )


@image_step(types=("uint8", "uint16"), channels=(1,))
def demosaic(d):
    cell = d.pick("rggb", "grbg", "gbrg", "bggr")
    return call(fv.convert_color, f"bayer_{cell}", "rgb")(
        lambda x: cv2.cvtColor(x, getattr(cv2, f"COLOR_Bayer{cell.upper()}2RGB")), least=3
    )


# Layout


@keeper(weight=2)
def flip(d):
    direction, axes = d.pick(("horizontal", 1), ("vertical", 0), ("both", (0, 1)))
    return call(fv.flip, direction)(lambda x: np.flip(x, axes))


@image_step(weight=2)
def crop(d):
    left, top = d.length(0, d.width // 3), d.number(0, d.height // 3)
    width, height = (d.length((n + 1) // 2, n) for n in (d.width - left, d.height - top))
    return call(fv.crop, left, top, width=width, height=height)(
        lambda x: x[top : top + height, left : left + width]
    )


@image_step(forms=("batch",))
def thin(d):
    key = np.s_[:: d.pick(1, 2, -1), :: d.pick(1, 2, 3, -2), :: d.pick(1, -1, 2)]
    return Step(f"x[{key}]", lambda x: x[(slice(None), *key)], lambda x: x[key])


@image_step(forms=("batch",), weight=3)
def two_views(d):
    """Of which the second may be broadcast."""
    keys = d.pick(
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:, :-1], np.s_[:, :0:-1]),
        (np.s_[:], np.s_[:1]),
        (np.s_[:], np.s_[:, -1:]),
        (np.s_[:], np.s_[..., ::-1]),
        (np.s_[:], np.s_[..., :1]),
        (np.s_[::-1], np.s_[:1, :1]),
    )[:: d.pick(1, -1)]
    first, second = ((slice(None), *np.index_exp[key]) for key in keys)
    return Step(
        f"maximum of x[{keys[0]}] and x[{keys[1]}]",
        lambda x: fv.maximum(x[first], x[second]),
        lambda x: np.maximum(x[keys[0]], x[keys[1]]),
        least=2,
    )


@image_step(forms=("batch",))
def reshape(d):
    return d.pick(
        Step(
            "permute(0, 2, 1, 3)", lambda x: x.permute(0, 2, 1, 3), lambda x: x.transpose(1, 0, 2)
        ),
        Step(
            "reshape(N, W, H, C)",
            lambda x: x.reshape(x.shape[0], x.shape[2], x.shape[1], -1),
            lambda x: x.reshape(x.shape[1], x.shape[0], -1),
        ),
        Step(
            "reshape(N, H, -1, 1)",
            lambda x: x.reshape(*x.shape[:2], -1, 1),
            lambda x: x.reshape(len(x), -1),
        ),
    )


@image_step(forms=("batch",), types=("uint8", "int16"))
def less_the_least(d):
    return Step(
        "x - min(x)",
        lambda x: x - fv.min_max(x)[0][:, None, None],
        lambda x: oracles.saturate(np.int32(x) - x.min((0, 1)), x.dtype),
    )


@image_step(channels=(2, 3, 4), weight=2)
def swap_channels(d):
    order = [d.pick(*range(d.channels)) for _ in range(d.pick(2, 3, 4))]
    return call(fv.swap_channels, order)(lambda x: x[..., order])


@image_step(channels=(1, 2), weight=2)
def merge(d):
    side = draw_step(SHAPE_KEEPERS, d)
    return Step(
        f"merge(x, {side.name})",
        lambda a, b: fv.merge((a, b)),
        lambda a, b: np.dstack((a, b)),
        side=side,
    )


@image_step()
def transpose(d):
    return call(fv.transpose)(lambda x: x.transpose(1, 0, 2))


@image_step(types=FILTERED)
def pad(d):
    sides, (how, _) = [d.size(20) - 1 for _ in range(4)], border_of(d, 0)
    value = np.resize(how["value"], 4).tolist()
    return call(fv.pad, *sides, **how)(
        lambda x: cv2.copyMakeBorder(x, *sides, support.BORDERS[how["border"]], value=value)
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
