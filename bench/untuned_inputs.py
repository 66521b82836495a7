"""The inputs of `python -m bench.untuned`, each with the tuned one that it is held against."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .row import UHD

TYPES = ("uint8", "int8", "uint16", "int16", "int32", "float16", "float32")
#: A batch's length, if there is that axis, and a size.
SIZES = (
    (64, 64),
    (479, 641),
    (768, 1366),
    (4320, 7680),
    (1, *UHD),
    (7, 479, 641),
    (7, 768, 1366),
    (256, 64, 64),
)


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    dtype: str = "uint8"
    #: A key of VIEWS.
    form: str = ""

    @property
    def name(self) -> str:
        return " ".join(filter(None, ["x".join(map(str, self.shape)), self.dtype, self.form]))


VIEWS: dict[str, Callable[[Any], Any]] = {
    "": lambda x: x,
    "photo": lambda x: x,
    "12-bit": lambda x: x,
    "unaligned": lambda x: x[5:-54, 7:-132],
    "planar": lambda x: x,
    "planar unaligned": lambda x: x[:, :, 1:, 1:],
    "channel-last": lambda x: x.permute(0, 3, 1, 2),
    "channel-last unaligned": lambda x: x[:, :, :, 1:].permute(0, 3, 1, 2),
}

#: Each input, and its tuned neighbour. A tuned input is its own.
Inputs = dict[Input, Input]


@dataclass(frozen=True)
class Subject:
    name: str
    job: Callable[..., Any]
    inputs: Inputs
    #: How many arrays the job takes, all alike.
    arity: int = 1
    #: The elements that count as one pixel, if not those of the last axis.
    pixel: int | None = None
    #: Bytes that the job reads besides, for each pixel of one image.
    table_bytes: int = 0
    #: Whether it compares with a sum. Of floats, the sum's order may then decide a near tie.
    has_ties: bool = False

    def is_large(self, given: Input) -> bool:
        return math.prod(given.shape) >= 1e6 * (self.pixel or given.shape[-1])


def images(*channels: int, dtype: str = "uint8") -> Inputs:
    """For an operator that is tuned on 4K images with these channels. It may refuse some."""
    tuned = {count: Input((*UHD, count), dtype) for count in channels}
    first = tuned[channels[0]]
    inputs = list(tuned.values())
    inputs += [Input((*size, channels[0]), dtype) for size in SIZES]
    # Wide pixels would not fit the stock.
    wide = channels[0] * np.dtype(dtype).itemsize > 3
    inputs += [Input((256, *((239, 321) if wide else (479, 641)), channels[0]), dtype)]
    inputs += [replace(first, dtype=other) for other in TYPES]
    inputs += [replace(first, form="photo")]
    for count in 1, 3, 4:
        inputs += [Input((*UHD, count), dtype, form) for form in ("", "unaligned")]
        inputs += [Input((768, 1366, count), dtype), Input((7, 479, 641, count), "float32")]
    return {given: tuned.get(given.shape[-1], first) for given in inputs}


def wide_levels() -> Inputs:
    """CLAHE is tuned on 12 bits in uint16 too."""
    tuned = Input((*UHD, 1), "uint16", "12-bit")
    return dict.fromkeys([tuned, replace(tuned, form="")], tuned)


def activations(dtype: str = "float16", channels: int = 128) -> Inputs:
    others = [(1, 3, 768, 1366), (7, 4, 479, 641), (7, 37, 119, 161), (256, 19, 33, 31)]
    inputs: Inputs = {}
    for form, order in ("planar", (0, 1, 2, 3)), ("channel-last", (0, 2, 3, 1)):
        shapes = [tuple(shape[i] for i in order) for shape in [(32, channels, 56, 56), *others]]
        tuned = Input(shapes[0], dtype, form)
        forms = [Input(shape, dtype, form) for shape in shapes]
        forms += [replace(tuned, dtype=other) for other in ("float16", "float32")]
        inputs |= dict.fromkeys([*forms, replace(tuned, form=f"{form} unaligned")], tuned)
    return inputs


def clouds(count: int) -> Inputs:
    shapes = [(count, 4), (4_097, 4), (1_049_001, 3), (1_049_001, 4), (1_049_001, 5)]
    return dict.fromkeys([Input(shape, "float32") for shape in shapes], Input(shapes[0], "float32"))
