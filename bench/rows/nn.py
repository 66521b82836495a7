"""The neural layers, in both memory orders, and MobileNet's depthwise layers at a batch of 64."""

import functools
import importlib.util
import math
import weakref
from collections.abc import Callable
from typing import Any

import cv2
import foveal as fv
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..row import Row

nn = fv.nn
#: Of the input, its depthwise weights, and its mean, variance, gamma and beta.
Layer = Callable[[Any, Any, Any], Any]

LARGE = (64, 128, 112, 112)
MIDDLE = (32, 128, 56, 56)
#: On the CPU, batches are cut to this many elements or to one image, as PyTorch takes seconds.
CPU_ELEMENTS = 1 << 22
#: Channels, side and stride.
MOBILENET = [
    *[(32, 112, 1), (64, 112, 2), (128, 56, 1), (128, 56, 2), (256, 28, 1)],
    *[(256, 28, 2), (512, 14, 1), (512, 14, 2), (1024, 7, 1)],
]


@functools.cache
def normal(dtype: str) -> Any:
    return np.random.default_rng(0).standard_normal(1 << 20 | 1).astype(dtype)


def functional() -> Any:
    import torch

    return torch.nn.functional


def rows(
    name: str,
    title: str,
    shape: tuple[int, int, int, int],
    dtype: str,
    layers: tuple[Layer, Layer, Layer],
    **options: Any,
) -> list[Row]:
    """`layers` are foveal's, the float64 definition for one image, and PyTorch's."""
    ours, exact, in_torch = layers

    def make(order: tuple[int, ...], images: int = shape[0]) -> Any:
        rng = np.random.default_rng(1)
        weights = rng.uniform(-1, 1, (shape[1], 1, 3, 3)).astype(dtype)
        norm = rng.uniform(0.5, 1, (4, shape[1])).astype("float32")
        sides = [images, *(shape[axis] for axis in order[1:])]
        return np.resize(normal(dtype), sides), weights, norm

    kept: dict[int, Any] = {}

    def on_cpu(given: Any, out: Any) -> None:
        import torch

        if torch.get_num_threads() != fv.num_threads():
            torch.set_num_threads(fv.num_threads())
        # Its results must rotate as ours do: one freed at once would be rewritten in the cache.
        if kept.pop(id(out), None) is None:
            weakref.finalize(out, kept.pop, id(out), None)
        kept[id(out)] = in_torch(*map(torch.from_numpy, given))

    def check(given: Any, result: Any) -> None:
        expected = exact(given[0][-1].astype(float), given[1].astype(float), given[2])
        if result.dtype.kind == "f":
            error = 4 * np.finfo(result.dtype).eps + 2e-6
            np.testing.assert_allclose(result[-1], expected, 0, error * abs(expected).max())
        else:
            # Near ties may fall either way.
            assert np.mean(result[-1] != expected) < 1e-3

    def row(suffix: str, described: str, order: tuple[int, ...]) -> Row:
        back = np.argsort(order).tolist()
        return Row(
            f"nn_{name}_{suffix}",
            f"{title}, {'x'.join(map(str, shape))} {dtype}, {described}",
            lambda: make(order),
            lambda given: ours(*given),
            None,
            view=lambda given: (
                (getattr(given[0], "permute", None) or given[0].transpose)(*back),
                *given[1:],
            ),
            torch=lambda given: in_torch(*given),
            cpu={"PyTorch": on_cpu} if importlib.util.find_spec("torch") else {},
            cpu_input=lambda: make(
                order, np.clip(CPU_ELEMENTS // math.prod(shape[1:]), 1, shape[0])
            ),
            check=check,
            **options,
        )

    return [row("last", "channel-last", (0, 2, 3, 1)), row("planar", "planar", (0, 1, 2, 3))]


def exact_norm(x: Any, norm: Any) -> Any:
    mean, variance, gamma, beta = norm.astype(float)[:, :, None, None]
    return gamma * (x - mean) / np.sqrt(variance + 1e-5) + beta


def windows(x: Any) -> Any:
    return sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))


def block_rows(name: str, shape: tuple[int, int, int, int], stride: int) -> list[Row]:
    def ours(x: Any, weights: Any, norm: Any) -> Any:
        y = nn.depthwise_conv2d(x, weights, stride=stride, padding=1)
        return nn.relu(nn.batch_norm(y, norm[0], norm[1], norm[2], norm[3]))

    def exact(x: Any, weights: Any, norm: Any) -> Any:
        y = np.einsum("cyxij,cij->cyx", windows(x)[:, ::stride, ::stride], weights[:, 0])
        return np.maximum(exact_norm(y, norm), 0)

    def in_torch(x: Any, weights: Any, norm: Any) -> Any:
        f = functional()
        y = f.conv2d(x, weights, None, stride, 1, 1, shape[1])
        return f.batch_norm(y, norm[0], norm[1], norm[2], norm[3]).relu_()

    title = f"Depthwise 3x3 at stride {stride}, batch norm, ReLU"
    return rows(name, title, shape, "float16", (ours, exact, in_torch), target=1.15)


def torch_softmax(x: Any) -> Any:
    """PyTorch would copy channel-last memory to planar first."""
    return x.permute(0, 2, 3, 1).softmax(3) if x.stride(1) == 1 else x.softmax(1)


