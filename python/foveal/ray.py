"""A pipeline as a stage of Ray Data. Ray schedules the work, and repeats what a lost worker had."""

import math
from typing import Any, Literal

import numpy as np

from . import _core
from ._errors import InvalidArgument
from ._pipeline import Pipeline

__all__ = ["Stage", "map_images"]


class Stage:
    """What one actor of `Dataset.map_batches` does with a batch in the NumPy format.

    `column` holds images, the bytes of image files, or their paths. Files are read as RGB, unless
    `mode` says otherwise. `output` gets what the pipeline gives for each image alone, so it does
    not depend on how Ray cuts the batches. It replaces `column`; the other columns stay.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        column: str = "image",
        output: str = "image",
        mode: Literal["unchanged", "rgb", "gray"] = "rgb",
        device: str = "cpu",
        threads: int = 1,
    ) -> None:
        self._pipeline = pipeline
        self._column = column
        self._output = output
        self._mode = mode
        self._device = _core.Device(device)
        _core.set_num_threads(threads)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        if self._column not in batch:
            raise InvalidArgument(f"there is no column {self._column!r}, only {list(batch)}")
        others = {name: values for name, values in batch.items() if name != self._column}
        if self._output in others:
            raise InvalidArgument(f"the column {self._output!r} exists; choose another output")
        images = list(batch[self._column])
        if images and not isinstance(images[0], np.ndarray):
            images = _core.read_image(images, mode=self._mode)
        # All are queued before the first is fetched, so that a GPU has no gaps.
        results = [self._pipeline(_core.asarray(image, self._device)) for image in images]
        if results and isinstance(results[0], tuple):
            raise InvalidArgument(f"{self._pipeline} has several results; choose one in its text")
        return others | {self._output: [result.numpy() for result in results]}


def map_images(
    dataset: Any,
    pipeline: Pipeline,
    *,
    actors: int,
    column: str = "image",
    output: str = "image",
    mode: Literal["unchanged", "rgb", "gray"] = "rgb",
    cpus: float = 1,
    gpus: float = 0,
    batch_size: int = 32,
) -> Any:
    """`dataset.map_batches` with a Stage in each of `actors` actors.

    Each holds `cpus` cores and `gpus` of an NVIDIA GPU, and runs on that GPU if it has one.
    """
    import ray.data

    if gpus > 1:
        raise InvalidArgument(f"an actor uses one GPU, so give more actors, not gpus={gpus}")
    return dataset.map_batches(
        Stage,
        fn_constructor_args=(pipeline,),
        fn_constructor_kwargs={
            "column": column,
            "output": output,
            "mode": mode,
            # Ray shows an actor only its own GPU.
            "device": "cuda" if gpus else "cpu",
            "threads": max(1, math.floor(cpus)),
        },
        compute=ray.data.ActorPoolStrategy(size=actors),
        batch_format="numpy",
        batch_size=batch_size,
        num_cpus=cpus,
        num_gpus=gpus,
    )
