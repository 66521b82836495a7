from functools import partial

import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORDERS, assert_same, noise, padded, run, unaligned

SHAPES = {
    "rect": cv2.MORPH_RECT,
    "cross": cv2.MORPH_CROSS,
    "ellipse": cv2.MORPH_ELLIPSE,
    "diamond": cv2.MORPH_DIAMOND,
}
OPERATIONS = {
    "erode": cv2.MORPH_ERODE,
    "dilate": cv2.MORPH_DILATE,
    "open": cv2.MORPH_OPEN,
    "close": cv2.MORPH_CLOSE,
    "gradient": cv2.MORPH_GRADIENT,
    "tophat": cv2.MORPH_TOPHAT,
    "blackhat": cv2.MORPH_BLACKHAT,
}
# None has rows of whole vectors, so all share their kernels.
SIZES = [(1, 1), (3, 5), (37, 1), (2, 71), (150, 601)]


def element_of(shape, size):
    if shape != "random":
        return fv.structuring_element(shape, size)
    element = np.random.default_rng(2).random(size[::-1]) < 0.4
    element[0, 0] = True
    return element.astype(np.uint8)


def expected(x, op, element, anchor=(-1, -1), iterations=1, border="constant", value=None):
    if border == "wrap":  # which OpenCV's filters refuse
        reach = 2 * iterations * max(element.shape)
        return padded(lambda big: expected(big, op, element, anchor, iterations), x, reach, border)
    options = {} if value is None else {"borderValue": np.resize(value, 4).tolist()}
    result = cv2.morphologyEx(
        x, OPERATIONS[op], element, None, anchor, iterations, BORDERS[border], **options
    )
    return result.reshape(x.shape)


def rough(rng, shape, dtype):
    """Noise whose range varies from place to place, so that large windows differ too."""
    y, x = np.indices(shape[:2])
    gain = (0.55 + 0.45 * np.sin(x / 47) * np.cos(y / 31)).reshape(
        *shape[:2], *[1] * len(shape[2:])
    )
    middle = np.iinfo(dtype).max / 2 if np.dtype(dtype).kind == "u" else 0
    return ((noise(rng, shape, dtype) - middle) * gain + middle).astype(dtype)


@pytest.mark.parametrize("shape", SHAPES)
def test_elements_are_opencvs(shape):
    for size in [(w, h) for w in range(1, 20) for h in range(1, 20)] + [(255, 255), (64, 101)]:
        assert_same(
            fv.structuring_element(shape, size), cv2.getStructuringElement(SHAPES[shape], size)
        )
    assert_same(
        fv.structuring_element(shape, 5, (1, 3)),
        cv2.getStructuringElement(SHAPES[shape], (5, 5), (1, 3)),
    )


@pytest.mark.parametrize(
    ("op", "shape", "size", "dtype", "channels", "options"),
    [
        ("erode", "rect", (3, 3), "uint8", 1, {}),
        ("dilate", "rect", (4, 2), "uint8", 3, {"anchor": (3, 0)}),
        ("erode", "rect", (15, 15), "uint8", 1, {}),
        ("dilate", "rect", (21, 9), "uint8", 3, {}),
        ("erode", "rect", (63, 63), "uint8", 1, {}),
        ("dilate", "rect", (9, 7), "int16", 2, {}),
        ("erode", "rect", (5, 5), "float32", 3, {}),
        ("dilate", "rect", (40, 11), "uint16", 4, {"anchor": (2, 9)}),
        ("erode", "rect", (130, 255), "uint8", 2, {}),
        ("dilate", "cross", (3, 3), "uint8", 4, {"iterations": 2}),
        ("erode", "ellipse", (7, 7), "uint16", 1, {}),
        ("dilate", "random", (6, 9), "uint8", 3, {"anchor": (1, 2)}),
        ("erode", "ellipse", (21, 19), "uint8", 1, {}),
        ("erode", "ellipse", (31, 31), "uint8", 1, {}),
        ("dilate", "random", (30, 12), "uint8", 3, {"anchor": (5, 0)}),
        ("dilate", "random", (23, 70), "int16", 3, {}),
        ("erode", "diamond", (101, 101), "float32", 4, {}),
        ("open", "rect", (5, 5), "uint8", 1, {}),
        ("close", "ellipse", (3, 5), "uint8", 3, {"anchor": (0, 1)}),
        ("gradient", "ellipse", (5, 5), "uint8", 1, {}),
        ("tophat", "rect", (3, 3), "float32", 1, {}),
        ("blackhat", "cross", (3, 3), "int16", 2, {}),
    ],
)
def test_matches_opencv(device, rng, op, shape, size, dtype, channels, options):
    element = element_of(shape, size)
    for height, width in SIZES:
        x = rough(rng, (height, width, channels), dtype)
        # A wrapped border is not chained on chip, so it would only add kernels.
        for border in BORDERS if op in ("erode", "dilate") else list(BORDERS)[:4]:
            if x.size * element.size > 1e8 and border != "constant":
                continue
            result = fv.morphology(unaligned(x, device), op, element, border=border, **options)
            assert_same(result.numpy(), expected(x, op, element, border=border, **options))


