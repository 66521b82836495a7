"""Timers, in microseconds per call. A `Call` gets the numbers up to `count`, back to back."""

import statistics
import time
from collections.abc import Callable, Sequence

import foveal as fv

Call = Callable[[int], object]
REPEATS = 5


def by_wall_clock(call: Call, count: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        for i in range(count):
            call(i)
        fv.synchronize()
        return (time.perf_counter() - start) * 1e6 / count

    once()
    return statistics.median(once() for _ in range(REPEATS))


def burst(call: Callable[[], object], count: int) -> float:
    """The host's time alone, from when the devices are idle."""
    fv.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) * 1e6 / count


def in_turns(
    calls: Sequence[Callable[[], object]], counts: Sequence[int], rounds: int
) -> list[tuple[float, ...]]:
    """Each call's bursts. They take turns, so that the host's changes of speed touch all alike."""
    return list(zip(*(list(map(burst, calls, counts)) for _ in range(rounds)), strict=True))


def in_cuda_graph(call: Call, count: int) -> float:
    """By device events around a graph, so that no one's host overhead counts."""
    import torch

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        call(0)
    with torch.cuda.graph(graph, stream=stream):
        for i in range(count):
            call(i)

    def once() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()  # keeps the device busy while the timed replay is launched
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / count

    once()
    return statistics.median(once() for _ in range(REPEATS))
