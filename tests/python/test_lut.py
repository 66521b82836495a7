import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run, unaligned


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("channels", [1, 3])
def test_matches_opencv(device, rng, dtype, channels):
    table = noise(rng, (1, 256, channels), dtype)
    for width in (1, 333):
        x = noise(rng, (7, width, 3))
        actual = fv.lut(unaligned(x, device), fv.asarray(table[0], device)).numpy()
        assert_same(actual, cv2.LUT(x, table))
    assert_same(fv.lut(x, table), cv2.LUT(x, table))
    assert_same(fv.lut(x.view(np.int8), table), cv2.LUT(x.view(np.int8), table))


@pytest.mark.parametrize(("dtype", "length"), [("uint16", 65536), ("int16", 4096), ("int32", 1)])
def test_wide_indices_are_clamped(device, rng, dtype, length):
    x, table = noise(rng, (9, 333), dtype), noise(rng, length, "float16")
    assert_same(run(fv.lut, device, x, table), table[np.clip(x, 0, length - 1)])


def test_every_index_past_a_short_table_takes_its_last_entry(device):
    x, table = np.arange(65536, dtype=np.uint16).reshape(256, 256), np.arange(256, dtype=np.uint8)
    assert_same(run(fv.lut, device, x, table), table[np.minimum(x, 255)])


def test_a_palette(device, rng):
    x, palette = noise(rng, (9, 70, 1)), noise(rng, (256, 4))
    assert_same(run(fv.lut, device, x, palette), palette[x[..., 0]])
    assert_same(
        fv.lut([x[..., 0], x[:2, :, 0]], palette), [palette[x[..., 0]], palette[x[:2, :, 0]]]
    )


def per_image(images, tables):
    return [table[x, np.arange(x.shape[2])] for x, table in zip(images, tables, strict=True)]


@pytest.mark.parametrize("shape", [(5, 9, 70, 1), (3, 4, 21, 3), (3, 1, 1, 1), (2, 1, 1, 2)])
def test_a_table_for_each_image(device, rng, shape):
    x, tables = noise(rng, shape), noise(rng, (shape[0], 256, shape[3]))
    wanted = np.stack(per_image(x, tables))
    assert_same(run(fv.lut, device, x, tables), wanted)
    assert_same(fv.lut(x, tables, out=np.empty_like(x, order="F")), wanted)
    images = [image[: 1 + i] for i, image in enumerate(x)]
    assert_same(fv.lut(images, tables), per_image(images, tables))


def test_in_place_and_onto_the_table(device, rng):
    x, table = noise(rng, 256), noise(rng, 256)
    for target in range(2):
        operands = [fv.asarray(x.copy(), device), fv.asarray(table.copy(), device)]
        assert_same(fv.lut(*operands, out=operands[target]).numpy(), table[x])


def test_tables_at_any_stride_and_address(rng):
    records = np.zeros(256, [("tag", "u1"), ("value", "<f4")])
    records["value"], x = noise(rng, 256, "float32"), noise(rng, 999)
    assert_same(fv.lut(x, records["value"][::-1]), records["value"][255 - x])


@pytest.mark.parametrize("antialias", [False, True])
def test_lookups_fuse_around_a_resize(device, rng, antialias):
    def job(x, tables):
        small = fv.resize(fv.lut(x + 3, tables), width=21, height=10, antialias=antialias)
        return fv.to_planar(fv.lut(small, tables[0, ::-1, 1]))

    x, tables = noise(rng, (2, 30, 50, 3)), noise(rng, (2, 256, 3))
    assert_same(run(fv.fuse(job), device, x, tables), run(job, "cpu", x, tables))
    assert fv.fuse(job).plan(x, tables).kernels == 1


def test_a_computed_table_and_a_reshaped_result(device, rng):
    job = fv.fuse(lambda x, table: fv.lut(x, ~table).reshape(-1)[::2])
    x, table = noise(rng, (9, 20, 3)), noise(rng, (256, 3))
    assert_same(run(job, device, x, table), cv2.LUT(x, ~table[None]).ravel()[::2])


@pytest.mark.parametrize(
    ("dtype", "shape", "message"),
    [
        ("uint8", (255,), "must have 256 entries"),
        ("uint8", (3, 256), "must have 256 entries"),
        ("uint8", (256, 2), "the last axis of x must be C or 1"),
        ("uint8", (2, 256, 3), r"\(N, L, C\) for a batch"),
        ("uint16", (0,), "must have 1 to"),
        ("float32", (256,), "the type of x must be one of"),
    ],
)
def test_refusals(dtype, shape, message):
    with pytest.raises(fv.InvalidArgument, match=message):
        fv.lut(np.zeros((2, 5, 3), dtype), np.zeros(shape, np.uint8))


def test_a_lookup_folds_into_a_statistic(device, rng):
    x, table = noise(rng, (30, 70, 3)), noise(rng, (256, 3))
    total = fv.fuse(lambda x, table: fv.sum(fv.lut(x, table)))
    assert run(total, device, x, table).tolist() == cv2.LUT(x, table[None]).sum((0, 1)).tolist()
