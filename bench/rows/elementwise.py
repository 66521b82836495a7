"""Element-wise operators."""

import ctypes
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .. import npp
from ..row import UHD, Job, Row

GAINS = (10, 20, 30)
LOWER, UPPER = (20, 30, 40), (200, 210, 220)


def floats(x: Any) -> Any:
    return (x + np.float32(1)) / 64


def words(x: Any) -> Any:
    return x * np.int16(7) - np.int16(900)


def halves(x: Any) -> tuple[Any, Any]:
    """Two operands, which come as the top and bottom of one input."""
    return x[: UHD[0]], x[UHD[0] :]


def table_like(x: Any) -> Any:
    """A random table on the device of `x`."""
    return x[0, :256]


def npp_unary(part: str, name: str, before: Any = (), after: Any = ()) -> Any:
    return lambda x, out: npp.call(
        part, name, *npp.image_of(x), *before, *npp.image_of(out), npp.size_of(out), *after
    )


def npp_binary(part: str, name: str, *after: object) -> Any:
    return lambda x, out: npp_unary(part, name, npp.image_of(halves(x)[1]), after)(x, out)


def npp_lut(x: Any, out: Any) -> None:
    table = ctypes.c_void_p(x.data_ptr())
    npp_unary("cc", "LUTPalette_8u_C1R", after=(table, 8))(x, out)


def unary(name: str, title: str, job: Job, opencv: Any, channels: int = 1, **more: Any) -> Row:
    """`opencv(x, out)` is both oracle and peer."""
    shape = UHD if channels == 1 else (*UHD, channels)
    cpu = {"OpenCV": opencv}
    return Row(name, f"4K {title}", shape, job, lambda x: opencv(x, None), cpu=cpu, **more)


def binary(name: str, title: str, job: Any, opencv: Any, torch: Any = None, **more: Any) -> Row:
    return Row(
        name,
        f"Two 4K {title}",
        (2 * UHD[0], UHD[1]),
        lambda x: job(*halves(x)),
        lambda x: opencv(*halves(x), None),
        torch=torch and (lambda x: torch(*halves(x))),
        cpu={"OpenCV": lambda x, out: opencv(*halves(x), out)},
        **more,
    )


def flat_field(raw: Any, flat: Any) -> Any:
    return fv.convert((raw - 4) / (flat + 16) * 128, "uint8")


def opencv_flat_field(raw: Any, flat: Any, out: Any) -> Any:
    return cv2.divide(cv2.subtract(raw, (4,)), cv2.add(flat, (16,)), out, 128)


