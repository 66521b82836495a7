"""Random contents, and random places for them in larger arrays."""

import foveal as fv
import numpy as np

LAYOUTS = "packed", "packed", "pitched", "offset", "offset", "planar", "stepped"


def contents(d, shape, dtype):
    """Made of whole random numbers alone, so that every processor gets the same bits."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        x = (d.array(shape, -30000, 70000, "int32") / 271).astype(dtype)
        ends = [-300, 300, 0]
    else:
        limits = np.iinfo(dtype)
        x = d.array(shape, limits.min, limits.max + 1, dtype)
        ends = [limits.min, limits.max, 0]
    kind = d.number(0, 11)
    if kind == 0:
        x[...] = ends[d.number(0, 2)]
    elif kind == 1:
        x[...] = np.array(ends)[d.array(shape, 0, 3, "int32")]
    elif kind in (2, 3):
        rows, columns = (np.arange(n) // d.number(2, 20) for n in shape[:2])
        x = x[rows][:, columns]
    elif kind == 4 and dtype.kind == "f":
        for value in np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal:
            x.flat[d.number(0, x.size - 1)] = value
    elif kind == 5:
        # Narrowing goes wrong beside a power of two, where uniform values seldom fall.
        power = 2 ** d.array(shape, 6, 32 if dtype == np.int32 else 17, "int64")
        near = power * (2 * d.array(shape, 0, 2, "int64") - 1) + d.array(shape, -3, 260, "int64")
        x = (np.clip(near, -65504, 65504) if dtype == np.float16 else near).astype(dtype)
    return np.ascontiguousarray(x)


class Place:
    """A view of any shape that fits `room`, in an array of `self.shape`."""

    def __init__(self, d, layout, room, has_channels):
        rank = len(room)
        row = rank - 1 - has_channels
        self.order = list(range(rank))
        self.steps, self.spare = [1] * rank, [0] * rank
        self.movable = layout != "pitched"
        if layout == "pitched" and rank:
            self.spare[row] = -room[row] % 16 + 16 * d.number(0, 1)
        elif layout in ("offset", "planar"):
            self.spare = [
                (d.length(0, 33) if axis == row else d.number(0, 2)) * (axis <= row)
                for axis in self.order
            ]
        elif layout == "stepped":
            self.steps = [d.pick(1, 1, 2, -1, -2) for _ in range(4)][4 - rank :]
            self.spare = [d.pick(0, 1) * (axis <= row) for axis in self.order]
        if layout == "planar" and has_channels:
            self.order.insert(rank - 3, self.order.pop())
        self.shape = [room[a] * abs(self.steps[a]) + self.spare[a] for a in self.order]

    def view(self, d, shape):
        """A function that takes the view, of a NumPy array or of a tensor."""
        starts = [d.length(0, spare) * self.movable for spare in self.spare]
        box = [
            slice(at, at + n * abs(s)) for at, n, s in zip(starts, shape, self.steps, strict=True)
        ]
        steps = [slice(None, None, step) for step in self.steps]
        axes = np.argsort(self.order).tolist()

        def take(array):
            upright = (
                array.transpose(axes) if isinstance(array, np.ndarray) else array.permute(axes)
            )
            return upright[(*box, ...)][(*steps, ...)]

        return take


def spread_out(d, tensor):
    """A copy whose images or rows lie so far apart that offsets pass 2^32."""
    axes = [axis for axis in range(min(tensor.ndim - 1, 2)) if tensor.shape[axis] > 1]
    if not axes:
        return tensor
    axis, shape = axes[d.number(0, len(axes) - 1)] + 1, list(tensor.shape)
    shape[axis] *= (9 << 29) // (tensor.strides[0] * shape[0]) | 1
    view = fv.empty(shape, tensor.dtype, tensor.device)[
        (*[slice(None)] * axis, slice(tensor.shape[axis]))
    ]
    view[...] = tensor
    return view
