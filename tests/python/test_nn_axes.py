"""softmax, argmax, max and interpolate."""

import foveal as fv
import numpy as np
import pytest
from layers import ORDERS, assert_close, everywhere, normal, onnx, placed
from support import assert_same, noise, run

nn = fv.nn

LINES = [
    ("planar", "float32", (2, 21, 19, 23), 1),
    ("channel_last", "float32", (2, 21, 19, 23), 1),
    ("channel_last", "float16", (2, 80, 9, 13), 1),
    ("channel_last", "float32", (2, 2, 9, 33), 1),
    ("planar", "float16", (2, 150, 3, 13), 1),
    ("planar", "float32", (3, 1, 5, 1000), -1),
    ("planar", "float32", (1, 1, 3, 9001), 3),
    ("channel_last", "float32", (1, 2100, 3, 3), 1),
    ("planar", "float32", (1, 1, 2, 140001), 3),
    ("view", "float32", (3, 4, 5, 6), 2),
]


def exact_softmax(x, axis, beta=1):
    weights = np.exp(beta * (x.astype(float) - x.max(axis, keepdims=True)))
    return weights / weights.sum(axis, keepdims=True)


@pytest.mark.parametrize(("order", "dtype", "shape", "axis"), LINES)
def test_softmax(device, rng, order, dtype, shape, axis):
    x = normal(rng, *shape, dtype=dtype) * 4
    actual = everywhere(lambda x: nn.softmax(x, axis, beta=0.5), x, device, order)
    assert_close(actual, onnx("Softmax", x.astype("float32") / 2, axis=axis), dtype)
    if dtype == "float32":
        np.testing.assert_allclose(actual, exact_softmax(x, axis, 0.5), rtol=3e-6)


@pytest.mark.parametrize(("order", "dtype", "shape", "axis"), LINES)
def test_argmax(device, rng, order, dtype, shape, axis):
    # Few values, so that most lines have ties.
    x = rng.integers(-9, 9, shape).astype(dtype)
    actual = everywhere(lambda x: nn.argmax(x, axis), x, device, order)
    assert_same(actual, onnx("ArgMax", x.astype("f"), axis=axis, keepdims=0).astype("int32"))
    x[rng.random(shape) < 1 / shape[axis]] = np.nan
    x[0, 0, 0] = -np.inf
    actual = everywhere(lambda x: nn.argmax(x, axis), x, device, order)
    assert_same(actual, x.argmax(axis).astype("int32"))


@pytest.mark.parametrize(
    ("order", "dtype"), [("planar", "float16"), ("channel_last", "int8"), ("view", "float32")]
)
def test_max(device, rng, order, dtype):
    x = noise(rng, (2, 40, 5, 9), dtype)
    actual = everywhere(lambda x: nn.max(x, 1, keepdims=True), x, device, order)
    assert_same(actual, onnx("ReduceMax", x, np.array([1])))


@pytest.mark.parametrize("order", ORDERS)
def test_long_lines_with_infinite_parts(device, rng, order):
    x = normal(rng, 1, 9001, 10, 10)
    x[0, :5000, 0] = x[0, 100:, 1] = x[0, :, 2] = -np.inf
    x[0, [7, 9000], 3] = np.inf
    x[0, 8999, 4] = np.nan
    x[0, 4000:, 5] -= 200
    expected = exact_softmax(np.clip(x, -1e30, 1e30), 1)
    actual = everywhere(lambda x: nn.softmax(x, 1), x, device, order)
    np.testing.assert_allclose(actual, expected, 3e-6, 1e-37)
    assert_same(everywhere(lambda x: nn.argmax(x, 1), x, device, order), x.argmax(1).astype("i"))


def test_packed_lines_at_any_offset(gpu, rng):
    for length in (13, 14, 15, 16):
        for start, count in rng.integers(1, 200, (8, 2)):
            x = normal(rng, start + count, length, dtype="float16")
            out = fv.asarray(np.ones((count + 4, length), "float16"), gpu)
            nn.softmax(fv.asarray(x, gpu)[start:], out=out[3:-1])
            expected = np.pad(nn.softmax(x[start:]), [(3, 1), (0, 0)], constant_values=1)
            assert_same(out.numpy(), expected)


def test_any_axis_of_any_shape(rng):
    for _ in range(200):
        rank = rng.integers(1, 7)
        x = normal(rng, *(2 ** (rng.dirichlet([0.5] * rank) * rng.uniform(0, 17))).astype(int))
        x = x.transpose(rng.permutation(rank))
        axis = int(rng.integers(-rank, rank))
        np.testing.assert_allclose(nn.softmax(x, axis), exact_softmax(x, axis), 3e-6, strict=False)
        assert_same(nn.argmax(x, axis, dtype="int64"), np.asarray(x.argmax(axis)))
        assert_same(nn.max(x, axis, keepdims=True), x.max(axis, keepdims=True))