@pytest.mark.parametrize(
    ("op", "size", "channels"),
    [("erode", 3, 1), ("dilate", 3, 3), ("erode", 15, 1), ("open", 5, 4)],
)
def test_aligned_batches(device, rng, op, size, channels):
    element = fv.structuring_element("rect", size)
    for shape in [(2, 1, 16), (3, 130, 1040), (1, 700, 32)]:
        x = np.stack([rough(rng, (*shape[1:], channels), "uint8") for _ in range(shape[0])])
        for options in [{}, {"border": "reflect101"}, {"value": (9, 200, 30, 77)[:channels]}]:
            result = fv.morphology(fv.asarray(x, device), op, element, **options)
            assert_same(
                result.numpy(), np.stack([expected(one, op, element, **options) for one in x])
            )


@given(st.data())
def test_any_call_on_the_cpu(data):
    rng = np.random.default_rng(data.draw(st.integers(0, 1 << 30)))
    for _ in range(12):
        size = tuple(rng.integers(1, rng.choice([5, 12, 40]), 2).tolist())
        element = element_of(rng.choice([*SHAPES, "random", "rect"]), size)
        if not element.any():
            continue
        dtype = rng.choice(["uint8", "uint16", "int16", "float32"])
        x = rough(rng, (*rng.integers(1, 90, 2), rng.integers(1, 5)), dtype)
        op = rng.choice(list(OPERATIONS))
        options = {
            "anchor": tuple(rng.integers(size).tolist()),
            "iterations": int(rng.integers(1, 4)),
            "border": rng.choice(list(BORDERS)),
            "value": 50 if dtype == "float32" or rng.random() < 0.3 else None,
        }
        assert_same(fv.morphology(x, op, element, **options), expected(x, op, element, **options))


def test_erode_and_dilate_take_a_side_or_nothing(rng):
    x = noise(rng, (9, 11))
    assert_same(fv.erode(x), cv2.erode(x, None))
    assert_same(fv.dilate(x, 4), cv2.dilate(x, np.ones((4, 4))))
    assert_same(
        fv.dilate(x, [[0, 0, True]], (0, 0), 2),
        cv2.dilate(x, np.uint8([[0, 0, 1]]), None, (0, 0), 2),
    )
    assert_same(fv.erode(x, iterations=0), x)


def test_iterations_may_pass_the_limit_of_one_window(rng):
    x = rough(rng, (40, 1500), "uint16")
    element = np.ones((1, 6), np.uint8)
    assert_same(fv.erode(x, element, iterations=150), cv2.erode(x, element, iterations=150))


@pytest.mark.parametrize("border", BORDERS)
def test_rows_wider_than_a_strip(rng, border):
    x = noise(rng, (6, 120_000))
    element = fv.structuring_element("rect", (5, 3))
    assert_same(
        fv.morphology(x, "open", element, border=border),
        expected(x, "open", element, border=border),
    )


def test_the_border_is_not_zero(device):
    x = np.full((4, 6, 3), -5, np.float32)
    assert_same(fv.dilate(unaligned(x, device), 5).numpy(), x)


def test_nan_is_the_greatest_and_zeros_keep_their_order():
    x = np.float32([[1, -np.nan, 2, 0.0, -0.0, 0.0, 3]])
    assert_same(fv.erode(x), np.float32([[1, 1, 0.0, -0.0, -0.0, -0.0, 0.0]]))
    assert_same(fv.dilate(x), np.float32([[np.nan, np.nan, np.nan, 2, 0.0, 3, 3]]))


def test_memory_does_not_grow_with_the_element(device):
    x = np.zeros((1024, 1024), np.uint8)
    x[500, 400] = 1
    dilate = fv.fuse(lambda x: fv.dilate(x, np.ones((99, 99))))
    assert run(dilate, device, x).sum() == 9801
    for op in OPERATIONS:
        for element in [99, fv.structuring_element("ellipse", 99)]:
            for iterations in range(1, 6):
                options = {"op": op, "element": element, "iterations": iterations}
                job = fv.fuse(lambda x, options=options: fv.morphology(x, **options))
                assert job.plan(x).scratch_bytes <= 2 * x.nbytes, (op, iterations)


def outputs_for(image, form, device):
    """An input, and an output for its result."""
    height, width, channels = image.shape
    x = unaligned(image, device)
    if form == "gaps":
        return x, fv.asarray(np.zeros((height, width + 5, channels), image.dtype), device)[:, 2:-3]
    if form == "planar":
        return x, fv.empty((channels, height, width), image.dtype.name, device).permute(1, 2, 0)
    if form == "shifted":
        both = fv.asarray(np.concatenate([image, image[:3]]), device)
        return both[:-3], both[3:]
    return x, x if form == "in place" else None


