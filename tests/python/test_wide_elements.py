"""64-bit tensors, which kernels copy as pairs of words."""

import foveal as fv
import numpy as np
from support import assert_same, noise, run


def test_views_of_64_bit_tensors_are_copied(device, rng):
    x = noise(rng, (5, 7, 3), "int64")
    assert_same(run(fv.to_planar, device, x), x.transpose(2, 0, 1))
    assert_same(fv.asarray(x, device)[1:, ::2].numpy(), x[1:, ::2])


def test_lists_of_64_bit_images_are_copied(device, rng):
    images = [noise(rng, shape, "float64") for shape in [(4, 6, 2), (3, 5, 2)]]
    crops = run(fv.crop, device, images, 1, 1, width=3, height=2)
    assert_same(crops, np.stack([image[1:3, 1:4] for image in images]))


def test_lists_of_64_bit_images_take_any_strides(device, rng):
    images = [noise(rng, shape, "int64") for shape in [(4, 6, 3), (7, 5, 3)]]
    views = [image[::-1, 1:, ::-1] for image in fv.asarray(images, device)]
    flipped = [image.numpy() for image in fv.flip(views, "vertical")]
    assert_same(flipped, [image[:, 1:, ::-1] for image in images])
