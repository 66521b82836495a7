"""The operators, which the extension makes from their parameter lists."""

from . import _core

__all__ = _core.operator_names
globals().update({name: getattr(_core, name) for name in __all__})
