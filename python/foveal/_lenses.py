"""Maps that undo a lens."""

from typing import Any, Literal

from . import _core
from ._errors import InvalidArgument


def undistort_maps(
    camera_matrix: Any,
    distortion: Any,
    *,
    width: int,
    height: int,
    model: Literal["pinhole", "fisheye"] = "pinhole",
    rotation: Any = None,
    new_camera_matrix: Any = None,
    device: _core.Device | str | None = None,
) -> tuple[Any, Any]:
    """The `map_x` and `map_y` with which `remap` undoes a lens, as initUndistortRectifyMap gives.

    `distortion` has OpenCV's coefficients for the `model`. `rotation` rectifies, and
    `new_camera_matrix`, (3, 3) or (3, 4), is the camera of the output. Any of the four may have a
    leading axis of N cameras, which makes the maps (N, H, W). They are Tensors on `device`, or
    without one, NumPy arrays.
    """
    if model not in ("pinhole", "fisheye"):
        raise InvalidArgument(
            f"undistort_maps: model must be one of 'pinhole', 'fisheye', got {model!r}"
        )
    arrays = camera_matrix, distortion, rotation, new_camera_matrix
    x, y = _core.undistort_maps(arrays, width, height, model == "fisheye", device or "cpu")
    return (x.numpy(), y.numpy()) if device is None else (x, y)
