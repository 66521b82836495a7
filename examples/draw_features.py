"""Draws edges, tracks, detections or a disparity map.

    python examples/draw_features.py edges photo.jpg -o edges.png
    python examples/draw_features.py tracks frame0.png frame1.png frame2.png -o tracks.png
    python examples/draw_features.py detections street.jpg --weights people.npy -o people.png
    python examples/draw_features.py disparity left.png right.png -o disparity.png

OpenCV's contrib package has weights for people:

    np.save("people.npy", cv2.HOGDescriptor.getDefaultPeopleDetector())
"""

import argparse
from typing import Any

import foveal as fv
import numpy as np
from PIL import Image, ImageDraw

GREEN = (0, 255, 0)


def gray(image: Image.Image) -> Any:
    return fv.asarray(np.asarray(image.convert("L")), fv.fastest_device())


def edges(image: Image.Image) -> Image.Image:
    found = fv.canny(gray(image), 60, 150, l2_gradient=True)
    image.paste(GREEN, mask=Image.fromarray(found.numpy()))
    return image


def tracks(frames: list[Image.Image]) -> Image.Image:
    before = fv.Pyramid(gray(frames[0]), 4)
    points = fv.good_features(before[0], 300, 0.01, 10).trim().points
    paths, alive = [points.numpy()], np.ones(points.shape[0], bool)
    for frame in frames[1:]:
        # Each frame's pyramid serves two steps.
        after = fv.Pyramid(gray(frame), 4)
        points, status, _ = fv.track_points(before, after, points)
        paths.append(points.numpy())
        alive &= status.numpy()
        before = after
    draw = ImageDraw.Draw(frames[-1])
    for path in np.stack(paths, 1)[alive]:
        draw.ellipse([*(path[-1] - 2), *(path[-1] + 2)], outline=GREEN)
        draw.line(path.ravel().tolist(), "red")
    print(f"{alive.sum()} of {len(alive)} points were tracked")
    return frames[-1]


def detections(image: Image.Image, weights: Any) -> Image.Image:
    pixels = fv.asarray(np.asarray(image), fv.fastest_device())
    found = fv.hog_detect(pixels, weights, padding=8).trim()
    draw = ImageDraw.Draw(image)
    for (x, y, width, height), score in zip(found.boxes.numpy(), found.scores.numpy(), strict=True):
        draw.rectangle([x, y, x + width, y + height], outline=GREEN, width=2)
        draw.text((x + 4, y + 2), f"{score:.2f}", GREEN)
    print(f"{found.boxes.shape[0]} detections")
    return image


def disparity(left: Image.Image, right: Image.Image) -> Image.Image:
    sixteenths = fv.stereo_bm(gray(left), gray(right), disparities=64, block_size=15)
    # Near is bright. A pixel with no disparity is negative, so it saturates to black.
    return Image.fromarray(fv.convert(sixteenths, "uint8", scale=255 / (64 * 16)).numpy())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["edges", "tracks", "detections", "disparity"])
    parser.add_argument("images", nargs="+")
    parser.add_argument("--weights", help="a .npy file with a linear model of 64x128 windows")
    parser.add_argument("-o", "--output", required=True)
    options = parser.parse_args()
    if options.what in ("tracks", "disparity") and len(options.images) < 2:
        parser.error(f"{options.what} needs two images")
    if options.what == "detections" and not options.weights:
        parser.error("detections needs --weights")
    images = [Image.open(path).convert("RGB") for path in options.images]
    if options.what == "edges":
        drawn = edges(images[0])
    elif options.what == "tracks":
        drawn = tracks(images)
    elif options.what == "detections":
        drawn = detections(images[0], np.load(options.weights))
    else:
        drawn = disparity(images[0], images[1])
    drawn.save(options.output)


if __name__ == "__main__":
    main()
