"""Times operators on inputs that nothing was tuned to, and ranks them.

A case's multiple is its time over a copy's. Its excess is that over its tuned neighbour's multiple.
"""

import argparse
import fnmatch
import functools
import importlib.util
import json
import math
import os
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import foveal as fv
import numpy as np

from .measure import MAX_COPIES, parts_of, random_bytes
from .row import UHD
from .rows.features import real
from .timing import burst, by_wall_clock
from .untuned_cases import SUBJECTS
from .untuned_inputs import VIEWS, Input, Subject

#: Inputs are cut from a stock of this size, and calls rotate through about as much.
STOCK_BYTES = 256 << 20
#: The excess that no input of a megapixel or more should have.
LIMIT = 2
COPY_TIMINGS = 9
PHOTO_MODES = {"gray": cv2.IMREAD_GRAYSCALE, "colour": cv2.IMREAD_COLOR}

Run = Callable[[fv.Stream], object]
#: By operator, and then by input.
Multiples = dict[str, dict[str, float]]


@functools.cache
def stock(dtype: str, device: str, content: str) -> fv.Tensor:
    if device != "cpu":
        return stock(dtype, "cpu", content).to(device)
    values = random_bytes()[:-1]
    if content in PHOTO_MODES:
        values = real("photos/street_traffic.jpg", UHD, PHOTO_MODES[content]).astype(dtype)
    elif dtype.startswith("float"):
        values = (values.view(np.uint16) / 257).astype(dtype)
    elif content == "12-bit":
        values = values.view(dtype) >> 4
    return fv.asarray(np.resize(values.view(dtype), STOCK_BYTES // np.dtype(dtype).itemsize))


def stock_for(given: Input, device: str) -> fv.Tensor:
    photo = "gray" if given.shape[-1] == 1 else "colour"
    return stock(given.dtype, device, {"photo": photo, "12-bit": "12-bit"}.get(given.form, ""))


def size_of(arrays: Sequence[fv.Tensor]) -> int:
    return sum(math.prod(x.shape) * np.dtype(x.dtype).itemsize for x in arrays)


def copies_for(size: int) -> int:
    return min(math.ceil(STOCK_BYTES / size), MAX_COPIES // 2)


@dataclass
class Case:
    subject: Subject
    given: Input

    def __post_init__(self) -> None:
        self.job = fv.fuse(self.subject.job)

    def arguments(self, device: str, turn: int = 0) -> list[fv.Tensor]:
        values, count = stock_for(self.given, device), math.prod(self.given.shape)
        step = math.ceil(count / 256) * 256
        turns = range(turn * self.subject.arity, (turn + 1) * self.subject.arity)
        starts = [k % (len(values) // step) * step for k in turns]
        view = VIEWS[self.given.form]
        return [view(values[start : start + count].reshape(self.given.shape)) for start in starts]

    def is_taken(self) -> bool:
        """Whether the operator takes such an input at all."""
        try:
            self.job.plan(*self.arguments("cpu"))
        except fv.InvalidArgument:
            if self.subject.inputs[self.given] == self.given:
                raise
            return False
        return True

    def compile(self, device: str) -> None:
        self.job.bind(*self.arguments(device))

    def checked_arguments(self, device: str) -> list[fv.Tensor]:
        arguments = self.arguments(device)
        if self.subject.has_ties and self.given.dtype.startswith("float"):
            # Whole numbers have the same sum in any order.
            return [fv.convert(fv.convert(x, "uint8"), x.dtype) for x in arguments]
        return arguments

    def check(self, device: str) -> None:
        """Sums of floats may be taken in another order. All else has the CPU's bits."""
        results = [
            parts_of(self.job.bind(*self.checked_arguments(on)).run()) for on in (device, "cpu")
        ]
        for ours, cpus in zip(*results, strict=True):
            got, wanted = ours.numpy(), cpus.numpy()
            if not np.array_equal(got, wanted):
                tolerance = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-6}.get(ours.dtype, 0)
                name = f"{self.subject.name} on {self.given.name}"
                np.testing.assert_allclose(got, wanted, tolerance, err_msg=name)

    def runs(self, device: str) -> tuple[list[Run], int]:
        """Calls on different memory, and the bytes that one moves."""
        bound = [self.job.bind(*self.arguments(device))]
        size = size_of([*self.arguments(device), *parts_of(bound[0].outputs)])
        size += self.subject.table_bytes * math.prod(self.given.shape[-3:-1])
        bound += [self.job.bind(*self.arguments(device, k)) for k in range(1, copies_for(size))]
        return [call.run for call in bound], size


class Timer:
    """By the wall clock, against foveal's own copy."""

    rounds = 1

    def __init__(self, device: str) -> None:
        self.device = device
        self.stream = fv.Stream(device)
        self.copy_times: dict[int, float] = {}

    def round_of(self, runs: list[Run]) -> Callable[[int], object]:
        return lambda _: [run(self.stream) for run in runs]

    def copier(self, source: fv.Tensor, target: fv.Tensor) -> Run:
        return fv.fuse(lambda x: fv.convert(x, "uint8")).bind(source, out=target).run

    def time(self, runs: list[Run]) -> float:
        return by_wall_clock(self.round_of(runs), self.rounds) / len(runs)

    def copy_time(self, size: int) -> float:
        """Between those of the powers of two on either side."""
        if size >= STOCK_BYTES:
            return self.copy_time(STOCK_BYTES - 1) * size / STOCK_BYTES
        steps = [1 << size.bit_length() - 1, 1 << size.bit_length()]
        for step in set(steps) - set(self.copy_times):
            sources = stock("uint8", self.device, "").reshape(-1, step // 2)
            targets = fv.empty((max(copies_for(step), 2), step // 2), "uint8", self.device)
            pairs = zip(sources, targets, strict=False)
            runs = [self.copier(*pair) for pair in pairs]
            # Hundreds of cases share this time, so one slow measurement would shift them all.
            self.copy_times[step] = statistics.median(self.time(runs) for _ in range(COPY_TIMINGS))
        return float(np.interp(size, steps, [self.copy_times[step] for step in steps]))


class QueueTimer(Timer):
    """Behind copies that keep the device busy, so that the host's time does not count."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        halves = fv.empty((2, STOCK_BYTES // 2), "uint8", device)
        self.hold_up = self.copier(halves[0], halves[1])
        self.hold_up_times: dict[int, float] = {}

    def after_hold_ups(self, count: int, runs: list[Run]) -> float:
        return by_wall_clock(self.round_of([self.hold_up] * count + runs), 1)

    def hold_up_time(self, count: int) -> float:
        if count not in self.hold_up_times:
            times = (self.after_hold_ups(count, []) for _ in range(COPY_TIMINGS))
            self.hold_up_times[count] = statistics.median(times)
        return self.hold_up_times[count]

    def time(self, runs: list[Run]) -> float:
        enqueuing = min(burst(lambda: self.round_of(runs)(0), 1) for _ in range(2))
        fv.synchronize()
        # The host's speed can halve from one moment to the next.
        count = math.ceil(2.5 * enqueuing / self.hold_up_time(1))
        return (self.after_hold_ups(count, runs) - self.hold_up_time(count)) / len(runs)


class GraphTimer(Timer):
    """In a CUDA graph, so that the host's time does not count, and against bench/copy.cu."""

    #: Back to back, so that the launch of the first counts for little.
    rounds = 3

    def __init__(self, device: str) -> None:
        import cupy

        super().__init__(device)
        self.captured = cupy.cuda.ExternalStream(self.stream.handle)
        self.kernel = cupy.RawKernel(Path(__file__).with_name("copy.cu").read_text(), "copy")
        self.kernel.compile()

    def round_of(self, runs: list[Run]) -> Callable[[int], object]:
        self.captured.begin_capture()
        super().round_of(runs)(0)
        graph = self.captured.end_capture()
        return lambda _: graph.launch(self.captured)

    def copier(self, source: fv.Tensor, target: fv.Tensor) -> Run:
        import cupy

        count = len(source) // 16
        arguments = cupy.from_dlpack(source), cupy.from_dlpack(target), np.int64(count)
        groups = (math.ceil(count / 256),)
        return lambda _: self.kernel(groups, (256,), arguments, stream=self.captured)


def timer_for(device: str) -> Timer:
    kind = fv.Device(device).kind
    if kind == "cuda" and importlib.util.find_spec("cupy"):
        return GraphTimer(device)
    return (Timer if kind == "cpu" else QueueTimer)(device)


def excesses(multiples: Multiples) -> list[tuple[float, str]]:
    """Of the untuned inputs of a megapixel or more, the worst first."""
    found = []
    for subject in SUBJECTS:
        own = multiples.get(subject.name, {})
        for given, tuned in subject.inputs.items():
            if given != tuned and subject.is_large(given) and {given.name, tuned.name} <= set(own):
                text = f"{subject.name} {given.name}: {own[given.name]} against {own[tuned.name]}"
                found.append((own[given.name] / own[tuned.name], text))
    return sorted(found, reverse=True)


def print_ranking(multiples: Multiples) -> None:
    ranked = excesses(multiples)
    if not ranked:
        return
    over = sum(excess > LIMIT for excess, _ in ranked)
    for excess, text in ranked[: max(over, 10)]:
        print(f"{excess:6.2f}  {text}")
    mean = statistics.geometric_mean(excess for excess, _ in ranked)
    print(
        f"{over} of {len(ranked)} large cases have an excess over {LIMIT}; its mean is {mean:.2f}"
    )


def measure(cases: list[Case], device: str, checks: bool, multiples: Multiples) -> None:
    for case in cases:
        stock_for(case.given, device)
    cases = [case for case in cases if case.is_taken()]
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        list(workers.map(lambda case: case.compile(device), cases))
        timer = timer_for(device)
        for case in cases:
            runs, size = case.runs(device)
            us = timer.time(runs)
            multiple = round(us / timer.copy_time(size), 2)
            multiples.setdefault(case.subject.name, {})[case.given.name] = multiple
            print(
                f"  {case.subject.name:14}{case.given.name:44}{us:9.1f} us {multiple:7.2f} x copy"
            )
        if checks and device != "cpu":
            fv.set_num_threads(1)
            list(workers.map(lambda case: case.check(device), cases))
            print(f"All {len(cases)} results agree with the CPU's")


def chosen_cases(patterns: list[str], shard: int, shards: int) -> list[Case]:
    """With their tuned neighbours."""
    cases = []
    for subject in SUBJECTS[shard - 1 :: shards]:
        inputs: dict[Input, None] = {}
        for given, tuned in subject.inputs.items():
            names = subject.name, f"{subject.name} {given.name}"
            if any(fnmatch.filter(names, pattern) for pattern in patterns):
                inputs |= {tuned: None, given: None}
        cases += [Case(subject, given) for given in inputs]
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.untuned", description=__doc__)
    names = ", ".join(subject.name for subject in SUBJECTS)
    parser.add_argument(
        "cases", nargs="*", default=["*"], help=f"patterns such as 'sum *float32' over: {names}"
    )
    parser.add_argument("--device", default=str(fv.fastest_device()))
    parser.add_argument(
        "--shard", type=int, nargs=2, default=(1, 1), metavar=("K", "N"), help="part K of N"
    )
    parser.add_argument("--no-check", action="store_true", help="skip the comparison with the CPU")
    parser.add_argument(
        "--results", type=Path, default=Path(__file__).parents[1] / "docs/untuned.json"
    )
    parser.add_argument("--save", action="store_true", help="put the figures into the results file")
    parser.add_argument("--report", action="store_true", help="only rank the figures in it")
    options = parser.parse_args()

    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    if options.report:
        for section in results.values():
            print(section["device"])
            print_ranking(section["multiples"])
        return
    device = fv.Device(options.device)
    if not 1 <= options.shard[0] <= options.shard[1]:
        parser.error("--shard K N needs K from 1 to N")
    cases = chosen_cases(options.cases, *options.shard)
    if not cases:
        parser.error(f"no case matches {options.cases}")
    multiples: Multiples = {}
    measure(cases, str(device), not options.no_check, multiples)
    print_ranking(multiples)
    if options.save:
        section = results.setdefault(device.kind, {"multiples": {}})
        section["device"] = device.description
        for name, own in multiples.items():
            section["multiples"].setdefault(name, {}).update(own)
        options.results.write_text(json.dumps(results).replace("}, ", "},\n") + "\n")


if __name__ == "__main__":
    main()
