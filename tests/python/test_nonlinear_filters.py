import cv2
import foveal as fv
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import BORDERS, assert_close, assert_same, noise, padded, run, unaligned

SIZES = [(1, 1), (3, 5), (37, 1), (2, 71), (110, 301)]


def median(x, size):
    """Of the middle of a padded image."""
    if x.dtype == np.uint8:
        return cv2.merge([cv2.medianBlur(plane, size) for plane in cv2.split(x)])
    return cv2.medianBlur(x, size)


@pytest.mark.parametrize(
    ("size", "dtype", "channels"),
    [
        (3, "uint8", 1),
        (3, "int16", 3),
        (3, "float32", 2),
        (5, "uint8", 3),
        (5, "uint16", 1),
        (5, "float32", 1),
        (7, "uint8", 1),
        (9, "uint8", 2),
        (15, "uint8", 3),
        (17, "uint8", 4),
        (21, "uint8", 3),
        (61, "uint8", 1),
    ],
)
def test_median(device, rng, size, dtype, channels):
    for shape in SIZES:
        x = noise(rng, (*shape, channels), dtype)
        x[len(x) // 2 :] //= 3
        for border in BORDERS:
            result = fv.median_blur(unaligned(x, device), size, border=border, value=7).numpy()
            assert_same(result, padded(lambda big: median(big, size), x, size // 2, border, 7))


@pytest.mark.parametrize("size", [3, 5])
def test_median_networks_on_zeros_and_ones(device, rng, size):
    """A network that is right for these is right for all values."""
    x = rng.integers(0, 2, (1500, 2048), np.uint8)
    assert_same(run(fv.median_blur, device, x, size), cv2.medianBlur(x, size))


@pytest.mark.parametrize(
    ("size", "dtype"), [(5, "int16"), (5, "float32"), *((n, "uint8") for n in range(5, 23, 2))]
)
def test_every_median_network_of_the_cpu(rng, size, dtype):
    """Each size has its own. Long rows are read where they lie, and eight are made at a time."""
    for channels, shape in enumerate([(43, 2500), (9, 1), (17, 900), (1, 1)], 1):
        x = noise(rng, (*shape, channels), dtype)
        for border in BORDERS:
            result = fv.median_blur(x, size, border=border, value=7)
            assert_same(result, padded(lambda big: median(big, size), x, size // 2, border, 7))


def test_the_largest_median_counts_without_wrapping(device, rng):
    x = np.full((20, 33, 1), 200, np.uint8)
    x[:, :9] = noise(rng, (20, 9, 1))
    windows = sliding_window_view(np.pad(x[..., 0], 127, "edge"), (255, 255))
    expected = np.median(windows, (2, 3)).astype(np.uint8)[..., None]
    assert_same(fv.median_blur(unaligned(x, device), 255).numpy(), expected)


def test_median_of_photos(photos):
    for photo in photos[:3]:
        for size in (1, 3, 5, 9):
            assert_same(fv.median_blur(photo, size), cv2.medianBlur(photo, size))


def bilateral(big, radius, sigma_color, sigma_space):
    """The definition, in float64, for the types and channels that OpenCV lacks too."""
    x = big.astype(float)
    sums, total = 0, 0
    for dy, dx in np.argwhere(np.ones((2 * radius + 1,) * 2)) - radius:
        if dx * dx + dy * dy <= radius * radius:
            tap = np.roll(x, (dy, dx), (0, 1))
            distance = abs(tap - x).sum(2, keepdims=True) / sigma_color
            weight = np.exp(-(distance**2 + (dx * dx + dy * dy) / sigma_space**2) / 2)
            sums, total = sums + weight * tap, total + weight
    return (sums / total if big.dtype.kind == "f" else np.rint(sums / total)).astype(big.dtype)


@pytest.mark.parametrize(
    ("d", "dtype", "channels", "sigma_color"),
    [(5, "uint8", 1, 40), (9, "uint8", 3, 150), (4, "int16", 2, 9000), (37, "float32", 4, 300)],
)
def test_bilateral(device, rng, d, dtype, channels, sigma_color):
    for shape in [(1, 1), (3, 5), (45, 271 if d < 20 else 71)]:
        x = noise(rng, (*shape, channels), dtype)
        for border in BORDERS if d < 20 else ["reflect101"]:
            options = {"border": border, "value": 7}
            result = fv.bilateral_filter(unaligned(x, device), d, sigma_color, 6, **options).numpy()
            expected = padded(
                lambda big: bilateral(big, d // 2, sigma_color, 6), x, d // 2, **options
            )
            assert_close(result, expected, 1, 1e-5)
            assert_same(result, fv.bilateral_filter(x, d, sigma_color, 6, **options))


def test_bilateral_of_photos(photos):
    for x in (photos[1], photos[1][..., 1].copy()):
        for arguments in [(5, 30, 2), (9, 75, 75), (0, 12, 3), (1, 20, 5)]:
            assert_close(fv.bilateral_filter(x, *arguments), cv2.bilateralFilter(x, *arguments), 1)


METHODS = {"mean": cv2.ADAPTIVE_THRESH_MEAN_C, "gaussian": cv2.ADAPTIVE_THRESH_GAUSSIAN_C}
MODES = {"binary": cv2.THRESH_BINARY, "binary_inv": cv2.THRESH_BINARY_INV}


@pytest.mark.parametrize(
    ("method", "size"), [("mean", 11), ("mean", 101), ("gaussian", 5), ("gaussian", 11)]
)
def test_adaptive_threshold(device, rng, method, size):
    for shape in [(3, 5), (110, 301)]:
        x = noise(rng, shape)
        for mode, c, top in [("binary", 2, 255), ("binary", -3.5, 99.5), ("binary_inv", 7.5, 300)]:
            result = fv.adaptive_threshold(unaligned(x, device), top, method, mode, size, c).numpy()
            assert_same(
                result, cv2.adaptiveThreshold(x, top, METHODS[method], MODES[mode], size, c)
            )


@pytest.mark.parametrize("method", METHODS)
def test_adaptive_threshold_of_photos(photos, method):
    for photo in photos:
        x = photo[..., 1].copy()
        for size in (3, 7, 11, 31, 75):
            expected = cv2.adaptiveThreshold(x, 255, METHODS[method], cv2.THRESH_BINARY, size, 2)
            differs = fv.adaptive_threshold(x, 255, method, block_size=size, c=2) != expected
            # A Gaussian mean is a float sum, which may round either way at a half.
            mean = cv2.GaussianBlur(
                x.astype(float), (size, size), 0, borderType=cv2.BORDER_REPLICATE
            )
            assert not (differs & ((method == "mean") | (abs(mean % 1 - 0.5) > 1e-4))).any()


def test_adaptive_threshold_of_other_types(rng):
    for dtype in ("int16", "float32"):
        x = noise(rng, (20, 30, 3), dtype)
        above = x - fv.box_blur(x, 5, border="replicate").astype(float) > -4
        assert_same(fv.adaptive_threshold(x, 9, block_size=5, c=4), (9 * above).astype(dtype))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: fv.median_blur(x, 4), "median_blur: size must be odd"),
        (lambda x: fv.median_blur(x, 257), "from 1 to 255 for uint8"),
        (lambda x: fv.median_blur(x.astype("uint16"), 7), "from 1 to 5 for uint16"),
        (lambda x: fv.bilateral_filter(x, 5, 0, 1), "sigma_color must be positive"),
        (lambda x: fv.bilateral_filter(x, 0, 1, 1e9), "up to 255 pixels wide"),
        (lambda x: fv.adaptive_threshold(x, 255, block_size=4), "block_size must be odd"),
        (lambda x: fv.adaptive_threshold(x, 255, mode="trunc"), "mode must be one of"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        call(np.zeros((4, 4), np.uint8))
