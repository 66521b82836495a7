"""Draws the manual's pictures from docs/pictures/road.png, which is the scene of `foveal demo`.

python scripts/draw_pictures.py docs/pictures
"""

import sys
import textwrap
from pathlib import Path
from typing import Any

import foveal as fv
import numpy as np
from PIL import Image, ImageDraw, ImageFont

#: A caption, and what stands above it.
Panel = tuple[str, Any]

WIDTH, HEIGHT, GAP = 288, 162, 8
MARK = (255, 0, 255)
CAR = (352, 234, 474, 324)

FULL = fv.read_image(Path(__file__).parents[1] / "docs/pictures/road.png").numpy()
ROAD = fv.resize(FULL, width=WIDTH, height=HEIGHT, antialias=True)
GRAY = fv.convert_color(ROAD, "rgb", "gray")
RANDOM = np.random.default_rng(0)
SPECKS = RANDOM.random((HEIGHT, WIDTH)) < 0.03
NOISY = fv.add(ROAD, RANDOM.normal(0, 14, ROAD.shape).astype("float32"), dtype="uint8")
MASK = fv.threshold(GRAY, 100, 255, "binary_inv")


def piped(image: Any, *texts: str) -> list[Panel]:
    """The image, and what each pipeline makes of it."""
    return [("input", image), *((text, fv.Pipeline.parse(text)(image)) for text in texts)]


def stretched(values: Any) -> Any:
    low, high = map(float, fv.min_max(fv.convert(values, "float32")))
    return fv.convert(values, "uint8", scale=255 / (high - low), shift=-255 * low / (high - low))


def marked(image: Any, *, points: Any = (), lines: Any = (), boxes: Any = ()) -> Any:
    picture = Image.fromarray(image).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for x, y in points:
        draw.ellipse((x - 2, y - 2, x + 2, y + 2), outline=MARK)
    for line in lines:
        draw.line(list(line), MARK)
    for box in boxes:
        draw.rectangle(list(box), outline=MARK)
    return np.asarray(picture)


