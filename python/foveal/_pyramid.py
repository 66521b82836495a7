"""An image at several sizes."""

from typing import Any, Literal

from ._operators import pyramid_levels, warp_affine


def _step(source: int, target: int) -> float:
    """Where either side is one pixel, any step reads the same."""
    return (source - 1) / (target - 1) if source > 1 and target > 1 else 1.0


class Pyramid:
    """An image, a batch or a list at `levels` sizes, each half the one before.

    `halving` is 'gaussian' for pyr_down, or 'mean' for the means of 2x2 blocks. Level 0 is a copy
    of `x` or, without `copy`, `x` itself, which then changes when `x` is overwritten.
    """

    def __init__(
        self,
        x: Any,
        levels: int,
        *,
        halving: Literal["gaussian", "mean"] = "gaussian",
        copy: bool = True,
    ) -> None:
        made = pyramid_levels(x, levels, halving=halving, copy=copy) if copy or levels != 1 else ()
        #: From the largest to the smallest, each the same kind of array as `x`.
        self.levels: tuple[Any, ...] = made if copy else (x, *made)

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, level: int) -> Any:
        return self.levels[level]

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