def line_rows(name: str, shape: tuple[int, int, int, int]) -> list[Row]:
    softmax: tuple[Layer, Layer, Layer] = (
        lambda x, *_: nn.softmax(x, 1),
        lambda x, *_: np.exp(x) / np.exp(x).sum(0),
        lambda x, *_: torch_softmax(x),
    )
    argmax: tuple[Layer, Layer, Layer] = (
        lambda x, *_: nn.argmax(x, 1),
        lambda x, *_: x.argmax(0),
        lambda x, *_: x.argmax(1).int(),
    )
    return [
        *rows(f"softmax{name}", "Softmax over the channels", shape, "float32", softmax),
        *rows(f"argmax{name}", "Argmax over the channels", shape, "float32", argmax),
    ]


def exact_response(x: Any) -> Any:
    sums = sliding_window_view(np.pad(x * x, [(2, 2), (0, 0), (0, 0)]), 5, 0).sum(-1)
    return x / (1 + 0.1 / 5 * sums) ** 0.75


def torch_response(x: Any) -> Any:
    """On the CPU it has no float16."""
    return functional().local_response_norm(x if x.is_cuda else x.float(), 5, 0.1).to(x.dtype)


def exact_linear(x: Any, factor: int) -> Any:
    return np.stack([cv2.resize(plane, None, fx=factor, fy=factor) for plane in x])


def torch_linear(x: Any, factor: int) -> Any:
    return functional().interpolate(x, scale_factor=factor, mode="bilinear")


def spread(x: Any, zeros: Callable[[Any], Any]) -> Any:
    result = zeros((*x.shape[:-2], 2 * x.shape[-2], 2 * x.shape[-1]))
    result[..., 1::2, ::2] = x
    return result


def torch_range_levels(x: Any) -> Any:
    low, high = x.amin((1, 2, 3), True), x.amax((1, 2, 3), True)
    return (256 * (x - low) / (high - low)).clamp(max=255).byte()


ROWS = [
    *block_rows("block", LARGE, 1),
    *rows(
        "response",
        "Response norm over 5 channels",
        LARGE,
        "float16",
        (
            lambda x, *_: nn.local_response_norm(x, 5, alpha=0.1, beta=0.75),
            lambda x, *_: exact_response(x),
            lambda x, *_: torch_response(x),
        ),
        target=1.3,
    ),
    *rows(
        "softmax",
        "Softmax over the channels",
        (16, 21, 512, 512),
        "float32",
        (
            lambda x, *_: nn.softmax(x, 1),
            lambda x, *_: np.exp(x) / np.exp(x).sum(0),
            lambda x, *_: torch_softmax(x),
        ),
        target=1.15,
    ),
    *(
        row
        for channels, side, stride in MOBILENET
        for row in block_rows(f"mobile{side}s{stride}", (64, channels, side, side), stride)
    ),
    *rows(
        "norm",
        "Batch norm, ReLU",
        MIDDLE,
        "float16",
        (
            lambda x, _, norm: nn.relu(nn.batch_norm(x, norm[0], norm[1], norm[2], norm[3])),
            lambda x, _, norm: np.maximum(exact_norm(x, norm), 0),
            lambda x, _, norm: (
                functional().batch_norm(x, norm[0], norm[1], norm[2], norm[3]).relu_()
            ),
        ),
    ),
    *rows(
        "quantize",
        "Quantise per channel to int8",
        MIDDLE,
        "float32",
        (
            lambda x, _, norm: nn.quantize(x, norm[0], dtype="int8"),
            lambda x, _, norm: np.rint(x / norm[0, :, None, None]),
            lambda x, _, norm: (x / norm[0, :, None, None]).round().clamp(-128, 127).char(),
        ),
    ),
    *rows(
        "range",
        "Quantise by each image's range",
        MIDDLE,
        "float32",
        (
            lambda x, *_: nn.quantize_min_max(x)[0],
            lambda x, *_: np.minimum(256 * (x - x.min()) // np.ptp(x), 255),
            lambda x, *_: torch_range_levels(x),
        ),
        share_read=2,
    ),
    *rows(
        "argmax",
        "Argmax over the channels",
        (4, 21, 512, 512),
        "float32",
        (lambda x, *_: nn.argmax(x, 1), lambda x, *_: x.argmax(0), lambda x, *_: x.argmax(1).int()),
    ),
    *line_rows("1k", (16, 1000, 24, 24)),
    *line_rows("32k", (4, 32000, 8, 8)),
    *line_rows("128k", (1, 128000, 4, 4)),
    *rows(
        "labels",
        "Linear x8 and argmax to uint8",
        (16, 21, 64, 64),
        "float32",
        (
            lambda x, *_: nn.argmax(nn.interpolate(x, scale_factor=8), 1, dtype="uint8"),
            lambda x, *_: exact_linear(x, 8).argmax(0),
            lambda x, *_: torch_linear(x, 8).argmax(1).byte(),
        ),
    ),
    *rows(
        "interpolate",
        "Linear x2",
        MIDDLE,
        "float16",
        (
            lambda x, *_: nn.interpolate(x, scale_factor=2),
            lambda x, *_: exact_linear(x, 2),
            lambda x, *_: torch_linear(x, 2),
        ),
    ),
    *rows(
        "zeros",
        "Zero insertion x2",
        MIDDLE,
        "float16",
        (
            lambda x, *_: nn.zero_upsample(x, 2, extra=1),
            lambda x, *_: spread(x, np.zeros),
            lambda x, *_: spread(x, x.new_zeros),
        ),
    ),
    *rows(
        "im2col",
        "im2col 3x3",
        (16, 64, 56, 56),
        "float16",
        (
            lambda x, *_: nn.im2col(x, 3, padding=1),
            lambda x, *_: windows(x).transpose(1, 2, 0, 3, 4).reshape(math.prod(x.shape[1:]), -1),
            lambda x, *_: functional().unfold(x, 3, padding=1).transpose(1, 2).contiguous(),
        ),
    ),
]
