"""The element-wise layers, and what all layers share: fusion, memory orders and errors."""

import functools

import foveal as fv
import numpy as np
import pytest
from layers import ORDERS, assert_close, everywhere, normal, onnx, placed
from support import assert_same, noise, run
from test_bounds import fenced

nn = fv.nn


def statistics(rng, channels):
    """Mean, variance, gamma and beta."""
    mean, variance, gamma, beta = normal(rng, 4, channels)
    return mean, np.abs(variance), gamma, beta


@pytest.mark.parametrize(
    ("order", "dtype", "channels"),
    [
        ("planar", "float32", 3),
        ("channel_last", "float16", 24),
        ("channel_last", "float32", 3),
        ("channel_last", "float16", 10),
    ],
)
def test_batch_norm(device, rng, order, dtype, channels):
    x, numbers = normal(rng, 2, channels, 9, 13, dtype=dtype), statistics(rng, channels)
    actual = everywhere(lambda *all: nn.batch_norm(*all, epsilon=0.01), x, device, order, *numbers)
    expected = onnx("BatchNormalization", x.astype("f"), *numbers[2:], *numbers[:2], epsilon=0.01)
    assert_close(actual, expected, dtype)
    in_place = placed(x, device, order)
    nn.batch_norm(in_place, *numbers, epsilon=0.01, out=in_place)
    assert_same(in_place.numpy(), actual)


def test_batch_norm_of_rows_without_gamma_and_beta(rng):
    x = normal(rng, 5, 7)
    assert_close(nn.batch_norm(x, x[0], 4, epsilon=0), (x - x[0]) / 2, "float32")


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_relu(device, rng, dtype):
    x = noise(rng, (5, 67), dtype)
    if dtype != "int8":
        x[0, :3] = np.nan, np.inf, -np.inf
    assert_same(run(nn.relu, device, x), np.maximum(x, 0))
    low, high = np.array([-1, 6], dtype)
    assert_same(run(nn.relu, device, x, 6, min_value=-1), onnx("Clip", x, low, high))


@pytest.mark.parametrize("bounds", [(None, 0), (0.1, -0.0), (0, -0.3), (1e-9, -1e-9), (7e4, 1e-9)])
def test_relu_after_a_step_keeps_its_rounding(bounds):
    def job(x, scale):
        return nn.relu(fv.convert(x, "float16", scale=scale), bounds[0], min_value=bounds[1])

    x = np.arange(1 << 16).astype("uint16").view("float16")
    for scale in (1.37, 1e-5):
        assert_same(fv.fuse(job)(x, scale), job(x, scale))


@pytest.mark.parametrize(
    ("order", "dtype", "axis"),
    [("planar", "uint8", None), ("channel_last", "int8", 1), ("planar", "int16", 0)],
)
def test_quantize_and_dequantize(device, rng, order, dtype, axis):
    shape = (3, 12, 40, 44)
    count = () if axis is None else shape[axis]
    scale = rng.uniform(0.01, 3, count).astype("float32")
    zero = rng.integers(0, 100, count, dtype)
    # Ties and their neighbours, where multiplying by a reciprocal would round otherwise.
    steps = scale if axis is None else scale.reshape(-1, *[1] * (3 - axis))
    x = (rng.integers(-600, 600, shape) / 2 * steps).astype("float32")
    x = (x.view("int32") + rng.integers(0, 2, shape, "int32")).view("float32")
    how = {"axis": axis or 0}
    levels = everywhere(
        lambda *all: nn.quantize(*all, dtype=dtype, **how), x, device, order, scale, zero
    )
    assert_same(levels, onnx("QuantizeLinear", x, scale, zero, **how))
    back = everywhere(lambda x: nn.dequantize(x, scale, zero, **how), levels, device, order)
    assert_same(back, onnx("DequantizeLinear", levels, scale, zero, **how))


def test_quantize_saturates(device):
    x = np.float32([np.inf, 3e38, 1e7, -1e7, -np.inf, np.nan, 0.25, 0.75])
    assert run(nn.quantize, device, x, 0.5, 3).tolist() == [255, 255, 255, 0, 0, 0, 3, 5]


@pytest.mark.parametrize(("order", "dtype"), [("planar", "float32"), ("channel_last", "float16")])
def test_each_items_own_range(device, rng, order, dtype):
    x = noise(rng, (3, 5, 17, 20), dtype)
    x[1] = 0.25
    levels, low, high = nn.quantize_min_max(placed(x, device, order))
    ends = np.float32([x.min((1, 2, 3)), x.max((1, 2, 3))])
    ends[:, 1] = 0, 1
    assert_same([low.numpy(), high.numpy()], list(ends))
    a, b = ends.reshape(2, 3, 1, 1, 1)
    expected = np.minimum(255, np.floor(256 * (x - a) / (b - a))).astype("uint8")
    assert_same(levels.numpy(), expected)
    back = nn.dequantize_min_max(levels, low, high).numpy()
    assert_close(back, a + expected * (b - a).astype(float) / 255, "float32")


