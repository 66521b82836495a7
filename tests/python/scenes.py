"""Inputs for the feature operators."""

import cv2
import numpy as np
from PIL import Image
from support import noise


def real_image(path, mode="L"):
    return np.asarray(Image.open(path).convert(mode))


def gray(photo):
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)


def texture(rng, shape, sigma=1.5):
    """Blurred noise that spans all levels, so it has edges and corners of every strength."""
    smooth = cv2.GaussianBlur(noise(rng, shape).astype(np.float32), (0, 0), sigma).reshape(shape)
    return np.clip((smooth - 127.5) * 3 * sigma + 127.5, 0, 255).astype(np.uint8)


def spiral(side, gap):
    """One line that winds from the outside to the centre."""
    image = np.zeros((side, side), np.uint8)
    x, y, length, turn = gap, gap, side - 2 * gap - 1, 0
    while length > 0:
        dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][turn % 4]
        cv2.line(image, (x, y), (x + dx * length, y + dy * length), 1)
        x, y, turn = x + dx * length, y + dy * length, turn + 1
        length -= gap if turn > 1 and turn % 2 == 1 else 0
    return image


def sizes(rng, count, least=1, most=(150, 700)):
    """Heights and widths, small ones as often as large."""
    low, high = np.log(least), np.log(most)
    return [tuple(np.exp(rng.uniform(low, high)).round().astype(int)) for _ in range(count)]
