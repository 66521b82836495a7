"""Arithmetic, promotion, broadcasting and Tensor's operators."""

import itertools
import math
import operator
from fractions import Fraction

import cv2
import foveal as fv
import numpy as np
import pytest
from oracles import saturate
from support import assert_same, noise, run, unaligned

INTEGERS = ["uint8", "int8", "uint16", "int16", "int32"]
TYPES = [*INTEGERS, "float16", "float32"]
EXACT = {
    "add": operator.add,
    "subtract": operator.sub,
    "absdiff": lambda a, b: abs(a - b),
    "minimum": np.minimum,
    "maximum": np.maximum,
    "multiply": operator.mul,
}


def pair(rng, first, second):
    """Noise, after every pair of the two types' awkward values."""

    def awkward(dtype):
        values = [0, 1, -1, 2, 255, 46341, -46341, 65536, 1e30, -1e30, np.inf, -np.inf, np.nan]
        return saturate(np.array(values), dtype)

    grids = np.meshgrid(awkward(first), awkward(second))
    return [np.concatenate([grid.ravel(), noise(rng, 999, grid.dtype)]) for grid in grids]


def promoted(*operands):
    dtype = np.result_type(*operands).name
    return {"int64": "int32", "float64": "float32"}.get(dtype, dtype)


def check_exact(device, name, a, b):
    dtype = promoted(a, b)
    wide = np.float32 if dtype.startswith("float") else np.float64
    with np.errstate(all="ignore"):
        wanted = saturate(EXACT[name](a.astype(wide), b.astype(wide)), dtype)
    assert_same(run(getattr(fv, name), device, a, b), wanted)


@pytest.mark.parametrize("name", EXACT)
def test_every_pair_of_types(rng, name):
    for types in itertools.product(TYPES, repeat=2):
        check_exact("cpu", name, *pair(rng, *types))


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("types", [("uint8", "int8"), ("int32", "int32"), ("float16", "int16")])
def test_saturation_and_promotion(device, rng, name, types):
    check_exact(device, name, *pair(rng, *types))


@pytest.mark.parametrize("name", ["add", "subtract", "absdiff", "multiply"])
def test_all_bytes_match_opencv(device, name):
    a, b = np.indices((256, 256), np.uint8)
    assert_same(run(getattr(fv, name), device, a, b), getattr(cv2, name)(a, b))


@pytest.mark.parametrize("numbers", [(1, 2, 255), (-5, 0, 300), (2**31 - 1, 7, -(2**31))])
def test_a_number_per_channel(device, rng, numbers):
    x = noise(rng, (9, 251, 3))
    wanted = saturate(np.array(numbers) - x.astype(np.int64), "uint8")
    assert_same(fv.subtract(numbers, unaligned(x, device)).numpy(), wanted)


@pytest.mark.parametrize("dtype", ["bool", *TYPES])
@pytest.mark.parametrize("number", [3, 0.1, 3.0, -0.0])
def test_numbers_promote_as_in_numpy(rng, dtype, number):
    x = rng.integers(0, 40, 99).astype(dtype)
    wanted = x.astype(promoted(x, number)) * number
    assert_same(fv.multiply(x, number), wanted)


def test_bfloat16_promotes():
    x = fv.convert(fv.asarray(np.float32([1, 256])), "bfloat16")
    others = [np.uint8([1]), np.float16([1]), np.int16([1]), 1.0]
    assert [(x + b).dtype for b in others] == ["bfloat16", "float32", "float32", "bfloat16"]
    assert fv.convert(x + 1, "float32").numpy().tolist() == [2, 256]


def test_dtype_sets_the_result(rng):
    a, b = noise(rng, (2, 5, 70))
    assert_same(fv.subtract(a, b, dtype="int16"), cv2.subtract(a, b, dtype=cv2.CV_16S))
    assert_same(fv.multiply(a, 1.5, dtype="uint8"), saturate(a * 1.5, "uint8"))
    assert_same(fv.add(a > 9, b > 99), (a > 9).astype(np.uint8) + (b > 99))


SHAPES = [(), (3,), (5, 1), (4, 1, 3), (2, 1, 5, 1), (1, 4, 5, 3), (0, 1, 1, 1, 1)]


def test_both_operands_broadcast(rng):
    for shapes in itertools.product(SHAPES, repeat=2):
        a, b = (np.asarray(noise(rng, shape, "float32")) for shape in shapes)
        assert_same(fv.subtract(a, b), np.asarray(a - b))


