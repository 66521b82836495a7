"""sum, count_nonzero, mean_stddev, min_max, min_max_loc and norm."""

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run, to_host, unaligned

TYPES = ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32"]
SIZES = [(1, 1), (3, 5), (1, 700), (67, 1), (41, 131), (300, 431)]
NORMS = {"l1": cv2.NORM_L1, "l2": cv2.NORM_L2, "inf": cv2.NORM_INF}
NAMES = ["sum", "count_nonzero", "mean_stddev", "min_max", "min_max_loc", *NORMS]


def of_plane(name, plane, mask):
    """The results for one channel, from OpenCV where it has a masked form."""
    kept = plane.ravel() if mask is None else plane[mask != 0]
    wide = plane.astype(np.float64)
    if name == "sum":
        return (kept.sum(dtype=np.float64 if plane.dtype.kind == "f" else np.int64),)
    if name == "count_nonzero":
        return (np.int32(np.count_nonzero(kept)),)
    if name == "mean_stddev":
        return tuple(value[0, 0] for value in cv2.meanStdDev(wide, mask=mask))
    if name in NORMS:
        return (np.float64(cv2.norm(wide, NORMS[name], mask=mask)),)
    low, high, *points = cv2.minMaxLoc(wide, mask)
    values = plane.dtype.type(low), plane.dtype.type(high)
    return values if name == "min_max" else (*values, *np.int32(points))


def of_image(name, image, mask=None):
    if image.ndim == 2:
        return tuple(map(np.asarray, of_plane(name, image, mask)))
    return stacked(of_plane(name, image[..., c], mask) for c in range(image.shape[2]))


def stacked(results):
    return tuple(map(np.stack, zip(*results, strict=True)))


def call(name, x, **options):
    result = fv.norm(x, name, **options) if name in NORMS else getattr(fv, name)(x, **options)
    return result if isinstance(result, tuple) else (result,)


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        if theirs.dtype == np.float64:
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


def check(device, rng, name, dtype, channels, masked, sizes=SIZES):
    for size in sizes:
        x = noise(rng, (*size, channels), dtype) * (rng.random((*size, channels)) < 0.9)
        mask = rng.integers(0, 3, size, np.uint8) if masked else None
        result = run(lambda x, mask: call(name, x, mask=mask), device, x, mask)
        assert_close(result, of_image(name, x, mask))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", NAMES)
def test_each_form_on_the_cpu(rng, name, dtype):
    for channels in range(1, 5):
        for masked in (False, True):
            check("cpu", rng, name, dtype, channels, masked)


@pytest.mark.parametrize(
    ("name", "dtype", "channels", "masked"),
    [
        ("sum", "uint8", 1, False),
        ("sum", "int32", 3, True),
        ("sum", "float16", 2, False),
        ("count_nonzero", "uint8", 1, False),
        ("count_nonzero", "float32", 4, True),
        ("mean_stddev", "uint8", 1, False),
        ("mean_stddev", "uint16", 3, True),
        ("mean_stddev", "int32", 1, False),
        ("min_max", "uint8", 1, False),
        ("min_max", "int16", 4, True),
        ("min_max_loc", "uint8", 3, True),
        ("min_max_loc", "float32", 1, False),
        ("min_max_loc", "uint8", 1, False),
        ("min_max_loc", "uint8", 4, False),
        ("mean_stddev", "uint8", 3, False),
        ("sum", "uint8", 2, False),
        ("l1", "int8", 2, False),
        ("l2", "int16", 1, True),
        ("inf", "int32", 1, False),
    ],
)
def test_forms_on_a_gpu(gpu, rng, name, dtype, channels, masked):
    # Images of one class of alignment share a kernel.
    check(gpu, rng, name, dtype, channels, masked, [(3, 5), (41, 131), (301, 431)])


