"""Element-wise steps, and changes of layout."""

import functools

import foveal as fv
import numpy as np
from steps import (
    FILTERED,
    SHAPE_KEEPERS,
    TYPES,
    Step,
    beside,
    border_of,
    call,
    cv2,
    draw_step,
    image_step,
    keeper,
    oracles,
    support,
)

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


@image_step(weight=2)
def blend(d):
    side, weight = draw_step(SHAPE_KEEPERS, d), d.number(1, 31) / 32

    def quotient(a, b):
        return np.float32(a) / np.float32(b)

    def mixture(a, b):
        exact = np.float32(a) * np.float64(weight) + np.float32(b) * np.float64(0.5) + 3
        return oracles.saturate(exact, a.dtype)

    return d.pick(
        Step(
            f"divide(x, {side.name})",
            functools.partial(fv.divide, dtype="float32"),
            quotient,
            side=side,
        ),
        Step(
            f"add_weighted(x, {weight}, {side.name}, 0.5, 3)",
            lambda a, b: fv.add_weighted(a, weight, b, 0.5, 3),
            mixture,
            levels=256 if d.dtype == "int32" else 1,  # a step of float32 at 2^31
            share=1e-6,
            side=side,
        ),
    )


@image_step(forms=("batch",))
def broadcast(d):
    shape = d.pick((d.channels,), (d.width, 1), (d.height, 1, 1), (d.height, d.width, d.channels))
    other = d.array(shape, 0, 99, "uint8")
    return Step(
        f"x + an array of {shape}",
        lambda x: fv.add(x, beside(x, other), dtype="float32"),
        lambda x: np.float32(np.float64(x) + other),
        share=2e-7,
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


@image_step(forms=("batch",))
def take(d):
    axis = d.pick(0, 1)
    indices = d.array(d.size(99), 0, (d.height, d.width)[axis], "int32")
    return Step(
        f"take({len(indices)} indices, {axis + 1})",
        lambda x: fv.take(x, beside(x, indices), axis + 1),
        lambda x: x.take(indices, axis),
    )