def pixel_pictures() -> dict[str, list[Panel]]:
    mirror = fv.flip(ROAD, "horizontal")
    dim = fv.convert(GRAY, "uint8", scale=0.25, shift=60)
    ramp = np.arange(256)
    palette = np.stack([ramp, ramp**2 // 255, 255 - ramp], 1).astype("uint8")
    red = fv.in_range(ROAD, (180, 0, 0), (255, 80, 80))
    across, down = (fv.sobel(GRAY, *order, dtype="float32") for order in ((1, 0), (0, 1)))
    return {
        "convert_color": piped(ROAD, "convert_color(rgb, gray)", "convert_color(rgb, hsv)"),
        "arithmetic": [
            *piped(ROAD, "add((60, 0, -60))"),
            ("add_weighted, with its mirror image", fv.add_weighted(ROAD, 0.5, mirror, 0.5)),
            ("absdiff, likewise", fv.absdiff(ROAD, mirror)),
        ],
        "multiply": piped(ROAD, "multiply(1.6, dtype=uint8)", "multiply(2, overflow=wrap)"),
        "pow": piped(ROAD, "divide(255) | pow(2.2) | convert(uint8, scale=255)"),
        "masks": [
            *piped(ROAD, "in_range((180, 0, 0), (255, 80, 80), dtype=uint8)", "bitwise_not"),
            ("select, by that mask", fv.select(red[..., None], ROAD, GRAY[..., None])),
        ],
        "composite": [
            ("input", ROAD),
            ("alpha", MASK // 2),
            ("composite", fv.composite(MARK, ROAD, MASK[..., None] // 2)),
        ],
        "threshold": piped(
            GRAY, "threshold(128, 255)", "threshold(128, mode=trunc)", "threshold(128, mode=tozero)"
        ),
        "lut": [("input", GRAY), ("lut, with a palette", fv.lut(GRAY[..., None], palette))],
        "magnitude": [
            ("input", GRAY),
            ("magnitude of its gradients", fv.magnitude(across, down, dtype="uint8")),
            ("their phase", fv.phase(across, down, dtype="uint8")),
        ],
        "crop": piped(ROAD, "crop(140, 90, width=100, height=66)"),
        "split": piped(ROAD, "split[0]", "split[1]", "split[2]"),
        "swap_channels": piped(ROAD, "swap_channels((2, 1, 0))"),
        "flip": piped(ROAD, "flip(horizontal)", "flip(vertical)"),
        "transpose": piped(ROAD[20:, 110:250], "transpose"),
        "pad": piped(
            ROAD[100:150, 140:230],
            *(f"pad(56, 56, 99, 99, border={kind})" for kind in ("replicate", "reflect", "wrap")),
        ),
        "otsu": [
            ("input", GRAY),
            ("threshold at that level", fv.threshold(GRAY, fv.otsu(GRAY), 255)),
        ],
        "equalize_hist": piped(dim, "equalize_hist"),
        "clahe": piped(dim, "clahe(8, (4, 4))"),
    }


def neighbourhood_pictures() -> dict[str, list[Panel]]:
    disc = "structuring_element(ellipse, 7)"
    return {
        "box_blur": piped(ROAD, "box_blur(7)", "box_blur((21, 1))"),
        "gaussian_blur": piped(ROAD, "gaussian_blur(5)", "gaussian_blur(sigma=4)"),
        "filter2d": piped(
            ROAD,
            "filter2d([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])",
            "sep_filter2d([1, 0, -1], [1, 0, -1], delta=128)",
        ),
        "sobel": piped(
            GRAY,
            "sobel(1, 0, delta=128, dtype=uint8)",
            "scharr(0, 1, scale=0.25, delta=128, dtype=uint8)",
            "laplacian(delta=128, dtype=uint8)",
        ),
        "median_blur": piped(fv.select(SPECKS[..., None], 255, ROAD), "median_blur(3)"),
        "bilateral_filter": piped(NOISY, "bilateral_filter(9, 70, 5)"),
        "adaptive_threshold": piped(GRAY, "adaptive_threshold(255, block_size=11, c=4)"),
        "erode": piped(MASK, f"erode({disc})", f"dilate({disc})"),
        "morphology": piped(
            MASK, *(f"morphology({op}, 5)" for op in ("open", "close", "gradient"))
        ),
    }


def geometry_pictures() -> dict[str, list[Panel]]:
    whole = f"width={WIDTH}, height={HEIGHT}"
    camera = [[200, 0, WIDTH / 2], [0, 200, HEIGHT / 2], [0, 0, 1]]
    lens = fv.undistort_maps(camera, [0.5, 0, 0, 0], width=WIDTH, height=HEIGHT)
    boxes = np.array([CAR, (10, 180, 104, 312)], "float32")
    return {
        "resize": piped(
            ROAD[104:140, 150:214],
            *(
                f"resize({whole}, interpolation={kind})"
                for kind in ("nearest", "linear", "lanczos")
            ),
        ),
        "center_crop": piped(ROAD, "center_crop(width=128, height=128)"),
        "letterbox": piped(ROAD, "letterbox(width=160, height=160)"),
        "crop_resize": [
            ("input, with two boxes", marked(ROAD, boxes=boxes * WIDTH / FULL.shape[1])),
            ("crop_resize", np.hstack(list(fv.crop_resize(FULL, boxes, width=144, height=144)))),
        ],
        "warp_affine": piped(ROAD, "warp_affine([[0.7, 0.3, 20], [0, 0.8, 16]])"),
        "warp_perspective": piped(
            ROAD, "warp_perspective([[0.5, -0.45, 72], [0, 0.5, 0], [0, -0.0031, 1]])"
        ),
        "rotate": piped(
            ROAD, "rotate(20, center=(144, 81))", "rotate(20, center=(144, 81), border=reflect)"
        ),
        "remap": [("input", ROAD), ("remap, by undistort_maps", fv.remap(ROAD, *lens))],
        "pyr_down": piped(ROAD, "pyr_down", "pyr_down | pyr_down", "pyr_down | pyr_up"),
    }


def feature_pictures() -> dict[str, list[Panel]]:
    corners = fv.good_features(GRAY, 80, 0.01, 8).trim().points
    later = fv.rotate(GRAY, 4, center=(WIDTH / 2, HEIGHT / 2), border="replicate")
    tracks = fv.track_points(GRAY, later, corners)
    blobs = fv.connected_components(fv.in_range(ROAD, (0, 90, 0), (80, 170, 90))).labels
    colours = RANDOM.integers(64, 256, (256, 3), "uint8") * (np.arange(256) > 0)[:, None]
    scores = fv.match_template(GRAY, GRAY[84:112, 44:72], "ccoeff_normed")
    cells = fv.hog_descriptors(GRAY, win_size=12, block_size=12, block_stride=12, cell_size=12)
    angles = (cells.argmax(1) + 0.5) * np.pi / cells.shape[1]
    edges = np.stack([-np.sin(angles), np.cos(angles)], 1) * 9 * cells.max(1, keepdims=True)
    middles = np.stack(np.divmod(np.arange(len(cells)), WIDTH // 12)[::-1], 1) * 12 + 6
    # A second camera sees the road shifted, and more so where it is near.
    left = fv.convert_color(NOISY, "rgb", "gray")
    x, y = np.meshgrid(np.arange(WIDTH, dtype="float32"), np.arange(HEIGHT, dtype="float32"))
    right = fv.remap(left, x + np.maximum(y - 90, 0) / 6 + 2, y)
    disparities = fv.stereo_bm(left, right, disparities=16, block_size=9)
    return {
        "canny": piped(ROAD, "canny(60, 150)"),
        "connected_components": [
            ("input", fv.compare(blobs, 0, "gt", dtype="uint8")),
            ("a colour for each label", fv.lut(blobs[..., None], colours)),
        ],
        "match_template": [
            ("input, with the template", marked(GRAY, boxes=[(44, 84, 71, 111)])),
            ("ccoeff_normed", stretched(scores)),
        ],
        "stereo_bm": [
            ("left", left),
            ("right", right),
            ("disparities", fv.convert(disparities, "uint8")),
        ],
        "corners": [
            ("fast_corners(25)", marked(GRAY, points=fv.fast_corners(GRAY, 25).trim().points)),
            ("good_features(80, 0.01, 8)", marked(GRAY, points=corners)),
        ],
        "track_points": [
            ("before", marked(GRAY, points=corners)),
            ("after", marked(later, lines=np.hstack([corners, tracks.points])[tracks.status])),
        ],
        "hog": [
            ("input", GRAY),
            (
                "the strongest bin of each cell",
                marked(GRAY // 3, lines=np.hstack([middles - edges, middles + edges])),
            ),
        ],
    }


def model_pictures() -> dict[str, list[Panel]]:
    boxes = np.array(CAR, "float32") * WIDTH / FULL.shape[1] + RANDOM.normal(0, 4, (9, 4)).astype(
        "float32"
    )
    kept = fv.nms(boxes, RANDOM.random(9, "float32"), 0.3).trim().indices
    return {
        "nms": [("input", marked(ROAD, boxes=boxes)), ("nms", marked(ROAD, boxes=boxes[kept]))],
        "overview": piped(
            ROAD,
            "letterbox(width=160, height=160)",
            "rotate(20, center=(144, 81), border=reflect)",
            "gaussian_blur(3) | canny(60, 150)",
        ),
    }


def side_by_side(panels: list[Panel]) -> Image.Image:
    sheet = Image.new("RGB", (len(panels) * (WIDTH + GAP) + GAP, HEIGHT + 2 * GAP + 34), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for i, (caption, image) in enumerate(panels):
        left = GAP + i * (WIDTH + GAP)
        sheet.paste(Image.fromarray(image), (left, GAP))
        draw.text((left, HEIGHT + GAP + 3), textwrap.fill(caption, 46), "black", font)
    return sheet


def main() -> None:
    for family in (
        pixel_pictures,
        neighbourhood_pictures,
        geometry_pictures,
        feature_pictures,
        model_pictures,
    ):
        for name, panels in family().items():
            side_by_side(panels).save(Path(sys.argv[1]) / f"{name}.webp", quality=85)


if __name__ == "__main__":
    main()
