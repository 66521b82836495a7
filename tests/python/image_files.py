"""Image files as bytes, in variants that Pillow does not write."""

import io
import itertools
import struct

import numpy as np
from PIL import Image, ImageOps


def saved(image, format, **how):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, format, **how)
    return file.getvalue()


def npy(array, **how):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **how)
    return file.getvalue()


def shown(content, mode=None):
    """Pillow's pixels, upright. By default in the plain mode that is nearest to the file's."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    plain = {"1": "L", "P": "RGB", "CMYK": "RGB", "YCbCr": "RGB"}.get(image.mode, image.mode)
    if "transparency" in image.info:
        plain = {"L": "LA", "RGB": "RGBA"}[plain]
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype("uint16")
    return np.asarray(image.convert(mode or plain))


def tiff(array, order="<", tile=None, planar=False, rows=None, tags=()):
    """Uncompressed, with its directory last. `tags` adds or replaces entries by number."""
    array = np.atleast_3d(array).astype(array.dtype.newbyteorder(order))
    height, width, samples = array.shape
    down, across = (tile, tile) if tile else (rows or height, width)
    if tile:
        array = np.pad(array, [(0, -height % tile), (0, -width % tile), (0, 0)])
    pieces = [
        plane[y : y + down, x : x + across].tobytes()
        for plane in (np.moveaxis(array, 2, 0) if planar else [array])
        for y in range(0, height, down)
        for x in range(0, width, across)
    ]
    sizes = [len(piece) for piece in pieces]
    starts = list(itertools.accumulate(sizes[:-1], initial=8))
    entries = {
        256: [width],
        257: [height],
        258: [8 * array.itemsize] * samples,
        262: [2 if samples > 2 else 1],
        277: [samples],
        284: [2 if planar else 1],
        339: ["uif".index(array.dtype.kind) + 1] * samples,
    }
    entries |= {338: [2]} if samples % 2 == 0 else {}
    if tile:
        entries |= {322: [tile], 323: [tile], 324: starts, 325: sizes}
    else:
        entries |= {273: starts, 278: [down], 279: sizes}
    body, directory = b"".join(pieces), b""
    for tag, values in sorted((entries | dict(tags)).items()):
        packed = struct.pack(f"{order}{len(values)}I", *values)
        if len(values) > 1:
            body, packed = body + packed, struct.pack(order + "I", 8 + len(body))
        directory += struct.pack(order + "HHI", tag, 4, len(values)) + packed
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(body))
    return start + body + struct.pack(order + "H", len(directory) // 12) + directory + bytes(4)


def bmp(width, height, bits, pixels, compression=0, masks=(), palette=b"", header=40):
    if header == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        numbers = header, width, height, 1, bits, compression, len(pixels), 0, 0, len(palette) // 4
        info = struct.pack(f"<IiiHHIIIII4x{len(masks)}I", *numbers, *masks).ljust(header, b"\0")
    start = 14 + len(info) + len(palette)
    return b"BM" + struct.pack("<III", start + len(pixels), 0, start) + info + palette + pixels
