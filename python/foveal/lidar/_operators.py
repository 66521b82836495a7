"""The operators, which the extension makes from their parameter lists."""

from .._core import operators

__all__ = list(operators["lidar"])
globals().update(operators["lidar"])
