import multiprocessing
import struct
import threading

import cv2
import foveal as fv
import numpy as np
import pytest
from image_files import bmp, npy, saved, shown, tiff
from PIL import Image
from support import assert_same, noise

RNG = np.random.default_rng(5)
RGBA = noise(RNG, (21, 37, 4))
RGB, GRAY, GRAY_ALPHA = RGBA[..., :3].copy(), RGBA[..., 0].copy(), RGBA[..., :2].copy()
DEEP = noise(RNG, (21, 37, 4), "uint16")
PALETTE = Image.fromarray(RGB).quantize(200)
BILEVEL = Image.fromarray(GRAY > 127)
CMYK = Image.frombytes("CMYK", (37, 21), RGBA.tobytes())
COLORS = RNG.bytes(1024)
TYPES = "uint8 int8 uint16 int16 int32 int64 uint64 float16 float32 float64".split()  # noqa: SIM905


def read(source, **how):
    return fv.read_image(source, **how).numpy()


def as_text(array):
    return "\n".join(" ".join(map(str, row.flat)) for row in array).encode() + b"\n"


def exif(orientation):
    block = Image.Exif()
    block[0x112] = orientation
    return block


FILES = {
    "jpeg": saved(RGB, "JPEG"),
    "jpeg gray": saved(GRAY, "JPEG"),
    "jpeg 422": saved(RGB, "JPEG", subsampling=1, optimize=True),
    "jpeg progressive": saved(RGB, "JPEG", progressive=True, subsampling=0),
    "jpeg restarts": saved(RGB, "JPEG", restart_marker_blocks=2),
    "jpeg rgb": saved(RGB, "JPEG", keep_rgb=True),
    "jpeg cmyk": saved(CMYK, "JPEG"),
    "png": saved(RGBA, "PNG"),
    "png gray alpha": saved(GRAY_ALPHA, "PNG"),
    "png bilevel": saved(BILEVEL, "PNG"),
    "png palette": saved(PALETTE, "PNG", transparency=COLORS[:200]),
    "png 16": saved(DEEP[..., 0].copy(), "PNG"),
    "png animated": saved(RGB, "PNG", save_all=True, append_images=[Image.fromarray(~RGB)]),
    "tiff": saved(RGB, "TIFF"),
    "tiff big": saved(RGB, "TIFF", big_tiff=True),
    "tiff lzw": saved(RGBA, "TIFF", compression="tiff_lzw", tiffinfo={317: 2}),
    "tiff deflate": saved(GRAY_ALPHA, "TIFF", compression="tiff_adobe_deflate", strip_size=300),
    "tiff packbits": saved(GRAY, "TIFF", compression="packbits"),
    "tiff jpeg": saved(RGB, "TIFF", compression="jpeg"),
    "tiff ycbcr": saved(Image.fromarray(RGB).convert("YCbCr"), "TIFF", compression="jpeg"),
    "tiff fax": saved(BILEVEL, "TIFF", compression="group4"),
    "tiff palette": saved(PALETTE, "TIFF"),
    "tiff pages": saved(RGB, "TIFF", save_all=True, append_images=[Image.fromarray(~RGB)]),
    "tiff 16": saved(DEEP[..., 0].copy(), "TIFF"),
    "tiff float": saved(noise(RNG, (5, 7), "float32"), "TIFF"),
    "tiff tiles": tiff(RGB, ">", tile=16),
    "tiff white is zero": tiff(GRAY, tags={262: [0]}),
    "tiff multiplied": tiff(np.minimum(RGBA, RGBA[..., 3:]), tags={338: [1]}),
    "webp": saved(RGB, "WEBP"),
    "webp alpha": saved(RGBA, "WEBP"),
    "webp lossless": saved(RGBA, "WEBP", lossless=True),
    "webp animated": saved(RGB, "WEBP", save_all=True, append_images=[Image.fromarray(~RGB)]),
    "bmp": saved(RGB, "BMP"),
    "bmp gray": saved(GRAY, "BMP"),
    "bmp bilevel": saved(BILEVEL, "BMP"),
    "bmp palette": saved(PALETTE, "BMP"),
    "bmp unused byte": saved(RGBA, "BMP"),
    "bmp top down": bmp(3, -2, 24, RNG.bytes(24), header=124),
    "bmp 4": bmp(5, 3, 4, RNG.bytes(12), palette=COLORS[:64]),
    "bmp os2": bmp(7, 9, 8, RNG.bytes(72), palette=COLORS[:768], header=12),
    "bmp 555": bmp(9, 9, 16, RNG.bytes(180)),
    "bmp 565": bmp(9, 9, 16, RNG.bytes(180), 3, (0xF800, 0x7E0, 0x1F)),
    "bmp alpha": bmp(3, 2, 32, RNG.bytes(24), 3, (255 << 16, 255 << 8, 255, 255 << 24), header=108),
    "bmp abgr": bmp(3, 2, 32, RNG.bytes(24), 3, (255 << 24, 255 << 16, 255 << 8, 255), header=56),
    "bmp runs": bmp(5, 2, 8, b"\2\7\0\3\1\2\3\0\0\0\5\4\0\1", 1, palette=COLORS),
    "bmp runs 4": bmp(7, 2, 4, b"\3\x12\0\4\x34\x56\0\0\7\xab\0\1", 2, palette=COLORS[:64]),
    "pbm": saved(BILEVEL, "PPM"),
    "pgm": saved(GRAY, "PPM"),
    "ppm": saved(RGB, "PPM"),
    "pgm of 100": b"P5 101 1 100\n" + bytes(range(101)),
    "pbm text": b"P1\n# a comment\n3 2\n101\n0 1 0\n",
    "pgm text": b"P2\r\n37\t21 # size\r\n255\r\n" + as_text(GRAY),
    "ppm text": b"P3 37 21 15\n" + as_text(RGB // 16),
}


@pytest.mark.parametrize("name", FILES)
def test_pillows_pixels(tmp_path, name):
    (tmp_path / "image").write_bytes(FILES[name])
    for source in FILES[name], tmp_path / "image":
        assert_same(read(source), shown(FILES[name]))


def test_real_files(data):
    paths = [path for path in data("formats").rglob("*") if path.is_file()]
    assert len(paths) >= 47
    for path, image in zip(paths, fv.read_image(paths), strict=True):
        image, content = image.numpy(), path.read_bytes()
        if image.dtype == "uint16" and image.ndim == 3:
            # Pillow keeps only the high bytes of these, and has no deep gray with alpha.
            image = image[..., [0, 0, 0, 1]] if image.shape[2] == 2 else image
            deep = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
            assert_same(image[..., [2, 1, 0, 3][: image.shape[2]]], deep)
            image = (image >> 8).astype("uint8")
        expected = shown(content).copy()
        if path.name == "tbbn0g04.png":
            # Its white is transparent, but Pillow compares the 4-bit key with 8-bit pixels.
            expected[expected[..., 0] == 255, 1] = 0
        np.testing.assert_array_equal(image, expected, path.name, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_tiff_layouts(rng, dtype):
    for channels, how in enumerate(
        [{"rows": 4}, {"planar": True, "rows": 5}, {"tile": 16, "planar": True}, {"tile": 32}], 1
    ):
        image = noise(rng, (21, 37, channels), dtype).squeeze()
        for order in "<>":
            assert_same(read(tiff(image, order, **how)), image)


def test_tiff_inks_are_within_a_level_of_pillow():
    content = saved(CMYK, "TIFF")
    np.testing.assert_allclose(read(content).astype(int), shown(content), 0, 1)


def test_deep_pnm():
    image = DEEP[..., :3]
    assert_same(read(b"P6 37 21 65535\n" + image.astype(">u2").tobytes()), image)
    assert_same(read(b"P2 3 1 1023\n0 511 1023"), np.uint16([[0, 32735, 65535]]))


def test_bmp_runs_may_jump():
    gray = bytes(level for level in range(256) for _ in range(4))
    content = bmp(3, 3, 8, b"\1\7\0\2\1\1\4\x09\0\1", 1, palette=gray)
    assert_same(read(content), np.uint8([[0, 0, 0], [0, 0, 9], [7, 0, 0]]))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(orientation):
    upright = shown(saved(RGB, "PNG", exif=exif(orientation)))
    assert_same(read(tiff(RGB, tags={274: [orientation]})), upright)
    turned = saved(PALETTE, "PNG", exif=exif(orientation))
    assert_same(read(saved(PALETTE, "TIFF", tiffinfo={274: orientation})), shown(turned))
    for format in "JPEG", "PNG", "WEBP":
        for image in RGB, GRAY:
            content = saved(image, format, exif=exif(orientation))
            assert_same(read(content), shown(content))


def test_modes():
    for image in GRAY, GRAY_ALPHA, RGB, RGBA:
        content = saved(image, "PNG")
        rgb = shown(content, "RGB")
        assert_same(read(content, mode="rgb"), rgb)
        assert_same(read(content, mode="gray"), cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    every = np.arange(65536, dtype="uint16").reshape(256, 256)
    assert_same(read(tiff(every), mode="gray"), np.rint(every / 257).astype("uint8"))
    with pytest.raises(fv.FileError, match=r"holds float32 \(5, 7\); read it unchanged"):
        read(FILES["tiff float"], mode="rgb")


def test_npy(tmp_path, rng):
    arrays = [noise(rng, (2, 3, 4, 5), dtype) for dtype in TYPES]
    for array in *arrays, GRAY > 9, GRAY[..., None], np.array(1.5), np.zeros((0, 3)):
        fv.write_image(tmp_path / "a.npy", array)
        assert_same(np.load(tmp_path / "a.npy"), array)
        swapped = array.astype(array.dtype.newbyteorder(">"), order="F")
        for content in npy(array), npy(swapped), npy(array, version=(2, 0)):
            assert_same(read(content), array)


@pytest.mark.parametrize(
    ("extension", "images"),
    [
        ("png", [GRAY, GRAY_ALPHA, RGB, RGBA, DEEP[..., 0]]),
        ("TIFF", [GRAY, GRAY_ALPHA, RGB, RGBA, DEEP[..., 0], noise(RNG, (700, 99), "float32")]),
        ("webp", [RGB, RGBA]),
        ("bmp", [GRAY, RGB, RGBA]),
        ("pnm", [GRAY, RGB]),
        ("pgm", [GRAY]),
        ("pbm", [(GRAY >> 7) * 255]),
    ],
)
def test_pillow_reads_what_is_written(tmp_path, extension, images):
    path = tmp_path / f"image.{extension}"
    for image in images:
        for view in image, image[::-1, 1::2], image[:1, :1]:
            fv.write_image(path, view)
            assert_same(shown(path.read_bytes()), view)
            assert_same(read(path), view)
    assert list(tmp_path.iterdir()) == [path]


def test_what_pillow_has_no_mode_for(tmp_path, rng):
    cases = [("tif", noise(rng, (9, 5, 3), dtype)) for dtype in TYPES]
    for extension, image in *cases, ("png", DEEP[..., :3]), ("ppm", DEEP[..., :3]):
        path = tmp_path / f"image.{extension}"
        fv.write_image(path, image)
        assert_same(read(path), image)
        if image.dtype in ("uint16", "int16", "float32", "float64"):
            assert_same(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1], image)


def test_masks_and_gray_webp(tmp_path):
    fv.write_image(tmp_path / "mask.png", GRAY > 127)
    assert_same(read(tmp_path / "mask.png"), (GRAY >> 7) * 255)
    fv.write_image(tmp_path / "gray.webp", GRAY_ALPHA)
    assert_same(read(tmp_path / "gray.webp"), GRAY_ALPHA[..., [0, 0, 0, 1]])


def test_quality(tmp_path):
    for image in RGB, GRAY:
        for quality in None, 75, 1:
            fv.write_image(tmp_path / "a.jpg", image, quality=quality)
            expected = saved(image, "JPEG", quality=quality or 95)
            assert_same(read(tmp_path / "a.jpg"), shown(expected))
    smooth = cv2.resize(RGB[:3, :3], (64, 48))
    errors = []
    for quality in 10, 95:
        fv.write_image(tmp_path / "a.webp", smooth, quality=quality)
        errors.append(abs(read(tmp_path / "a.webp").astype(int) - smooth).mean())
    assert errors[0] > errors[1] > 0


def test_devices(tmp_path, device):
    fv.write_image(tmp_path / "a.png", fv.asarray(RGB, device))
    for sources in [tmp_path / "a.png", FILES["jpeg"]], [tmp_path / "a.png", FILES["pgm"]]:
        images = fv.read_image(sources, device=device)
        assert [image.device for image in images] == [fv.Device(device)] * 2
        assert_same([image.numpy() for image in images], [RGB, read(sources[1])])


def test_kinds_of_source(tmp_path):
    path, content = tmp_path / "né\udcff.jpg", FILES["ppm"]
    path.write_bytes(content)
    sources = path, str(path), np.str_(path), bytearray(content), memoryview(content)
    assert_same([image.numpy() for image in fv.read_image(sources)], [RGB] * 5)
    assert fv.read_image([]) == []
    for source in None, 5, [[path]]:
        with pytest.raises(TypeError, match="source must be a path, bytes or a list"):
            fv.read_image(source)
    with pytest.raises(fv.InvalidArgument, match="unchanged, rgb or gray, got 'bgr'"):
        fv.read_image(path, mode="bgr")


def test_the_longest_name(tmp_path):
    path = tmp_path / ("é" * 125 + "a.png")
    fv.write_image(path, RGB)
    assert_same(read(path), RGB)


def test_a_list_names_its_first_bad_file(tmp_path):
    with pytest.raises(fv.FileError, match=r"first\.png: No such file"):
        fv.read_image([FILES["png"]] * 99 + [tmp_path / "first.png"] + [b"text"] * 100)
    with pytest.raises(fv.FileError, match="item 1: it is empty"):
        fv.read_image([FILES["png"], b""])


def read_all():
    images = fv.read_image([FILES["ppm"], FILES["png"]] * 20, mode="rgb")
    assert_same([image.numpy() for image in images], [RGB] * 40)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_read_can_read():
    stop = threading.Event()

    def keep_reading():
        while not stop.is_set():
            read_all()

    reader = threading.Thread(target=keep_reading)
    reader.start()
    try:
        for _ in range(5):
            child = multiprocessing.get_context("fork").Process(target=read_all, daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
    finally:
        stop.set()
        reader.join()


@pytest.mark.parametrize("name", [*FILES, "npy"])
def test_a_cut_file_is_refused_unless_every_pixel_is_there(name):
    content = FILES.get(name, npy(RGB))
    whole, refused = read(content), 0
    # Nothing shows that the last number of a text has lost a digit.
    for size in range(len(content) - 4 * name.endswith("text")):
        try:
            assert_same(read(content[:size]), whole)
        except fv.FileError as error:
            assert size < 12 or "truncated" in str(error)
            refused += 1
    assert refused > 0


@pytest.mark.parametrize(
    "content",
    [
        tiff(GRAY, tags={256: [60000], 257: [50000]}),
        tiff(GRAY, tile=16, tags={322: [60000], 323: [50000]}),
        tiff(GRAY, tile=16, tags={323: [1 << 24]}),
        bmp(60000, -50000, 8, b"\0\1", 1, palette=COLORS),
        b"P6 60000 50000 255\n",
        b"P4 4294967295 4294967295\n",
        b"RIFF\x16\0\0\0WEBPVP8X\x0a\0\0\0\2\0\0\0\x5f\xea\0\x4f\xc3\0",
        npy(GRAY).replace(b"(21, 37), }      ", b"(60000, 50000), }"),
    ],
    ids="tiff tile tiles bmp ppm pbm webp npy".split(),  # noqa: SIM905
)
def test_the_pixel_limit(tmp_path, content):
    (tmp_path / "huge").write_bytes(content)
    with pytest.raises(fv.FileError, match=r"huge: .* is over the limit of \d+"):
        read(tmp_path / "huge")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(RGB, "GIF"), "it is not JPEG, PNG"),
        (tiff(np.zeros((2, 2, 5), "uint8")), "1 to 4 channels, but it has 5"),
        (tiff(np.zeros((2, 2), "uint32")), "32-bit samples"),
        (tiff(GRAY, tags={259: [5]}), "libtiff says"),
        (tiff(GRAY, tags={259: [34661]}), "JBIG compression is not supported"),
        (FILES["webp"][:23] + struct.pack("I", 0) + FILES["webp"][27:], "damaged"),
        (bmp(1, 1, 24, bytes(4), 4), "compression 4 is not supported"),
        (bmp(0, 1, 24, b""), "its size is 0x1"),
        (b"P2 1 1 9 10\n", "has 10, over its maximum 9"),
        (b"P2 1 1 0 0\n", "from 1 to 65535"),
        (b"P2 1 1 9 -1\n", "has '-' where a digit belongs"),
        (npy(np.zeros(2, "complex64")), "no type for NumPy's '<c8'"),
        (npy(np.array([None])), r"no type for NumPy's '\|O'"),
        (npy(np.zeros([1] * 9)), "up to 8 lengths"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_say_what_is_wrong(capfd, content, message):
    with pytest.raises(fv.FileError, match=f"cannot read the bytes: .*{message}"):
        read(content)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "image", "how", "message"),
    [
        ("a.gif", RGB, {}, "must end in one of .jpg"),
        ("a.jpg", RGBA, {}, "channels of JPEG are 1 or 3, got 4"),
        ("a.jpg", RGB, {"quality": 0}, "from 1 to 100, got 0"),
        ("a.webp", DEEP, {}, "WebP holds uint8, got uint16"),
        ("a.webp", np.zeros((1, 16384), "uint8"), {}, "16383 pixels a side"),
        ("a.png", RGB / 255, {}, "got float64; convert it, or write .tiff"),
        ("a.tif", RGB.transpose(2, 0, 1), {}, r"got \(3, 21, 37\); write .npy"),
        ("a.pgm", RGB, {}, "channels of PGM are 1, got 3"),
        ("a.pbm", GRAY, {}, "only 0 and 255"),
        ("a.bmp", [RGB], {}, "got a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_write_keeps_the_old_file(tmp_path, name, image, how, message):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(fv.InvalidArgument, match=f"{name}: .*{message}"):
        fv.write_image(tmp_path / name, image, **how)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
