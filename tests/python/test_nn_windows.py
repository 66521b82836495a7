"""depthwise_conv2d, local_response_norm, zero_upsample and im2col."""

import foveal as fv
import numpy as np
import pytest
from layers import ORDERS, assert_close, everywhere, normal, onnx, onnx_window, placed
from support import assert_same, noise
from test_bounds import fenced

nn = fv.nn


def check_depthwise(rng, device, order, dtype, shape, size, **how):
    x, weights = normal(rng, *shape, dtype=dtype), normal(rng, shape[1], 1, *size, dtype=dtype)
    bias = normal(rng, shape[1], dtype=dtype)
    actual = everywhere(
        lambda *all: nn.depthwise_conv2d(*all, **how), x, device, order, weights, bias
    )
    wide = [one.astype("float32") for one in (x, weights, bias)]
    assert_close(actual, onnx("Conv", *wide, group=shape[1], **onnx_window(**how)), dtype)


@pytest.mark.parametrize(
    ("order", "dtype", "shape", "size", "how"),
    [
        ("channel_last", "float16", (2, 24, 37, 13), (3, 3), {"padding": 1}),
        ("channel_last", "float32", (2, 8, 31, 12), (3, 3), {"padding": (0, 1, 0, 1), "stride": 2}),
        ("channel_last", "float32", (1, 5, 23, 14), (2, 3), {"stride": (3, 1), "dilation": 2}),
        ("channel_last", "float16", (1, 6, 11, 9), (5, 5), {"padding": 2}),
        ("channel_last", "float32", (2, 3, 12, 11), (9, 2), {"padding": 3, "stride": (1, 2)}),
        ("planar", "float16", (2, 3, 37, 24), (3, 3), {"padding": 1}),
        ("planar", "float32", (2, 3, 30, 16), (3, 3), {"padding": 1, "stride": 2}),
        ("planar", "float16", (3, 40, 7, 7), (3, 3), {"padding": 1}),
        ("planar", "float16", (3, 40, 14, 14), (3, 3), {"padding": 1}),
        ("planar", "float32", (1, 2, 29, 12), (1, 4), {"padding": (1, 4), "stride": 3}),
        ("view", "float32", (2, 3, 33, 9), (3, 3), {"padding": 5, "dilation": (2, 3), "stride": 2}),
        ("planar", "float32", (2, 3, 1, 1), (3, 3), {"padding": 2}),
    ],
)
def test_depthwise(device, rng, order, dtype, shape, size, how):
    check_depthwise(rng, device, order, dtype, shape, size, **how)


@pytest.mark.parametrize("order", [*ORDERS, "view"])
def test_depthwise_with_any_window(rng, order):
    for _ in range(60):
        size, dilation, stride = rng.integers(1, [[7], [4], [4]], (3, 2)).tolist()
        sides = (2 ** rng.uniform(0, 6, 2)).astype(int) + (np.array(size) - 1) * dilation[::-1]
        shape = (rng.integers(1, 3), rng.choice([1, 3, 17, 40, 260]), *sides)
        padding = rng.integers(0, 5, 4).tolist()
        how = {"stride": stride, "dilation": dilation, "padding": padding}
        check_depthwise(rng, "cpu", order, "float32", shape, size, **how)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_usual_layer_at_any_shape(rng, dtype):
    for _ in range(100):
        channels, sides = rng.choice([16, 19, 64, 257, 530]), rng.integers(3, [9, 40])
        x, weights = normal(rng, 2, *sides, channels, dtype=dtype), normal(rng, channels, 3, 3)
        how = {"stride": int(rng.integers(1, 3)), "padding": rng.integers(0, [4, 4, 2, 3]).tolist()}

        def layer(x, weights=weights, how=how):
            return nn.relu(nn.depthwise_conv2d(x, weights, weights[:, 0, 0], **how))

        expected = layer(x.transpose(0, 3, 1, 2).copy())
        for job, at_end in (layer, False), (fv.fuse(layer), True):
            assert_same(job(fenced(x, at_end).transpose(0, 3, 1, 2)), expected)


@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise_of_packed_planes_at_any_offset(gpu, rng, stride):
    for _ in range(60):
        channels, height = (2 ** rng.uniform(1, [8, 7])).astype(int)
        width = 7 * stride * rng.choice([1, 2, 3, 9])
        x = normal(rng, 3, channels, height + stride, width, dtype="float16")
        weights = normal(rng, channels, 3, 3)
        expected = nn.depthwise_conv2d(x[1:], weights, stride=stride, padding=1)
        out = fv.asarray(np.ones((4, *expected.shape[1:]), "float16"), gpu)
        nn.depthwise_conv2d(placed(x, gpu)[1:], weights, stride=stride, padding=1, out=out[1:3])
        assert_same(out.numpy(), np.pad(expected, [(1, 1), *[(0, 0)] * 3], constant_values=1))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", [(1, 4, 3, 700), (1, 4, 700, 4), (70000, 4, 2, 4)])
