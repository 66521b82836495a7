"""An image at several sizes."""

from collections.abc import Iterable
from typing import Any, Literal

from ._operators import pyramid_levels, warp_affine


def _step(source: int, target: int) -> float:
    """Where either side is one pixel, any step reads the same."""
    return (source - 1) / (target - 1) if source > 1 and target > 1 else 1.0


class Pyramid(tuple[Any, ...]):
    """An image, a batch or a list at `levels` sizes, each half the one before.

    `halving` is 'gaussian' for pyr_down, or 'mean' for the means of 2x2 blocks. Level 0 is a copy
    of `x` or, without `copy`, `x` itself, which then changes when `x` is overwritten.
    """

    def __new__(
        cls,
        x: Any,
        levels: int,
        *,
        halving: Literal["gaussian", "mean"] = "gaussian",
        copy: bool = True,
    ) -> "Pyramid":
        made = pyramid_levels(x, levels, halving=halving, copy=copy) if copy or levels != 1 else ()
        return cls._make(made if copy else (x, *made))

    @classmethod
    def _make(cls, levels: Iterable[Any]) -> "Pyramid":
        """As a named tuple's, so that fused functions take and return pyramids."""
        return super().__new__(cls, levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._make, (self.levels,)

    @property
    def levels(self) -> tuple[Any, ...]:
        """From the largest to the smallest, each the same kind of array as `x`."""
        return tuple(self)

    def layer(self, *, width: int, height: int, out: Any = None) -> Any:
        """Resamples the smallest level that is at least this large, or else level 0.

        It is linear, with the corner pixels aligned. A list comes back as one batch.
        """
        is_list = isinstance(self.levels[0], list)
        chosen, matrices = [], []
        for levels in zip(*self.levels, strict=True) if is_list else [self.levels]:
            sizes = [one.shape[1:3] if len(one.shape) == 4 else one.shape[:2] for one in levels]
            level = sum(rows >= height and columns >= width for rows, columns in sizes[1:])
            rows, columns = sizes[level]
            chosen.append(levels[level])
            matrices.append([[_step(columns, width), 0, 0], [0, _step(rows, height), 0]])
        x = chosen if is_list else chosen[0]
        return warp_affine(
            x, matrices, width=width, height=height, border="replicate", inverse=True, out=out
        )
