import cv2
import foveal as fv
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scenes import gray, sizes, texture
from support import assert_same, noise, run, unaligned

METHODS = ["sqdiff", "sqdiff_normed", "ccorr", "ccorr_normed", "ccoeff", "ccoeff_normed"]


def definition(x, model, method):
    """In float64, which OpenCV's products are not."""
    x, model = (np.atleast_3d(one).astype(np.float64) for one in (x, model))
    windows = sliding_window_view(x, model.shape)[:, :, 0]
    if "ccoeff" in method:
        windows = windows - windows.mean((2, 3), keepdims=True)
        model = model - model.mean((0, 1))
    terms = (windows - model) ** 2 if "sqdiff" in method else windows * model
    norms = np.sqrt((windows**2).sum((2, 3, 4)) * (model**2).sum())
    return (
        np.minimum(terms.sum((2, 3, 4)) / norms, 1) if "normed" in method else terms.sum((2, 3, 4))
    )


def scale(x, model, method):
    return 1 if "normed" in method else float(np.abs(x).max()) ** 2 * model.size


@pytest.mark.parametrize("method", METHODS)
def test_photos(photos, device, method):
    x = gray(photos[1])[:, :448]
    model = x[90:137, 150:203].copy()
    found = run(fv.match_template, device, x, model, method)
    wanted = cv2.matchTemplate(x, model, METHODS.index(method))
    np.testing.assert_allclose(
        found, wanted, 0, 1e-4 if "normed" in method else 1e-5 * wanted.max()
    )
    assert_same(found, fv.match_template(x, model, method))
    if "sqdiff" in method or "normed" in method:
        assert found[90, 150] == (0 if "sqdiff" in method else 1)


def check_sizes(rng, device, method, dtype, channels, count):
    for height, width in [(2, 3), (35, 67), *sizes(rng, count, 2, (40, 40))]:
        rows, columns = sizes(rng, 1, 2, (40, 150))[0]
        x = noise(rng, (height + rows - 1, (width + columns - 1) | 1, channels), dtype)
        model = noise(rng, (height, width, channels), dtype)
        found = run(fv.match_template, device, x, model, method)
        wanted = definition(x, model, method)
        found = found.reshape(wanted.shape)
        if dtype == "uint8" and method in ("sqdiff", "ccorr"):
            assert_same(found, wanted.astype(np.float32))
        np.testing.assert_allclose(found, wanted, 0, 1e-6 * scale(x, model, method))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("method", METHODS)
def test_every_option_on_the_cpu(rng, method, dtype):
    for channels in range(1, 5):
        check_sizes(rng, "cpu", method, dtype, channels, 1)


@pytest.mark.parametrize(
    ("method", "dtype", "channels"),
    [
        ("sqdiff", "uint8", 3),
        ("ccorr", "uint8", 1),
        ("ccorr", "float32", 1),
        ("ccoeff", "float32", 4),
    ],
)
def test_sizes_against_the_definition(rng, device, method, dtype, channels):
    check_sizes(rng, device, method, dtype, channels, 10)


def test_sums_past_32_bits(rng, device):
    x = 255 - noise(rng, (304, 304)) // 64
    model = x[1:301, 2:302].copy()
    found = run(fv.match_template, device, x, model, "sqdiff")
    assert_same(found, definition(x, model, "sqdiff").astype(np.float32))


@pytest.mark.parametrize("method", METHODS)
def test_flat_images_and_templates(rng, device, method):
    textured = texture(rng, (20, 32))
    for level in (0, 200):
        flat = np.full((20, 32), level, np.uint8)
        for x, model in [(flat, textured[:8, :8].copy()), (textured, flat[:8, :8].copy())]:
            wanted = cv2.matchTemplate(x, model, METHODS.index(method))
            found = run(fv.match_template, device, x, model, method)
            np.testing.assert_allclose(found, wanted, 0, 1e-5 * scale(x + 1, model, method))


def test_batches_lists_and_views(rng, device):
    batch, models = noise(rng, (3, 40, 160, 1)), noise(rng, (3, 5, 9, 1))

    def wanted(x, model):
        return definition(x, model, "sqdiff").astype(np.float32)

    found = run(fv.match_template, device, batch, models, "sqdiff")
    assert_same(found[..., 0], np.stack(list(map(wanted, batch, models))))
    found = run(fv.match_template, device, batch, models[0], "sqdiff")
    assert_same(found[..., 0], np.stack([wanted(x, models[0]) for x in batch]))
    images = [noise(rng, size) for size in [(5, 9), (70, 200), (40, 11)]]
    found = run(fv.match_template, device, images, models[0], "sqdiff")
    assert_same(found, [wanted(x, models[0]) for x in images])
    x = unaligned(images[1], device)
    out = unaligned(np.zeros((61, 181), np.float32), device)
    fv.match_template(x, x[3:13, 5:25], "ccorr", out=out)
    assert_same(
        out.numpy(), definition(images[1], images[1][3:13, 5:25], "ccorr").astype(np.float32)
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (np.zeros((9, 31), np.uint8), "must fit in x"),
        (np.zeros((0, 3), np.uint8), "each side of template"),
        (np.zeros((3, 3), np.float32), "type of template"),
        (np.zeros((3, 3, 3), np.uint8), "channels of x"),
        (np.zeros((2, 3, 3, 1), np.uint8), "one for each image"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(fv.InvalidArgument, match=f"match_template: .*{message}"):
        fv.match_template(np.zeros((20, 30), np.uint8), model, "ccorr")