def test_large_and_infinite_logits(device):
    inf, nan = np.inf, np.nan
    pairs = [
        ([1e30, 1e30, 0, -1e30], [0.5, 0.5, 0, 0]),
        ([3e38, -3e38, 0, 1000], [1, 0, 0, 0]),
        ([-1e4, -1e4, -inf, -inf], [0.5, 0.5, 0, 0]),
        ([inf, 3e38, inf, -inf], [0.5, 0, 0.5, 0]),
        ([-inf] * 4, [0.25] * 4),
        ([1, nan, inf, 0], [nan] * 4),
    ]
    x, expected = np.array(pairs, "float32").swapaxes(0, 1)
    assert_same(run(nn.softmax, device, x), expected)


@pytest.mark.parametrize(("order", "dtype"), [("planar", "uint8"), ("channel_last", "int8")])
def test_softmax_of_bytes(device, rng, order, dtype):
    x = noise(rng, (2, 10, 30, 30), dtype)
    actual = everywhere(lambda x: nn.softmax(x, 1, beta=2, scale=0.03), x, device, order)
    levels = np.minimum(onnx("Softmax", x * np.float32(0.06), axis=1) * 256, 255)
    assert actual.dtype == dtype
    assert np.abs(actual.astype(int) - np.iinfo(dtype).min - levels).max() < 0.5005


def onnx_resize(x, width, height, interpolation="linear", align_corners=False):
    placing = {"nearest": "asymmetric"}.get(interpolation, "half_pixel")
    return onnx(
        "Resize",
        *(x.astype("float32"), None, None, np.array([*x.shape[:2], height, width])),
        mode=interpolation.removesuffix("_exact"),
        coordinate_transformation_mode="align_corners" if align_corners else placing,
        nearest_mode="floor" if interpolation == "nearest" else "round_prefer_ceil",
    )


@pytest.mark.parametrize(
    ("order", "dtype", "how"),
    [
        ("planar", "float16", {}),
        ("channel_last", "float32", {"align_corners": True}),
        ("view", "float32", {}),
        ("planar", "float32", {"interpolation": "nearest_exact"}),
        ("channel_last", "float16", {"interpolation": "nearest"}),
    ],
)
@pytest.mark.parametrize(("width", "height"), [(64, 32), (8, 4), (16, 1)])
def test_interpolate(device, rng, order, dtype, how, width, height):
    x = normal(rng, 2, 24, 11, 13, dtype=dtype)
    how = how | {"width": width, "height": height}
    actual = everywhere(lambda x: nn.interpolate(x, **how), x, device, order)
    assert_close(actual, onnx_resize(x, **how), dtype, 4e-6)


@pytest.mark.parametrize("order", ORDERS)
def test_interpolate_to_any_size(rng, order):
    for _ in range(60):
        channels, *sides = (2 ** (rng.dirichlet([1] * 5) * 18)).astype(int).tolist()
        x = normal(rng, 2, channels, *sides[:2])
        how = {"height": sides[2], "width": sides[3], "align_corners": bool(rng.integers(2))}
        big = nn.interpolate(placed(x, "cpu", order), **how)
        # Positions are float32, so their error grows with the side.
        assert_close(big.numpy(), onnx_resize(x, **how), "float32", 1e-6 + 4e-7 * max(sides[:2]))
        labels = fv.fuse(lambda x, how=how: nn.argmax(nn.interpolate(x, **how), 1))
        assert_same(labels(placed(x, "cpu", order)).numpy(), nn.argmax(big, 1).numpy())


def test_a_scale_factor_sets_the_positions(rng):
    x = normal(rng, 1, 2, 7, 9)
    expected = onnx("Resize", x, None, np.float32([1, 1, 1.5, 2.5]), mode="linear")
    assert_close(nn.interpolate(x, scale_factor=(2.5, 1.5)), expected, "float32")


@pytest.mark.parametrize(
    ("order", "dtype", "factor", "interpolation", "greatest"),
    [
        ("planar", "float32", 8, "linear", lambda x: nn.argmax(x, 1, dtype="uint8")),
        ("channel_last", "float16", 3.3, "linear", lambda x: nn.argmax(x, -3, keepdims=True)),
        ("view", "uint8", 0.7, "linear", lambda x: nn.max(x, 1)),
        ("planar", "float32", 4, "nearest", lambda x: nn.argmax(x, 1) + 1),
    ],
)
def test_labels_need_no_enlarged_logits(device, rng, order, dtype, factor, interpolation, greatest):
    def labels(logits):
        return greatest(nn.interpolate(logits, scale_factor=factor, interpolation=interpolation))

    x = noise(rng, (2, 21, 9, 11), dtype)
    plan = fv.fuse(labels).plan(placed(x, device, order))
    assert (plan.kernels, plan.scratch_bytes) == (1, 0)
    assert_same(everywhere(fv.fuse(labels), x, device, order), labels(x))
