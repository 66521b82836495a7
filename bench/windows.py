"""Time against window size, on one 4K gray image, beside NPP and OpenCV."""

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import foveal as fv

from .measure import Case, rotating
from .row import Row
from .rows import filters
from .timing import by_wall_clock, in_cuda_graph

DOCS = Path(__file__).parents[1] / "docs"
SIZES = (3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 27, 31, 33, 47, 63)
FILTERS: dict[str, Callable[[int], Row]] = {
    "erode, rectangle": filters.erode_row,
    "erode, ellipse": lambda size: filters.erode_row(size, shape="ellipse"),
    "box": filters.box_row,
    "Gaussian": filters.gaussian_row,
    "median": filters.median_row,
}
HOST_COPIES = 8
ROUND_SECONDS = 0.005
SLOW_SECONDS = 0.2
COLOURS = {"foveal": "#1b7f5c", "NPP": "#555555", "foveal, CPU": "#7fd1b4", "OpenCV": "#b5b5b5"}


def on_host(call: Callable[[Any, Any], object], pool: list[Any]) -> float:
    """A slow call, which little can disturb, is timed just once."""
    start = time.perf_counter()
    call(*pool[0])
    seconds = time.perf_counter() - start
    if seconds > SLOW_SECONDS:
        return seconds * 1e6
    count = min(math.ceil(ROUND_SECONDS / seconds), len(pool))
    return by_wall_clock(lambda i: call(*pool[i]), count)


def measure(row: Row) -> dict[str, float]:
    import torch

    case = Case(row, None)
    pool = case.pool(lambda x: torch.from_numpy(x).cuda())
    images = [(case.input.copy(), case.job(case.input)) for _ in range(HOST_COPIES)]
    times = {
        "foveal": in_cuda_graph(*rotating(lambda x, out: case.job(x, out=out), pool)),
        "foveal, CPU": on_host(lambda x, out: case.job(x, out=out), images),
        "OpenCV": on_host(row.cpu["OpenCV"], images),
    }
    if row.npp:
        # Its long calls need no help from a pool to miss the cache.
        call, count = rotating(row.npp, pool)
        times["NPP"] = in_cuda_graph(call, count if times["foveal"] < 12 else 1)
    return times


def draw(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.2), dpi=110, layout="constrained")
    plots = figure.subplots(1, len(FILTERS), sharey=True)
    for axes, name in zip(plots, FILTERS, strict=True):
        for label, colour in COLOURS.items():
            points = [(int(size), us[label]) for size, us in results[name].items() if label in us]
            axes.plot(*zip(*points, strict=True), ".-", color=colour, label=label)
        axes.set(title=name, xlabel="window size", yscale="log", xticks=(3, 15, 31, 47, 63))
        axes.spines[["top", "right"]].set_visible(False)
    plots[0].set_ylabel("µs")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.windows", description=__doc__)
    parser.add_argument("--results", type=Path, default=DOCS / "windows.json")
    parser.add_argument("--report", action="store_true", help="only draw the results file")
    parser.add_argument("--only", nargs="+", choices=FILTERS, help="keep the others' results")
    options = parser.parse_args()
    if not options.report:
        results: dict[str, Any] = json.loads(options.results.read_text()) if options.only else {}
        results |= {"device": fv.Device("cuda").description, "threads": fv.num_threads()}
        for name in options.only or FILTERS:
            results[name] = {}
            for size in SIZES:
                times = measure(FILTERS[name](size))
                results[name][size] = {key: round(us, 1) for key, us in times.items()}
                print(name, size, results[name][size], flush=True)
            options.results.write_text(json.dumps(results, indent=1) + "\n")
    draw(json.loads(options.results.read_text()), options.results.with_suffix(".png"))


if __name__ == "__main__":
    main()
