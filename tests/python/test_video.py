import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import LUMA, split_nv12
from support import assert_same, noise, run, unaligned

CODINGS = [(matrix, range) for matrix in LUMA for range in ["limited", "full"]]


def decode(device, frame, source, target="rgb"):
    return run(fv.convert_color, device, frame, source, target, matrix="bt601")


def opencv(frame, source, target="rgb"):
    return cv2.cvtColor(frame, getattr(cv2, f"COLOR_YUV2{target}_{source}".upper()))


def random_frame(rng, source, height, width):
    return noise(
        rng, (height, width, 2) if source in ("yuyv", "uyvy") else (height * 3 // 2, width)
    )


def split_i420(frame):
    height = len(frame) * 2 // 3
    return frame[:height], *frame[height:].reshape(2, height // 2, -1)


@pytest.mark.parametrize("source", ["nv21", "i420", "yuyv", "uyvy"])
def test_decoding_matches_opencv(device, rng, source):
    for height, width in [(32, 128), (10, 70), (2, 2)][: 3 if device == "cpu" else 2]:
        frame = random_frame(rng, source, height, width)
        assert_same(decode(device, frame, source), opencv(frame, source))


@pytest.mark.parametrize("source", ["nv21", "i420", "yuyv", "uyvy"])
@pytest.mark.parametrize("target", ["bgra", "gray"])
def test_batches_and_pitched_views(rng, source, target):
    frames = [random_frame(rng, source, 6, 22) for _ in range(3)]
    expected = np.stack([np.atleast_3d(opencv(frame, source, target)) for frame in frames])
    batch = np.stack([np.atleast_3d(frame) for frame in frames])
    assert_same(decode("cpu", batch, source, target), expected)
    actual = decode("cpu", unaligned(frames[0], "cpu"), source, target)
    assert_same(np.atleast_3d(actual), expected[0])


@pytest.mark.parametrize(("source", "share"), [("yuyv", 0), ("uyvy", 0), ("i420", 1 / 3)])
def test_a_pitched_frame_is_not_copied(device, rng, source, share):
    frame = random_frame(rng, source, 32, 96)
    job = fv.fuse(lambda x: fv.convert_color(x, source, "rgb", matrix="bt601"))
    pitched = unaligned(frame, device)
    assert job.plan(pitched).scratch_bytes <= share * frame.size
    assert_same(job(pitched).numpy(), opencv(frame, source))


def test_a_list_of_i420_frames_copies_only_pitched_chroma(rng):
    frames = [random_frame(rng, "i420", *size) for size in [(32, 96), (64, 48)]]
    job = fv.fuse(lambda x: fv.convert_color(x, "i420", "rgb", matrix="bt601"))
    assert job.plan(frames).scratch_bytes == 0
    pitched = [unaligned(frame, "cpu") for frame in frames]
    assert job.plan(pitched).scratch_bytes <= sum(frame.size for frame in frames) / 3
    assert_same([rgb.numpy() for rgb in job(pitched)], [opencv(frame, "i420") for frame in frames])


@pytest.mark.parametrize("source", ["nv21", "uyvy"])
def test_lists(device, rng, source):
    frames = [random_frame(rng, source, *size) for size in [(6, 14), (32, 100), (2, 2)]]
    assert_same(decode(device, frames, source), [opencv(frame, source) for frame in frames])


def test_lists_of_three_planes(device, rng):
    frames = [random_frame(rng, "i420", *size) for size in [(6, 14), (32, 100)]]
    planes = fv.Planes(*map(list, zip(*map(split_i420, frames), strict=True)))
    assert_same(decode(device, planes, "i420"), [opencv(frame, "i420") for frame in frames])


@given(width=st.integers(1, 90), height=st.integers(1, 9), left=st.integers(0, 17))
def test_three_planes_of_any_size_and_pitch(device, width, height, left):
    frame = random_frame(
        np.random.default_rng(width), "i420", height + height % 2, width + width % 2
    )
    y, u, v = split_i420(frame)
    planes = fv.Planes(
        unaligned(y[:height, :width], device, left, 18),
        unaligned(u, device),
        unaligned(v, device, 2, 5),
    )
    assert_same(decode(device, planes, "i420"), opencv(frame, "i420")[:height, :width])


def test_yuv444_is_i420_with_repeated_chroma(device, rng):
    frame = random_frame(rng, "i420", 16, 64)
    y, *chroma = split_i420(frame)
    planes = [y, *(plane.repeat(2, 0).repeat(2, 1) for plane in chroma)]
    assert_same(decode(device, np.vstack(planes), "yuv444"), opencv(frame, "i420"))
    assert_same(decode(device, fv.Planes(*planes), "yuv444"), opencv(frame, "i420"))


@pytest.mark.parametrize(("matrix", "range"), CODINGS)
def test_p010_rounds_its_definition(device, rng, matrix, range):
    codes = rng.integers(0, 1024, (96, 256), np.uint16)
    y, uv = split_nv12(codes.astype(np.float64))
    chroma = uv.repeat(2, 0).repeat(2, 1) - 512
    y, chroma = (
        (np.maximum(y - 64, 0) / 876, chroma / 896)
        if range == "limited"
        else (y / 1023, chroma / 1023)
    )
    red, blue = LUMA[matrix]
    r, b = y + 2 * (1 - red) * chroma[..., 1], y + 2 * (1 - blue) * chroma[..., 0]
    expected = np.dstack([r, (y - red * r - blue * b) / (1 - red - blue), b]).clip(0, 1) * 65535
    actual = run(fv.convert_color, device, codes << 6, "p010", "rgb", matrix=matrix, range=range)
    assert actual.dtype == np.uint16
    # A few float32 roundings of numbers under 2^17.
    assert np.abs(actual - expected).max() < 0.5 + 2**-5


PLANE = np.zeros((6, 6), np.uint8)


@pytest.mark.parametrize(
    ("frame", "source", "advice"),
    [
        (fv.Planes(PLANE, PLANE), "i420", r"Planes\(y, u, v\)"),
        (fv.Planes(PLANE, PLANE, PLANE), "nv21", r"Planes\(y, uv\)"),
        (fv.Planes(PLANE, PLANE[:3, :3], PLANE), "i420", r"v plane.*\(3, 3, 1\)"),
        (PLANE[:5], "yuv444", r"H \* 3 rows"),
        (PLANE[:, :5], "i420", "odd sizes as Planes"),
        (np.zeros((2, 3, 2), np.uint8), "yuyv", "even width"),
        (PLANE, "p010", "uint16"),
    ],
)
def test_bad_frames_are_refused(frame, source, advice):
    with pytest.raises(fv.InvalidArgument, match=advice):
        fv.convert_color(frame, source, "rgb", matrix="bt709")


def encode(device, image, target, source="rgb"):
    return run(fv.convert_color, device, image, source, target, matrix="bt601")


def opencv_frame(rgb, target):
    if target in ("yuyv", "uyvy"):
        return cv2.cvtColor(rgb, getattr(cv2, f"COLOR_RGB2YUV_{target.upper()}"))
    if target == "yuv444":
        y, u, v = split_i420(opencv_frame(rgb.repeat(2, 0).repeat(2, 1), "i420"))
        return np.vstack([y[::2, ::2], u, v])
    frame = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    y, *chroma = split_i420(frame)
    pairs = np.dstack(chroma[::-1] if target == "nv21" else chroma)
    return frame if target == "i420" else np.vstack([y, pairs.reshape(len(y) // 2, -1)])


@pytest.mark.parametrize("target", ["nv12", "nv21", "i420", "yuv444", "yuyv", "uyvy"])
def test_encoding_matches_opencv(device, rng, target):
    sizes = [(6, 1102), (32, 128), (10, 70), (2, 2), *[(3, 37)] * (target == "yuv444")]
    for size in sizes if device == "cpu" else sizes[:1]:
        batch = noise(rng, (2, *size, 3))
        expected = np.stack([np.atleast_3d(opencv_frame(rgb, target)) for rgb in batch])
        assert_same(encode(device, batch, target), expected)


@pytest.mark.parametrize("target", ["i420", "yuyv"])
def test_encoding_of_every_colour(device, target):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    assert np.array_equal(encode(device, colours, target), opencv_frame(colours, target))


def test_encoding_of_lists_and_into_strided_memory(device, rng):
    images = [noise(rng, shape) for shape in [(6, 14, 4), (32, 100, 4), (2, 2, 4)]]
    expected = [opencv_frame(image[..., 2::-1].copy(), "i420") for image in images]
    assert_same(encode(device, images, "i420", "bgra"), expected)
    out = fv.empty(expected[1].shape, "uint8", device)[:, ::-1]
    fv.convert_color(fv.asarray(images[1], device), "bgra", "i420", matrix="bt601", out=out)
    assert_same(out.numpy(), expected[1])


@pytest.mark.parametrize(("matrix", "range"), CODINGS)
@pytest.mark.parametrize("target", ["nv12", "p010", "yuyv"])
def test_encoding_rounds_its_definition(device, rng, matrix, range, target):
    if target != "p010" and (matrix, range) == CODINGS[0]:
        matrix = "bt709"  # OpenCV's coefficients have only three decimals
    rgb = noise(rng, (32, 128, 3), "uint16" if target == "p010" else "uint8")
    white, step = np.iinfo(rgb.dtype).max, 4 if target == "p010" else 1
    rgb[0, :8] = white * np.eye(4, 3, dtype=rgb.dtype).repeat(2, 0)
    red, blue = LUMA[matrix]
    y = rgb / white @ [red, 1 - red - blue, blue]
    uv = (rgb[..., [2, 0]] / white - y[..., None]) / [2 - 2 * blue, 2 - 2 * red]
    top = 256 * step - 1
    y, uv = ((16 + 219 * y) * step, 224 * step * uv) if range == "limited" else (y * top, uv * top)
    uv = np.minimum(uv + 128 * step, top + 0.5)
    if target == "yuyv":
        expected = np.dstack([y, (uv[:, ::2] + uv[:, 1::2]).reshape(y.shape) / 2])
    else:
        expected = np.vstack([y, uv[::2, ::2].reshape(16, -1)])
    actual = run(fv.convert_color, device, rgb, "rgb", target, matrix=matrix, range=range)
    # Up to six coefficients, each within 2^-21, times at most 255.
    assert np.abs(actual / (64 if target == "p010" else 1) - expected).max() < 0.5 + 2**-10


def test_encoding_refuses_odd_sizes_and_a_missing_matrix():
    with pytest.raises(fv.InvalidArgument, match="even width and height, got 4x3"):
        fv.convert_color(np.zeros((3, 4, 3), np.uint8), "rgb", "nv12", matrix="bt709")
    with pytest.raises(fv.InvalidArgument, match="uyvy needs a matrix"):
        fv.convert_color(np.zeros((3, 4, 3), np.uint8), "rgb", "uyvy")
