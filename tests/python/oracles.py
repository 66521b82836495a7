"""Expected results from OpenCV, Pillow and NumPy. The benchmarks check against these too."""

import cv2
import numpy as np
from PIL import Image

LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}

OPENCV_MODES = {
    "nearest": cv2.INTER_NEAREST,
    "nearest_exact": cv2.INTER_NEAREST_EXACT,
    "linear": cv2.INTER_LINEAR,
    "linear_exact": cv2.INTER_LINEAR_EXACT,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos": cv2.INTER_LANCZOS4,
}
PILLOW_MODES = {
    "area": Image.Resampling.BOX,
    "linear": Image.Resampling.BILINEAR,
    "cubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}


def saturate(values, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(dtype)
    limits = np.iinfo(dtype)
    rounded = np.rint(np.nan_to_num(values.astype(np.float64), nan=0))
    return np.clip(rounded, limits.min, limits.max).astype(dtype)


def opencv_resize(image, width, height, interpolation="linear"):
    mode = OPENCV_MODES[interpolation]
    result = cv2.resize(np.ascontiguousarray(image), (width, height), interpolation=mode)
    return result.reshape(height, width, *image.shape[2:])


def pillow_resize(image, width, height, interpolation="cubic"):
    """RGB and RGBA as Pillow has them; other channels one by one."""
    if image.ndim == 3 and (image.dtype != np.uint8 or image.shape[2] < 3):
        planes = np.moveaxis(image, 2, 0)
        return np.dstack([pillow_resize(plane, width, height, interpolation) for plane in planes])
    mode = PILLOW_MODES[interpolation]
    return np.asarray(Image.fromarray(np.ascontiguousarray(image)).resize((width, height), mode))


def letterbox(image, width, height, resize=opencv_resize, value=114, center=True, enlarge=True):
    """Ultralytics' rounding, around `resize(image, width, height)`."""
    scale = min(height / image.shape[0], width / image.shape[1], np.inf if enlarge else 1)
    rows, columns = (max(round(length * scale), 1) for length in image.shape[:2])
    top, left = (round(spare / 2 - 0.1) * center for spare in (height - rows, width - columns))
    result = np.full((height, width, *image.shape[2:]), value, image.dtype)
    result[top : top + rows, left : left + columns] = resize(image, columns, rows)
    return result


def crop_resize(image, boxes, width, height, interpolation="linear"):
    crops = np.zeros((len(boxes), height, width, image.shape[2]), image.dtype)
    for crop, box in zip(crops, boxes, strict=True):
        if box[0] < box[2] and box[1] < box[3]:
            corners = np.clip([np.floor(box[:2]), np.ceil(box[2:])], 0, image.shape[1::-1])
            (left, top), (right, bottom) = corners.astype(int)
            if left < right and top < bottom:
                crop[:] = opencv_resize(image[top:bottom, left:right], width, height, interpolation)
    return crops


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
