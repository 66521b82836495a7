import copy
import inspect
import pickle
from pathlib import Path

import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import assert_same, noise, run

parse = fv.Pipeline.parse
THUMBNAIL = "resize(width=64, height=36) | gaussian_blur(size=5)"
STORED = Path(__file__).parent / "stored"


def test_it_gives_opencvs_pixels(device, rng):
    image = noise(rng, (90, 131, 3))
    expected = cv2.GaussianBlur(cv2.resize(image, (64, 36)), (5, 5), 0)
    assert_same(run(parse(THUMBNAIL), device, image), expected)


def test_a_list_gives_pillows_thumbnails(device, rng):
    images = [noise(rng, (h, w, 3)) for h, w in [(50, 70), (91, 33)]]
    pipeline = parse("resize(width=20, height=20, interpolation=cubic, antialias=true)")
    expected = np.stack([Image.fromarray(x).resize((20, 20), Image.BICUBIC) for x in images])
    assert_same(run(pipeline, device, images), expected)


def test_a_table_follows_the_image_to_its_device(device, rng):
    table = rng.permutation(256).astype("uint8")
    pipeline = parse(f"lut({table.tolist()})")
    image = noise(rng, (9, 31))
    assert_same(pipeline(image), table[image])
    assert_same(run(pipeline, device, image), table[image])


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("add(300)", lambda x: fv.add(x, 300)),
        ("add(3.0)", lambda x: fv.add(x, 3.0)),
        (
            "subtract((1, -2, +3,), dtype=int16)",
            lambda x: fv.subtract(x, (1, -2, 3), dtype="int16"),
        ),
        (
            "compare(99, 'gt') | select(7, 9, dtype=uint8)",
            lambda x: np.where(x > 99, 7, 9).astype("u1"),
        ),
        ("crop(2, 3, width=4, height=5)", lambda x: x[3:8, 2:6]),
        ("take([2, 0], axis=1)", lambda x: x[:, [2, 0]]),
        ("split[2]", lambda x: x[..., 2]),
        ("normalize(input_scale=1/255, mean=None)", lambda x: fv.normalize(x, input_scale=1 / 255)),
        (
            "erode(structuring_element(cross, 5))",
            lambda x: cv2.erode(x, cv2.getStructuringElement(1, (5, 5))),
        ),
        (
            "warp_affine([[1, .5, 0], [0, 1, -2e0]])",
            lambda x: fv.warp_affine(x, [[1, 0.5, 0], [0, 1, -2]]),
        ),
        (
            "letterbox(width=8, height=8) | flip(vertical)",
            lambda x: fv.letterbox(x, width=8, height=8).image[::-1],
        ),
        (
            "letterbox(width=8, height=8).transform",
            lambda x: fv.letterbox(x, width=8, height=8).transform,
        ),
        ("convert(float32) | nn.softmax(axis=-1)", lambda x: fv.nn.softmax(x.astype("f4"))),
        ("mean_stddev", fv.mean_stddev),
    ],
)
def test_each_form_of_argument_and_result(text, function, rng):
    image = noise(rng, (20, 24, 3))
    pipeline = parse(text)
    assert_same(pipeline(image), function(image))
    assert parse(str(pipeline)) == pipeline
    assert_same(parse(str(pipeline))(image), function(image))


def test_a_last_step_may_give_a_record(rng):
    image = noise(rng, (40, 40))
    found = parse("gaussian_blur(3) | fast_corners(20)")(image)
    assert_same(found.trim().points, fv.fast_corners(fv.gaussian_blur(image, 3), 20).trim().points)


def test_planes_out_plan_bind_and_fusion(rng):
    pipeline = parse("convert_color(nv12, rgb, matrix=bt601) | resize(width=9, height=7)")
    frame = noise(rng, (24, 20))
    expected = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), (9, 7))
    assert_same(pipeline(fv.Planes(frame[:16], frame[16:].reshape(8, 10, 2))), expected)
    out = np.empty_like(expected)
    assert pipeline(frame, out=out) is out
    assert_same(out, expected)
    assert pipeline.plan(frame).kernels == 1
    assert_same(pipeline.bind(frame).run(), expected)
    assert_same(fv.fuse(lambda x: fv.bitwise_not(pipeline(x)))(frame), ~expected)
    with pytest.raises(fv.InvalidArgument, match="at most 1 image"):
        parse("transpose")(fv.Planes(frame, frame))


def test_every_one_image_operator_is_a_step_with_pythons_parameters():
    steps = 0
    for package in ("", "nn"):
        for name, function in fv._core.operators[package].items():
            if isinstance(function, type):
                continue
            first, *others, _out = inspect.signature(function).parameters
            name = f"{package}.{name}".lstrip(".")
            if first not in ("x", "a", "image", "mask"):
                with pytest.raises(fv.InvalidArgument, match="does not take one image"):
                    parse(name)
                continue
            steps += 1
            for other in others:
                with pytest.raises(fv.InvalidArgument, match=f"{other} is given twice"):
                    parse(f"{name}({other}=None, {other}=None)")
    assert steps > 80


def test_it_prints_pickles_and_saves(tmp_path):
    pipeline = parse("resize( height = 36,width=64 )|gaussian_blur(5)")
    assert str(pipeline) == THUMBNAIL
    assert eval(repr(pipeline), {"Pipeline": fv.Pipeline}) == pipeline
    assert pickle.loads(pickle.dumps(pipeline)) == copy.deepcopy(pipeline) == pipeline
    assert len({pipeline, parse(THUMBNAIL), parse("transpose")}) == 2
    pipeline.save(tmp_path / "é.pipeline")
    assert (tmp_path / "é.pipeline").read_text().startswith("foveal pipeline 1\nresize(")
    assert fv.Pipeline.load(tmp_path / "é.pipeline") == pipeline