@pytest.mark.parametrize("name", ["mean_stddev", "min_max_loc"])
def test_batches_and_lists(device, rng, name):
    batch = noise(rng, (5, 96, 208, 1))
    expected = stacked(of_image(name, image) for image in batch)
    assert_close(run(lambda x: call(name, x), device, batch), expected)
    images = [noise(rng, size) for size in SIZES]
    masks = [rng.integers(0, 2, size, np.uint8) for size in SIZES]
    expected = stacked(of_image(name, *pair) for pair in zip(images, masks, strict=True))
    assert_close(run(lambda x, mask: call(name, x, mask=mask), device, images, masks), expected)


def test_a_batch_longer_than_a_launch(device, rng):
    x = noise(rng, (66_000, 1, 3, 1))
    assert_same(run(fv.sum, device, x), x.sum((1, 2), np.int64))


def test_a_view_leaves_out_its_parent(device):
    for offset in range(18):
        view = unaligned(np.full((8, 16), 7, np.uint8), device, offset, 19)
        assert fv.sum(view).numpy() == 7 * 128


def test_planar_views_and_a_mask_for_each_element(device, rng):
    planar, mask = noise(rng, (3, 20, 33)), rng.random((20, 33, 3)) < 0.5
    result = fv.sum(fv.asarray(planar, device).permute(1, 2, 0), mask=fv.asarray(mask, device))
    assert_same(result.numpy(), (planar.transpose(1, 2, 0) * mask).sum((0, 1), np.int64))


def test_sums_do_not_overflow(device):
    x = np.full((4200, 4200), 255, np.uint8)
    assert run(fv.sum, device, x) == 255 * x.size > 2**32
    assert run(fv.mean_stddev, device, x) == (255, 0)


@pytest.mark.parametrize(("dtype", "value"), [("uint16", 65535), ("int16", -32768)])
def test_a_strided_column_of_extremes_on_the_cpu(dtype, value):
    x = np.full((70_000, 2, 2), value, dtype)[:, :, 0][::-1, :1]
    assert fv.sum(x) == value * x.size
    assert fv.norm(x, "l1") == abs(value) * x.size


@pytest.mark.parametrize("shape", [(600_000, 1), (1, 600_000)])
def test_long_sides(device, rng, shape):
    x = noise(rng, shape, "float32")
    assert_close(run(fv.min_max_loc, device, x), of_image("min_max_loc", x))


