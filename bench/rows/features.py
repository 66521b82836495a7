"""Edges, blobs, templates, stereo, corners, tracks and HOG."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .. import npp
from ..row import DATA, HOST_PEER, UHD, Job, Row
from .statistics import opencv, pointer, scratch

FULL_HD = (1080, 1920)
#: NPP's numbers for these choices.
NPP_SOBEL, NPP_3X3, NPP_REPLICATE, NPP_NORM_INF, NPP_NORM_L2 = 0, 200, 2, 0, 2

Make = Callable[[], Any]


def real(name: str, size: tuple[int, int] | None = None, mode: int = cv2.IMREAD_GRAYSCALE) -> Any:
    """Repeated to fill `size`, since enlarging it would blur its detail."""
    image: Any = cv2.imdecode(np.fromfile(DATA / name, np.uint8), mode)
    if size is None:
        return image
    margins = [(0, max(wanted - own, 0)) for wanted, own in zip(size, image.shape, strict=False)]
    filled = np.pad(image, margins + [(0, 0)] * (image.ndim - 2), "wrap")
    return filled[: size[0], : size[1]].copy()


def street(size: tuple[int, int]) -> Any:
    return real("photos/street_traffic.jpg", size)


def noise(size: tuple[int, int]) -> Any:
    return np.random.default_rng(0).integers(0, 256, size, np.uint8)


def spiral(size: tuple[int, int]) -> Any:
    """One faint edge that winds through the whole image, and is strong only at its start."""
    image = np.zeros(size, np.uint8)
    corners = [(8, 8)]
    for k in range(8, min(size) // 2 - 8, 8):
        right, bottom = size[1] - k, size[0] - k
        corners += [(right, k), (right, bottom), (k, bottom), (k, k + 8)]
    cv2.polylines(image, [np.array(corners)], False, 40, 2)
    start = image[:12, :64]
    start[:] = start * np.linspace(3, 1, 64)
    return image


def beside_opencv(name: str, title: str, make: Make, job: Job, peer: Job, **more: Any) -> Row:
    """For work that has no GPU peer, where the aim is ten times OpenCV on all the host's cores."""
    make = functools.cache(make)
    waiting = {HOST_PEER: lambda _x: peer(make())}
    oracle = None if "check" in more else peer
    return Row(
        name, title, make, job, oracle, cpu=opencv(peer), waiting=waiting, target_lead=10, **more
    )


def npp_canny(x: Any, out: Any) -> None:
    source = (*npp.image_of(x), npp.size_of(x), npp.Size(0, 0))
    how = (NPP_SOBEL, NPP_3X3, ctypes.c_short(100), ctypes.c_short(300), NPP_NORM_L2, NPP_REPLICATE)
    target = (*npp.image_of(out), npp.size_of(x))
    npp.call("f", "FilterCannyBorder_8u_C1R", *source, *target, *how, pointer(scratch()))


def canny_row(kind: str, make: Callable[[tuple[int, int]], Any]) -> Row:
    def peer(x: Any, out: Any = None) -> Any:
        return cv2.Canny(x, 100, 300, out, L2gradient=True)

    return Row(
        f"canny_{kind}",
        f"4K gray, Canny, L2, 100 and 300: {kind}",
        lambda: make(UHD),
        lambda x: fv.canny(x, 100, 300, l2_gradient=True),
        peer,
        target=5,
        npp=npp_canny,
        cpu={"OpenCV": peer},
    )


def npp_label(x: Any, out: Any) -> None:
    """Only the first of NPP's steps: its labels are neither consecutive nor measured."""
    images = (*npp.image_of(x), *npp.image_of(out[0]), npp.size_of(x))
    npp.call("f", "LabelMarkersUF_8u32u_C1R", *images, NPP_NORM_INF, pointer(scratch()))


def check_blobs(x: Any, result: Any) -> None:
    total, labels, stats, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
        x, 8, cv2.CV_32S, cv2.CCL_WU
    )
    np.testing.assert_array_equal(result[0], labels)
    np.testing.assert_array_equal(result[1][: total - 1], stats[1:, cv2.CC_STAT_AREA])


