import itertools

import foveal as fv
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, noise, run, unaligned

TYPES = ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32"]
AWKWARD = [0, -0.0, 0.5, 1.5, 2.5, -0.5, -1.5, 0.49999997, 127.5, 254.5, 255.5, -128.5, 32767.5]
AWKWARD += [
    65519.99,
    65520,
    65535.5,
    2**31,
    -(2**31),
    3e9,
    -3e9,
    1e-40,
    3e-8,
    np.inf,
    -np.inf,
    np.nan,
]


def to_bfloat16(values):
    """As float32, by exact arithmetic on the significand."""
    _, exponent = np.frexp(values)
    unit = np.ldexp(1.0, np.maximum(exponent, -125) - 8)
    return oracles.saturate(np.rint(values / unit) * unit, "float32")


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(TYPES, 2)))
def test_convert_rounds_and_saturates(device, rng, source, target):
    x = noise(rng, 1000, source)
    x[: len(AWKWARD)] = oracles.saturate(np.array(AWKWARD), source)
    wanted = oracles.saturate(x.astype(np.float32) if target == "float16" else x, target)
    assert_same(run(fv.convert, device, x, target), wanted)


def test_every_float16_and_its_ties(device):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16)
    assert_same(run(fv.convert, device, halves, "float32"), halves.astype(np.float32))
    finite = halves[:0x7C00].astype(np.float32)
    ties = (finite[:-1] + finite[1:]) / 2
    values = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    assert_same(run(fv.convert, device, values, "float16"), values.astype(np.float16))


def test_bfloat16_rounds_to_even(device, rng):
    ties = (np.arange(0x7F80, dtype=np.uint32) << 16 | 0x8000).view(np.float32)
    values = np.concatenate([ties, -ties, noise(rng, 999, "float32"), np.float32(AWKWARD)])
    narrow = fv.convert(fv.asarray(values, device), "bfloat16")
    assert_same(fv.convert(narrow, "float32").numpy(), to_bfloat16(values))


def test_convert_scales_in_one_rounding(device, rng):
    x = noise(rng, (21, 33, 3))
    scale, shift = np.float32([1 / 255, 0.3, -2]), np.float32(0.1)
    exact = x * scale.astype(np.float64) + shift
    actual = run(fv.convert, device, x, np.float32, scale=scale.tolist(), shift=shift)
    assert_same(actual, exact.astype(np.float32))
    assert_same(run(fv.convert, device, x > 9, "uint8", scale=255), (x > 9) * np.uint8(255))


@pytest.mark.parametrize(
    ("source", "dtype", "channels"),
    list(zip(TYPES * 2, TYPES[::-1] + TYPES, itertools.cycle([3, 4, 1, 2]))),
)
def test_normalize_types(device, rng, source, dtype, channels):
    x = noise(rng, (2, 19, 45, channels), source)
    how = {
        "mean": rng.uniform(0, 99, channels).tolist(),
        "std": rng.uniform(1, 9, channels).tolist(),
    }
    how |= {"epsilon": 0.25, "global_scale": 7.5, "global_shift": -3, "dtype": dtype}
    assert_same(run(fv.normalize, device, x, **how), oracles.normalize(x, **how))


@pytest.mark.parametrize("kept", list(itertools.product([False, True], repeat=4)))
def test_normalize_broadcasts_over_any_axes(device, rng, kept):
    x = noise(rng, (2, 7, 21, 3))
    shape = [length if keep else 1 for length, keep in zip(x.shape, kept, strict=True)]
    other = [1 if keep else length for length, keep in zip(x.shape, kept, strict=True)]
    how = {"mean": noise(rng, shape, "float32"), "epsilon": 0.5}
    how["std" if kept[0] else "scale"] = noise(rng, other, "float32")
    assert_same(run(fv.normalize, device, x, **how), oracles.normalize(x, **how))


def test_torchvisions_constants_as_host_arrays(device, rng):
    x = noise(rng, (30, 50, 3))
    how = {"mean": np.array([0.485, 0.456, 0.406]), "std": np.array([0.229, 0.224, 0.225])}
    actual = fv.normalize(fv.asarray(x, device), input_scale=1 / 255, **how).numpy()
    assert actual == pytest.approx((x / 255 - how["mean"]) / how["std"], abs=1e-6)


def test_normalize_planar_data(device, rng):
    x = noise(rng, (2, 3, 10, 31))
    mean = noise(rng, (3, 1, 1), "float32")
    assert_same(run(fv.normalize, device, x, mean=mean), oracles.normalize(x, mean=mean))


def test_a_mean_per_image_of_a_list(device, rng):
    images = [noise(rng, (height, width, 3)) for height, width in [(5, 70), (33, 9), (1, 1)]]
    means = noise(rng, (3, 1, 1, 3), "float32")
    wanted = [oracles.normalize(x, mean, (2, 3, 4)) for x, mean in zip(images, means, strict=True)]
    assert_same(run(fv.normalize, device, images, mean=means, std=(2, 3, 4)), wanted)