def test_ranges_that_are_not_finite(device):
    inf, nan = np.inf, np.nan
    x = np.float32([[0, 1, inf], [-inf, 1, 2], [nan, 1, 2], [nan] * 3, [-3e38, 0, 3e38]])
    levels = nn.quantize_min_max(fv.asarray(x, device))[0].numpy().tolist()
    assert levels == [[0, 0, 255], [0, 255, 255], [0, 0, 255], [0, 0, 0], [0, 0, 255]]


def test_ranges_of_any_size_divide_exactly(device, rng):
    sizes = np.ldexp(rng.uniform(1, 2, (275, 1)), np.arange(-148, 127)[:, None])
    # The edges between levels, and their neighbours.
    x = (np.arange(257).repeat(3) / 256 * sizes).astype("float32")
    x = np.abs(x.view("int32") + np.resize(np.int32([-1, 0, 1]), x.shape)).view("float32")
    x[:, :3] = 0
    expected = np.minimum(255, np.floor(x / x.max(1, keepdims=True) * 256)).astype("uint8")
    assert_same(nn.quantize_min_max(fv.asarray(x, device))[0].numpy(), expected)


@pytest.mark.parametrize("order", [*ORDERS, "view"])
def test_values_for_each_channel_at_any_shape(rng, order):
    for _ in range(60):
        shape = (2 ** (rng.dirichlet([0.7] * 4) * 17)).astype(int)
        x, axis = noise(rng, tuple(shape), "int8"), int(rng.integers(4))
        scale, zero = rng.uniform(1, 2, shape[axis]).astype("f"), noise(rng, (shape[axis],), "int8")
        seen = (-1, *[1] * (3 - axis))
        actual = nn.dequantize(placed(x, "cpu", order), scale, zero, axis=axis).numpy()
        assert_same(actual, (x.astype("f") - zero.reshape(seen)) * scale.reshape(seen))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("on_host", [False, True])
def test_a_mobilenet_block_is_one_kernel(device, rng, order, on_host):
    numbers = [normal(rng, 16, 1, 3, 3), *statistics(rng, 16)]
    weights, *norm = numbers if on_host else [fv.asarray(one, device) for one in numbers]

    def block(x):
        y = nn.batch_norm(nn.depthwise_conv2d(x, weights, padding=1), *norm)
        return nn.quantize(nn.relu(y, 6), 6 / 255, -128, dtype="int8")

    x = placed(normal(rng, 2, 16, 15, 16, dtype="float16"), device, order)
    assert fv.fuse(block).plan(x).kernels == 1
    assert_same(fv.fuse(block)(x).numpy(), block(x).numpy())
    bound = fv.fuse(block).bind(x, out=(out := block(x * 0)))
    bound.run()
    assert_same(out.numpy(), block(x).numpy())


@pytest.mark.parametrize("scale", [0.02, (0.02, 0.03, 0.04)])
def test_a_frame_becomes_an_int8_input_in_one_kernel(device, rng, scale):
    def prepare(frames):
        rgb = fv.convert_color(frames, "nv12", "rgb", matrix="bt709")
        small = fv.normalize(fv.resize(rgb, width=32, height=24), mean=(124, 116, 104), std=58)
        return nn.quantize(fv.to_planar(small), scale, -3, dtype="int8")

    frames = noise(rng, (2, 72, 64, 1))
    assert fv.fuse(prepare).plan(fv.asarray(frames, device)).kernels == 1
    assert_same(run(fv.fuse(prepare), device, frames), prepare(frames))


LAYERS = {
    "batch_norm": lambda x: nn.batch_norm(x, np.arange(8), 2),
    "relu": nn.relu,
    "local_response_norm": nn.local_response_norm,
    "depthwise_conv2d": lambda x: nn.depthwise_conv2d(x, np.arange(72).reshape(8, 3, 3), padding=1),
    "softmax": lambda x: nn.softmax(x, 1),
    "interpolate": lambda x: nn.interpolate(x, width=8, height=6, align_corners=True),
    "zero_upsample": lambda x: nn.zero_upsample(x, 1),
}


