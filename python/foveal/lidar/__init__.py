"""From points to a detector's input, and from its heads to boxes.

Points are float rows (x, y, z, ...), or `Points`. A 3-D box is (x, y, z, length, width, height,
yaw): z at its centre, the length along the heading, and the yaw counter-clockwise from +x.
"""

from . import _operators
from ._arguments import Grid, Points
from ._operators import *  # noqa: F403

__all__ = ["Grid", "Points"]
__all__ += _operators.__all__
