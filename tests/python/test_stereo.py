import cv2
import foveal as fv
import numpy as np
import pytest
from scenes import real_image, texture
from support import assert_same, noise, run, unaligned


def opencv(left, right, disparities=64, block_size=21, pre_filter="xsobel", **options):
    matcher = cv2.StereoBM_create(disparities, block_size)
    matcher.setPreFilterType(int(pre_filter == "xsobel"))
    for name, value in options.items():
        getattr(matcher, "set" + name.title().replace("_", ""))(value)
    # OpenCV writes nothing if no block fits. With a positive min_disparity, it writes past the end
    # of the last row that it matches.
    none = (options.get("min_disparity", 0) - 1) * 16
    found = matcher.compute(left, right, np.full(left.shape, none, np.int16))
    found[-(block_size // 2) :] = none
    return found


def check(device, left, right, **options):
    found = run(fv.stereo_bm, device, left, right, **options)
    assert_same(found, opencv(left, right, **options))
    return found


def pair(rng, height, width, shift=7):
    scene = texture(rng, (height, width + abs(shift)))
    scene[: height // 3, width // 2 :] = 90
    views = scene[:, :width], scene[:, abs(shift) :]
    left, right = views if shift > 0 else views[::-1]
    return left.copy(), cv2.add(right, noise(rng, right.shape) // 8)


@pytest.mark.parametrize("pre_filter", ["xsobel", "normalized_response"])
def test_the_motorcycle(data, device, pre_filter):
    left, right = (real_image(data(f"stereo/motorcycle_{side}.png")) for side in ("left", "right"))
    truth = np.load(data("stereo/motorcycle_disp.npz"))["arr_0"]
    found = check(device, left, right, block_size=15, pre_filter=pre_filter)
    known = (found >= 0) & np.isfinite(truth)
    errors = np.abs(found / 16 - truth)[known]
    print(
        f"{known.mean():.1%} of pixels, median {np.median(errors):.3f}, {(errors > 2).mean():.1%}"
    )
    assert known.mean() > 0.6 and np.median(errors) < 0.25


def test_random_options(rng, device):
    for _ in range(60 if device == "cpu" else 25):
        block = int(rng.integers(2, 16)) * 2 + 1
        options = {
            "disparities": 16 * int(rng.integers(1, 10)),
            "block_size": block,
            "min_disparity": int(rng.choice([0, 0, 3, -5, -40, -200])),
            "pre_filter": str(rng.choice(["xsobel", "normalized_response"])),
            "pre_filter_size": int(rng.integers(2, 8)) * 2 + 1,
            "pre_filter_cap": int(rng.integers(1, 64)),
            "texture_threshold": int(rng.choice([0, 10, 2000])),
            "uniqueness_ratio": int(rng.choice([0, 5, 15, 100])),
        }
        size = rng.integers(block + 1, 90), rng.integers(max(block, 16), 350) * 2 + 1
        check(device, *pair(rng, *size, -3 if options["min_disparity"] < 0 else 7), **options)


@pytest.mark.parametrize(("disparities", "block"), [(512, 19), (256, 43), (32, 255), (16, 5)])
def test_the_limits(rng, device, disparities, block):
    left, right = pair(rng, block + 12, 801)
    found = check(device, left, right, disparities=disparities, block_size=block, pre_filter_cap=63)
    assert (abs(found - 7 * 16) < 8).any()


def test_flat_and_narrow_images_have_no_disparity(rng, device):
    flat = np.full((40, 121), 9, np.uint8)
    assert (check(device, flat, flat) == -16).all()
    assert (check(device, *pair(rng, 30, 51)) == -16).all()


def test_batches_lists_and_views(rng, device):
    options = {"disparities": 32, "block_size": 9}
    pairs = [pair(rng, 41, 121) for _ in range(2)]
    left, right = (np.stack(side)[..., None] for side in zip(*pairs, strict=True))
    wanted = [opencv(*one, **options) for one in pairs]
    assert_same(run(fv.stereo_bm, device, left, right, **options), np.stack(wanted)[..., None])
    out = unaligned(np.zeros((41, 121), np.int16), device)
    fv.stereo_bm(*(unaligned(side, device) for side in pairs[0]), **options, out=out)
    assert_same(out.numpy(), wanted[0])
    pairs.append(pair(rng, 20, 400))
    left, right = (list(side) for side in zip(*pairs, strict=True))
    wanted.append(opencv(*pairs[2], **options))
    assert_same(run(fv.stereo_bm, device, left, right, **options), wanted)


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ((50, 91), {}, "same shape"),
        ((50, 90, 3), {}, "convert it to gray"),
        ((50, 90), {"disparities": 24}, "multiple of 16"),
        ((50, 90), {"block_size": 8}, "must be odd"),
        ((50, 90), {"block_size": 51}, "less than each side"),
        ((50, 90), {"block_size": 45, "disparities": 256}, "at most 43 for 256"),
    ],
)
def test_refusals(right, options, message):
    with pytest.raises(fv.InvalidArgument, match=f"stereo_bm: .*{message}"):
        fv.stereo_bm(np.zeros((50, 90), np.uint8), np.zeros(right, np.uint8), **options)
