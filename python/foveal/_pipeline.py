"""Chains of one-image operators, written as text."""

from os import PathLike
from typing import Any

from . import _core
from ._errors import BadCall
from ._fuse import Bound, Fused


class Pipeline:
    """A fused chain of operators that prints as text, pickles, and saves to a file.

        thumbnail = fv.Pipeline.parse("resize(width=224, height=224) | to_planar")
        planes = thumbnail(image)

    It takes an image, a batch, a list or Planes, on any device, and gives the bits of its
    operators called one by one. Threads may share it.
    """

    def __init__(self, steps: _core.Steps) -> None:
        if not isinstance(steps, _core.Steps):
            raise BadCall("make a pipeline with Pipeline.parse(text) or Pipeline.load(path)")
        self._steps = steps

        def pipeline(x: Any) -> Any:
            return steps(x)

        self._fused = Fused(pipeline)

    @classmethod
    def parse(cls, text: str) -> "Pipeline":
        """Steps are written as calls without the image, joined by `|` or one to a line.

        `#` starts a comment. A mistake raises InvalidArgument, with its line and column.
        """
        if not isinstance(text, str):
            raise BadCall(f"parse: takes a str, got {type(text).__name__}; load() reads a file")
        return cls(_core.Steps.parse(text.encode(errors="replace")))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Pipeline":
        """Reads a file that `save` wrote, or any UTF-8 text that `parse` takes."""
        return cls(_core.Steps.load(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the text and its format's version, atomically. Later releases will read it."""
        self._steps.save(path)

    def __call__(self, x: Any, *, out: Any = None) -> Any:
        return self._fused(x, out=out)

    def plan(self, x: Any) -> _core.Plan:
        """What a call on `x` would run."""
        return self._fused.plan(x)

    def bind(self, x: Any, *, out: Any = None) -> Bound[Any]:
        """Compiles now, for these very arrays."""
        return self._fused.bind(x, out=out)

    def __str__(self) -> str:
        return self._steps.text()

    def __repr__(self) -> str:
        return f"Pipeline.parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, Pipeline) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> Any:
        return type(self).parse, (self._steps.saved_text(),)