@pytest.mark.parametrize("name", LAYERS)
def test_bfloat16_is_float32_rounded_once(device, rng, name):
    x = fv.convert(placed(normal(rng, 2, 8, 5, 8), device), "bfloat16")
    wide = fv.convert(x, "float32").to("cpu")
    expected = fv.convert(fv.convert(LAYERS[name](wide), "bfloat16"), "float32")
    assert_same(fv.convert(LAYERS[name](x), "float32").numpy(), expected.numpy())


def test_bfloat16_weights(device):
    x, weights = (fv.convert(placed(one, device), "bfloat16") for one in (X, WEIGHTS))
    assert (fv.convert(nn.depthwise_conv2d(x, weights), "float32").numpy() == 9).all()


@pytest.mark.parametrize("name", LAYERS)
def test_results_keep_the_memory_order(rng, name):
    x = normal(rng, 2, 6, 8, 8).transpose(0, 3, 1, 2)
    assert LAYERS[name](x).transpose(0, 2, 3, 1).flags.c_contiguous
    assert fv.fuse(lambda x: LAYERS[name](x * 2) + 1)(x).strides[1] == 4
    assert LAYERS[name](x.copy()).flags.c_contiguous
    assert LAYERS[name](x[:0]).shape == (0, 8, 6, 8)


@pytest.mark.parametrize("name", LAYERS)
def test_out_has_any_order_and_may_be_the_input(rng, name):
    x = normal(rng, 2, 8, 6, 8)
    expected = LAYERS[name](x)
    for order in [*ORDERS, "view"]:
        source, out = placed(x.copy(), "cpu", "channel_last"), placed(x * 0, "cpu", order)
        for target in (out, source):
            fv.fuse(LAYERS[name])(source, out=target)
            assert_same(target.numpy(), expected)


@pytest.mark.parametrize("name", ["depthwise_conv2d", "softmax"])
def test_out_of_the_other_order(gpu, rng, name):
    x = normal(rng, 2, 8, 6, 8)
    out = placed(x * 0, gpu, "channel_last")
    fv.fuse(LAYERS[name])(placed(x, gpu), out=out)
    assert_same(out.numpy(), LAYERS[name](x))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_cpu_stays_inside_its_arrays(rng, name, dtype):
    job = fv.fuse(lambda x: LAYERS[name](x * 2) + 1)
    for height, width in rng.integers(1, 40, (20, 2)):
        for layer in (job, LAYERS[name]):
            x = normal(rng, 2, height, width, 8, dtype=dtype)
            for axes in [(0, 3, 1, 2), (0, 1, 2, 3)]:
                x = x if axes[1] == 3 else x.reshape(2, 8, height, width)
                expected = layer(x.transpose(axes))
                for at_end in (False, True):
                    assert_same(layer(fenced(x, at_end).transpose(axes)), expected)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("order", ORDERS)
def test_results_larger_than_the_caches(rng, name, order):
    """The CPU stores those in another way."""
    layer = LAYERS[name]
    if name == "interpolate":
        layer = functools.partial(nn.interpolate, scale_factor=1.1)
    x = normal(rng, 1, 8, 91, 301)
    batch = layer(placed(x.repeat(20, 0), "cpu", order)).numpy()
    assert (batch == layer(x)).all()


def test_offsets_past_2_to_the_31(device, rng):
    try:
        memory = fv.empty((2, 2**26, 8), "float32", device)
    except fv.OutOfMemory:
        pytest.skip("the device cannot allocate 4.3 GB at once")
    # Only the ends are touched. First the images, and then the channels, are 2^31 bytes apart.
    far = memory.reshape(2, -1, 8, 8)[:, -6:]
    x = normal(rng, *far.shape)
    fv.convert(fv.asarray(x, device), "float32", out=far)
    for axes in [(0, 3, 1, 2), (1, 0, 2, 3)]:
        for layer in (LAYERS["softmax"], nn.local_response_norm):
            assert_same(layer(far.permute(*axes)).numpy(), layer(x.transpose(axes)))