ROWS = [
    Row(
        "convert",
        "4K RGB, uint8 to float32 with a scale",
        (*UHD, 3),
        lambda x: fv.convert(x, "float32", scale=1 / 255),
        lambda x: x * np.float32(1 / 255),
        torch=lambda x: x * (1 / 255),
        cpu={"OpenCV": lambda x, out: cv2.multiply(x, (1 / 255,) * 4, out, dtype=cv2.CV_32F)},
    ),
    unary(
        "threshold",
        "gray, binary threshold",
        lambda x: fv.threshold(x, 127, 255),
        lambda x, out: cv2.threshold(x, 127, 255, cv2.THRESH_BINARY, out)[1],
        target=1.03,
        npp=npp_unary("tc", "Threshold_LTValGTVal_8u_C1R", after=(128, 0, 127, 255)),
    ),
    unary(
        "add_scalar",
        "RGB, add a number per channel",
        lambda x: x + GAINS,
        lambda x, out: cv2.add(x, (*GAINS, 0), out),
        3,
        target=1.05,
        npp=npp_unary("al", "AddC_8u_C3RSfs", [(ctypes.c_uint8 * 3)(*GAINS)], [0]),
    ),
    unary(
        "lut",
        "gray, table lookup",
        lambda x: fv.lut(x, table_like(x)),
        lambda x, out: cv2.LUT(x, table_like(x), out),
        target=1.15,
        npp=npp_lut,
    ),
    unary(
        "exp",
        "float32, exp",
        fv.exp,
        cv2.exp,
        target=1.05,
        prepare=floats,
        tolerance=1e-4,
        npp=npp_unary("al", "Exp_32f_C1R"),
        torch=lambda x: x.exp(),
    ),
    unary(
        "log",
        "float32, log",
        fv.log,
        cv2.log,
        prepare=floats,
        tolerance=1e-6,
        npp=npp_unary("al", "Ln_32f_C1R"),
        torch=lambda x: x.log(),
    ),
    unary(
        "sqrt",
        "float32, sqrt",
        fv.sqrt,
        cv2.sqrt,
        prepare=floats,
        npp=npp_unary("al", "Sqrt_32f_C1R"),
        torch=lambda x: x.sqrt(),
    ),
    unary(
        "pow",
        "float32, to the power 2.2",
        lambda x: x**2.2,
        lambda x, out: cv2.pow(x, 2.2, out),
        prepare=floats,
        tolerance=1e-4,
        torch=lambda x: x**2.2,
    ),
    Row(
        "sigmoid",
        "4K float32, sigmoid",
        UHD,
        fv.sigmoid,
        lambda x: 1 / (1 + np.exp(-x)),
        prepare=floats,
        tolerance=1e-6,
        torch=lambda x: x.sigmoid(),
    ),
    unary(
        "abs",
        "int16, abs",
        fv.abs,
        lambda x, out: cv2.absdiff(x, (0,), out),
        prepare=words,
        npp=npp_unary("al", "Abs_16s_C1R"),
        torch=lambda x: x.abs(),
    ),
    unary(
        "bitwise_not",
        "gray, bitwise not",
        fv.bitwise_not,
        cv2.bitwise_not,
        npp=npp_unary("al", "Not_8u_C1R"),
        torch=lambda x: ~x,
    ),
    unary(
        "in_range",
        "RGB, in range",
        lambda x: fv.in_range(x, LOWER, UPPER, dtype="uint8"),
        lambda x, out: cv2.inRange(x, LOWER, UPPER, out),
        3,
    ),
    binary("add", "gray, add", fv.add, cv2.add, npp=npp_binary("al", "Add_8u_C1RSfs", 0)),
    binary(
        "subtract",
        "int16, subtract",
        fv.subtract,
        cv2.subtract,
        lambda a, b: a - b,
        prepare=words,
        npp=npp_binary("al", "Sub_16s_C1RSfs", 0),
    ),
    binary(
        "absdiff",
        "gray, absolute difference",
        fv.absdiff,
        cv2.absdiff,
        npp=npp_binary("al", "AbsDiff_8u_C1R"),
    ),
    binary("minimum", "gray, minimum", fv.minimum, cv2.min, lambda a, b: a.minimum(b)),
    binary(
        "bitwise_and",
        "gray, bitwise and",
        fv.bitwise_and,
        cv2.bitwise_and,
        lambda a, b: a & b,
        npp=npp_binary("al", "And_8u_C1R"),
    ),
    binary(
        "compare",
        "gray, compare",
        lambda a, b: fv.compare(a, b, "lt", dtype="uint8"),
        lambda a, b, out: cv2.compare(a, b, cv2.CMP_LT, out),
        lambda a, b: a < b,
        npp=npp_binary("tc", "Compare_8u_C1R", 0),
    ),
    binary(
        "select",
        "gray, one masked by the other",
        lambda a, b: fv.select(a, b, 0),
        lambda a, b, out: cv2.copyTo(b, a, out),
    ),
    binary(
        "composite",
        "gray, one as the alpha of the other",
        lambda a, b: fv.composite(a, 255, b),
        lambda a, b, out: cv2.bitwise_not(cv2.multiply(~a, b, out, 1 / 255), out),
    ),
    binary(
        "multiply",
        "gray, multiply and scale by 1/255",
        lambda a, b: fv.multiply(a, b, scale=1 / 255),
        lambda a, b, out: cv2.multiply(a, b, out, 1 / 255),
        npp=npp_binary("al", "MulScale_8u_C1R"),
    ),
    binary(
        "divide",
        "float32, divide",
        fv.divide,
        cv2.divide,
        lambda a, b: a / b,
        prepare=floats,
        npp=npp_binary("al", "Div_32f_C1R"),
    ),
    binary(
        "add_weighted",
        "gray, weighted sum",
        lambda a, b: fv.add_weighted(a, 0.3, b, 0.7),
        lambda a, b, out: cv2.addWeighted(a, 0.3, b, 0.7, 0, out),
    ),
    binary(
        "magnitude",
        "float32, magnitude",
        fv.magnitude,
        cv2.magnitude,
        lambda x, y: x.hypot(y),
        prepare=floats,
        tolerance=1e-6,
    ),
    binary(
        "phase",
        "float32, phase",
        fv.phase,
        cv2.phase,
        lambda x, y: y.atan2(x),
        prepare=floats,
        tolerance=np.radians(0.02),
    ),
    binary(
        "flat_field",
        "gray, flat-field correction in four fused steps",
        flat_field,
        opencv_flat_field,
    ),
]
