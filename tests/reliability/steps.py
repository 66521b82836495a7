"""What the steps of random chains are made with.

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


def beside(x, array):
    return fv.asarray(array, (x[0] if isinstance(x, list) else x).device)
