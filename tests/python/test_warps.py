"""warp_affine, warp_perspective, rotate and remap, against OpenCV and the float64 definition."""

import functools
import itertools

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run, to_device, to_host, unaligned

TYPES = ["uint8", "uint16", "int16", "float16", "float32"]
SAMPLINGS = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}
BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "replicate": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT,
    "reflect101": cv2.BORDER_REFLECT_101,
    "wrap": cv2.BORDER_WRAP,
}
NUMPY_BORDERS = {"replicate": "edge", "reflect": "symmetric", "reflect101": "reflect"}
TILT = np.array([[0.98, 0.11, -7.3], [-0.1, 1.02, 5.6], [1e-4, -2e-4, 1]])


def turn(angle, scale=1.0, center=(40, 30)):
    return cv2.getRotationMatrix2D(center, angle, scale)


def positions(inverse, width, height):
    """In float32, rounded as OpenCV rounds them."""
    y, x = np.indices((height, width), np.float32)
    rows = [np.float32(x * np.float64(a) + (y * b + c)) for a, b, c in np.float32(inverse)]
    with np.errstate(all="ignore"):
        return rows if len(rows) == 2 else [rows[0] / rows[2], rows[1] / rows[2]]


def inverse_of(matrix):
    return np.linalg.inv(matrix) if len(matrix) == 3 else cv2.invertAffineTransform(matrix)


def keys(t):
    t = abs(t)
    return np.where(t <= 1, (1.25 * t - 2.25) * t * t + 1, -0.75 * (((t - 5) * t + 8) * t - 4))


def definition(image, xs, ys, interpolation="linear", border="constant", value=0):
    """Samples in float64, and does not round the result."""
    pixels = np.float64(image).reshape(*image.shape[:2], -1)

    def index(i, length):
        if border == "constant":
            return np.where((i >= 0) & (i < length), i, length)
        margin = int(abs(i).max()) + 1
        return np.pad(np.arange(length), margin, NUMPY_BORDERS.get(border, border))[i + margin]

    def taps(position, length):
        position = np.float64(position)
        if interpolation == "nearest":
            return [(index(np.rint(position).astype(int), length), np.ones_like(position))]
        first = np.floor(position).astype(int)
        steps, weigh = ((0, 1), lambda t: 1 - abs(t))
        if interpolation == "cubic":
            steps, weigh = (-1, 0, 1, 2), keys
        return [(index(first + i, length), weigh(first + i - position)) for i in steps]

    framed = np.empty((pixels.shape[0] + 1, pixels.shape[1] + 1, pixels.shape[2]))
    framed[...] = value
    framed[:-1, :-1] = pixels
    pairs = itertools.product(taps(xs, image.shape[1]), taps(ys, image.shape[0]))
    total = sum(framed[y, x] * (u * v)[..., None] for (x, u), (y, v) in pairs)
    return total.reshape(*xs.shape, *image.shape[2:])