def test_random_chains_equal_their_steps(rng):
    steps = [
        *LAYERS.values(),
        lambda x: x[:, ::-1, :, ::-1],
        lambda x: x.permute(0, 3, 2, 1),
        lambda x: x + LAYERS["depthwise_conv2d"](x),
        lambda x: x[:, :, ::-1] + x,
        lambda x: x - nn.max(x, 1, keepdims=True),
        lambda x: nn.dequantize(nn.quantize(x, np.arange(1, 9) / 50, 128), 0.1, 100),
        lambda x: nn.dequantize_min_max(*nn.quantize_min_max(x)),
        lambda x: fv.lut(nn.quantize(x, 0.1), table),
        lambda x: (
            x * nn.argmax(nn.interpolate(x, width=8, height=6), 1, keepdims=True, dtype="uint8")
        ),
        lambda x: x.reshape(2, 6, 8, 8).permute(0, 3, 1, 2),
    ]
    table = fv.asarray(normal(rng, 256))
    for _ in range(400):
        chosen = rng.integers(len(steps), size=rng.integers(2, 6))

        def chain(x, chosen=chosen):
            results = [x]
            for step in chosen:
                results.append(steps[step](results[-1]))
            return results[-1], results[1 + chosen[0] % len(chosen)]

        x = placed(normal(rng, 2, 8, 6, 8), "cpu", rng.choice(ORDERS))
        for fused, eager in zip(fv.fuse(chain)(x), chain(x), strict=True):
            np.testing.assert_array_equal(fused.numpy(), eager.numpy(), str(chosen), strict=True)


X = np.ones((1, 3, 4, 4), "float32")
BYTES = X.astype("uint8")
WEIGHTS = np.ones((3, 1, 3, 3), "float32")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: nn.batch_norm(X, [0, 0], 1),
            r"mean must have one value, or one for each of the 3",
        ),
        (lambda: nn.batch_norm(X, 0, np.float32([1, -1, 1])), "variance must not be negative"),
        (lambda: nn.batch_norm(X, 0, 0, epsilon=0), "unless epsilon is positive"),
        (lambda: nn.batch_norm(X, np.nan, 1), "mean must be finite"),
        (lambda: nn.batch_norm(X, [], 1), "mean must have one value"),
        (lambda: nn.batch_norm(BYTES, 0, 1), "type of x must be one of float16"),
        (lambda: nn.relu(X, -1), "max_value must be at least min_value"),
        (lambda: nn.relu([X[0, 0], X[0, 1]]), "must be one tensor"),
        (lambda: nn.local_response_norm(X, 4), "size must be odd"),
        (lambda: nn.local_response_norm(X, alpha=-1), "must not be negative"),
        (lambda: nn.depthwise_conv2d(X[0], WEIGHTS), r"must be \(N, C, H, W\)"),
        (lambda: nn.depthwise_conv2d(X, WEIGHTS[:2]), "for the 3 channels of x"),
        (lambda: nn.depthwise_conv2d(X, WEIGHTS, [1, 2]), "bias must have one value"),
        (lambda: nn.depthwise_conv2d(X, WEIGHTS, stride=4), "stride must be whole and 1 to 3"),
        (lambda: nn.depthwise_conv2d(X, WEIGHTS, padding=(1, 1, 1)), "top, bottom, left, right"),
        (lambda: nn.depthwise_conv2d(X, WEIGHTS, dilation=2), "the window covers 5x5"),
        (lambda: nn.depthwise_conv2d(X, WEIGHTS, scale=1), "only for 8-bit"),
        (lambda: nn.depthwise_conv2d(BYTES, WEIGHTS), "x_scale is required"),
        (lambda: nn.depthwise_conv2d(BYTES, WEIGHTS / 2), "weights must be whole"),
        (lambda: nn.zero_upsample(X, 2, extra=2), "extra must be less than the stride"),
        (lambda: nn.softmax(X, 4), "axis must be at least -4"),
        (lambda: nn.softmax(X, beta=0), "beta must be positive"),
        (lambda: nn.softmax(BYTES), "scale is required"),
        (lambda: nn.argmax(X[:, :0], 1), "must have an element"),
        (lambda: nn.argmax(np.zeros(257, "f"), 0, dtype="uint8"), "positions up to 256"),
        (lambda: nn.interpolate(X, width=2), "give width and height"),
        (lambda: nn.interpolate(X, scale_factor=0.1), "must be 1 to 2"),
        (lambda: nn.interpolate(X, scale_factor=np.nan), "must be 1 to 2"),
        (lambda: nn.quantize(X, 0), "scale must be positive"),
        (lambda: nn.quantize(X, np.float32([1, 0, 1])), "scale must be positive"),
        (lambda: nn.quantize(X, 1, -5), "0 to 255 for uint8"),
        (lambda: nn.dequantize(BYTES, [1] * 4), "each of the 3 along axis 1"),
        (lambda: nn.im2col(X, 5), "add padding"),
        (lambda: nn.reshape_weights(WEIGHTS, [1, 2]), "each of the 3 along axis 0"),
    ],
)
def test_errors(call, message):
    with pytest.raises(fv.InvalidArgument, match=rf"^nn\.\w+: .*{message}"):
        call()
