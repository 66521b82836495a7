"""What is measured. A new benchmark is one more Row in a module of bench/rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Job = Callable[[Any], Any]

UHD = (2160, 3840)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    #: Of one call's random uint8 input: a tensor's, or each image's of a list.
    shape: tuple[int, ...] | list[tuple[int, ...]]
    job: Job
    #: The expected result for one image, or a tuple of them.
    oracle: Job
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
    #: `npp(input, out)`, on PyTorch tensors of one image each.
    npp: Callable[[Any, Any], None] | None = None
    #: `peer(image, out)`, on NumPy arrays of one image each.
    cpu: dict[str, Callable[[Any, Any], Any]] = field(default_factory=dict)


def torch_resize(planar: Any, height: int, width: int, mode: str, **options: bool) -> Any:
    import torch

    return torch.nn.functional.interpolate(planar, (height, width), mode=mode, **options)