def test_lists(device, rng):
    images = [noise(rng, (*size, 3)) for size in [(5, 70), (33, 9), (1, 1)]]
    grays = [noise(rng, image.shape[:2]) for image in images]
    wanted = [np.minimum(g[..., None], x) for g, x in zip(grays, images, strict=True)]
    assert_same(run(fv.minimum, device, grays, images), wanted)


def test_a_list_of_gray_images_broadcasts_as_each_would(rng):
    grays = [noise(rng, (height, 7)) for height in (2, 5)]
    row = noise(rng, 7)
    assert_same(fv.maximum(row, grays), [np.maximum(row, gray) for gray in grays])


def test_out_may_overlap_an_operand(device):
    x = fv.asarray(np.float32([1, 2, 4, 8]), device)
    fv.add(x[:-1], x[:1], out=x[1:])
    assert x.numpy().tolist() == [1, 2, 3, 5]


@pytest.mark.parametrize("scale", [1 / 255, 0.3])
def test_scaled_products_of_bytes_match_opencv(device, scale):
    a, b = np.indices((256, 256), np.uint8)
    assert_same(run(fv.multiply, device, a, b, scale=scale), cv2.multiply(a, b, scale=scale))


ROUND = {
    "half_even": round,
    "half_up": lambda value: math.floor(value + Fraction(1, 2)),
    "toward_zero": math.trunc,
}


@pytest.mark.parametrize("dtype", ["uint16", "int16"])
@pytest.mark.parametrize("scale", [1, 0.5, 2**-15, 1 / 255, -3.25, 0.1 / 65535])
def test_multiply_rounds_and_wraps_the_exact_product(device, rng, dtype, scale):
    a, b = pair(rng, dtype, dtype)
    b[-300:] = noise(rng, 300, "uint8") % 4
    exact = [int(p) * Fraction(float(np.float32(scale))) for p in a.astype(np.int64) * b]
    for rounding, rule in ROUND.items():
        whole = np.array([rule(value) for value in exact])
        how = {"scale": scale, "rounding": rounding}
        assert_same(run(fv.multiply, device, a, b, **how), saturate(whole, dtype))
        assert_same(run(fv.multiply, device, a, b, overflow="wrap", **how), whole.astype(dtype))