@pytest.mark.parametrize("form", ["new", "gaps", "planar", "in place", "shifted"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("op", OPERATIONS)
def test_scratch_stays_within_two_images(rng, op, dtype, form):
    image = rough(rng, (64, 96, 3), dtype)
    for shape, size in [("ellipse", 9), ("cross", 3), ("rect", 35)]:
        element = fv.structuring_element(shape, size)
        for iterations in range(1, 11):
            job = fv.fuse(partial(fv.morphology, op=op, element=element, iterations=iterations))
            x, out = outputs_for(image, form, "cpu")
            assert job.plan(x, out=out).scratch_bytes <= 2 * image.nbytes, (shape, iterations)
            assert_same(
                job(x, out=out).numpy(), expected(image, op, element, iterations=iterations)
            )


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("iterations", range(1, 7))
def test_scratch_of_a_list_stays_within_two_lists(rng, iterations, in_place):
    images = [rough(rng, size, "uint8") for size in [(64, 96), (32, 48), (80, 16)]]
    element = fv.structuring_element("ellipse", 9)
    wanted = [expected(x, "gradient", element, iterations=iterations) for x in images]
    job = fv.fuse(lambda x: fv.morphology(x, "gradient", element, iterations=iterations))
    out = images if in_place else None
    assert job.plan(images, out=out).scratch_bytes <= 2 * sum(x.nbytes for x in images)
    assert_same(job(images, out=out), wanted)


@pytest.mark.parametrize("iterations", [3, 4])
def test_a_long_gradient_works_in_its_output(device, rng, iterations):
    x = rough(rng, (61, 75, 1), "uint8")
    element = fv.structuring_element("ellipse", 31)
    image = unaligned(x, device)
    around = fv.asarray(np.full((61, 80, 1), 9, np.uint8), device)
    for out in [None, around[:, :75], image]:
        result = fv.morphology(image, "gradient", element, iterations=iterations, out=out)
        assert_same(result.numpy(), expected(x, "gradient", element, iterations=iterations))
    assert (around.numpy()[:, 75:] == 9).all()


@pytest.mark.parametrize("op", ["open", "close", "gradient", "tophat", "blackhat"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_small_compounds_are_one_kernel(op, dtype):
    element = fv.structuring_element("ellipse", 5)
    plan = fv.fuse(lambda x: fv.morphology(x, op, element)).plan(np.zeros((40, 50, 3), dtype))
    assert (plan.kernels, plan.scratch_bytes) == (1, 0)


def test_in_place(device, rng):
    x = noise(rng, (70, 640))
    image = fv.asarray(x.copy(), device)
    fv.erode(image, out=image)
    assert_same(image.numpy(), cv2.erode(x, None))


def test_a_list_of_mixed_sizes(device, rng):
    images = [noise(rng, shape) for shape in [(5, 7, 3), (140, 333, 3), (1, 1, 3), (64, 32, 3)]]
    for element in [np.ones((3, 3), np.uint8), fv.structuring_element("ellipse", 11)]:
        results = fv.morphology(fv.asarray(images, device), "close", element)
        assert_same(
            [one.numpy() for one in results], [expected(x, "close", element) for x in images]
        )


@pytest.mark.parametrize("shape", [(600_000, 1), (1, 600_000)])
def test_long_thin_images(device, rng, shape):
    x = noise(rng, shape)
    assert_same(fv.erode(unaligned(x, device)).numpy(), cv2.erode(x, None))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"element": np.zeros((3, 3))}, "element is empty"),
        ({"element": np.ones((0, 3))}, "1 to 255 rows and columns"),
        ({"element": []}, "1 to 255 rows and columns"),
        ({"element": (3, 3)}, "as from structuring_element"),
        ({"element": np.ones((3, 256))}, "1 to 255 rows and columns"),
        ({"element": np.ones((2000, 2000), np.uint8)}, "at most 2\\^20 numbers"),
        ({"element": [[1, 1], [1]]}, "rows of equal length"),
        ({"element": 1000}, "from 1 to 255"),
        ({"anchor": (3, 0)}, "inside the 3x3 window, got \\(3, 0\\)"),
        ({"anchor": (0, -2)}, "inside the 3x3 window"),
        ({"iterations": -1}, "iterations must be 0 to 255"),
        ({"value": (1, 2)}, "one for each of 1 channels"),
    ],
)
def test_bad_arguments_leave_the_output_alone(arguments, message):
    out = np.full((4, 4), 7, np.uint8)
    with pytest.raises(fv.InvalidArgument, match=message):
        fv.erode(np.zeros((4, 4), np.uint8), out=out, **arguments)
    assert (out == 7).all()


def test_bad_elements_are_refused():
    with pytest.raises(fv.InvalidArgument, match="structuring_element: shape must be one of"):
        fv.structuring_element("disc", 3)
    with pytest.raises(fv.InvalidArgument, match="structuring_element: each side of size"):
        fv.structuring_element("rect", (0, 3))
