"""A vision transformer's input, with the pixels of Pillow and torchvision.

python examples/vit_input.py PHOTO...
"""

import sys

import foveal as fv
import numpy as np
from PIL import Image

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@fv.fuse
def prepare(photos: list[fv.Tensor]) -> fv.Tensor:
    """From RGB images of any sizes to float32 (N, 3, 224, 224)."""
    small = fv.resize(photos, short_side=256, interpolation="cubic", antialias=True)
    middle = fv.center_crop(small, width=224, height=224)
    return fv.to_planar(fv.normalize(middle, mean=MEAN, std=STD, input_scale=1 / 255))


if __name__ == "__main__":
    photos = [np.asarray(Image.open(path).convert("RGB")) for path in sys.argv[1:]]
    print(prepare(fv.asarray(photos, fv.fastest_device())))