@pytest.mark.parametrize("dtype", ["uint16", "int16"])
@pytest.mark.parametrize("scale", [3e6, -1e30, 3e38])
def test_products_saturate_under_any_scale(device, rng, dtype, scale):
    a, b = pair(rng, dtype, dtype)
    a[:50] = 0
    wanted = saturate(a.astype(np.float64) * b * scale, dtype)
    assert_same(run(fv.multiply, device, a, b, scale=scale), wanted)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_every_integer_saturates(device, dtype):
    x = np.arange(-70_000, 140_000, dtype=np.int32).reshape(-1, 1000)
    wanted, shorts = saturate(x, dtype), x.astype(np.uint16)
    assert_same(run(fv.convert, device, x, dtype), wanted)
    assert_same(run(fv.add, device, x, x * 0, dtype=dtype), wanted)
    ones = np.ones_like(shorts)
    rounded = run(fv.multiply, device, shorts, ones, scale=1, rounding="half_up", dtype=dtype)
    assert_same(rounded, saturate(shorts, dtype))
    if dtype != "int8":
        sums = run(fv.box_blur, device, shorts, 1, normalize=False, dtype=dtype)
        assert_same(sums, saturate(shorts, dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_unscaled_products_wrap_as_in_numpy(rng, dtype):
    a, b = pair(rng, dtype, dtype)
    assert_same(fv.multiply(a, b, overflow="wrap"), a * b)


def test_divide(device, rng):
    a, b = pair(rng, "float32", "float32")
    x, y = np.indices((256, 256), np.uint8)
    with np.errstate(all="ignore"):
        assert_same(run(fv.divide, device, a, b), a / b)
        assert_same(fv.divide(x, y), np.float32(x) / y)
    assert_same(run(fv.divide, device, x, y, scale=255, dtype="uint8"), cv2.divide(x, y, scale=255))


def test_add_weighted(device):
    a, b = np.indices((256, 256), np.uint8)
    actual = run(fv.add_weighted, device, a, 0.3, b, 0.8, -7.5)
    assert_same(actual, cv2.addWeighted(a, 0.3, b, 0.8, -7.5))


@pytest.mark.parametrize("dtype", TYPES)
def test_abs_saturates(rng, dtype):
    x = -pair(rng, dtype, dtype)[0]
    assert_same(fv.abs(x), saturate(np.abs(x.astype(np.float64)), dtype))


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "truediv", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge"],
)
def test_operators_match_numpy(rng, name):
    apply = getattr(operator, name)
    a, b = rng.integers(1, 9, (2, 40), np.int16)
    x, y = fv.asarray(a), fv.asarray(b)
    for ours, numpys in [((x, y), (a, b)), ((x, 3), (a, 3)), ((3, y), (3, b)), ((a, y), (a, b))]:
        wanted = apply(*numpys)
        assert_same(np.asarray(apply(*ours)), wanted.astype(promoted(wanted)))


def test_other_operators():
    x = fv.asarray(np.int8([-128, 0, 5]))
    results = [-x, abs(x), ~x, x**2, 2**x, np.float32(2) * x]
    wanted = [[127, 0, -5], [127, 0, 5], [127, -1, -6], [127, 0, 25], [0, 1, 32], [-256, 0, 10]]
    assert [result.numpy().tolist() for result in results] == wanted
    assert x != "text"
    assert {x: 1}[x] == 1
    with pytest.raises(TypeError):
        x + None


def test_a_users_formula_is_one_kernel(device, rng):
    def correct(raw, dark, flat, gain):
        response = fv.subtract(flat, dark, dtype="float32")
        return fv.select(gain / 100 < response, (raw - dark) * gain / response, 0, dtype="uint16")

    raw, (dark, flat) = noise(rng, (3, 21, 50), "uint16"), noise(rng, (2, 21, 50), "uint16") // 2
    fused = fv.fuse(correct)
    response = np.float32(flat) - dark
    for gain in (2000.0, 512.5):
        signal = (np.maximum(raw, dark) - dark).astype(np.float32) * gain / response
        wanted = saturate(np.where(gain / 100 < response, signal, 0), "uint16")
        assert_same(run(fused, device, raw, dark, flat, gain), wanted)
    assert_same(run(correct, "cpu", raw, dark, flat, 512.5), wanted)
    plan = fused.plan(raw, dark, flat, 1.0)
    assert (plan.kernels, plan.scratch_bytes) == (1, 0)


X = np.zeros((4, 5, 3), np.uint8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda out: fv.add(X, X[..., 0], out=out), r"add: shapes must broadcast.*b is uint8"),
        (lambda out: fv.add(X, (1, 2), out=out), "b must be one number, or one for each"),
        (lambda out: fv.add(X, 2**31, out=out), "b must fit int32"),
        (lambda out: fv.add(X, 0.5, out=out), "out must be float32"),
        (lambda out: fv.add(X, X.astype(float), out=out), "the type of b must be one of"),
        (lambda out: fv.add(X, 1, dtype="int64", out=out), "dtype must be one of"),
        (lambda out: fv.add(1, 2, out=out), "needs at least one tensor"),
        (lambda out: fv.add([X, X], [X, X, X], out=out), "shapes must broadcast"),
        (lambda out: fv.add([X, X[:2]], [X, X], out=out), "shapes must broadcast"),
        (lambda out: fv.multiply(X, 0.5, overflow="wrap", out=out), "apply to integer results"),
        (lambda out: fv.multiply(X, X, scale=np.inf, out=out), "scale must be finite"),
        (lambda out: fv.bitwise_or(X, 256, out=out), "b must fit uint8"),
        (lambda out: fv.bitwise_and(X, 0.5, out=out), "takes integers and bools"),
        (lambda out: fv.select(np.float32(X), 1, 2, out=out), "mask must be bool"),
        (lambda out: fv.compare(X, 1, "eq", dtype="int8", out=out), "dtype must be one of bool"),
        (lambda out: fv.in_range(X[..., :1], X, 9, out=out), "must broadcast to x"),
        (lambda out: fv.threshold(X, 1, out=out), "mode 'binary' needs max_value"),
        (lambda out: fv.phase(X, X, angle_in_degrees=True, dtype="uint8", out=out), "do not fit"),
    ],
)
def test_refusals_leave_out_untouched(call, message):
    out = np.full_like(X, 7)
    with pytest.raises(fv.InvalidArgument, match=message):
        call(out)
    assert (out == 7).all()
