"""Demosaicing inside a resize or a warp."""

import functools
import itertools

import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, to_device, to_host, unaligned

CELLS = ["bayer_rggb", "bayer_grbg", "bayer_gbrg", "bayer_bggr"]
MAPS = np.float32(np.indices((30, 40))[::-1] * 3.1 - 5)


def resizing(interpolation, **options):
    return functools.partial(fv.resize, width=23, height=17, interpolation=interpolation, **options)


SAMPLERS = {
    "nearest": resizing("nearest"),
    "linear": resizing("linear"),
    "enlarged": functools.partial(fv.resize, width=150, height=99),
    "cubic": resizing("cubic"),
    "area": resizing("area"),
    "pillow": resizing("cubic", antialias=True),
    "letterbox": lambda x: fv.letterbox(x, width=32, height=32).image,
    "rotate": lambda x: fv.rotate(x, 20, border="reflect", width=368, height=368),
    "shrink": lambda x: fv.warp_affine(x, [[0.1, 0.01, 1], [0, 0.1, 1]], width=16, height=12),
}


def check(job, device, *arguments, kernels=1):
    """Against the steps run one at a time on the CPU."""
    fused, moved = fv.fuse(job), [to_device(argument, device) for argument in arguments]
    assert_same(to_host(fused(*moved)), job(*arguments))
    assert fused.plan(*moved).kernels == kernels


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_sampler(device, rng, name):
    shapes = [(91, 131), (70, 811)] + (
        [(3, 3), (4, 5)] if device == "cpu" and name != "rotate" else []
    )
    for cell, shape in itertools.product(CELLS, shapes):
        check(
            lambda x, cell=cell: SAMPLERS[name](fv.convert_color(x, cell, "rgb")),
            device,
            noise(rng, shape),
        )


@pytest.mark.parametrize(("dtype", "target"), [("uint16", "bgra"), ("uint8", "gray")])
@pytest.mark.parametrize("name", ["linear", "rotate"])
def test_other_types_and_steps(device, rng, name, dtype, target):
    def job(x):
        colours = fv.convert_color(x, "bayer_grbg", target)
        return fv.normalize(SAMPLERS[name](fv.add(colours, 9)), mean=3, dtype="float16")

    check(job, device, noise(rng, (91, 131), dtype))


def to_rgb(x):
    return fv.convert_color(x, "bayer_gbrg", "rgb")


def test_maps_and_boxes(device, rng):
    mosaic = noise(rng, (90, 120))
    check(lambda x, u, v: fv.remap(to_rgb(x), u, v), device, mosaic, *MAPS)
    boxes = np.float32([[0, 0, 120, 90], [7, 3, 50, 44], [119, 5, 120, 9], [30, 31, 31, 90]])
    check(lambda x, b: fv.crop_resize(to_rgb(x), b, width=8, height=9), device, mosaic, boxes)


@pytest.mark.parametrize("name", ["linear", "shrink"])
def test_batches_lists_and_views(device, rng, name):
    def job(x):
        return SAMPLERS[name](to_rgb(x))

    check(job, device, noise(rng, (3, 40, 51, 1)))
    check(job, device, [noise(rng, size) for size in [(40, 51), (3, 3), (131, 20)]])
    mosaic = noise(rng, (40, 51))
    assert_same(fv.fuse(job)(unaligned(mosaic[::-1], device)[::-1]).numpy(), job(mosaic))


def test_what_is_stored_first(rng):
    mosaic, small = noise(rng, (40, 52)), SAMPLERS["linear"]
    check(lambda x: small(to_rgb(fv.add(x, 7))), "cpu", mosaic, kernels=2)
    check(lambda x: small(to_rgb(x)[1:, 3:]), "cpu", mosaic, kernels=2)
    check(lambda x: small(to_rgb(x[:, ::2])), "cpu", mosaic, kernels=2)
    dense = functools.partial(fv.resize, width=1000, height=1000, interpolation="cubic")
    check(lambda x: dense(to_rgb(x)), "cpu", mosaic, kernels=2)
