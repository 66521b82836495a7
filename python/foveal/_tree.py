"""Nested arguments and results as a flat list of leaves and a hashable structure."""

from collections.abc import Hashable, Iterator
from typing import Any

from ._errors import BadCall
from ._frameworks import is_numpy, is_on_host

#: None for a leaf; else (kind, parts), where a constant's kind is None.
Structure = tuple[Any, Any] | None

#: Types that are leaves whatever their value. Each library's array joins when first seen.
leaf_types: set[type] = {int, float}

_MAX_HOST_NUMBERS = 4096


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _is_host_parameter(value: Any, leaves: list[Any]) -> bool:
    """Whether a NumPy array is numbers that could not be passed as a tensor."""
    if not is_numpy(value) or value.size > _MAX_HOST_NUMBERS:
        return False
    if value.ndim > 1 or value.size > 4:
        # A kernel or a matrix.
        on_gpu = any(_is_array(leaf) and not is_on_host(leaf) for leaf in _arrays_in(leaves))
        return on_gpu or (value.dtype.name == "float64" and bool(leaves))
    return value.itemsize == 8 or any(_is_array(leaf) and not is_numpy(leaf) for leaf in leaves)


def _arrays_in(leaves: list[Any]) -> Iterator[Any]:
    return (leaf[0] if isinstance(leaf, list) else leaf for leaf in leaves)


def flatten(value: Any, leaves: list[Any], lists_are_batches: bool = True) -> Structure:
    """Arrays, numbers and lists of arrays are leaves. Other values are constants."""
    kind = type(value)
    if kind in leaf_types:
        leaves.append(value)
        return None
    if isinstance(value, tuple | list):
        if kind is list and lists_are_batches and value and _is_array(value[0]):
            leaves.append(value)
            return None
        return kind, tuple([flatten(part, leaves, lists_are_batches) for part in value])
    if kind is dict:
        return dict, (tuple(value), flatten(tuple(value.values()), leaves, lists_are_batches))
    if _is_array(value):
        if _is_host_parameter(value, leaves):
            return flatten(value.tolist(), leaves)
        if not is_numpy(value):
            leaf_types.add(kind)
    elif kind.__name__ == "bool" or not hasattr(kind, "__float__") or isinstance(value, type):
        if not isinstance(value, Hashable):
            raise BadCall(
                "a fused function takes arrays, numbers, hashable constants, and tuples, lists "
                f"and dicts of them, got {kind.__name__}"
            )
        return None, value
    leaves.append(value)
    return None


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, parts = structure
    if kind is None:
        return parts
    if kind is dict:
        return dict(zip(parts[0], unflatten(parts[1], leaves), strict=True))
    values = [unflatten(part, leaves) for part in parts]
    make: Any = getattr(kind, "_make", kind)
    return make(values)


def flat_tuple_type(structure: tuple[Any, Any]) -> type | None:
    """Its type, if it is a tuple or a named tuple of leaves alone."""
    kind, parts = structure
    is_named = hasattr(kind, "_make") and issubclass(kind, tuple)
    return kind if (kind is tuple or is_named) and not any(parts) else None


def leaves_like(structure: Structure, value: Any) -> list[Any]:
    """The parts of `value` that stand where the structure has its leaves."""
    if structure is None:
        return [value]
    kind, parts = structure
    if kind is None:
        return []
    if kind is dict and isinstance(value, dict) and set(value) == set(parts[0]):
        return leaves_like(parts[1], [value[key] for key in parts[0]])
    if kind is dict or not isinstance(value, tuple | list) or len(value) != len(parts):
        raise BadCall(f"out must have the form of the result, a {kind.__name__} of arrays")
    return [
        leaf for part, each in zip(parts, value, strict=True) for leaf in leaves_like(part, each)
    ]