def assert_defined(actual, image, *args, **kwargs):
    """Within the final rounding, and float32's error at the image's peak."""
    exact = definition(image, *args, **kwargs)
    assert (actual.shape, actual.dtype) == (exact.shape, image.dtype)
    bound = 1e-6 * max(abs(np.float64(image)).max(), np.max(kwargs.get("value", 0)))
    if image.dtype.kind != "f":
        # For bytes, three cubic weights are rounded by up to 2^-15, and rows weigh up to 1.375.
        coarse = image.dtype == np.uint8 and kwargs.get("interpolation") == "cubic"
        bound += 0.5 + coarse * 3 * 255 * 1.375 / 2**15
        exact = exact.clip(np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
    elif image.dtype == np.float16:
        bound = bound + abs(exact) * 2.0**-11
    assert (abs(actual - exact) <= bound).all()


def warp(x, matrix, **options):
    return (fv.warp_affine if np.shape(matrix)[-2] == 2 else fv.warp_perspective)(
        x, matrix, **options
    )


def assert_as_on_cpu(device, call, image, *maps):
    """In a batch large enough that a GPU takes it in tiles, not a pixel to a thread."""
    expected = call(image, *maps)
    if device == "cpu":
        return expected
    copies = 200000 // expected[..., 0].size + 1
    batch = run(call, device, np.stack([image] * copies), *maps)
    assert_same(batch, np.stack([expected] * copies))
    return expected


def check_warp(device, image, matrix, width, height, **options):
    def call(x):
        return warp(x, matrix, width=width, height=height, **options)

    actual = assert_as_on_cpu(device, call, image)
    assert_defined(actual, image, *positions(inverse_of(matrix), width, height), **options)


def random_matrix(rng, rows):
    """Any angle, from enlarging by 4 to shrinking by 6."""
    affine = turn(rng.uniform(-180, 180), 2 ** rng.uniform(-2.6, 2), rng.uniform(0, 60, 2))
    return affine if rows == 2 else np.vstack([affine, [*rng.uniform(-1e-4, 1e-4, 2), 1]])


def forms(device):
    """(type, channels, sampling, rows of the matrix): all on the CPU, and pairwise elsewhere."""
    every = itertools.product(enumerate(TYPES), (1, 2, 3, 4), enumerate(SAMPLINGS))
    return [
        (dtype, channels, sampling, 2 + (i + channels // 2 + j) % 2)
        for (i, dtype), channels, (j, sampling) in every
        if device == "cpu" or (i + channels) % 3 == j or (dtype == "uint8" and j > 0)
    ]


def test_every_type_and_border(device, rng):
    for dtype, channels, interpolation, rows in forms(device):
        for border in BORDERS:
            image = noise(rng, (rng.integers(1, 120), 4 * rng.integers(1, 120), channels), dtype)
            check_warp(
                device,
                image,
                random_matrix(rng, rows),
                4 * rng.integers(15, 120),
                rng.integers(20, 90),
                interpolation=interpolation,
                border=border,
                value=(9, 200, 31, 7)[:channels],
            )


@pytest.mark.parametrize("interpolation", SAMPLINGS)
def test_odd_and_tiny_sizes(device, rng, interpolation):
    sizes = [(3, 3), (2, 5), (7, 3), (33, 65), (131, 459), (70, 9)]
    sizes += [(1, 1), (1, 9), (9, 1)] if interpolation == "linear" or device == "cpu" else []
    for size, border in itertools.product(sizes, BORDERS):
        image, matrix = noise(rng, (*size, 3)), random_matrix(rng, 3)
        options = {"interpolation": interpolation, "border": border}
        check_warp(device, image, matrix, *(2 * rng.integers(20, 150, 2) + 1), **options)
        small = warp(to_device(image, device), matrix, width=11, height=5, **options)
        assert_same(small.numpy(), warp(image, matrix, width=11, height=5, **options))


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("interpolation", SAMPLINGS)
def test_opencv_pixels(device, rng, interpolation, border):
    image = noise(rng, (300, 400, 3))
    flags = SAMPLINGS[interpolation]
    edge = {"borderMode": BORDERS[border], "borderValue": (1, 2, 3)}
    options = {"interpolation": interpolation, "border": border, "value": (1, 2, 3)}
    shift, doubling = np.array([[1, 0, 10.3], [0, 1, 0]]), np.diag([2.0, 2, 1])
    # OpenCV's cubic stops repeating the image one period away from it.
    far = turn(-30, 0.75 if interpolation == "cubic" else 0.3)
    for matrix in (turn(6), turn(45), turn(90), far, shift, doubling, TILT):
        reference = cv2.warpAffine if len(matrix) == 2 else cv2.warpPerspective
        expected = reference(image, matrix, (352, 250), flags=flags, **edge)
        actual = to_host(warp(to_device(image, device), matrix, width=352, height=250, **options))
        if interpolation == "cubic":
            assert abs(np.int16(actual) - expected).max() <= 1
        else:
            assert_same(actual, expected)
    maps = positions(TILT, 352, 250)
    actual = run(fv.remap, device, image, *maps, **options)
    error = abs(np.int16(actual) - cv2.remap(image, *maps, flags, **edge))
    assert error.max() <= (interpolation == "cubic")


def test_a_large_image_keeps_opencv_pixels(device, rng):
    """Here a position that is one bit off changes pixels, and tiles have their full height."""
    image = noise(rng, (2160, 3840, 3))
    matrix = np.vstack([turn(6, 1, (1920, 1080)), [2e-5, -1e-5, 1]])
    for one in (matrix, np.vstack([turn(45, 1, (1920, 1080)), [0, 0, 1]])):
        expected = cv2.warpPerspective(image, one, (3840, 2160))
        assert_same(to_host(fv.warp_perspective(to_device(image, device), one)), expected)


def test_photos(device, photos):
    for photo in photos[:3]:
        photo = np.ascontiguousarray(photo[:, : photo.shape[1] // 16 * 16])
        expected = cv2.warpPerspective(photo, TILT, photo.shape[1::-1])
        assert_same(to_host(fv.warp_perspective(to_device(photo, device), TILT)), expected)


def test_pixel_centres_are_whole_positions(device):
    row = to_device(np.uint8([[0, 100, 200]]), device)
    doubled = fv.warp_affine(row, [[2, 0, 0], [0, 1, 0]], width=6)
    assert doubled.numpy().tolist() == [[0, 50, 100, 150, 200, 100]]


def test_a_huge_shift_reads_the_border(device):
    for shift in (6e9, -6e9, 3e38):
        one = to_device(np.uint8([[1]]), device)
        assert fv.warp_affine(one, [[1, 0, shift], [0, 1, 0]], value=7).numpy().tolist() == [[7]]


@pytest.mark.parametrize("interpolation", SAMPLINGS)
def test_wild_positions_read_the_border(device, rng, interpolation):
    image = noise(rng, (20, 32, 3))
    wild = np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 2**31, -(2**31), 2**22, 2**32 + 512])
    maps = np.full((2, 16, 64), 5.5, np.float32)
    chosen = rng.random(maps.shape) < 0.2
    maps[chosen] = rng.choice(wild, chosen.sum())
    for border in BORDERS:
        options = {"interpolation": interpolation, "border": border, "value": 7}
        actual = run(fv.remap, device, image, *maps, **options)
        assert_same(actual, fv.remap(image, *maps, **options))
        if border == "constant":
            assert (actual[chosen.any(0)] == 7).all()


def test_the_horizon_may_cross_the_output(device, rng):
    image = noise(rng, (200, 200, 3))
    for row in ([0, 1 / 64, -1], [0.013, 0.007, -1], [1e-3, 0, 1e-30], [1e20, 0, 1e20]):
        inverse = np.array([[1, 0.2, -30], [0.1, 1, -70], row])
        actual = to_host(fv.warp_perspective(to_device(image, device), inverse, inverse=True))
        assert_same(actual, fv.remap(image, *positions(inverse, 200, 200)))


@pytest.mark.parametrize("rows", [2, 3])
def test_matrices_per_image_and_on_the_device(device, rng, rows):
    images = noise(rng, (5, 40, 52, 3))
    matrices = np.float32([random_matrix(rng, rows) for _ in images])
    x = to_device(images, device)
    for inverse in (False, True):
        expected = np.stack([warp(*pair, inverse=inverse) for pair in zip(images, matrices)])  # noqa: B905
        shared = np.stack([warp(image, matrices[0], inverse=inverse) for image in images])
        for place in (np.asarray, lambda m: fv.asarray(m, device)):
            assert_same(to_host(warp(x, place(matrices), inverse=inverse)), expected)
            assert_same(to_host(warp(x, place(np.float64(matrices)), inverse=inverse)), expected)
            assert_same(to_host(warp(x, place(matrices[0]), inverse=inverse)), shared)
            assert_same(to_host(warp(x, place(matrices[:1]), inverse=inverse)), shared)


def test_a_bad_matrix_on_the_device_reads_the_border(device, rng):
    call = fv.fuse(lambda x, matrix: fv.warp_perspective(x, matrix, value=7))
    for entry in (0, np.nan, np.inf):
        actual = run(call, device, noise(rng, (40, 52, 3)), np.full((3, 3), entry, np.float32))
        assert (actual == 7).all()


def test_each_call_uses_its_own_matrix(device, rng):
    images = noise(rng, (3, 40, 52, 3))
    x = to_device(images, device)

    @fv.fuse
    def twice(x, first, angle, width):
        return fv.rotate(fv.warp_affine(x, first), angle / 2, shift=(width / 4, 0), width=width)

    calls = []
    for i in range(6):
        one, each = random_matrix(rng, 2), np.array([random_matrix(rng, 2) for _ in images])
        for matrix in (one, each):
            arguments = matrix, 7.0 * i, 52 + 4 * (i % 2)
            calls.append((twice(x, *arguments), twice.bind(x, *arguments), arguments))
    for result, bound, (matrix, angle, width) in calls:
        moved = np.stack([warp(*pair) for pair in zip(images, np.resize(matrix, (3, 2, 3)))])  # noqa: B905
        expected = fv.rotate(moved, angle / 2, shift=(width / 4, 0), width=width)
        assert_same(result.numpy(), expected)
        assert_same(bound.run().numpy(), expected)


def test_rotate(device, rng):
    image = noise(rng, (48, 64, 3))
    x = to_device(image, device)
    for angle in (0, 17.5, 45, -100, 200, 1e6 + 30):
        matrix = turn(angle % 360, 1, (20, 11.5)) + np.array([[0, 0, 3], [0, 0, -2]])
        actual = fv.rotate(x, angle, center=(20, 11.5), shift=(3, -2)).numpy()
        error = abs(np.int16(actual) - cv2.warpAffine(image, matrix, (64, 48)))
        assert error.max() <= 1
        assert (error == 0).mean() >= 0.99
    assert_same(fv.rotate(x, 90, shift=(0, 63), width=48, height=64).numpy(), np.rot90(image))
    assert_same(fv.rotate(x, -180, center=(31.5, 23.5)).numpy(), np.rot90(image, 2))


def test_rotate_per_image(device, rng):
    images, angles = noise(rng, (3, 40, 52, 3)), np.float32([10, -77.25, 400])
    x, centers = to_device(images, device), rng.uniform(0, 40, (3, 2))
    expected = np.stack([fv.rotate(images[i], angles[i], center=centers[i]) for i in range(3)])
    assert_same(fv.rotate(x, angles, center=centers).numpy(), expected)
    call = fv.fuse(lambda x, angle, middle: fv.rotate(x, angle, center=(middle, 9)))
    for middle in (5.5, 20.0):
        expected = fv.rotate(images, angles, center=(middle, 9))
        assert_same(call(x, fv.asarray(angles, device), middle).numpy(), expected)


def test_remap_every_type(device, rng):
    smooth = np.float32(positions(turn(5, 3.5), 124, 30))
    kinds = itertools.cycle([smooth, smooth + noise(rng, smooth.shape, "float32")])
    for i, (dtype, channels, interpolation, _) in enumerate(forms(device)):
        if device != "cpu" and dtype != "uint8" and i % 3 != 0:
            continue
        image = noise(rng, (50, 320, channels), dtype)
        for border, maps in zip(BORDERS, kinds, strict=False):
            options = {"interpolation": interpolation, "border": border, "value": 3}
            actual = assert_as_on_cpu(device, functools.partial(fv.remap, **options), image, *maps)
            assert_defined(actual, image, *maps, **options)


def test_remap_with_one_map_or_one_per_camera(device, rng):
    images = noise(rng, (3, 40, 52, 3))
    maps = np.float32([positions(random_matrix(rng, 2), 36, 30) for _ in images])
    each = np.stack([fv.remap(images[i], *maps[i]) for i in range(3)])
    assert_same(run(fv.remap, device, images, maps[:, 0], maps[:, 1]), each)
    shared = np.stack([fv.remap(image, *maps[0]) for image in images])
    assert_same(run(fv.remap, device, images, *maps[0]), shared)
    pairs = fv.asarray(np.ascontiguousarray(np.moveaxis(maps[0], 0, -1)), device)
    assert_same(run(fv.remap, device, images, pairs[..., 0], pairs[..., 1]), shared)


def test_remap_of_rows_that_end_in_a_few_columns(gpu, rng):
    image = noise(rng, (300, 540, 3))
    for width in 513, 515, 517, 527, 529, 641:
        maps = np.float32(positions(turn(5, 3.5), width, 301))
        assert_as_on_cpu(gpu, fv.remap, image, *maps)


def test_lists(device, rng):
    sizes = [(40, 52), (131, 7), (9, 200), (77, 77)]
    images = [noise(rng, (*size, 3)) for size in sizes]
    x = to_device(images, device)
    matrices = np.array([random_matrix(rng, 3) for _ in images])

    def one_by_one(widths, height=None):
        return [warp(images[i], matrices[i], width=widths[i], height=height) for i in range(4)]

    assert_same(to_host(warp(x, matrices)), one_by_one([None] * 4))
    assert_same(to_host(warp(x, fv.asarray(matrices, device))), one_by_one([None] * 4))
    assert_same(to_host(warp(x, matrices, width=31, height=9)), np.stack(one_by_one([31] * 4, 9)))
    widths = [5, 300, 64, 1]
    assert_same(to_host(warp(x, matrices, width=widths, height=70)), one_by_one(widths, 70))
    assert_same(to_host(fv.rotate(x, 30)), [fv.rotate(image, 30) for image in images])

    maps = [positions(TILT, height, width) for height, width in sizes]
    each = [fv.remap(images[i], *maps[i]) for i in range(4)]
    assert_same(run(fv.remap, device, images, [m[0] for m in maps], [m[1] for m in maps]), each)
    shared = np.stack([fv.remap(image, *maps[0]) for image in images])
    assert_same(run(fv.remap, device, images, *maps[0]), shared)


@pytest.mark.parametrize("matrix", [turn(20), turn(20, 0.15)], ids=["near", "far"])
def test_views_and_out(device, rng, matrix):
    image = noise(rng, (90, 101, 3))
    expected = warp(image, matrix, border="reflect")
    planar = fv.asarray(np.ascontiguousarray(image.transpose(2, 0, 1)), device).permute(1, 2, 0)
    mirrored = fv.asarray(image[::-1, ::-1].copy(), device)[::-1, ::-1]
    for view in (unaligned(image, device), planar, mirrored):
        assert_same(warp(view, matrix, border="reflect").numpy(), expected)
    whole = fv.asarray(np.full((90, 104, 3), 99, np.uint8), device)
    warp(to_device(image, device), matrix, border="reflect", out=whole[:, 1:102])
    assert_same(whole.numpy(), np.pad(expected, [(0, 0), (1, 2), (0, 0)], constant_values=99))
    x = fv.asarray(image.copy(), device)
    assert_same(warp(x, matrix, border="reflect", out=x).numpy(), expected)


def test_long_thin_images(device, rng):
    for shape, shift in (((600000, 1), (0, 3)), ((1, 600000), (3, 0))):
        line = noise(rng, shape)
        moved = fv.rotate(to_device(line, device), 0, shift=shift, border="wrap").numpy()
        assert_same(moved, np.roll(line, 3))


def to_model(image):
    return fv.to_planar(fv.normalize(image, mean=(124, 116, 104), std=58, dtype="float16"))


FUSED = {
    "nv12": ((180, 160), lambda x: fv.convert_color(x, "nv12", "rgb", matrix="bt709")),
    "i420": ((180, 160), lambda x: fv.convert_color(x, "i420", "rgb", matrix="bt601")),
    "bgr": ((120, 160, 3), lambda x: fv.convert_color(x, "bgr", "rgb")),
}


@pytest.mark.parametrize("name", FUSED)
def test_steps_fold_in_on_both_sides(device, rng, name):
    shape, decode = FUSED[name]
    frame = noise(rng, shape)

    def prepare(x, matrix, border):
        moved = fv.warp_affine(decode(x), matrix, width=96, height=80, border=border, value=114)
        return to_model(moved)

    fused, x = fv.fuse(prepare), to_device(frame, device)
    for matrix, border in itertools.product([turn(10), turn(50, 0.1), turn(5, 3)], BORDERS):
        assert_same(fused(x, matrix, border).numpy(), prepare(frame, matrix, border))
    plan = fused.plan(x, turn(10), "constant")
    assert (plan.kernels, plan.scratch_bytes) == (1, 0)


def test_fused_with_tables_and_other_images(device, rng):
    def blend(x, table, other, map_x, map_y):
        moved = fv.remap(fv.lut(x, table), map_x + 0.25, map_y, interpolation="cubic")
        return fv.absdiff(moved, other)[3:, 2:], fv.lut(fv.rotate(x, 9), table)

    arguments = noise(rng, (60, 70)), noise(rng, 256), noise(rng, (30, 41))
    arguments = *arguments, *positions(TILT, 41, 30)
    assert_same(run(fv.fuse(blend), device, *arguments), blend(*arguments))


def test_nan_as_the_border(device, rng):
    depth = noise(rng, (20, 24), "float32")
    moved = fv.rotate(to_device(depth, device), 0, shift=(4, 0), value=np.nan).numpy()
    assert np.isnan(moved[:, :4]).all()
    assert_same(moved[:-1, 4:], depth[:-1, :-4])


GRAY = np.zeros((4, 4), np.uint8)
MAP = np.zeros((4, 4), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda **k: fv.warp_affine(GRAY, [[0.1, 0.2, 0], [0.3, 0.6, 0]], **k), "singular"),
        (lambda **k: fv.warp_perspective(GRAY, np.ones((3, 3)), inverse=True, **k), "singular"),
        (lambda **k: fv.warp_affine(GRAY, [[1, 0, np.nan], [0, 1, 0]], **k), "finite"),
        (lambda **k: fv.warp_affine(GRAY, [[1, 0, 1e39], [0, 1, 0]], **k), "finite in float32"),
        (lambda **k: fv.warp_affine(GRAY, np.eye(3), **k), r"shape \(2, 3\)"),
        (lambda **k: fv.warp_perspective(GRAY, [np.eye(3)] * 2, **k), "each of 1 images"),
        (lambda **k: fv.rotate(GRAY, np.inf, **k), "angle must be finite"),
        (lambda **k: fv.rotate(GRAY, 1, center=(1, 2, 3), **k), "center must have the shape"),
        (lambda **k: fv.rotate(GRAY, 1, width=0, **k), "width must be"),
        (lambda **k: fv.rotate(GRAY, 1, height=(4, 4), **k), "each image of a list"),
        (lambda **k: fv.rotate(GRAY, 1, interpolation="area", **k), "interpolation must be"),
        (lambda **k: fv.rotate(GRAY, 1, value=(1, 2), **k), "value must be one number"),
        (lambda **k: fv.rotate(MAP, 1, value=np.inf, **k), "infinite"),
        (lambda **k: fv.rotate(np.int32(GRAY), 1, **k), "type of x"),
        (lambda **k: fv.rotate(np.zeros((1, 2**21 + 1), np.uint8), 1, **k), "each side of x"),
        (lambda **k: fv.remap(GRAY, GRAY, MAP, **k), "type of map_x"),
        (lambda **k: fv.remap(GRAY, MAP, MAP[:3], **k), "one size"),
        (lambda **k: fv.remap(GRAY, MAP[0], MAP[0], **k), r"must be \(H, W\)"),
        (lambda **k: fv.remap(GRAY, *np.zeros((2, 4, 4, 2), np.float32), **k), "each of 1 images"),
    ],
)
def test_refusals(call, message):
    out = np.full((4, 4), 9, np.uint8)
    fv.warp_affine(GRAY, np.eye(3)[:2], out=out.copy())  # a cached plan must not skip the checks
    with pytest.raises(fv.InvalidArgument, match=message):
        call(out=out)
    assert (out == 9).all()
