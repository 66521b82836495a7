"""The rows that take one 4K image, beside OpenCV on images that fit a CPU's cache."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import foveal as fv

from .measure import Case, parts_of
from .row import UHD, Row
from .timing import burst, in_turns

SIZES = {"64x64": (64, 64), "641x479": (479, 641), "1366x768": (768, 1366)}
BURSTS = 15
BURST_MICROSECONDS = 300


def least_times(*calls: Callable[[], object]) -> list[float]:
    counts = [math.ceil(BURST_MICROSECONDS / min(burst(call, 1), burst(call, 1))) for call in calls]
    return list(map(min, in_turns(calls, counts, BURSTS)))


def times_at(row: Row, size: tuple[int, int]) -> list[float] | None:
    """foveal's and OpenCV's, or None if the row is not for such an image."""
    if "OpenCV" not in row.cpu or not isinstance(row.shape, tuple) or row.shape[:2] != UHD:
        return None
    try:
        case = Case(replace(row, shape=(*size, *row.shape[2:])), None)
        x = case.viewed(case.input)
        out = case.job(x)
    except (fv.InvalidArgument, FileNotFoundError):
        return None
    # Some rows fix the size of their input or result.
    if max(math.prod(part.shape[:2]) for part in (x, *parts_of(out))) > 2 * math.prod(size):
        return None
    case.check(out)
    job, peer = case.job, row.cpu["OpenCV"]
    return least_times(lambda: job(x, out=out), lambda: peer(x, out))


def measure_cached(rows: list[Row], section: dict[str, Any]) -> None:
    fv.set_num_threads(1)
    cv2.setNumThreads(1)
    section |= {"device": fv.Device("cpu").description, "sizes": list(SIZES)}
    for row in rows:
        times = {name: pair for name, size in SIZES.items() if (pair := times_at(row, size))}
        if times:
            leads = {name: theirs / ours for name, (ours, theirs) in times.items()}
            section["leads"][row.name] = leads
            cells = (f"{name}: {times[name][0]:7.1f} us ({leads[name]:.2f}x)" for name in times)
            print(f"  {row.name:20}", *cells, sep="  ", flush=True)