def test_what_format_1_stored_still_opens(tmp_path, rng):
    """Never edit that file: it stands for those that users have."""
    image = noise(rng, (30, 50, 3))
    rgb = fv.convert_color(image, "bgr", "rgb")
    green = fv.letterbox(rgb, width=48, height=40, value=(1, 2, 3), center=False).image[..., 1]
    eroded = fv.erode(green, fv.structuring_element("ellipse", (5, 3)))
    filtered = fv.filter2d(eroded, [[0.25, -1], [1e-5, 2]], dtype="int16")
    found = fv.lut(filtered, np.array([7, 300, 65535], "uint16"))
    expected = fv.min_max_loc(fv.normalize(found, mean=0.5, input_scale=1 / 255))[1]
    pipeline = fv.Pipeline.load(STORED / "format_1.pipeline")
    assert_same(pipeline(image), expected)
    # How a pickle of that format names its maker.
    maker = b"cbuiltins\ngetattr\n(cfoveal._pipeline\nPipeline\nVparse\ntR"
    stored = maker + b"(Vfoveal pipeline 1\\u000aexp()\ntR."
    assert pickle.loads(stored) == parse("exp")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbffoveal pipeline 1\r\nresize(width=64,height=36)\r\ngaussian_blur(size=5)\r\n",
        b"# caf\xe9\n\nfoveal pipeline 1 # old\n\n"
        b" resize(width=64, # wide\n\theight=36,\n)\n\n| gaussian_blur(5)",
        b"resize(width=64,\xc2\xa0height=36) |\rgaussian_blur(5)  \r\r",
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    (tmp_path / "p").write_bytes(content)
    assert str(fv.Pipeline.load(tmp_path / "p")) == THUMBNAIL


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "exp | resise(width=3)",
            "line 1, column 7: there is no operator 'resise'; did you mean 'resize'",
        ),
        ("gaussian(5)", "did you mean 'gaussian_blur'"),
        ("GaussianBlur(5)", "did you mean 'gaussian_blur'"),
        ("relu", "did you mean 'nn.relu'"),
        (
            "exp\r\n\r\n  resize(widht=3)",
            "line 3, column 10: resize has no parameter 'widht'; did you mean 'width'",
        ),
        (
            "flip('horizantal')",
            "column 6: direction cannot be 'horizantal'; did you mean 'horizontal'",
        ),
        ("fast_corners().point", "did you mean 'points'"),
        ("fast_corners | exp", r"several results; follow it with one of \.points"),
        ("split | exp", r"such as \[0\]"),
        ("exp[0]", "only one result"),
        ("resize(640, 360)", "column 8: this argument needs a name"),
        ("gaussian_blur(sigma=1,5)", "column 23: this argument needs a name"),
        ("resize(width=640x360)", "'640x360' is not a number"),
        ("box_blur", "box_blur needs a value for size"),
        ("box_blur(3", "column 11: expected ',' or '\\)', got the end"),
        ("box_blur(3) exp", r"expected '\|' or a new line"),
        ("exp |", "expected an operator's name, got the end"),
        ("# nothing\n", "expected an operator's name"),
        ("flip(\u201cvertical\u201d)", "column 6: .*curly quotes"),
        ("flip('vertical)", "not closed"),
        ("filter2d([[1, 2], [3]])", "column 19: rows must be of equal length"),
        ("filter2d(" + "[" * 100000, "at most 8 axes"),
        ("erode(iterations=2.5)", "iterations must be a whole number"),
        ("resize(antialias=yes)", "True or False"),
        ("add(1e999)", "out of range"),
        ("add(1/0)", "divides by zero"),
        ("lut(array([300], uint8))", "300 does not fit uint8"),
        ("erode(structuring_element(rect, 0))", "column 7: structuring_element"),
        ("exp|" * 300, "at most 256 steps"),
        (" " * (17 << 20), "at most 16 MiB"),
        ("foveal pipeline 2\nexp", "format '2'.*upgrade foveal"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_pointed_out(text, message):
    with pytest.raises(fv.InvalidArgument, match=message) as error:
        parse(text)
    assert len(str(error.value)) < 400


def test_the_mark_stands_under_the_mistake():
    with pytest.raises(fv.InvalidArgument) as error:
        parse("exp\nexp | lgo | exp")
    assert str(error.value).splitlines()[1:] == ["  exp | lgo | exp", "        ^"]


def test_a_refused_value_names_its_step():
    with pytest.raises(fv.InvalidArgument, match=r"resize: width .* -3 .*line 2, column 1"):
        parse("transpose\nresize(width=-3, height=2)")(np.zeros((4, 4), "uint8"))


def test_bad_files_are_named(tmp_path):
    (tmp_path / "wide").write_text(THUMBNAIL, encoding="utf-16")
    with pytest.raises(fv.InvalidArgument, match=r"wide: .*UTF-16.*save it as UTF-8"):
        fv.Pipeline.load(tmp_path / "wide")
    for path in tmp_path / "missing", tmp_path:
        with pytest.raises(fv.FileError, match=path.name):
            fv.Pipeline.load(path)
    with pytest.raises(fv.FileError, match="missing"):
        parse("exp").save(tmp_path / "missing" / "p")


PIECES = [*"()[],=|./-#\n'\"0", "resize", "width", "lut", "array", "split", "nn", "1e", "None", "é"]


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 330), st.integers(0, 6), st.sampled_from(PIECES)), max_size=3)
)
def test_damaged_text_is_refused_or_prints_back(edits):
    text = (STORED / "format_1.pipeline").read_text()
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        pipeline = parse(text)
    except fv.InvalidArgument as error:
        assert ", column " in str(error)
    else:
        assert parse(str(pipeline)) == pipeline
