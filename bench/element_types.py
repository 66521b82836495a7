"""Times operators beside OpenCV on one thread, for each type and channel count that both take."""

import argparse
import fnmatch
import itertools
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .cached import least_times
from .untuned_cases import ELLIPSE, SQUARE, SUBJECTS, tilt, weights
from .untuned_inputs import Subject

HEIGHT, WIDTH = 768, 1366
#: Values are noise up to these, as a camera's bits go.
HIGHEST = {"uint8": 255, "uint16": 4095, "int16": 4095, "float32": 255}
LEAST_LEAD = 0.95

#: Takes the inputs, and then an array like foveal's result.
Peer = Callable[..., object]


def converted(code: str) -> Peer:
    return lambda x, out: cv2.cvtColor(x, getattr(cv2, f"COLOR_{code}"), out)


def resized(interpolation: int) -> Peer:
    return lambda x, out: cv2.resize(x, out.shape[1::-1], out, interpolation=interpolation)


def depth_of(out: Any) -> int:
    return int(getattr(cv2, f"CV_{8 * out.itemsize}{'F' if out.dtype.kind == 'f' else 'S'}"))


def histograms(x: Any, _: Any) -> object:
    return [cv2.calcHist([x], [c], None, [256], [0, 256]) for c in range(x.shape[-1])]


TURN = cv2.getRotationMatrix2D(((WIDTH - 1) / 2, (HEIGHT - 1) / 2), 6, 1)
TILT = np.array(tilt(WIDTH, HEIGHT))
DENSE, SEPARABLE = weights(7, 7), weights(2, 7)

#: By the names of bench/untuned_cases.py.
PEERS: dict[str, Peer] = {
    "threshold": lambda x, out: cv2.threshold(x, 100, 120, cv2.THRESH_BINARY, out),
    "add": cv2.add,
    "absdiff": cv2.absdiff,
    "minimum": cv2.min,
    "multiply": lambda a, b, out: cv2.multiply(a, b, out, 1 / 255),
    "add_weighted": lambda a, b, out: cv2.addWeighted(a, 0.3, b, 0.7, 0, out),
    "compare": lambda a, b, out: cv2.compare(a, b, cv2.CMP_LT, out.view(np.uint8)),
    "to_gray": converted("RGB2GRAY"),
    "to_hsv": converted("RGB2HSV"),
    **{f"rgb_to_{name}": converted(f"RGB2{name.upper()}") for name in ("bgr", "hls", "lab", "xyz")},
    "flip": lambda x, out: cv2.flip(x, 1, out),
    "transpose": cv2.transpose,
    "pad": lambda x, out: cv2.copyMakeBorder(x, 5, 5, 5, 5, cv2.BORDER_REPLICATE, out),
    "sum": lambda x, _: cv2.sumElems(x),
    "mean_stddev": lambda x, _: cv2.meanStdDev(x),
    "count_nonzero": lambda x, _: cv2.countNonZero(x),
    "norm": lambda x, _: cv2.norm(x),
    "histogram": histograms,
    "integral": lambda x, out: cv2.integral(x, out, depth_of(out)),
    "erode3": lambda x, out: cv2.erode(x, SQUARE[:3, :3], out),
    "erode15": lambda x, out: cv2.erode(x, np.ones((15, 15), np.uint8), out),
    "ellipse7": lambda x, out: cv2.dilate(x, np.asarray(ELLIPSE), out),
    "tophat9": lambda x, out: cv2.morphologyEx(x, cv2.MORPH_TOPHAT, SQUARE, out),
    "box5": lambda x, out: cv2.blur(x, (5, 5), out),
    "box15": lambda x, out: cv2.blur(x, (15, 15), out),
    "gauss5": lambda x, out: cv2.GaussianBlur(x, (5, 5), 0, out),
    "gauss21": lambda x, out: cv2.GaussianBlur(x, (21, 21), 0, out),
    "filter7": lambda x, out: cv2.filter2D(x, -1, DENSE, out),
    "sep_filter7": lambda x, out: cv2.sepFilter2D(x, -1, SEPARABLE[0], SEPARABLE[1], out),
    "scharr": lambda x, out: cv2.Scharr(x, depth_of(out), 1, 0, out),
    "median3": lambda x, out: cv2.medianBlur(x, 3, out),
    "median5": lambda x, out: cv2.medianBlur(x, 5, out),
    "bilateral5": lambda x, out: cv2.bilateralFilter(x, 5, 50, 3, out),
    "resize_nearest": resized(cv2.INTER_NEAREST),
    "resize_linear": resized(cv2.INTER_LINEAR),
    "resize_cubic": resized(cv2.INTER_CUBIC),
    "resize_area": resized(cv2.INTER_AREA),
    "resize_lanczos": resized(cv2.INTER_LANCZOS4),
    "rotate": lambda x, out: cv2.warpAffine(x, TURN, (WIDTH, HEIGHT), out),
    "perspective": lambda x, out: cv2.warpPerspective(x, TILT, (WIDTH, HEIGHT), out),
    "pyr_down": cv2.pyrDown,
    "pyr_up": cv2.pyrUp,
}


def lead_on(subject: Subject, inputs: Any) -> float | None:
    """None if either refuses them."""
    job, peer = fv.fuse(subject.job), PEERS[subject.name]
    try:
        out = job(*inputs)
        peer(*inputs, out)
    except (fv.InvalidArgument, cv2.error):
        return None
    ours, theirs = least_times(lambda: job(*inputs, out=out), lambda: peer(*inputs, out))
    return theirs / ours


def leads_of(subject: Subject) -> Iterator[tuple[str, float]]:
    rng = np.random.default_rng(0)
    for (dtype, highest), channels in itertools.product(HIGHEST.items(), (1, 3, 4)):
        shape = HEIGHT, WIDTH, channels
        inputs = [rng.integers(0, highest + 1, shape).astype(dtype) for _ in range(subject.arity)]
        if lead := lead_on(subject, inputs):
            yield f"{dtype}x{channels}", lead


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.element_types", description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["*"], help=f"patterns over: {', '.join(PEERS)}"
    )
    patterns = parser.parse_args().names
    names = {name for pattern in patterns for name in fnmatch.filter(PEERS, pattern)}
    if not names:
        parser.error(f"no operator matches {patterns}")
    fv.set_num_threads(1)
    cv2.setNumThreads(1)
    leads: list[float] = []
    for subject in (subject for subject in SUBJECTS if subject.name in names):
        own = dict(leads_of(subject))
        leads += own.values()
        misses = [f"{name} {lead:.2f}" for name, lead in own.items() if lead < LEAST_LEAD]
        mean = statistics.geometric_mean(own.values())
        print(f"  {subject.name:16}{mean:6.2f}", *misses, sep="  ", flush=True)
    under = sum(lead < LEAST_LEAD for lead in leads)
    mean = statistics.geometric_mean(leads)
    print(f"The lead over {len(leads)} cases is {mean:.2f}, and {under} are under {LEAST_LEAD}")


if __name__ == "__main__":
    main()
