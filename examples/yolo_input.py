"""A YOLO detector's input, with the pixels of Ultralytics and OpenCV.

python examples/yolo_input.py PHOTO...
"""

import sys

import cv2
import foveal as fv


@fv.fuse
def prepare(photos: list[fv.Tensor]) -> tuple[fv.Tensor, fv.Tensor]:
    """From BGR images of any sizes to float16 (N, 3, 640, 640), and the maps for their boxes."""
    rgb = fv.convert_color(photos, "bgr", "rgb")
    image, transform = fv.letterbox(rgb, width=640, height=640)
    return fv.to_planar(fv.normalize(image, scale=1 / 255, dtype="float16")), transform


if __name__ == "__main__":
    photos = [cv2.imread(path) for path in sys.argv[1:]]
    batch, transforms = prepare(fv.asarray(photos, fv.fastest_device()))
    print(batch, transforms.numpy(), sep="\n")
