"""A job for each pattern, on gray uint8 images of any size."""

import foveal as fv
import numpy as np


def halved(x, **how):
    return fv.resize(x, width=x.shape[1] // 2, height=x.shape[0] // 2, **how)


def as_layer(operator):
    return lambda x: operator(fv.convert(x, "float16")[None, None])[0, 0]


#: A corner of the result needs only that corner of the image.
LOCAL = {
    "bitwise_not": fv.bitwise_not,
    "convert_color": lambda x: fv.convert_color(x, "bayer_rggb", "gray"),
    "transpose": fv.transpose,
    "pad": lambda x: fv.pad(x, 0, 3, 0, 5, border="reflect"),
    "resize": halved,
    "resize, antialiased": lambda x: halved(x, antialias=True),
    "pyr_down": fv.pyr_down,
    "warp_affine": lambda x: fv.warp_affine(x, [[1, 0, 0.5], [0, 1, -2.5]]),
    "erode": fv.erode,
    "gaussian_blur": lambda x: fv.gaussian_blur(x, 5),
    "box_blur": lambda x: fv.box_blur(x, 25),
    "median_blur": lambda x: fv.median_blur(x, 3),
    "depthwise_conv2d": as_layer(lambda x: fv.nn.depthwise_conv2d(x, np.ones((1, 3, 3)))),
}

WHOLE = {
    "sum": fv.sum,
    "histogram": fv.histogram,
    "clahe": fv.clahe,
    "integral": lambda x: fv.integral(x, dtype="int32"),
    "canny": lambda x: fv.canny(x, 100, 300),
    "connected_components": lambda x: fv.connected_components(x > 200, max_blobs=1000),
    "fast_corners": lambda x: fv.fast_corners(x, 60, max_corners=1000),
    "good_features": lambda x: fv.good_features(x, 1000, 0.2, 5),
}


def pattern(height, width, device):
    """Noise that is made on the device, and a function that gives any corner of it."""
    rng = np.random.default_rng(0)
    down, across = (rng.integers(0, 256, shape, np.uint8) for shape in [(height, 1), width])
    image = fv.bitwise_xor(fv.asarray(down, device), fv.asarray(across, device))
    return image, lambda side: down[-side:] ^ across[-side:]
