"""Checks one row's result and times it beside its peers and a copy."""

import functools
import importlib.util
import math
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
CALLS = 12
#: Batches are cut to this on the CPU, where they are already much larger than its caches.
CPU_BATCH = 16

Result = dict[str, Any]


@functools.cache
def random_bytes() -> Any:
    return np.frombuffer(np.random.default_rng(0).bytes(8 << 20 | 1), np.uint8)


def each(function: Callable[[Any], Any], batch: Any) -> Any:
    return [function(image) for image in batch] if isinstance(batch, list) else function(batch)


def images_of(batch: Any, is_batch: bool) -> Any:
    return batch if is_batch else [batch]


def parts_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


class Case:
    """A row's input, its expected form, and how many copies make a pool."""

    def __init__(self, row: Row, batch_limit: int | None) -> None:
        self.row = row
        self.job = fv.fuse(row.job)
        shape = row.shape
        self.is_batch = isinstance(shape, list) or len(shape) == 4
        if isinstance(shape, list):
            shape = shape[:batch_limit]
        elif self.is_batch and batch_limit:
            shape = (min(shape[0], batch_limit), *shape[1:])
        self.input = each(lambda one: row.prepare(np.resize(random_bytes(), one)), shape)
        images = images_of(each(row.view, self.input), self.is_batch)
        cv2.ipp.setUseIPP(False)
        self.expected = {
            i: parts_of(row.oracle(images[i])) for i in (0, len(images) // 2, len(images) - 1)
        }
        cv2.ipp.setUseIPP(True)
        read = sum(image.nbytes for image in images) * row.share_read
        self.bytes = int(read) + len(images) * sum(part.nbytes for part in self.expected[0])
        self.copies = math.ceil(POOL_BYTES / self.bytes)

    def pool(self, upload: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
        """Pairs of an input and its checked result."""
        inputs = [each(self.row.view, upload(self.input)) for _ in range(self.copies)]
        pool = [(x, self.job(x)) for x in inputs]
        results = [images_of(fv.asarray(part), self.is_batch) for part in parts_of(pool[-1][1])]
        for i, parts in self.expected.items():
            for result, expected in zip(results, parts, strict=True):
                np.testing.assert_allclose(
                    result[i].numpy(), expected, 0, self.row.tolerance, err_msg=self.row.name
                )
        return pool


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
    if row.torch and "compile" in peers and not isinstance(row.shape, list):
        torch.compiler.reset()
        calls["torch.compile"] = keeping_results(torch.compile(row.torch, dynamic=False))
    if row.npp and "npp" in peers:
        calls["NPP"] = row.npp
    ours = in_cuda_graph(*rotating(lambda x, out: case.job(x, out=out), pool))
    times = {}
    for name, call in calls.items():
        try:
            times[name] = in_cuda_graph(*rotating(call, pool))
        except OSError as error:
            print(f"{name} is left out: {error}")
    return {"foveal": ours, "copy": cuda_copy(case), "peers": times}


def measure_by_wall_clock(row: Row, device: fv.Device) -> Result:
    case = Case(row, None)
    pool = case.pool(lambda batch: fv.asarray(batch, device))
    bound = [(case.job.bind(x, out=out), None) for x, out in pool]
    ours = by_wall_clock(*rotating(lambda call, _out: call.run(), bound))
    same_card = has_cuda_tools() and fv.Device("cuda").description == device.description
    return {"foveal": ours, "copy": cuda_copy(case) if same_card else None, "peers": {}}


def measure_cpu(row: Row, threads: int, with_peers: bool) -> Result:
    fv.set_num_threads(threads)
    cv2.setNumThreads(threads)
    case = Case(row, CPU_BATCH)
    pool = case.pool(functools.partial(each, np.copy))
    halves = [np.ones((2, case.bytes // 2), np.uint8) for _ in pool]

    def timed(call: Callable[[Any, Any], object], pairs: list[Any]) -> float:
        return by_wall_clock(lambda i: call(*pairs[i]), len(pairs))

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
            return lambda x, out: list((workers.map if len(x) > 1 else map)(peer, x, out))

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
