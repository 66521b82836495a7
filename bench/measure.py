"""Checks one row's result and times it beside its peers and a copy."""

import functools
import importlib.util
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .row import Row
from .timing import by_wall_clock, in_cuda_graph

#: Inputs and outputs rotate through this much memory, far more than any cache holds.
POOL_BYTES = 400 << 20
#: An input so small that this many fit in a cache would be there in real use too.
MAX_COPIES = 128
CALLS = 12
#: Short calls that are timed by the wall clock queue up to this many.
QUEUED_CALLS = 256
#: The longest round of calls that run on the host, or wait for it.
ROUND_SECONDS = 0.04
#: Batches are cut to this on the CPU, where they are already much larger than its caches.
CPU_BATCH = 16

Result = dict[str, Any]


@functools.cache
def random_bytes() -> Any:
    return np.frombuffer(np.random.default_rng(0).bytes(8 << 20 | 1), np.uint8)


def each(function: Callable[[Any], Any], batch: Any) -> Any:
    """Over an array, or over those of a list, a tuple or a record."""
    if not isinstance(batch, list | tuple):
        return function(batch)
    parts = [each(function, part) for part in batch]
    return getattr(batch, "_make", type(batch))(parts)


def images_of(batch: Any, is_batch: bool) -> Any:
    return batch if is_batch else [batch]


def parts_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def bytes_in(arrays: Any) -> int:
    sizes: list[int] = []
    each(lambda x: sizes.append(x.nbytes), arrays)
    return sum(sizes)