def test_depthwise_of_long_shapes(device, rng, order, shape):
    check_depthwise(rng, device, order, "float16", shape, (3, 3), padding=1)


@pytest.mark.parametrize(
    ("order", "dtype", "weight_type", "per_channel"),
    [("channel_last", "uint8", "uint8", False), ("planar", "int8", "int8", True)],
)
@pytest.mark.parametrize("bias_limit", [20000, 2**30])
def test_depthwise_of_bytes(device, rng, order, dtype, weight_type, per_channel, bias_limit):
    x, weights = noise(rng, (2, 16, 19, 24), dtype), noise(rng, (16, 1, 3, 3), weight_type)
    bias = rng.integers(-bias_limit, bias_limit, 16, np.int32)
    weight_scale = rng.uniform(0.01, 0.02, 16 if per_channel else ()).astype("float32")
    weight_zero = np.zeros(16, weight_type) if per_channel else np.uint8(120)
    x_scale, scale = np.float32(0.03), np.float32(bias_limit / 1e5)
    x_zero, zero = np.array([100, 90], dtype)
    how = {"x_scale": x_scale, "x_zero_point": x_zero, "scale": scale, "zero_point": zero}
    how |= {"weight_scale": weight_scale, "weight_zero_point": weight_zero}
    actual = everywhere(
        lambda *all: nn.depthwise_conv2d(*all, padding=1, **how), x, device, order, weights, bias
    )
    inputs = x, x_scale, x_zero, weights, weight_scale, weight_zero, scale, zero, bias
    assert_same(actual, onnx("QLinearConv", *inputs, group=16, pads=[1] * 4))
    assert len(np.unique(actual)) > 10


def test_padding_is_zero_after_fused_steps(device, rng):
    x, weights = normal(rng, 1, 4, 9, 8), normal(rng, 4, 3, 3)
    job = fv.fuse(lambda x: nn.depthwise_conv2d(x + 5, weights, padding=1))
    assert job.plan(placed(x, device)).kernels == 1
    assert_same(job(placed(x, device)).numpy(), nn.depthwise_conv2d(x + 5, weights, padding=1))


