"""The types of results with named fields, which the extension makes from their descriptions."""

from collections import namedtuple
from typing import Any

from ._errors import InvalidArgument

#: The fields that are images, and so have no rows to cut.
_IMAGES = {("Components", "labels")}


def _trim(self: Any) -> Any:
    """Waits for `count`, and cuts the record to that many rows. A batch gives a list."""
    count = self.count
    if getattr(count, "_is_traced", False):
        raise InvalidArgument("trim: waits for the device, so call it outside the fused function")
    rows = (count if hasattr(count, "tolist") else count.numpy()).tolist()

    def cut(fields: Any, length: int) -> Any:
        return self._make(
            field[:length] if field.ndim and (type(self).__name__, name) not in _IMAGES else field
            for name, field in zip(self._fields, fields, strict=True)
        )

    def item(field: Any, i: int) -> Any:
        return field[i] if isinstance(field, list) else field[i, ...]

    if isinstance(rows, int):
        return cut(self, rows)
    return [cut([item(field, i) for field in self], length) for i, length in enumerate(rows)]


def make_record(name: str, fields: list[str], module: str) -> type:
    record = namedtuple(name, fields, module=module)  # type: ignore[misc]
    if "count" in fields:
        record.trim = _trim  # type: ignore[attr-defined]
    return record