def blobs_row(kind: str, make: Callable[[tuple[int, int]], Any]) -> Row:
    return Row(
        f"blobs_{kind}",
        f"4K mask, labels and measures of up to 65,536 blobs: {kind}",
        lambda: (make(UHD) > 127).astype(np.uint8),
        lambda x: fv.connected_components(x, max_blobs=65536),
        None,
        check=check_blobs,
        npp=npp_label,
        cpu={"OpenCV": lambda x, out: cv2.connectedComponentsWithStats(x, out[0])},
        target_lead=2,
    )


def template_row(method: Any, side: int, npp_name: str) -> Row:
    def make() -> Any:
        x = street(FULL_HD)
        return x, x[500 : 500 + side, 300 : 300 + side].copy()

    def peer(inputs: Any, out: Any = None) -> Any:
        return cv2.matchTemplate(inputs[0], inputs[1], getattr(cv2, f"TM_{method.upper()}"), out)

    def npp_peer(inputs: Any, out: Any) -> None:
        arguments = [part for x in inputs for part in (*npp.image_of(x), npp.size_of(x))]
        room = [pointer(scratch())] if "Level" in npp_name else []
        npp.call("st", f"{npp_name}_8u32f_C1R", *arguments, *npp.image_of(out), *room)

    def check(inputs: Any, result: Any) -> None:
        # OpenCV's own float32 products are far off in the flat sky.
        wanted = peer(inputs)
        assert np.median(np.abs(result - wanted)) <= 1e-4 * wanted.max()

    return Row(
        f"template_{method}_{side}",
        f"1080p gray, {method} of a {side}x{side} template",
        make,
        lambda inputs: fv.match_template(inputs[0], inputs[1], method),
        None,
        check=check,
        npp=npp_peer,
        cpu={"OpenCV": peer},
        target_lead=2,
    )


def stereo_row(kind: str, title: str, make: Make, disparities: int, block: int) -> Row:
    matcher = cv2.StereoBM.create(disparities, block)
    return beside_opencv(
        f"stereo_{kind}",
        f"{title}, {disparities} disparities, {block}x{block} blocks",
        make,
        lambda pair: fv.stereo_bm(*pair, disparities=disparities, block_size=block),
        lambda pair: matcher.compute(*pair),
    )


def motorcycle(size: tuple[int, int] | None = None) -> Any:
    return tuple(real(f"stereo/motorcycle_{side}.png", size) for side in ("left", "right"))


def same_points(ours: Any, theirs: Any) -> float:
    wanted = set(map(tuple, np.reshape(theirs, (-1, 2))))
    return len(wanted & set(map(tuple, ours))) / len(wanted)


def fast_row(kind: str, make: Callable[[tuple[int, int]], Any], threshold: int) -> Row:
    detector = cv2.FastFeatureDetector.create(threshold)

    def check(x: Any, result: Any) -> None:
        wanted = [corner.pt for corner in detector.detect(x)]
        np.testing.assert_array_equal(result.trim().points, wanted)

    return beside_opencv(
        f"fast_{kind}",
        f"1080p gray, FAST corners over {threshold}: {kind}",
        lambda: make(FULL_HD),
        lambda x: fv.fast_corners(x, threshold, max_corners=65536),
        detector.detect,
        check=check,
    )


def good_features_row(kind: str, make: Callable[[tuple[int, int]], Any]) -> Row:
    def peer(x: Any) -> Any:
        return cv2.goodFeaturesToTrack(x, 1000, 0.01, 10)

    def check(x: Any, result: Any) -> None:
        assert same_points(result.trim().points, peer(x)) >= 0.99

    return beside_opencv(
        f"good_features_{kind}",
        f"1080p gray, the best 1,000 corners 10 pixels apart: {kind}",
        lambda: make(FULL_HD),
        lambda x: fv.good_features(x, 1000, 0.01, 10),
        peer,
        check=check,
    )