class Case:
    """A row's input, and the bytes that a call moves."""

    def __init__(self, row: Row, batch_limit: int | None) -> None:
        self.row = row
        self.job = fv.fuse(row.job)
        self.bytes = 0
        shape = row.shape
        if callable(shape):
            self.is_batch, self.input = (
                False,
                (row.cpu_input if batch_limit and row.cpu_input else shape)(),
            )
            return
        self.is_batch = isinstance(shape, list) or len(shape) == 4

        def made(one: tuple[int, ...]) -> Any:
            return row.prepare(np.resize(random_bytes(), one))

        if isinstance(shape, list):
            self.input = [made(one) for one in shape[:batch_limit]]
        elif self.is_batch and batch_limit:
            self.input = made((min(shape[0], batch_limit), *shape[1:]))
        else:
            self.input = made(shape)

    def viewed(self, x: Any) -> Any:
        return each(self.row.view, x) if isinstance(x, list) else self.row.view(x)

    def check(self, result: Any) -> int:
        """Gives the size of the result in bytes."""
        row, x = self.row, self.viewed(self.input)
        cv2.ipp.setUseIPP(False)
        size = 0
        if row.check:
            on_host = each(lambda part: fv.asarray(part).numpy(), result)
            row.check(x, on_host)
            size = bytes_in(on_host)
        if row.oracle:
            images = images_of(x, self.is_batch)
            results = [images_of(fv.asarray(part), self.is_batch) for part in parts_of(result)]
            for i in {0, len(images) // 2, len(images) - 1}:
                parts = parts_of(row.oracle(images[i]))
                for got, expected in zip(results, parts, strict=True):
                    np.testing.assert_allclose(
                        got[i].numpy(), expected, 0, row.tolerance, err_msg=row.name
                    )
                size = len(images) * bytes_in(parts)
        cv2.ipp.setUseIPP(True)
        return size

    def pool(self, upload: Callable[[Any], Any], on_host: bool = False) -> list[tuple[Any, Any]]:
        """Pairs of an input and its checked result."""

        def pair() -> tuple[Any, Any]:
            x = self.viewed(upload(self.input))
            return x, self.job(x)

        first = pair()
        read = bytes_in(self.viewed(self.input)) * self.row.share_read
        self.bytes = int(read) + self.check(first[1])
        self.copies = min(math.ceil(POOL_BYTES / self.bytes), MAX_COPIES)
        if on_host:
            self.copies = affordable(lambda x, out: self.job(x, out=out), first, self.copies)
        return [first, *(pair() for _ in range(self.copies - 1))]


def affordable(call: Callable[[Any, Any], object], pair: Any, count: int) -> int:
    """How many of `count` calls make a round. Slow work gains little from a cache anyway."""
    call(*pair)
    start = time.perf_counter()
    call(*pair)
    return min(count, math.ceil(ROUND_SECONDS / (time.perf_counter() - start)))


def rotating(call: Callable[[Any, Any], object], pool: list[Any]) -> tuple[Any, int]:
    """A timer's arguments."""
    return lambda i: call(*pool[i % len(pool)]), max(CALLS, len(pool))


def keeping_results(job: Callable[[Any], Any]) -> Callable[[Any, Any], None]:
    """For a peer that allocates: a result freed at once would be rewritten in the cache."""
    results: dict[int, Any] = {}

    def call(x: Any, _out: Any) -> None:
        results.pop(id(x), None)
        results[id(x)] = job(x)

    return call


def has_cuda_tools() -> bool:
    found = all(importlib.util.find_spec(name) for name in ("torch", "cupy"))
    return found and "cuda:0" in map(str, fv.devices())


def cuda_copy(case: Case) -> float:
    import cupy
    import torch

    kernel = cupy.RawKernel(Path(__file__).with_name("copy.cu").read_text(), "copy")
    count = case.bytes // 32
    blocks = [
        torch.randint(1 << 30, (2, count, 4), dtype=torch.int32, device="cuda")
        for _ in range(case.copies)
    ]

    def copy(source: Any, target: Any) -> None:
        arguments = map(np.int64, [source.data_ptr(), target.data_ptr(), count])
        with cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
            kernel((math.ceil(count / 256),), (256,), tuple(arguments))

    return in_cuda_graph(*rotating(copy, blocks))


def measure_cuda(row: Row, device: fv.Device, peers: set[str]) -> Result:
    import torch

    case = Case(row, None)
    pool = case.pool(functools.partial(each, lambda x: torch.from_numpy(x).to(str(device))))
    calls: dict[str, Callable[[Any, Any], object]] = {}
    if (job := row.torch) and "torch" in peers:
        calls["PyTorch"] = keeping_results(job)
    # A list would compile for minutes, once per image.
    if row.torch and row.compiles and "compile" in peers and not isinstance(row.shape, list):
        torch.compiler.reset()
        calls["torch.compile"] = keeping_results(torch.compile(row.torch, dynamic=False))
    if row.npp and "npp" in peers:
        calls["NPP"] = row.npp
    if row.cuda_timer:
        ours = row.cuda_timer(case.job, pool)
    else:
        ours = in_cuda_graph(*rotating(lambda x, out: case.job(x, out=out), pool))
    times = {}
    waiting = {
        name: keeping_results(peer) for name, peer in row.waiting.items() if "torch" in peers
    }
    for name, call in (calls | waiting).items():
        try:
            if name in waiting:
                times[name] = by_wall_clock(
                    rotating(call, pool[:CALLS])[0], affordable(call, pool[0], CALLS)
                )
            else:
                times[name] = in_cuda_graph(*rotating(call, pool))
        except OSError as error:
            print(f"{name} is left out: {error}")
    return {"foveal": ours, "copy": cuda_copy(case), "peers": times}


def measure_by_wall_clock(row: Row, device: fv.Device) -> Result:
    case = Case(row, None)

    def upload(x: Any) -> Any:
        return tuple(map(upload, x)) if isinstance(x, tuple) else fv.asarray(x, device)

    pool = case.pool(upload)
    bound = [(case.job.bind(x, out=out), None) for x, out in pool]
    call, count = rotating(lambda call, _out: call.run(), bound)
    # Enough that starting the device and waiting for it count for little, as in a graph.
    ours = by_wall_clock(call, max(count, min(QUEUED_CALLS, int(5e3 / by_wall_clock(call, count)))))
    same_card = has_cuda_tools() and fv.Device("cuda").description == device.description
    return {"foveal": ours, "copy": cuda_copy(case) if same_card else None, "peers": {}}


def measure_cpu(row: Row, threads: int, with_peers: bool) -> Result:
    fv.set_num_threads(threads)
    cv2.setNumThreads(threads)
    case = Case(row, CPU_BATCH)
    pool = case.pool(functools.partial(each, np.copy), on_host=True)
    copies = min(math.ceil(POOL_BYTES / case.bytes), MAX_COPIES)
    halves = [np.ones((2, case.bytes // 2), np.uint8) for _ in range(copies)]

    def timed(call: Callable[[Any, Any], object], pairs: list[Any]) -> float:
        return by_wall_clock(lambda i: call(*pairs[i]), affordable(call, pairs[0], len(pairs)))

    with ThreadPoolExecutor(threads) as workers:

        def copy(source: Any, target: Any) -> None:
            list(
                workers.map(
                    np.copyto, *(np.array_split(half, threads) for half in (target, source))
                )
            )

        def over_images(peer: Callable[[Any, Any], object]) -> Callable[[Any, Any], object]:
            # A batch is fastest with a thread per image, and one image with OpenCV's own threads.
            if not case.is_batch:
                return peer
            return lambda x, out: list(
                (workers.map if len(x) > 1 else map)(
                    peer, x, zip(*out, strict=True) if isinstance(out, tuple) else out
                )
            )

        result = {
            "foveal": timed(lambda x, out: case.job(x, out=out), pool),
            "copy": timed(copy, halves),
        }
        if case.is_batch and len(case.input) > 1:
            cv2.setNumThreads(1)
        peers = {
            name: timed(over_images(peer), pool) for name, peer in row.cpu.items() if with_peers
        }
    return result | {"peers": peers}