def test_nan_is_ignored_and_the_first_extreme_wins(device):
    x = np.float32([[np.nan, -0.0, 5], [0.0, 5, np.nan]])
    low, high, at_low, at_high = run(fv.min_max_loc, device, x)
    assert (low, high, at_low.tolist(), at_high.tolist()) == (0, 5, [1, 0], [2, 0])
    low, high, at_low, at_high = run(fv.min_max_loc, device, np.full((2, 3), np.nan, np.float32))
    assert (low, high, at_low.tolist(), at_high.tolist()) == (0, 0, [-1, -1], [-1, -1])


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "float32"])
def test_each_position_of_an_extreme(device, dtype):
    x = np.full((45, 45), 100, dtype)
    for k in range(45):
        x[k, k:] = 101
    points = [[k % 9, k // 9] for k in range(45)]
    assert run(fv.min_max_loc, device, x.reshape(45, 5, 9, 1))[3][:, 0].tolist() == points
    assert run(fv.min_max_loc, device, 101 - x.reshape(45, 5, 9, 1))[2][:, 0].tolist() == points


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32"])
def test_extremes_at_the_ends_of_the_type(device, dtype):
    ends = (-np.inf, np.inf) if dtype == "float32" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for value in ends:
        x = np.full((70, 90), value, dtype)
        assert run(fv.min_max, device, x) == (value, value)
        assert run(fv.min_max, device, x, mask=np.zeros(x.shape, np.uint8)) == (0, 0)


def test_a_signalling_nan_is_ignored(device):
    x = np.arange(64, dtype=np.float32).reshape(2, 32)
    x.view(np.uint32)[:, 1::2] = 0x7F800001
    low, high, at_low, at_high = run(fv.min_max_loc, device, x)
    assert (low, high, at_low.tolist(), at_high.tolist()) == (0, 62, [0, 0], [30, 1])


def test_repeated_calls_start_afresh(device, rng):
    for x in noise(rng, (4, 3, 512, 512, 1)):
        assert_same(run(fv.sum, device, x), x.sum((1, 2), np.int64))


def test_no_pixels(device):
    assert run(fv.sum, device, np.zeros((0, 5), np.uint8)) == 0
    assert run(fv.mean_stddev, device, np.zeros((4, 0), np.uint8)) == (0, 0)
    assert run(fv.sum, device, np.zeros((0, 4, 5, 3), np.uint8)).shape == (0, 3)


def test_float_sums_repeat_with_any_number_of_threads(rng):
    x, threads = noise(rng, (700, 900), "float32"), fv.num_threads()
    try:
        results = {(fv.set_num_threads(n), float(fv.sum(x))) for n in (1, 2, 5)}
    finally:
        fv.set_num_threads(threads)
    assert len(results) == 1


def test_steps_fuse_into_a_reduction(device, rng):
    x = noise(rng, (60, 80, 3))
    brightness = fv.fuse(lambda x: fv.sum(fv.convert_color(x, "rgb", "gray")))
    plan = brightness.plan(fv.asarray(x, device))
    assert plan.kernels == 1
    assert plan.scratch_bytes < x.size / 10
    assert run(brightness, device, x) == cv2.cvtColor(x, cv2.COLOR_RGB2GRAY).sum()


def test_results_feed_later_steps(device, rng):
    def standardize(x):
        mean, stddev = fv.mean_stddev(x, dtype="float32")
        return fv.normalize(x, mean=mean, std=stddev), mean

    x = noise(rng, (32, 48, 3))
    fused = run(fv.fuse(standardize), device, x)
    assert_same(fused, run(standardize, device, x))
    np.testing.assert_allclose(fused[0], (x - x.mean((0, 1))) / x.std((0, 1)), atol=1e-5)


def test_out_may_be_any_view(device, rng):
    x = noise(rng, (2, 9, 11, 3))
    table = fv.asarray(np.zeros((2, 3, 2)), device)
    out = table[..., 0], table[..., 1]
    assert fv.mean_stddev(fv.asarray(x, device), out=out) is out
    assert_close(to_host(out), stacked(of_image("mean_stddev", image) for image in x))


def test_pytorch_gets_its_own_kind_back():
    torch = pytest.importorskip("torch")
    x = torch.tensor([[1, 3]], dtype=torch.uint8)
    assert torch.equal(fv.sum(x), torch.tensor(4))
    assert [value.dtype for value in fv.mean_stddev(x)] == [torch.float64] * 2


GRAY = np.zeros((4, 6), np.uint8)


@pytest.mark.parametrize(
    ("operator", "x", "options", "words"),
    [
        (fv.sum, np.zeros(5, np.uint8), {}, "must be an image"),
        (fv.sum, np.zeros((3, 8, 8), np.uint8), {}, "if it is planar"),
        (fv.sum, GRAY.astype(np.float64), {}, "the type of x"),
        (fv.sum, np.broadcast_to(np.uint8(1), (50_000, 50_000)), {}, "pass it in parts"),
        (fv.sum, GRAY, {"mask": GRAY.T}, "mask must have the height and width"),
        (fv.sum, GRAY, {"mask": GRAY.astype(np.float32)}, "the type of mask"),
        (fv.sum, GRAY, {"out": np.zeros((), np.int32)}, "out must be int64"),
        (fv.norm, GRAY, {"norm_type": "l3"}, "norm_type must be one of"),
        (fv.mean_stddev, GRAY, {"dtype": "int32"}, "dtype must be one of float32, float64"),
        (fv.min_max, GRAY, {"out": GRAY}, "out must be a tuple"),
        (fv.min_max, GRAY, {"out": (np.zeros((), np.uint8),)}, "each of 2 results"),
    ],
)
def test_a_wrong_call_says_how_to_fix_it(operator, x, options, words):
    with pytest.raises(fv.InvalidArgument, match=f"^{operator.__name__}: .*{words}"):
        operator(x, **options)
