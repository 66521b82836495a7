"""Checks and times foveal beside its peers and the copy limit."""

import argparse
import fnmatch
import json
from pathlib import Path
from typing import Any

import foveal as fv

from .cached import measure_cached
from .call_costs import measure_call_costs
from .measure import Result, has_cuda_tools, measure_by_wall_clock, measure_cpu, measure_cuda
from .report import describe, write_report
from .row import Row
from .rows import ROWS

ROOT = Path(__file__).parents[1]
PEERS = ["torch", "compile", "npp", "cpu"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    names = ", ".join(row.name for row in ROWS)
    parser.add_argument("rows", nargs="*", default=["*"], help=f"patterns over: calls, {names}")
    parser.add_argument("--device", action="append", help="repeatable; the default is the fastest")
    parser.add_argument(
        "--threads", type=int, action="append", help="for the CPU; the default is 1 and all"
    )
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, default=PEERS, help="the default is all"
    )
    parser.add_argument(
        "--cached", action="store_true", help="time them on small images instead, on one CPU thread"
    )
    parser.add_argument("--results", type=Path, default=ROOT / "docs/performance.json")
    parser.add_argument("--call-cost", type=Path, default=ROOT / "build/test/bench/call_cost")
    parser.add_argument("--save", action="store_true", help="put the figures into the results file")
    parser.add_argument(
        "--report", action="store_true", help="only write docs/performance.md from it"
    )
    return parser.parse_args()


def measure(row: Row, device: fv.Device, threads: int, peers: set[str]) -> Result:
    if device.kind == "cpu":
        return measure_cpu(row, threads, "cpu" in peers)
    # Without PyTorch and CuPy, CUDA too is timed by the wall clock.
    if device.kind == "cuda" and has_cuda_tools():
        return measure_cuda(row, device, peers)
    return measure_by_wall_clock(row, device)


def measure_devices(
    rows: list[Row], with_calls: bool, options: argparse.Namespace, results: dict[str, Any]
) -> None:
    thread_counts = options.threads or sorted({1, fv.num_threads()})
    for device in map(fv.Device, options.device or [fv.fastest_device()]):
        for threads in thread_counts if device.kind == "cpu" else [fv.num_threads()]:
            fv.set_num_threads(threads)
            key = "cpu_one" if device.kind == "cpu" and threads == 1 else device.kind
            section = results.setdefault(key, {"rows": {}})
            section["device"] = device.description
            print(f"{device}: {device.description}")
            for row in rows:
                try:
                    result = measure(row, device, threads, set(options.peers))
                except FileNotFoundError as error:
                    print(f"  {row.name} is left out; set FOVEAL_TEST_DATA: {error}")
                    continue
                section["rows"][row.name] = result
                print(f"  {row.name:18} {describe(result)}", flush=True)
        if device.kind == "cuda" and with_calls and has_cuda_tools():
            results["calls"] = measure_call_costs(options.call_cost)
            print("".join(f"  {name:18} {us:9.2f} us\n" for name, us in results["calls"].items()))


def main() -> None:
    options = parse_arguments()
    results: dict[str, Any] = (
        json.loads(options.results.read_text()) if options.results.exists() else {}
    )
    if options.report:
        write_report(results, ROOT / "docs")
        return

    def chosen(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in options.rows)

    rows = [row for row in ROWS if chosen(row.name)]
    if not rows and not chosen("calls"):
        raise SystemExit(f"no row matches {options.rows}; see --help")
    # A row that fails its check stops the run, but loses none of the figures before it.
    try:
        if options.cached:
            measure_cached(rows, results.setdefault("cached", {"leads": {}}))
        else:
            measure_devices(rows, chosen("calls"), options, results)
    finally:
        if options.save:
            rounded = json.loads(
                json.dumps(results), parse_float=lambda text: round(float(text), 2)
            )
            options.results.write_text(json.dumps(rounded, indent=1) + "\n")
            write_report(results, ROOT / "docs")


if __name__ == "__main__":
    main()
