"""Expected results from OpenCV, Pillow and NumPy. The benchmarks check against these too."""

import cv2
import numpy as np
from PIL import Image

LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def saturate(values, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(dtype)
    limits = np.iinfo(dtype)
    rounded = np.rint(np.nan_to_num(values.astype(np.float64), nan=0))
    return np.clip(rounded, limits.min, limits.max).astype(dtype)


def opencv_resize(image, width, height, interpolation="linear"):
    mode = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR}[interpolation]
    result = cv2.resize(np.ascontiguousarray(image), (width, height), interpolation=mode)
    return result.reshape(height, width, *image.shape[2:])


def pillow_resize(image, width, height, interpolation="cubic"):
    """RGB and RGBA as Pillow has them; other channels one by one."""
    if image.ndim == 3 and (image.dtype != np.uint8 or image.shape[2] < 3):
        planes = np.moveaxis(image, 2, 0)
        return np.dstack([pillow_resize(plane, width, height, interpolation) for plane in planes])
    mode = {"linear": Image.Resampling.BILINEAR, "cubic": Image.Resampling.BICUBIC}[interpolation]
    return np.asarray(Image.fromarray(np.ascontiguousarray(image)).resize((width, height), mode))


def normalize(
    x,
    mean=0,
    std=None,
    scale=1,
    epsilon=0,
    global_scale=1,
    global_shift=0,
    input_scale=1,
    dtype="float32",
):
    def single(value):
        return np.asarray(value, np.float32)

    if std is not None:
        scale = single(1) / np.sqrt(single(std) * single(std) + single(epsilon))
    centred = single(x) * single(input_scale) - single(mean)
    return saturate(centred * single(scale) * single(global_scale) + single(global_shift), dtype)


def split_nv12(frame):
    height = len(frame) * 2 // 3
    return frame[:height], frame[height:].reshape(height // 2, -1, 2)


def nv12_definition(y, uv, matrix, range):
    """RGB in float64, before rounding."""
    red, blue = LUMA[matrix]
    chroma = uv.repeat(2, 0).repeat(2, 1)[: y.shape[0], : y.shape[1]] - 128.0
    luma = y.astype(np.float64)
    if range == "limited":
        luma, chroma = np.maximum(luma - 16, 0) * 255 / 219, chroma * 255 / 224
    r = luma + 2 * (1 - red) * chroma[..., 1]
    b = luma + 2 * (1 - blue) * chroma[..., 0]
    return np.dstack([r, (luma - red * r - blue * b) / (1 - red - blue), b]).clip(0, 255)
