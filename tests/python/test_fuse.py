import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import foveal as fv
import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same, noise, run, to_device, unaligned

MEAN, STD = (124, 116, 104), (58, 57, 57)


@fv.fuse
def camera_job(frames):
    rgb = fv.convert_color(frames, "nv12", "rgb", matrix="bt601")
    small = fv.resize(rgb, width=640, height=640)
    return fv.to_planar(fv.normalize(small, mean=MEAN, std=STD, dtype="float16"))


def camera_oracle(frame):
    small = oracles.opencv_resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), 640, 640)
    return oracles.normalize(small, MEAN, STD, dtype="float16").transpose(2, 0, 1)


def to_nv12(photo):
    even = photo[: len(photo) // 2 * 2, : photo.shape[1] // 2 * 2]
    frame = cv2.cvtColor(np.ascontiguousarray(even), cv2.COLOR_RGB2YUV_I420)
    frame[len(even) :] = frame[len(even) :].reshape(2, -1).T.reshape(-1, even.shape[1])
    return frame


def check_fusion(function, device, *args, kernels=None):
    """Fused on the device equals step by step on the CPU."""
    fused = fv.fuse(function)
    assert_same(run(fused, device, *args), run(function, "cpu", *args))
    if kernels is not None:
        assert fused.plan(*[to_device(arg, device) for arg in args]).kernels == kernels


def test_the_camera_job_is_one_kernel_with_the_oracles_pixels(device, rng):
    frames = noise(rng, (2, 1620, 1920, 1))
    wanted = np.stack([camera_oracle(frame) for frame in frames])
    assert_same(run(camera_job, device, frames), wanted)
    assert_same(run(camera_job.__wrapped__, device, frames), wanted)
    plan = camera_job.plan(fv.asarray(frames, device))
    assert (plan.kernels, plan.scratch_bytes) == (1, 0)
    assert "convert_color > resize > normalize > to_planar" in str(plan)


def test_the_camera_job_on_photos(device, photos):
    frames = [to_nv12(photo) for photo in photos]
    wanted = np.stack([camera_oracle(frame) for frame in frames])
    assert_same(run(camera_job, device, frames), wanted)
    assert camera_job.plan(fv.asarray(frames, device)).kernels == 1
    for frame, one in zip(frames, wanted, strict=True):
        planes = fv.Planes(*(unaligned(plane, device) for plane in oracles.split_nv12(frame)))
        assert_same(camera_job(planes).numpy(), one)


def test_pillows_job_on_photos(device, photos):
    @fv.fuse
    def prepare(images):
        small = fv.resize(images, width=256, height=256, interpolation="cubic", antialias=True)
        middle = fv.crop(small, 16, 16, width=224, height=224)
        return fv.to_planar(fv.normalize(middle, mean=MEAN, std=STD))

    middles = np.stack([oracles.pillow_resize(photo, 256, 256)[16:240, 16:240] for photo in photos])
    wanted = oracles.normalize(middles, MEAN, STD).transpose(0, 3, 1, 2)
    assert_same(run(prepare, device, photos), wanted)
    assert prepare.plan(fv.asarray(photos, device)).kernels == 1


@pytest.mark.parametrize("how", [None, {}, {"interpolation": "nearest"}, {"antialias": True}])
@settings(max_examples=12)
@given(x=st.integers(0, 19), y=st.integers(0, 3), width=st.integers(1, 70))
def test_a_crop_keeps_the_chroma_in_place(device, how, x, y, width):
    def job(frame):
        rgb = fv.convert_color(frame, "nv12", "bgr", matrix="bt709")
        part = fv.crop(rgb, x, y, width=width, height=13)
        return part if how is None else fv.resize(part, width=23, height=9, **how)

    check_fusion(job, device, noise(np.random.default_rng(x), (24, 96)), kernels=1)


def channels_of(x):
    return x.shape[-1]


def as_bytes(x):
    return fv.convert(x, "uint8")


TABLE = fv.asarray(noise(np.random.default_rng(3), 256))

STEPS = {
    "reverse": lambda x: x[..., ::-1],
    "flip": lambda x: x[:, ::-1, ::-1],
    "thin": lambda x: x[:, ::2, 1::3] if x.shape[2] > 1 else x,
    "transpose": lambda x: x.permute(0, 2, 1, 3),
    "last": lambda x: x[-1][None],
    "fold": lambda x: x.reshape(x.shape[0], x.shape[2], x.shape[1], -1),
    "planar": lambda x: fv.to_planar(x).permute(0, 2, 3, 1),
    "crop": lambda x: fv.crop(
        x, x.shape[2] // 3, 0, width=(x.shape[2] + 1) // 2, height=x.shape[1]
    ),
    "gray": lambda x: fv.convert_color(x, "bgr", "gray") if channels_of(x) == 3 else x,
    "rgba": lambda x: fv.convert_color(x, {1: "gray", 3: "bgr", 4: "bgra"}[channels_of(x)], "rgba"),
    "linear": lambda x: fv.resize(x, width=37, height=22),
    "nearest": lambda x: fv.resize(x, width=20, height=41, interpolation="nearest"),
    "cubic": lambda x: fv.resize(x, width=19, height=12, interpolation="cubic", antialias=True),
    "half": lambda x: fv.normalize(x, mean=(9, 8, 7, 6)[: channels_of(x)], std=3, dtype="float16"),
    "pad": lambda x: fv.pad(x, 1, 2, 3, 0, border="reflect"),
    "turn": fv.transpose,
    "mirror": lambda x: fv.absdiff(x, fv.flip(x, "horizontal")),
    "table": lambda x: fv.lut(as_bytes(x), TABLE.to(x.device)),
    "level": lambda x: fv.threshold(as_bytes(x), fv.otsu(as_bytes(x)), mode="tozero"),
    "equalize": lambda x: fv.equalize_hist(as_bytes(x)),
    "floor": lambda x: x - fv.min_max(x)[0][:, None, None],
    "hsv": lambda x: fv.convert_color(x, "rgb", "hsv") if channels_of(x) == 3 else x,
    "rotate": lambda x: fv.merge([*fv.split(x)[1:], fv.split(x)[0]]),
    "bytes": lambda x: fv.convert(x, "uint8", scale=1.7, shift=-20),
    "blur": lambda x: fv.gaussian_blur(as_bytes(x), 3),
    "erode": lambda x: fv.erode(as_bytes(x), [[1, 1], [0, 1]], border="reflect"),
    "slope": lambda x: fv.sobel(as_bytes(x), 1, 0, dtype="uint8", delta=100),
    "tilt": lambda x: fv.rotate(as_bytes(x), 10),
    "octave": lambda x: fv.pyr_down(as_bytes(x)),
}


def check_random_chain(device, seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(list(STEPS), rng.integers(2, 6))

    def chain(x):
        x = fv.convert_color(x, "nv12", "rgb", matrix="bt709") if seed % 2 else x
        for name in names:
            x = STEPS[name](x)
        return x

    check_fusion(chain, device, noise(rng, (2, 45, 58, 1 if seed % 2 else 3)))


@pytest.mark.parametrize("seed", range(30))
def test_random_chains_keep_every_bit(device, seed):
    check_random_chain(device, seed)


def test_many_more_chains_where_none_costs_a_compile():
    for seed in range(30, 1500):
        check_random_chain("cpu", seed)


def test_steps_after_to_planar_still_fuse(device, rng):
    def job(image, mean):
        planar = fv.to_planar(fv.resize(image, width=40, height=30))
        return fv.normalize(planar, mean=mean).reshape(1, 3, 30, 40)

    check_fusion(job, device, noise(rng, (50, 60, 3)), noise(rng, (3, 1, 1), "float32"), kernels=1)


def test_two_resizes_share_scratch_that_is_free_again(device, rng):
    def job(image):
        for _ in range(5):
            image = fv.resize(fv.resize(image, width=64, height=64), width=32, height=128)
        return image

    image = noise(rng, (64, 64))
    check_fusion(job, device, image, kernels=10)
    assert fv.fuse(job).plan(image).scratch_bytes == 2 * 64 * 64


def test_several_results_share_one_resize(device, rng):
    @fv.fuse
    def job(image):
        small = fv.resize(image, width=30, height=20)
        return {"gray": fv.convert_color(small, "rgb", "gray"), "pair": (small, image)}

    image = noise(rng, (50, 60, 3))
    small = oracles.opencv_resize(image, 30, 20)
    out = {"gray": fv.empty((20, 30), "uint8", device)}
    out["pair"] = fv.empty((20, 30, 3), "uint8", device), fv.empty((50, 60, 3), "uint8", device)
    for result in [job(fv.asarray(image, device)), job(fv.asarray(image, device), out=out)]:
        assert_same(result["gray"].numpy(), cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
        assert_same([part.numpy() for part in result["pair"]], [small, image])
    assert result["gray"] is out["gray"]
    assert str(job.plan(image)).count("resample") == 1


def test_swapping_through_out(device):
    a, b = (fv.asarray(np.full(70, level, np.uint8), device) for level in (1, 2))
    fv.fuse(lambda x, y: (y, x))(a, b, out=(a, b))
    assert (a.numpy() == 2).all() and (b.numpy() == 1).all()


def test_a_chain_too_long_for_one_kernel(device, rng):
    def job(x):
        for step in range(8):
            x = fv.normalize(x, mean=(step, 1, 2), scale=1.5)
        return x

    check_fusion(job, device, noise(rng, (9, 20, 3)))


def test_new_numbers_and_sizes_neither_trace_nor_compile(device, rng):
    traces = []

    def job(image, gain, left, *, mean, size):
        traces.append(1)
        part = fv.crop(image, left, width=size * 2, height=20)
        small = fv.resize(part, width=size, height=size // 2)
        return fv.normalize(small, mean=mean, scale=1 / (gain + 1))

    fused = fv.fuse(job)
    compiled = []
    for step in range(1, 6):
        image = noise(rng, (20 + step, 128 + 16 * step, 3))
        numbers = (step * 0.3, 16 * step), {"mean": (step, 2.5, 0), "size": 8 * step + 8}
        actual = run(fused, device, image, *numbers[0], **numbers[1])
        compiled.append((fv.cache_stats().compiled, fv.cache_stats().loaded, len(traces)))
        assert_same(actual, job(image, *numbers[0], **numbers[1]))
        traces.pop()
    assert compiled == [compiled[0]] * 5


def test_a_function_that_reads_shapes_follows_them(rng):
    halve = fv.fuse(lambda x: fv.resize(x, width=x.shape[1] // 2, height=x.shape[0] // 2))
    for shape in [(10, 20), (30, 8), (10, 20)]:
        assert halve(noise(rng, shape)).shape == (shape[0] // 2, shape[1] // 2)


def test_constants_choose_a_trace(rng):
    image = noise(rng, (9, 9))
    job = fv.fuse(
        lambda x, mode, smooth: fv.resize(
            x, width=4, height=5, interpolation=mode, antialias=smooth
        )
    )
    for mode, smooth in [("nearest", False), ("linear", False), ("linear", True)]:
        assert_same(job(image, mode, smooth), job.__wrapped__(image, mode, smooth))


def test_warm_calls_on_arrays_and_numbers_run_no_python(rng):
    job = fv.fuse(lambda x, y, gain: x * gain + y)
    x, y, out = noise(rng, (3, 9, 11), "float32")
    job(x, y, 1)
    events = []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    results = job(x, y, 2), job(x, y, 4, out=out), job(x, y, 0.5, out=None)
    sys.setprofile(None)
    assert "call" not in events and results[1] is out
    for result, gain in zip(results, (2, 4, 0.5), strict=True):
        assert_same(result, x * np.float32(gain) + y)


@pytest.mark.parametrize("function", [fv.min_max, lambda x: (fv.min_max(x)[0], fv.min_max(x)[1])])
def test_warm_calls_with_a_tuple_of_results_run_no_python(function, rng):
    job = fv.fuse(function)
    x, y = noise(rng, (2, 9, 11), "float32")
    out = job(x)
    events = []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    results = job(y), job(y, out=out)
    sys.setprofile(None)
    assert "call" not in events and results[1] is out
    for result in results:
        assert type(result) is type(function(y))
        assert [part.item() for part in result] == [y.min(), y.max()]
    with pytest.raises(fv.InvalidArgument, match="out must have"):
        job(x, out=(out[0],))


def test_warm_calls_tell_arrays_from_numbers_as_first_ones_do(device, rng):
    job = fv.fuse(lambda x, y: fv.add(x, y))
    x = noise(rng, (5, 7, 3)) // 2
    on_device = to_device(x, device)
    for _ in range(2):
        assert_same(job(x, x), x + x)
        assert_same(job(x, np.int64([1, 2, 3])), x + np.uint8([1, 2, 3]))
        assert_same(job(on_device, on_device).numpy(), x + x)
        assert_same(job(on_device, np.uint8([1, 2, 3])).numpy(), x + np.uint8([1, 2, 3]))


def test_out_has_the_form_of_the_result_after_a_failed_trace(rng):
    job = fv.fuse(lambda x: (x[2], x[3]))
    with pytest.raises(fv.InvalidArgument):
        job(noise(rng, (2, 5)))
    x, out = noise(rng, (4, 5)), tuple(np.empty((2, 5), np.uint8))
    for _ in range(2):
        assert_same(np.stack(job(x, out=out)), x[2:])
        assert_same(np.stack(job(x)), x[2:])


def test_captured_tensors_are_read_at_each_call(device, rng):
    mean = fv.asarray(np.float32([1, 2, 3]), device)
    job = fv.fuse(lambda x: fv.normalize(x, mean=mean))
    image = noise(rng, (6, 20, 3))
    for values in [(1, 2, 3), (7, 8, 9)]:
        mean[:] = np.float32(values)
        assert_same(run(job, device, image), oracles.normalize(image, values))


def test_fused_functions_nest(device, rng):
    outer = fv.fuse(lambda frames: fv.convert(camera_job(frames), "float32"))
    frame = noise(rng, (48, 64))
    assert_same(run(outer, device, frame), camera_oracle(frame).astype(np.float32))
    assert outer.plan(frame).kernels == 1


def test_methods_can_be_fused(rng):
    class Model:
        def __init__(self, size):
            self.size = size

        @fv.fuse
        def prepare(self, image):
            return fv.resize(image, width=self.size, height=self.size)

    assert [Model(size).prepare(noise(rng, (9, 9))).shape for size in (3, 5)] == [(3, 3), (5, 5)]


def test_a_bound_call_sees_new_contents(device, rng):
    frames = fv.empty((48, 64), "uint8", device)
    bound = camera_job.bind(frames)
    stream = fv.Stream(device)
    for _ in range(2):
        frames[:] = frame = noise(rng, (48, 64))
        assert_same(bound.run(stream).numpy(), camera_oracle(frame))
        assert_same(bound.run().numpy(), camera_oracle(frame))


def test_threads_share_a_function_on_their_own_streams(device, rng):
    frames = [noise(rng, (48 + 6 * i, 64)) for i in range(8)]

    def work(frame):
        with fv.Stream(device) as stream:
            results = [camera_job(fv.asarray(frame, device)) for _ in range(3)]
            assert fv.Stream.current(device) == stream
            return results[-1].numpy()

    with ThreadPoolExecutor(8) as pool:
        assert_same(list(pool.map(work, frames)), [camera_oracle(frame) for frame in frames])


def test_functions_pickle_for_workers():
    assert pickle.loads(pickle.dumps(camera_job)) is camera_job
    planar = pickle.loads(pickle.dumps(fv.fuse(fv.to_planar)))
    assert planar(np.zeros((2, 5, 3), np.uint8)).shape == (3, 2, 5)
