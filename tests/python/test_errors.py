import foveal as fv
import numpy as np
import pytest
from support import run_python

RGB = np.zeros((8, 12, 3), np.uint8)
GRAY = np.zeros((9, 12), np.uint8)
SIZE = {"width": 4, "height": 4}
NV12 = ("nv12", "rgb")


@pytest.mark.parametrize(
    ("operator", "args", "kwargs", "words"),
    [
        (fv.resize, [np.zeros((3, 8, 12), np.uint8)], SIZE, "permuted by (1, 2, 0)"),
        (fv.resize, [np.zeros((7, 8, 12), np.uint8)], SIZE, "add a last axis of length 1"),
        (fv.resize, [np.zeros((2, 3, 8, 12), np.uint8)], SIZE, "permuted by (0, 2, 3, 1)"),
        (fv.resize, [np.zeros(5, np.uint8)], SIZE, "got shape (5,)"),
        (fv.resize, [RGB[:0]], SIZE, "each side of x must be 1 to"),
        (fv.resize, [RGB.astype(np.float64)], SIZE, "got float64"),
        (fv.resize, [RGB.astype(">u2")], SIZE, "convert it with astype()"),
        (fv.resize, [RGB], {"width": 0, "height": 4}, "width must be 1 to 16777216, got 0"),
        (fv.resize, [RGB], {"width": 2**40, "height": 4}, "width must be 1 to"),
        (fv.resize, [RGB], {"width": 4.5, "height": 4}, "width must be a whole number, got 4.5"),
        (fv.resize, [RGB], {"width": "4", "height": 4}, "width must be an array, or numbers"),
        (fv.resize, [RGB], {"width": 4}, "height is required"),
        (fv.resize, [RGB, (4, 4)], {}, "the call is resize(x, *, width=None"),
        (fv.resize, [RGB], SIZE | {"size": 3}, "unknown or repeated argument 'size'"),
        (fv.resize, [RGB], SIZE | {"interpolation": "bilinear"}, "'nearest', 'linear'"),
        (fv.resize, [RGB], SIZE | {"interpolation": "nearest", "antialias": True}, "nearest_exact"),
        (fv.resize, ["photo.jpg"], SIZE, "x must be an array"),
        (fv.resize, [[]], SIZE, "a list holds 1 to 65535 images"),
        (fv.resize, [[RGB, GRAY]], SIZE, "item 1 is uint8 (9, 12)"),
        (fv.resize, [[RGB, RGB[..., :2]]], SIZE, "share a count of 1 to 4 channels"),
        (
            fv.resize,
            [RGB],
            SIZE | {"out": RGB},
            "out must be uint8 (4, 4, 3), got uint8 (8, 12, 3)",
        ),
        (fv.convert_color, [GRAY, *NV12], {}, "nv12 needs a matrix"),
        (fv.convert_color, [GRAY[:8], *NV12], {"matrix": "bt709"}, "H * 3 / 2 rows"),
        (fv.convert_color, [fv.Planes(GRAY, GRAY), *NV12], {"matrix": "bt709"}, "(5, 6, 2)"),
        (fv.convert_color, [RGB, "rgba", "rgb"], {}, "has 4 channels, but x is uint8 (8, 12, 3)"),
        (fv.convert_color, [RGB, "rgb", "bgr"], {"matrix": "bt709"}, "are for video formats"),
        (fv.crop, [RGB, 9, 0], SIZE, "got 4x4 at (9, 0) in 12x8"),
        (fv.crop, [RGB, -1, 0], SIZE, "must lie inside the image"),
        (fv.convert, [RGB, "complex64"], {}, "dtype must be one of"),
        (fv.normalize, [RGB], {"mean": (1, 2)}, "mean has 2 numbers"),
        (fv.normalize, [RGB], {"mean": np.zeros((5, 1, 3))}, "mean is float32 (5, 1, 3)"),
        (fv.normalize, [RGB], {"mean": "imagenet"}, "mean must be a number"),
        (fv.normalize, [RGB], {"mean": float("nan")}, "must be finite"),
        (fv.normalize, [RGB], {"std": (1, 0, 1)}, "std must not be 0"),
        (fv.normalize, [RGB], {"std": -1}, "must not be negative"),
        (fv.normalize, [RGB], {"std": 1, "scale": 1}, "not both"),
        (fv.normalize, [RGB], {"dtype": "bfloat16"}, "NumPy has no bfloat16"),
    ],
)
def test_a_wrong_call_says_how_to_fix_it(operator, args, kwargs, words):
    with pytest.raises(fv.InvalidArgument) as caught:
        operator(*args, **kwargs)
    assert str(caught.value).startswith(operator.__name__ + ":")
    assert words in str(caught.value)
    assert isinstance(caught.value, ValueError)