@pytest.mark.parametrize("dtype", ["uint8", "float16"])
@given(width=st.integers(1, 150), offset=st.integers(0, 17), out_offset=st.integers(0, 17))
def test_unaligned_views_leave_their_neighbours(device, dtype, width, offset, out_offset):
    x = noise(np.random.default_rng(width), (3, width, 3))
    how = {"mean": (1, 2, 3), "scale": (0.5, 2, -1), "global_shift": 99, "dtype": dtype}
    wanted = np.full((3, width + 19, 3), 7, dtype)
    parent = fv.asarray(wanted.copy(), device)
    window = slice(out_offset, out_offset + width)
    fv.normalize(unaligned(x, device, offset, 18), out=parent[:, window], **how)
    wanted[:, window] = oracles.normalize(x, **how)
    assert_same(parent.numpy(), wanted)


def test_invert_a_view_at_byte_offset_1_and_pitch_17(device):
    parent = fv.asarray(np.full((3, 17), 15, np.uint8), device)
    fv.convert(parent[:, 1:14], "uint8", scale=-1, shift=255, out=parent[:, 1:14])
    assert parent.numpy().tolist() == [[15] + [240] * 13 + [15] * 3] * 3


@pytest.mark.parametrize("shape", [(), (0,), (4, 0, 3), (600000, 1), (1, 600000), (2,) * 8])
def test_any_shape(device, rng, shape):
    x = noise(rng, shape)
    assert_same(run(fv.convert, device, np.asarray(x), "int16", scale=-2), x * np.int16(-2))


def test_a_view_of_high_rank_whose_axes_do_not_join(device, rng):
    x = noise(rng, (3, 4, 5, 6, 7, 8), "int16")
    key = (slice(None, None, 2), slice(1, None), slice(None, None, -2), slice(1, 4), slice(5))
    actual = fv.convert(fv.asarray(x, device)[key].permute(4, 0, 5, 2, 1, 3), "float32").numpy()
    assert_same(actual, x[key].transpose(4, 0, 5, 2, 1, 3).astype(np.float32))


@pytest.mark.parametrize("shape", [(13, 3, 21, 30), (2, 7, 5, 9, 12), (9001, 38)])
def test_short_rows_and_many_planes_in_place(device, rng, shape):
    whole = noise(rng, shape, np.int16) >> 1
    window = (slice(None),) * (len(shape) - 2) + (slice(1, None), slice(1, -2))
    along = np.int16(rng.integers(-99, 99, whole[window].shape[1]))
    along = along.reshape(1, -1, *[1] * (len(shape) - 2))
    tensor = fv.asarray(whole.copy(), device)
    whole[window] += along
    assert_same(fv.add(tensor[window], fv.asarray(along, device)).numpy(), whole[window])
    fv.add(tensor[window], fv.asarray(along, device), out=tensor[window])
    assert_same(tensor.numpy(), whole)


def test_elements_at_odd_addresses(rng):
    records = np.zeros(200, [("tag", "u1"), ("value", "<f4")])
    records["value"] = noise(rng, 200, "float32")
    wanted = records["value"] * 2
    fv.convert(records["value"], "float32", scale=2, out=records["value"])
    assert_same(records["value"], wanted)
    assert not records["tag"].any()


def test_offsets_past_2_to_the_31(device):
    levels = (np.arange(346) % 251).astype(np.uint8).reshape(-1, 1, 1, 1)
    try:
        batch = fv.empty((346, 1080, 1920, 3), "uint8", device)
    except fv.OutOfMemory:
        pytest.skip("the device cannot allocate 2.2 GB at once")
    fv.convert(batch, "uint8", scale=0, shift=fv.asarray(levels, device), out=batch)
    fv.convert(batch, "uint8", scale=-1, shift=255, out=batch)
    assert (batch[-1].numpy() == 161).all()
    assert_same(batch[:, 1079:, 1919:, 2:].numpy(), 255 - levels)
    assert_same(fv.resize(batch, width=1, height=1).numpy(), 255 - levels.repeat(3, 3))


def test_parameters_that_are_constant_along_rows(device, rng):
    x = noise(rng, (3, 5, 1100, 3))
    for shape in [(3,), (3, 1, 1, 3), (5, 1, 1)]:
        std = np.float32(rng.uniform(1, 9, shape))
        expected = np.float32(x) * (1 / np.sqrt(std * std))
        assert_same(run(lambda x, std: fv.normalize(x, std=std), device, x, std), expected)


@pytest.mark.parametrize("offset", [0, 5])
@pytest.mark.parametrize(
    "job",
    [
        lambda x: x + 3,
        lambda x: x[..., ::-1],
        lambda x: x[..., 1],
        lambda x: fv.pad(x, 1, 2, 3, 30, value=9),
        lambda x: fv.convert_color(x[..., 0], "bayer_rggb", "rgba"),
        lambda x: fv.convert_color(x[..., 0], "bayer_rggb", "hsv"),
        fv.column_sum,
    ],
)
def test_results_that_go_around_the_cpu_caches(rng, job, offset):
    x = noise(rng, (2000, 3001, 3))
    fused = fv.fuse(job)
    whole = fused(x)
    wide = np.full((len(whole), whole.shape[1] + offset, *whole.shape[2:]), 99, whole.dtype)
    assert_same(fused(x, out=wide[:, offset:]), whole)
    assert (wide[:, :offset] == 99).all()
    # A part is too small to go around.
    assert_same(whole[:58], fused(x[:60])[:58])
    if job is not fv.column_sum:
        assert_same(whole[-58:], fused(x[-60:])[-58:])