def response(x, size, region, alpha, beta, kappa=1.0, scaled=True):
    axes = {"channels": (1,), "row": (3,), "square": (2, 3)}[region]
    squares = np.pad(x.astype(float) ** 2, [[size // 2 * (axis in axes)] * 2 for axis in range(4)])
    for axis in axes:
        squares = np.lib.stride_tricks.sliding_window_view(squares, size, axis).sum(-1)
    return x / (kappa + alpha / size ** (len(axes) * scaled) * squares) ** beta


@pytest.mark.parametrize(
    ("order", "dtype", "size", "region", "beta"),
    [
        ("planar", "float32", 5, "channels", 0.75),
        ("channel_last", "float16", 5, "channels", 0.5),
        ("channel_last", "float32", 9, "channels", 1.25),
        ("planar", "float16", 3, "row", 0.6),
        ("channel_last", "float32", 3, "square", 0.75),
        ("view", "float32", 5, "square", 0.5),
    ],
)
def test_local_response_norm(device, rng, order, dtype, size, region, beta):
    x = normal(rng, 2, 24, 11, 16, dtype=dtype) * 3
    how = {"size": size, "region": region, "alpha": 0.5, "beta": beta, "kappa": 2.0}
    actual = everywhere(lambda x: nn.local_response_norm(x, **how), x, device, order)
    assert_close(actual, response(x, **how), dtype)
    if region == "channels":
        expected = onnx("LRN", x.astype("float32"), size=size, alpha=0.5, beta=beta, bias=2.0)
        assert_close(actual, expected, dtype, 1e-5)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("region", ["channels", "row", "square"])
@pytest.mark.parametrize(("beta", "kappa"), [(0.5, 1e-20), (0.75, 1e-20), (0.5, 0), (0.3, 1)])
def test_responses_over_many_magnitudes(rng, order, region, beta, kappa):
    for shape in [(2, 1, 5, 300), (1, 3, 1, 1), (1, 70, 40, 1), (2, 300, 9, 7)]:
        x = (normal(rng, *shape) * 10 ** rng.uniform(-12, 12, shape)).astype("float32")
        how = {"size": 5, "region": region, "alpha": 2, "beta": beta, "kappa": kappa}
        actual = nn.local_response_norm(placed(x, "cpu", order), **how, scaled=False).numpy()
        np.testing.assert_allclose(
            actual, response(x, **how, scaled=False), 1e-6 if 0 < kappa < 1 else 1e-5, 1e-37
        )


def test_response_defaults_and_infinity(rng):
    x = normal(rng, 1, 8, 2, 2) * 100
    x[0, 0, 0, 0] = np.inf
    with np.errstate(invalid="ignore"):
        assert_close(nn.local_response_norm(x), response(x, 5, "channels", 1e-4, 0.5), "float32")


@pytest.mark.parametrize(
    ("order", "dtype"), [("planar", "float16"), ("channel_last", "float32"), ("view", "int8")]
)
def test_zero_upsample(device, rng, order, dtype):
    x = noise(rng, (2, 8, 5, 7), dtype)
    how = {"padding": (2, 1), "extra": (1, 2), "value": 3}
    expected = np.full((2, 8, 17, 18), 3, dtype)
    expected[:, :, 3:16:3, 2:15:2] = x
    assert_same(
        everywhere(lambda x: nn.zero_upsample(x, (2, 3), **how), x, device, order), expected
    )


def convolve(x, weights, bias, device, **how):
    size = weights.shape[:1:-1]
    columns = nn.im2col(x, size, bias=bias is not None, **how).numpy()
    matrix = nn.reshape_weights(placed(weights, device), bias).numpy()
    return (columns.astype(float) @ matrix.astype(float)).transpose(0, 2, 1)


@pytest.mark.parametrize(
    ("order", "dtype", "biased", "how"),
    [
        ("planar", "float32", True, {"padding": 1}),
        ("channel_last", "float16", False, {"padding": (0, 1, 2, 3), "stride": (4, 2)}),
        ("view", "float32", False, {"dilation": (2, 3)}),
    ],
)
def test_columns_times_weights_is_the_convolution(device, rng, order, dtype, biased, how):
    x, weights = normal(rng, 2, 5, 13, 41, dtype=dtype), normal(rng, 7, 5, 2, 3, dtype=dtype)
    bias = normal(rng, 7) if biased else None
    expected = onnx("Conv", x.astype("f"), weights.astype("f"), bias, **onnx_window(**how))
    actual = convolve(placed(x, device, order), weights, bias, device, **how)
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize(("stride", "padding", "extra"), [(2, 1, 0), (3, 0, 0), (2, 1, 1)])
def test_with_zero_upsample_it_is_the_transposed_convolution(device, rng, stride, padding, extra):
    x, weights, bias = normal(rng, 2, 5, 6, 9), normal(rng, 5, 7, 3, 3), normal(rng, 7)
    how = {"strides": [stride] * 2, "pads": [padding] * 4, "output_padding": [extra] * 2}
    expected = onnx("ConvTranspose", x, weights, bias, **how)
    spread = nn.zero_upsample(
        placed(x, device), stride, padding=(2 - padding, 2 - padding + extra) * 2
    )
    actual = convolve(spread, weights[:, :, ::-1, ::-1].swapaxes(0, 1), bias, device)
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize("order", ORDERS)
def test_the_order_of_columns(device, rng, order):
    x = noise(rng, (2, 44, 5, 70))
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=128)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    actual = everywhere(lambda x: nn.im2col(x, 3, padding=1, value=128), x, device, order)
    assert_same(actual, windows.transpose(0, 2, 3, 1, 4, 5).reshape(2, 350, 396))


@pytest.mark.parametrize(("size", "stride", "bias"), [(3, 1, False), (3, 2, True), (4, 9, False)])
def test_columns_of_any_shape(device, rng, size, stride, bias):
    for _ in range(25):
        channels, height, width = (2 ** (rng.dirichlet([1] * 3) * 11)).astype(int)
        x = normal(rng, 2, 8 * channels, height + 3, width + 3, dtype="float16")
        sides = rng.integers(0, 5, (2, 2))
        padded = np.pad(x, [(0, 0), (0, 0), *sides], constant_values=7)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))
        rows = windows[:, :, ::stride, ::stride].transpose(0, 2, 3, 1, 4, 5)
        rows = rows.reshape(2, -1, 8 * channels * size**2)
        how = {"stride": stride, "padding": sides.ravel().tolist(), "bias": bias, "value": 7}
        actual = nn.im2col(placed(x, device), size, **how).numpy()
        assert_same(actual, np.pad(rows, [(0, 0), (0, 0), (0, +bias)], constant_values=1))