def test_a_refused_call_leaves_out_untouched(device):
    out = fv.asarray(np.full((8, 12, 3), 5, np.float32), device)
    with pytest.raises(fv.InvalidArgument):
        fv.normalize(fv.asarray(RGB, device), std=0, out=out)
    assert (out.numpy() == 5).all()


def test_out_must_be_writable_once_per_element():
    with pytest.raises(fv.InvalidArgument, match="out is read-only"):
        fv.convert(GRAY, "uint8", out=np.broadcast_to(GRAY[0], GRAY.shape))
    with pytest.raises(fv.InvalidArgument, match="overlap each other"):
        fv.convert(GRAY, "uint8", out=np.lib.stride_tricks.as_strided(GRAY, strides=(1, 1)))


def test_nothing_moves_between_devices_silently(gpu):
    with pytest.raises(fv.InvalidArgument, match=f"got {gpu} and cpu; move one with asarray"):
        fv.normalize(fv.asarray(RGB, gpu), mean=np.zeros((8, 1, 3)))
    with pytest.raises(TypeError, match=r"numpy\(\)"):
        np.asarray(fv.asarray(RGB, gpu))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x, n: x if n else x[0], "cannot branch"),
        (lambda x, n: x if n > 1 else x[0], "cannot branch"),
        (lambda x, n: fv.convert(x, "uint8", scale=float(n)), "cannot branch on it or convert it"),
        (lambda x, n: x if x else x[0], "cannot branch"),
        (lambda x, n: x.numpy()[n], "has no memory yet"),
        (lambda x, n: fv.to_planar(x, out=x), "out belongs on the call"),
        (lambda x, n: None, "at least one tensor"),
    ],
)
def test_what_a_fused_function_may_not_do(body, words):
    with pytest.raises(fv.InvalidArgument, match=words):
        fv.fuse(body)(RGB, 2)
    assert fv.to_planar(RGB).shape == (3, 8, 12)


def test_changing_numbers_are_checked_at_each_call():
    job = fv.fuse(lambda x, std: fv.normalize(x, std=std))
    job(RGB, 2.0)
    with pytest.raises(fv.InvalidArgument, match="normalize: std must not be 0"):
        job(RGB, 0.0)


def test_a_traced_tensor_cannot_leave_its_function():
    kept = []
    fv.fuse(lambda x: kept.append(x) or x)(RGB)
    with pytest.raises(fv.InvalidArgument, match="used outside it"):
        fv.to_planar(kept[0])


def test_an_absent_device_says_what_is_missing():
    code = """
import foveal as fv
print(fv.devices())
for name in ["cuda", "opencl"]:
    try:
        fv.empty(1, "uint8", name)
    except fv.DeviceUnavailable as error:
        print(error)
"""
    missing = {"FOVEAL_CUDA_LIBRARY": "no-cuda.so", "FOVEAL_OPENCL_LIBRARY": "no-opencl.so"}
    listed, cuda, opencl = run_python(code, **missing).splitlines()
    assert listed == "[cpu]"
    assert "CUDA driver was not found (tried no-cuda.so)" in cuda
    assert "no-opencl.so" in opencl and "FOVEAL_OPENCL_LIBRARY" in opencl
    with pytest.raises(fv.DeviceUnavailable, match="opencl:99"):
        fv.Device("opencl:99")
    with pytest.raises(fv.InvalidArgument, match="'cuda:N'"):
        fv.Device("gpu")


def test_a_missing_nvrtc_is_named(cuda):
    code = "import foveal as fv; print(fv.missing_backends()['cuda'])"
    assert "NVRTC" in run_python(code, FOVEAL_NVRTC_LIBRARY="no-nvrtc.so")


def test_out_of_memory_spoils_nothing(device):
    with pytest.raises(fv.OutOfMemory, match=device):
        fv.empty(2**50, "uint8", device)
    assert fv.to_planar(fv.asarray(RGB, device)).numpy().shape == (3, 8, 12)
