"""The small layers around a model, on (N, C, H, W) tensors with any strides."""

from . import _operators
from ._operators import *  # noqa: F403

__all__: list[str] = []
__all__ += _operators.__all__