def tracking_row(kind: str, title: str, make: Make, count: int) -> Row:
    def with_points() -> Any:
        before, after = make()
        return before, after, cv2.goodFeaturesToTrack(before, count, 0.001, 5).reshape(-1, 2)

    def peer(inputs: Any) -> Any:
        return cv2.calcOpticalFlowPyrLK(inputs[0], inputs[1], inputs[2], np.empty_like(inputs[2]))

    def check(inputs: Any, result: Any) -> None:
        assert (np.abs(result.points - peer(inputs)[0]).max(1) <= 0.05).mean() >= 0.99

    title = f"{title}, both pyramids and {count:,} tracks"
    return beside_opencv(
        f"track_{kind}",
        title,
        with_points,
        lambda inputs: fv.track_points(*inputs),
        peer,
        check=check,
    )


def rubber_whale(size: tuple[int, int] | None = None) -> Any:
    return tuple(real(f"flow/rubberwhale_frame{k}.png", size) for k in (10, 11))


def moving_noise() -> Any:
    return noise(FULL_HD), np.roll(noise(FULL_HD), (2, 3), (0, 1))


@functools.cache
def pedestrians() -> Any:
    return real("photos/street_pedestrians.jpg", mode=cv2.IMREAD_COLOR)[300:780, 900:1540].copy()


def with_model() -> Any:
    """A model of one window that has a person, since only OpenCV's contrib modules ship another."""
    weights = fv.hog_descriptors(pedestrians()[176:304, 112:176])[0]
    weights -= weights.mean()
    return pedestrians(), np.append(weights / (weights @ weights), np.float32(-0.45))


def hog_row(
    name: str,
    title: str,
    make: Make,
    job: Job,
    peer: Callable[[Any, Any], Any],
    rows: Job,
    tolerance: float,
) -> Row:
    """Without the contrib modules there is no peer, and the result is held against the CPU's."""
    descriptor = getattr(cv2, "HOGDescriptor", None)

    def check(inputs: Any, result: Any) -> None:
        wanted = peer(descriptor(), inputs) if descriptor else rows(job(inputs))
        assert len(wanted) > 0
        np.testing.assert_allclose(rows(result), wanted, 0, tolerance)

    if descriptor is None:
        return Row(name, title, make, job, None, check=check)
    return beside_opencv(name, title, make, job, lambda x: peer(descriptor(), x), check=check)


def opencv_detect(hog: Any, inputs: Any) -> Any:
    hog.setSVMDetector(inputs[1])
    return np.sort(np.ravel(hog.detectMultiScale(inputs[0])[1]))


ROWS = [
    canny_row("noise", noise),
    canny_row("photo", street),
    canny_row("spiral", spiral),
    blobs_row("noise", noise),
    blobs_row("photo", street),
    template_row("ccoeff_normed", 32, "CrossCorrValid_NormLevel"),
    template_row("sqdiff_normed", 8, "SqrDistanceValid_Norm"),
    template_row("ccorr", 64, "CrossCorrValid"),
    stereo_row("photo", "741x500 pair", motorcycle, 64, 15),
    stereo_row("1080p", "1080p pair", lambda: motorcycle(FULL_HD), 128, 21),
    stereo_row(
        "noise", "1080p noise", lambda: (noise(FULL_HD), noise(FULL_HD)[::-1].copy()), 64, 9
    ),
    fast_row("photo", street, 10),
    fast_row("noise", noise, 100),
    good_features_row("photo", street),
    good_features_row("noise", noise),
    tracking_row("photo", "584x388 pair", rubber_whale, 1000),
    tracking_row("1080p", "1080p pair", lambda: rubber_whale(FULL_HD), 10_000),
    tracking_row("noise", "1080p noise", moving_noise, 2000),
    hog_row(
        "hog_descriptors",
        "640x480 colour, HOG of 3,285 windows",
        pedestrians,
        fv.hog_descriptors,
        lambda hog, x: hog.compute(x).ravel(),
        np.ravel,
        1e-4,
    ),
    hog_row(
        "hog_detect",
        "640x480 colour, a 64x128 HOG model at 28 scales",
        with_model,
        lambda inputs: fv.hog_detect(*inputs),
        opencv_detect,
        lambda result: np.sort(result.trim().scores),
        1e-3,
    ),
]
