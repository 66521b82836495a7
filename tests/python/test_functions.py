"""sqrt, exp, log, pow, sigmoid, magnitude and phase."""

import cv2
import foveal as fv
import numpy as np
import pytest
from oracles import saturate
from support import assert_same, noise, run

SPECIAL = np.float32([0, 1e-45, 1e-39, 0.5, 1, 2, 2.5, 3, 88.7, 104, 2**24 - 1, 3e38, np.inf])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL, np.float32([np.nan])])


def assert_within(actual, exact, ulps):
    """`exact` is float64. Results that are no finite number must agree."""
    rounded = saturate(exact, "float32")
    finite = np.isfinite(rounded)
    assert_same(actual[~finite], rounded[~finite])
    error = np.abs(actual[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
    assert error.max() <= ulps
    assert (np.signbit(actual[finite]) == np.signbit(rounded[finite])).all()


@pytest.mark.parametrize(
    ("name", "oracle", "ulps"),
    [
        ("sqrt", np.sqrt, 0.5),
        ("exp", np.exp, 1),
        ("log", np.log, 1),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x)), 3),
    ],
)
def test_accuracy_over_all_floats(device, rng, name, oracle, ulps):
    anything = noise(rng, 300_000, "int32").view(np.float32)
    x = np.concatenate([SPECIAL, anything, np.float32(rng.uniform(-110, 90, 300_000))])
    actual = run(getattr(fv, name), device, x)
    with np.errstate(all="ignore"):
        assert_within(actual, oracle(x.astype(np.float64)), ulps)
    assert_same(actual, getattr(fv, name)(x))


def test_result_types():
    x = np.arange(256, dtype=np.uint8)
    assert_same(fv.sqrt(x), np.sqrt(np.float32(x)))
    assert_same(fv.sqrt(np.float16(x)), np.sqrt(np.float16(x)))
    assert_same(fv.sqrt(x, dtype="uint8"), saturate(np.sqrt(np.float64(x)), "uint8"))


def test_pow(device, rng):
    bases = np.exp(rng.standard_normal(200_000) * rng.choice([0.01, 0.3, 15], 200_000))
    powers = rng.uniform(-100, 88, len(bases)) / np.log(bases)
    x, y = (
        np.concatenate([grid.ravel(), np.float32(more)])
        for grid, more in zip(np.meshgrid(SPECIAL, SPECIAL), (bases, powers), strict=True)
    )
    actual = run(fv.pow, device, x, y)
    with np.errstate(all="ignore"):
        assert_within(actual, np.float64(x) ** np.float64(y), 4)
        assert_same(fv.pow(x, 2), x * x)
    assert_same(actual, fv.pow(x, y))


def test_integer_powers_are_exact(device):
    x, y = np.meshgrid(np.int32([*range(-12, 13), 46340, -1290, -(2**31)]), np.int32(range(-3, 70)))
    with np.errstate(all="ignore"):
        exact = np.where((x == 0) & (y < 0), 0, np.float64(x) ** y)
    assert_same(run(fv.pow, device, x, y), saturate(exact, "int32"))


def test_magnitude_of_floats(device, rng):
    x, y = noise(rng, (2, 50, 99), "float32")
    np.testing.assert_allclose(run(fv.magnitude, device, x, y), cv2.magnitude(x, y), 1e-6)
    assert_same(run(fv.magnitude, device, x, y, norm="l1"), np.abs(x) + np.abs(y))


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_integer_magnitudes_are_exact(device, rng, dtype):
    x, y = noise(rng, (2, 99_999), "int16").astype(dtype)
    x[:3], y[:3] = (0, np.iinfo(dtype).min, np.iinfo(dtype).max), (0, 0, 9)
    exact = {"l1": np.abs(np.float64(x)) + np.abs(np.float64(y)), "l2": np.hypot(np.float64(x), y)}
    for norm, wanted in exact.items():
        actual = run(fv.magnitude, device, x, y, norm=norm, dtype=dtype)
        assert_same(actual, saturate(wanted, dtype))


def test_phase(device, rng):
    grids = np.meshgrid(*[SPECIAL[~np.signbit(SPECIAL) | (SPECIAL < 0)]] * 2)
    x, y = (np.concatenate([grid.ravel(), noise(rng, 99_999, "float32")]) for grid in grids)
    exact = np.arctan2(np.float64(y), np.float64(x))
    known = ~np.isnan(exact)
    for signed, period in [(True, 2 * np.pi), (False, np.pi)]:
        actual = run(fv.phase, device, x, y, signed=signed)
        assert_same(np.isnan(actual), ~known)
        assert np.abs((actual - exact + 1)[known] % period - 1).max() < 1e-6
        assert 0 <= actual[known].min() <= actual[known].max() <= np.float32(period)
        assert_same(actual, fv.phase(x, y, signed=signed))
    degrees = run(fv.phase, device, x, y, angle_in_degrees=True)[-999:]
    opencv = cv2.phase(x[-999:], y[-999:], angleInDegrees=True).ravel()
    assert np.abs((degrees - opencv + 1) % 360 - 1).max() < 0.02


def test_phase_as_bytes(device):
    x, y = np.indices((101, 101), np.int16) - 50
    degrees = np.degrees(np.arctan2(np.float64(y), x)).round(9)
    signed = np.rint(degrees * 128 / 180) % 256
    assert_same(run(fv.phase, device, x, y, dtype="uint8"), np.uint8(signed))
    unsigned = np.where(degrees < 0, degrees + 180, degrees)
    assert_same(run(fv.phase, device, x, y, signed=False, dtype="uint8"), np.uint8(unsigned))
