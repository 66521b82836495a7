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


class _PointsFields(NamedTuple):
    buffer: Any
    point_step: int
    fields: Mapping[str, tuple[int, Any]]


class Points(_PointsFields):
    """The packed, little-endian records of a PointCloud2, which operators read where they lie.

    `buffer` is the message's data, or a uint8 array on any device. `fields` gives each name an
    offset and a type, or PointField's number for one. The columns are x, y and z, and then the
    other fields in the order given.
    """

    __slots__ = ()

    def __new__(
        cls, buffer: Any, point_step: int, fields: Mapping[str, tuple[int, Any]]
    ) -> "Points":
        if not {"x", "y", "z"} <= set(fields):
            raise InvalidArgument(f"Points: fields must have x, y and z, got {list(fields)}")
        if not hasattr(buffer, "__dlpack__") and not isinstance(buffer, list):
            import numpy as np

            buffer = np.frombuffer(buffer, np.uint8)
        named = {name: (offset, _name_of(name, kind)) for name, (offset, kind) in fields.items()}
        return super().__new__(cls, buffer, point_step, named)

    def _spread(self) -> tuple[Any, list[int]]:
        """For the extension: the buffer, and the step followed by each offset and type."""
        layout = [self.point_step]
        for name in dict.fromkeys(("x", "y", "z", *self.fields)):
            offset, kind = self.fields[name]
            layout += offset, _FIELD_TYPES.index(kind) + 1
        return self.buffer, layout


def _name_of(field: str, kind: Any) -> str:
    if isinstance(kind, int) and 1 <= kind <= len(_FIELD_TYPES):
        return _FIELD_TYPES[kind - 1]
    name = dtype_name(kind)
    if name not in _FIELD_TYPES:
        raise InvalidArgument(
            f"Points: the type of {field} must be one of {', '.join(_FIELD_TYPES)}, got {kind!r}"
        )
    return name
