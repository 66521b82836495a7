"""What is measured. A new benchmark is one more Row in a module of bench/rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Job = Callable[[Any], Any]

UHD = (2160, 3840)
#: The peer of a GPU row that has none on the GPU.
HOST_PEER = "OpenCV, on the host"
#: Real photos and scans. A row whose input raises FileNotFoundError is left out.
DATA = Path(os.environ.get("FOVEAL_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    #: Of one call's random uint8 input: a tensor's, or each image's of a list. Or a function that
    #: makes the input, an array or a tuple of arrays, which the job, the oracle, the view and
    #: each peer then get whole, as one argument.
    shape: tuple[int, ...] | list[tuple[int, ...]] | Callable[[], Any]
    job: Job
    #: The expected result for one image, or a tuple of them. None if there is a `check`.
    oracle: Job | None
    #: The GPU time to reach, as a multiple of the copy's or else in microseconds. With neither,
    #: the rule holds: twice as fast as the fastest peer, or within 15% of the copy.
    target: float | None = None
    target_us: float | None = None
    #: Turns the random bytes of one image or batch into the real input.
    prepare: Job = lambda x: x
    #: How far the result may be from the oracle's, as the operator's manual states it.
    tolerance: float = 0
    #: The bytes that must be read, as a share of the input's.
    share_read: float = 1.0
    #: A view of the input to run on instead.
    view: Job = lambda x: x
    #: On PyTorch tensors, as a PyTorch user would write it.
    torch: Job | None = None
    #: False if it keeps tensors in a cache, which `torch.compile` would upload anew in each call.
    compiles: bool = True
    #: `npp(input, out)`, on PyTorch tensors of one image each.
    npp: Callable[[Any, Any], None] | None = None
    #: `peer(image, out)`, on NumPy arrays of one image each.
    cpu: dict[str, Callable[[Any, Any], Any]] = field(default_factory=dict)
    #: `check(input, result)`, on NumPy arrays, raises if the result is wrong.
    check: Callable[[Any, Any], None] | None = None
    #: How many times faster than the fastest peer to be, as well as any other target.
    target_lead: float | None = None
    #: Further peers on PyTorch tensors. They may wait for the device: the wall clock times them.
    waiting: dict[str, Job] = field(default_factory=dict)
    #: `timer(fused job, pairs of an input and its result)` replaces the CUDA graph's timing.
    cuda_timer: Callable[[Any, list[Any]], float] | None = None
    #: Where `shape` is a function: another that makes the CPU's input, with a shorter batch.
    cpu_input: Callable[[], Any] | None = None


def torch_resize(planar: Any, height: int, width: int, mode: str, **options: bool) -> Any:
    import torch

    return torch.nn.functional.interpolate(planar, (height, width), mode=mode, **options)
