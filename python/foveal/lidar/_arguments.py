from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._errors import InvalidArgument
from .._frameworks import dtype_name

# Numbered from 1, as in ROS's PointField.
_FIELD_TYPES = (
    *("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"),
    *("int64", "uint64"),
)


class Grid(NamedTuple):
    """The space from `lo` up to `hi`, in cells of size `voxel`. Each is (x, y, z)."""

    lo: Sequence[float]
    hi: Sequence[float]
    voxel: Sequence[float]

    @property
    def cells(self) -> tuple[int, ...]:
        """Along x, y and z: the extent over the voxel, rounded to the nearest."""
        return tuple(_core.grid_cells(*self))


class _Layout:
    """The step, and then each column's offset and type. A fused function takes it as a constant."""

    def __init__(self, point_step: int, fields: Mapping[str, tuple[int, Any]]) -> None:
        if not {"x", "y", "z"} <= set(fields):
            raise InvalidArgument(f"Points: fields must have x, y and z, got {list(fields)}")
        self.numbers: tuple[int, ...] = (point_step,)
        for name in dict.fromkeys(("x", "y", "z", *fields)):
            self.numbers += fields[name][0], _type_number(name, fields[name][1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Layout) and self.numbers == other.numbers

    def __hash__(self) -> int:
        return hash(self.numbers)


class _PointsParts(NamedTuple):
    buffer: Any
    layout: _Layout


class Points(_PointsParts):
    """The packed, little-endian records of a PointCloud2, which operators read where they lie.

    `buffer` is the message's data, or a uint8 array on any device. `fields` gives each name an
    offset and a type, or PointField's number for one. The columns are x, y and z, and then the
    other fields in the order given.
    """

    __slots__ = ()

    def __new__(
        cls, buffer: Any, point_step: int, fields: Mapping[str, tuple[int, Any]]
    ) -> "Points":
        if not hasattr(buffer, "__dlpack__") and not isinstance(buffer, list):
            import numpy as np

            buffer = np.frombuffer(buffer, np.uint8)
        return super().__new__(cls, buffer, _Layout(point_step, fields))

    def __reduce__(self) -> Any:
        return self._make, (tuple(self),)

    def _spread(self, given: Any) -> tuple[Any, tuple[int, ...]]:
        """For the extension: the buffers and layout of these points, or of a list of such."""
        numbers = self.layout.numbers
        if given is self:
            return self.buffer, numbers
        if any(getattr(one, "layout", None) != self.layout for one in given):
            raise InvalidArgument(
                "the Points of a list must have one point_step and the same fields"
            )
        return [one.buffer.reshape(-1, numbers[0]) for one in given], numbers


def _type_number(field: str, kind: Any) -> int:
    if isinstance(kind, int) and 1 <= kind <= len(_FIELD_TYPES):
        return kind
    name = dtype_name(kind)
    if name not in _FIELD_TYPES:
        raise InvalidArgument(
            f"Points: the type of {field} must be one of {', '.join(_FIELD_TYPES)}, got {kind!r}"
        )
    return _FIELD_TYPES.index(name) + 1
