"""undistort_maps, against OpenCV."""

import cv2
import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, to_device

CAMERA = np.array([[310, 0, 158.5], [0, 305, 121], [0, 0, 1]])
WIDER = np.array([[90, 0, 160, -20], [0, 90, 120, 0], [0, 0, 1, 0.0]])
ROTATION = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
PINHOLE = np.array([-28, 9, 0.1, -0.2, -1, 2, 1, 0.3, 0.1, -0.2, 0.3, 0.1, 2, -3]) / 100
FISHEYE = np.array([-0.03, 0.01, -0.004, 0.001])
SIZE = {"width": 323, "height": 240}


def assert_close(actual, expected):
    """To the last bit or so of float32."""
    np.testing.assert_allclose(actual, expected, 2e-7, 1e-6, strict=True)


@pytest.mark.parametrize("count", [0, 4, 5, 8, 12, 14])
def test_pinhole(count):
    lens = PINHOLE[:count] if count else None
    for rotation, new in [(None, None), (ROTATION, WIDER)]:
        maps = fv.undistort_maps(CAMERA, lens, rotation=rotation, new_camera_matrix=new, **SIZE)
        ideal = CAMERA if new is None else new
        expected = cv2.initUndistortRectifyMap(
            CAMERA, lens, rotation, ideal, (323, 240), cv2.CV_32F
        )
        assert_close(maps, expected)


def test_fisheye():
    for rotation, new in [(np.eye(3), CAMERA), (np.eye(3), WIDER), (ROTATION, WIDER)]:
        maps = fv.undistort_maps(
            CAMERA,
            FISHEYE[:, None],
            model="fisheye",
            rotation=rotation,
            new_camera_matrix=new,
            **SIZE,
        )
        arguments = CAMERA, FISHEYE, rotation, new, (323, 240), cv2.CV_32F
        assert_close(maps, cv2.fisheye.initUndistortRectifyMap(*arguments))


def test_rays_behind_a_fisheye_read_the_border():
    backwards = np.diag([-1.0, 1, -1])
    maps = fv.undistort_maps(CAMERA, FISHEYE, model="fisheye", rotation=backwards, **SIZE)
    assert (fv.remap(np.zeros((240, 320), np.uint8), *maps, value=7) == 7).all()


def test_several_cameras_on_a_device(device, rng):
    lenses = np.array([PINHOLE[:5], PINHOLE[:5] / 2, np.zeros(5)])
    images = noise(rng, (3, 240, 320, 3))
    maps = fv.undistort_maps(CAMERA, lenses, device=device, **SIZE)
    expected = [
        fv.remap(image, *fv.undistort_maps(CAMERA.tolist(), lens[None], **SIZE))
        for image, lens in zip(images, lenses, strict=True)
    ]
    assert_same(fv.remap(to_device(images, device), *maps).numpy(), np.stack(expected))
    assert_same(expected[2][:, :320], images[2])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"distortion": PINHOLE[:6]}, "4, 5, 8, 12 or 14"),
        ({"model": "fisheye"}, "4 numbers for a fisheye"),
        ({"model": "cylinder"}, "model must be"),
        ({"camera_matrix": CAMERA[:2]}, r"must be \(3, 3\)"),
        ({"camera_matrix": CAMERA * np.nan}, "finite"),
        ({"camera_matrix": "K"}, "numbers on the host"),
        ({"rotation": np.zeros((3, 3))}, "singular"),
        ({"rotation": [ROTATION] * 2, "distortion": np.zeros((3, 4))}, "one camera or for all 3"),
        ({"width": 0}, "width and height"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(fv.InvalidArgument, match=f"undistort_maps: .*{message}"):
        fv.undistort_maps(**({"camera_matrix": CAMERA, "distortion": PINHOLE} | SIZE | changes))
