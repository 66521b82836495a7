"""The CPU takes short rows several at a time, which must give what each gives by itself."""

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise

WIDTHS = [1, 2, 5, 21, 64, 86, 255, 256, 257, 342]
VIEWS = {
    "packed": lambda x, w: x[:, :w].copy(),
    "pitched": lambda x, w: x[:, 1 : w + 1],
    "mirrored": lambda x, w: x[:, w:0:-1],
    "turned round": lambda x, w: x[:, :w].copy()[::-1, ::-1],
    "upside down": lambda x, w: x[::-1, :w],
    "every other": lambda x, w: x[:, : 2 * w : 2],
    "every third": lambda x, w: x[:, : 3 * w : 3],
    "one row": lambda x, w: np.broadcast_to(x[:1, :w], (len(x), w, x.shape[2])),
    "one column": lambda x, w: np.broadcast_to(x[:, :1], (len(x), w, x.shape[2])),
}


def views(rng, name, channels, dtype="uint8", widths=WIDTHS):
    """Each has more rows than go together."""
    for width in widths:
        height = 2 * (3500 // width) + 4
        yield VIEWS[name](noise(rng, (height, 3 * width, channels), dtype), width)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (3, "uint8"), (4, "int16")])
def test_maps(rng, view, channels, dtype):
    numbers = np.arange(channels, dtype=np.float32)
    for x in views(rng, view, channels, dtype):
        other = noise(rng, x.shape, dtype)
        assert_same(fv.bitwise_xor(x, other), x ^ other)
        assert_same(fv.add(x, tuple(numbers.tolist()), dtype="float32"), x + numbers)
        assert_same(fv.transpose(~fv.asarray(x)), ~x.swapaxes(0, 1))


@pytest.mark.parametrize("view", ["pitched", "mirrored", "upside down", "every other"])
def test_results_in_views_and_in_place(rng, view):
    for width in WIDTHS:
        memory = noise(rng, (7000 // width, 3 * width, 3))
        wanted = memory.copy()
        VIEWS[view](wanted, width)[...] ^= 85
        x = VIEWS[view](memory, width)
        fv.bitwise_xor(x, 85, out=x)
        assert_same(memory, wanted)


@pytest.mark.parametrize("view", VIEWS)
def test_steps_around_patterns(rng, view):
    table = noise(rng, (256,))
    patterns = [
        fv.erode,
        fv.transpose,
        lambda x: fv.morphology(x, "tophat", 3),
        lambda x: fv.resize(x, width=x.shape[1] // 2 + 1, height=x.shape[0] - 1),
        lambda x: fv.letterbox(x, width=70, height=90)[0],
    ]
    for x in views(rng, view, 3, widths=[5, 64, 257]):
        for pattern in patterns:
            job = fv.fuse(lambda x, table, f=pattern: fv.to_planar(fv.lut(f(~x), table)))
            assert_same(job(x, table), table[pattern(~x)].transpose(2, 0, 1))


@pytest.mark.parametrize("view", VIEWS)
def test_statistics(rng, view):
    for x in views(rng, view, 3):
        assert np.array_equal(fv.sum(x), x.sum((0, 1)))
        assert np.array_equal(fv.fuse(lambda x: fv.sum(~x))(x), (~x).sum((0, 1)))
        assert np.array_equal(fv.min_max(x), [x.min((0, 1)), x.max((0, 1))])
        counts = [np.bincount(x[..., c].ravel(), minlength=256) for c in range(3)]
        assert np.array_equal(fv.histogram(x, 256, (0, 256)), counts)


@pytest.mark.parametrize("view", ["packed", "pitched", "mirrored"])
def test_video_frames(rng, view):
    for x in views(rng, view, 3, widths=[2, 6, 64, 86, 256, 258]):
        frame = cv2.cvtColor(x.copy(), cv2.COLOR_RGB2YUV_I420)
        assert_same(fv.convert_color(x, "rgb", "i420", matrix="bt601"), frame)
        packed = cv2.cvtColor(x.copy(), cv2.COLOR_RGB2YUV_YUY2)
        assert_same(fv.convert_color(x, "rgb", "yuyv", matrix="bt601"), packed)
        rgb = cv2.cvtColor(packed, cv2.COLOR_YUV2RGB_YUY2)
        assert_same(fv.convert_color(packed, "yuyv", "rgb", matrix="bt601"), rgb)
        rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)
        pitched = np.pad(frame, ((0, 0), (0, 3)))[:, :-3]
        for given in frame, pitched:
            assert_same(fv.convert_color(given, "nv12", "rgb", matrix="bt601"), rgb)
            for top, left in (1, 0), (0, 1), (3, 2):
                part = np.s_[top:, left:]
                job = fv.fuse(
                    lambda x, part=part: fv.convert_color(x, "nv12", "rgb", matrix="bt601")[part]
                )
                assert_same(job(given), rgb[part])
