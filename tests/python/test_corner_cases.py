"""Faults that random chains, or the drivers' manuals, have shown."""

from concurrent.futures import ThreadPoolExecutor

import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise


def test_a_list_is_written_with_the_channels_of_one_image_reversed(device, rng):
    images = [noise(rng, shape) for shape in [(4, 9, 3), (2, 5, 3)]]
    out = fv.asarray([np.zeros_like(image) for image in images], device)
    fv.bitwise_not(fv.asarray(images, device), out=[out[0][..., ::-1], out[1]])
    assert_same([part.numpy() for part in out], [~images[0][..., ::-1], ~images[1]])


def test_a_block_that_the_pool_will_not_keep_is_not_rounded_up(device):
    before = fv.memory_stats(device)
    fv.set_memory_cache_limit(device, 0)
    block = fv.empty(1_100_000, "uint8", device)
    fv.set_memory_cache_limit(device, before.cache_limit)
    assert fv.memory_stats(device).in_use - before.in_use == len(block)


def test_a_tensor_of_one_threads_default_stream_is_read_by_another(cuda):
    per_thread = 2
    sevens = fv.asarray(np.full((4000, 4000), 7, np.uint8), cuda)
    out = fv.median_blur(fv.bitwise_not(sevens), 101)
    fv.synchronize()

    def write_slowly():
        with fv.Stream.wrap(per_thread):
            fv.median_blur(sevens, 101, out=out)

    with ThreadPoolExecutor(1) as thread, fv.Stream(cuda):
        thread.submit(write_slowly).result()
        assert (out[-1].numpy() == 7).all()


def test_too_many_operands_on_both_sides_of_a_pattern(rng):
    def job(x):
        x = fv.maximum(x, fv.flip(x, "horizontal"))
        x = fv.transpose(fv.absdiff(x, fv.flip(x, "both")))
        return fv.to_planar(fv.select(x > fv.threshold(x, 106, mode="trunc"), x, 43))

    x = fv.asarray(noise(rng, (64, 8, 4), "int32"))
    assert_same(fv.fuse(job)(x).numpy(), job(x).numpy())


@pytest.mark.parametrize("pattern", [fv.erode, lambda x: fv.resize(x, width=9, height=9)])
@pytest.mark.parametrize("view", [lambda x: x[::-1], lambda x: x.permute(1, 0, 2)])
def test_a_pattern_is_met_first_through_another_view(rng, pattern, view):
    def job(x):
        made = pattern(x)
        return fv.merge((made, view(made)))[..., ::-1]

    x = fv.asarray(noise(rng, (12, 12, 1)))
    assert_same(fv.fuse(job)(x).numpy(), job(x).numpy())


def test_a_producer_that_exports_a_copy_is_no_out():
    class Copying:
        def __dlpack__(self, **request):
            return fv.asarray(np.uint8([1, 2])).__dlpack__(**request, copy=True)

        def __dlpack_device__(self):
            return 1, 0

    assert fv.bitwise_not(Copying()).numpy().tolist() == [254, 253]
    with pytest.raises(fv.InvalidArgument, match="read-only"):
        fv.bitwise_not(Copying(), out=Copying())
