"""Filters and morphology, with a replicated border, which is the one that NPP has."""

import ctypes
import functools
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .. import npp
from ..row import UHD, Job, Row

EDGE: dict[str, Any] = {"border": "replicate"}
CV_EDGE = {"borderType": cv2.BORDER_REPLICATE}
NPP_REPLICATE = 2
NPP_MASK_SIZES = {3: 200, 5: 201}
#: Up to here it needs no scratch. At 15, NPP 13.0 writes far past the scratch that it asks for.
LARGEST_NPP_MEDIAN = 11


class OnDevice:
    """A host array that an NPP call wants on the device."""

    def __init__(self, array: Any) -> None:
        self.array = np.ascontiguousarray(array)

    @functools.cached_property
    def tensor(self) -> Any:
        import torch

        return torch.from_numpy(self.array).cuda()


SCRATCH = OnDevice(np.zeros(128 << 20, np.uint8))


def npp_filter(part: str, name: str, *rest: object) -> Any:
    def call(image: Any, out: Any) -> None:
        size = npp.size_of(image)
        given = [
            ctypes.c_void_p(a.tensor.data_ptr()) if isinstance(a, OnDevice) else a for a in rest
        ]
        source = (*npp.image_of(image), size, npp.Size(0, 0))
        npp.call(part, name, *source, *npp.image_of(out), size, *given, NPP_REPLICATE)

    return call


def window(size: int) -> tuple[npp.Size, npp.Size]:
    """Its size and its anchor."""
    return npp.Size(size, size), npp.Size(size // 2, size // 2)


def spare_like(image: Any, index: int) -> Any:
    """An image in the first or the second half of the scratch."""
    return SCRATCH.tensor.view(2, -1)[index].view(image.dtype)[: image.numel()].view(image.shape)


def npp_square(name: str, size: int, image: Any, out: Any) -> None:
    """Erode or Dilate. NPP's functions for any mask are many times slower than both these ways."""
    channels = image.shape[2] if image.ndim == 3 else 1
    kind = f"{'32f' if image.is_floating_point() else '8u'}_C{channels}R"
    if size == 5 and kind == "8u_C1R":
        extreme = "Min" if name == "Erode" else "Max"
        npp_filter("f", f"Filter{extreme}Border_{kind}", *window(size))(image, out)
        return
    for left in reversed(range(size // 2)):
        target = spare_like(image, 0) if left % 2 else out
        npp_filter("m", f"{name}3x3Border_{kind}")(image, target)
        image = target


def npp_compound(op: str, size: int, image: Any, out: Any) -> None:
    eroded = spare_like(image, 1)
    npp_square("Erode", size, image, eroded)
    npp_square("Dilate", size, image if op == "gradient" else eroded, out)
    if op != "open":
        less, more = map(npp.image_of, (eroded, out) if op == "gradient" else (out, image))
        npp.call("al", "Sub_8u_C1RSfs", *less, *more, *npp.image_of(out), npp.size_of(out), 0)


def npp_box(size: int, channels: int, image: Any, out: Any) -> None:
    """In the fastest of NPP's ways for this size. Two passes round twice."""
    name = f"FilterBoxBorder_8u_C{channels}R"
    if size == 3 or (size, channels) == (5, 1):
        npp_filter("f", name, *window(size))(image, out)
    elif size <= 31:
        middle = spare_like(image, 0)
        npp_filter("f", name, npp.Size(size, 1), npp.Size(size // 2, 0))(image, middle)
        npp_filter("f", name, npp.Size(1, size), npp.Size(0, size // 2))(middle, out)
    else:
        source = (*npp.image_of(image), npp.size_of(image), npp.Size(0, 0))
        target = (*npp.image_of(out), npp.size_of(out))
        sums = ctypes.c_void_p(SCRATCH.tensor.data_ptr())
        name = f"FilterBoxBorderAdvanced_8u_C{channels}R"
        npp.call("f", name, *source, *target, *window(size), NPP_REPLICATE, sums)


def row(name: str, work: str, channels: int, job: Job, opencv: Any, **options: Any) -> Row:
    """`opencv(image, out)` is both the oracle and the CPU peer."""
    dtype = options.pop("dtype", "uint8")
    return Row(
        name,
        f"4K {dtype} x{channels}, {work}",
        (*UHD, channels) if channels > 1 else UHD,
        job,
        lambda x: opencv(x, None),
        prepare=lambda x: x.astype(dtype),
        cpu={"OpenCV": opencv},
        **options,
    )


def erode_row(
    size: int,
    channels: int = 1,
    target: float | None = None,
    shape: Any = "rect",
    dtype: str = "uint8",
) -> Row:
    element = fv.structuring_element(shape, size)
    name = ("" if shape == "rect" else f"{shape}_") + ("" if dtype == "uint8" else "f32")
    return row(
        f"erode{size}_{name}c{channels}",
        f"erode by a {size}x{size} {shape}",
        channels,
        lambda x: fv.erode(x, element, **EDGE),
        lambda x, out: cv2.erode(x, element, out, **CV_EDGE),
        target=target,
        dtype=dtype,
        npp=functools.partial(npp_square, "Erode", size)
        if shape == "rect"
        else npp_filter("m", f"ErodeBorder_8u_C{channels}R", OnDevice(element), *window(size)),
    )


def compound_row(op: Any, code: int, size: int, target: float | None = None) -> Row:
    element = fv.structuring_element("rect", size)
    return row(
        f"{op}{size}",
        f"{op} {size}x{size}",
        1,
        lambda x: fv.morphology(x, op, element, **EDGE),
        lambda x, out: cv2.morphologyEx(x, code, element, out, **CV_EDGE),
        target=target,
        npp=functools.partial(npp_compound, op, size),
    )


def box_row(size: int, channels: int = 1, target: float | None = None) -> Row:
    return row(
        f"box{size}_c{channels}",
        f"box {size}x{size}",
        channels,
        lambda x: fv.box_blur(x, size, **EDGE),
        lambda x, out: cv2.blur(x, (size, size), out, **CV_EDGE),
        target=target,
        tolerance=0 if size <= 16 else 1,
        npp=functools.partial(npp_box, size, channels),
    )


def gaussian_row(
    size: int,
    channels: int = 1,
    sigma: float = 0,
    target: float | None = None,
    dtype: str = "uint8",
) -> Row:
    kind = f"{'8u' if dtype == 'uint8' else '32f'}_C{channels}R"
    taps = OnDevice(cv2.getGaussianKernel(size, sigma, cv2.CV_32F))
    return row(
        f"gauss{size}_{'sigma_' if sigma else ''}{'' if dtype == 'uint8' else 'f32'}c{channels}",
        f"Gaussian {size}x{size}" + (f", sigma {sigma}" if sigma else ""),
        channels,
        lambda x: fv.gaussian_blur(x, size, sigma, **EDGE),
        lambda x, out: cv2.GaussianBlur(x, (size, size), sigma, out, **CV_EDGE),
        target=target,
        dtype=dtype,
        tolerance=0 if dtype == "uint8" else 255e-6,
        npp=npp_filter("f", f"FilterGaussBorder_{kind}", NPP_MASK_SIZES[size])
        if size in NPP_MASK_SIZES
        else npp_filter("f", f"FilterGaussAdvancedBorder_{kind}", size, taps),
    )


def filter2d_row(size: int, dtype: str, target: float | None = None) -> Row:
    kernel = ((np.random.default_rng(0).random((size, size)) - 0.2) * 3 / size**2).astype(
        np.float32
    )
    is_bytes = dtype == "uint8"
    return row(
        f"filter{size}_{'u8' if is_bytes else 'f32'}",
        f"filter2d {size}x{size}",
        1,
        lambda x: fv.filter2d(x, kernel, **EDGE),
        lambda x, out: cv2.filter2D(x, -1, kernel, out, **CV_EDGE),
        target=target,
        dtype=dtype,
        tolerance=1 if is_bytes else 255e-6,
        npp=npp_filter(
            "f",
            "FilterBorder32f_8u_C1R" if is_bytes else "FilterBorder_32f_C1R",
            OnDevice(kernel),
            *window(size),
        ),
    )


def median_row(size: int, channels: int = 1, target: float | None = None) -> Row:
    return row(
        f"median{size}_c{channels}",
        f"median {size}x{size}",
        channels,
        lambda x: fv.median_blur(x, size),
        lambda x, out: cv2.medianBlur(x, size, out),
        target=target,
        npp=npp_filter("f", f"FilterMedianBorder_8u_C{channels}R", *window(size), SCRATCH)
        if size <= LARGEST_NPP_MEDIAN
        else None,
    )


def bilateral_row(size: int, channels: int) -> Row:
    sigmas = ctypes.c_float(50**2), ctypes.c_float(3**2)
    # It cannot be captured in a graph.
    peer = npp_filter("f", f"FilterBilateralGaussBorder_8u_C{channels}R", size // 2, 1, *sigmas)
    return row(
        f"bilateral{size}_c{channels}",
        f"bilateral, diameter {size}",
        channels,
        lambda x: fv.bilateral_filter(x, size, 50, 3, **EDGE),
        lambda x, out: cv2.bilateralFilter(x, size, 50, 3, out, **CV_EDGE),
        tolerance=1,
        waiting={"NPP": lambda x: peer(x, x.new_empty(x.shape))},
    )


def opencv_gradients(x: Any, out: Any) -> Any:
    across, down = out or (None, None)
    return cv2.Sobel(x, cv2.CV_16S, 1, 0, across, **CV_EDGE), cv2.Sobel(
        x, cv2.CV_16S, 0, 1, down, **CV_EDGE
    )


def npp_gradients(image: Any, out: Any) -> None:
    for name, result in zip(("Vert", "Horiz"), out, strict=True):
        npp_filter("f", f"FilterSobel{name}Border_8u16s_C1R", NPP_MASK_SIZES[3])(image, result)


def inspection_job(frame: Any) -> Any:
    smooth = fv.gaussian_blur(fv.convert_color(frame, "bgr", "gray"), 5, **EDGE)
    return fv.count_nonzero(fv.morphology(fv.threshold(smooth, 128, 255), "open", 3, **EDGE))


def inspection_opencv(frame: Any, _out: Any) -> Any:
    smooth = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), (5, 5), 0, **CV_EDGE)
    mask = cv2.threshold(smooth, 128, 255, cv2.THRESH_BINARY, smooth)[1]
    return np.array([cv2.countNonZero(cv2.morphologyEx(mask, cv2.MORPH_OPEN, None, **CV_EDGE))])


def inspection_npp(frame: Any, out: Any) -> None:
    size = npp.size_of(frame)
    *images, scratch = SCRATCH.tensor[: 3 * UHD[0] * UHD[1]].view(3, *UHD)
    first, second = map(npp.image_of, images)
    npp.call("cc", "RGBToGray_8u_C3C1R", *npp.image_of(frame), *first, size)
    npp_filter("f", "FilterGaussBorder_8u_C1R", NPP_MASK_SIZES[5])(*images)
    npp.call("tc", "CompareC_8u_C1R", *second, ctypes.c_ubyte(128), *first, size, 4)
    npp_filter("m", "Erode3x3Border_8u_C1R")(*images)
    npp_filter("m", "Dilate3x3Border_8u_C1R")(*reversed(images))
    count, buffer = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (out, scratch))
    npp.call(
        "st",
        "CountInRange_8u_C1R",
        *first,
        size,
        count,
        ctypes.c_ubyte(1),
        ctypes.c_ubyte(255),
        buffer,
    )


LINE = np.hanning(9)[1:-1].astype(np.float32) / 4

ROWS = [
    Row(
        "w4",
        "4K BGR to gray, Gaussian 5x5, threshold, open 3x3, count non-zero",
        (*UHD, 3),
        inspection_job,
        lambda x: inspection_opencv(x, None),
        target=3,
        npp=inspection_npp,
        cpu={"OpenCV": inspection_opencv},
    ),
    erode_row(3, 1, 1.15),
    erode_row(3, 3),
    erode_row(3, 4, 1.15),
    erode_row(15, 1, 2),
    erode_row(15, 3),
    erode_row(5, dtype="float32"),
    erode_row(7, shape="ellipse"),
    erode_row(21, shape="ellipse"),
    compound_row("open", cv2.MORPH_OPEN, 5, 2),
    compound_row("gradient", cv2.MORPH_GRADIENT, 3),
    compound_row("tophat", cv2.MORPH_TOPHAT, 9),
    box_row(5, 1, 1.25),
    box_row(5, 3),
    box_row(15, 1, 2),
    box_row(31),
    gaussian_row(5, 3, target=1.3),
    gaussian_row(5, 3, 1.2, 1.3),
    gaussian_row(21),
    gaussian_row(5, 3, dtype="float32"),
    filter2d_row(3, "uint8", 1.3),
    filter2d_row(7, "uint8", 3),
    filter2d_row(7, "float32", 1.3),
    filter2d_row(11, "uint8"),
    row(
        "sep_filter7",
        "sep_filter2d 7x7",
        1,
        lambda x: fv.sep_filter2d(x, LINE, LINE, **EDGE),
        lambda x, out: cv2.sepFilter2D(x, -1, LINE, LINE, out, **CV_EDGE),
        tolerance=1,
        npp=npp_filter("f", "FilterGaussAdvancedBorder_8u_C1R", len(LINE), OnDevice(LINE)),
    ),
    row(
        "scharr",
        "Scharr to int16",
        1,
        lambda x: fv.scharr(x, 0, 1, **EDGE),
        lambda x, out: cv2.Scharr(x, cv2.CV_16S, 0, 1, out, **CV_EDGE),
        target=1.15,
        npp=npp_filter("f", "FilterScharrHorizBorder_8u16s_C1R"),
    ),
    row(
        "sobel_both",
        "both Sobel gradients, to int16",
        1,
        lambda x: (fv.sobel(x, 1, 0, **EDGE), fv.sobel(x, 0, 1, **EDGE)),
        opencv_gradients,
        npp=npp_gradients,
    ),
    row(
        "laplacian",
        "Laplacian 3x3 to int16",
        1,
        lambda x: fv.laplacian(x, 3, **EDGE),
        lambda x, out: cv2.Laplacian(x, cv2.CV_16S, out, 3, **CV_EDGE),
        npp=npp_filter("f", "FilterLaplaceBorder_8u16s_C1R", NPP_MASK_SIZES[3]),
    ),
    median_row(3, 1, 1.5),
    median_row(5, 1, 4.5),
    median_row(5, 3),
    median_row(9),
    bilateral_row(5, 1),
    bilateral_row(9, 3),
    row(
        "adaptive11",
        "adaptive threshold, mean of 11x11",
        1,
        lambda x: fv.adaptive_threshold(x, 255, block_size=11, c=2),
        lambda x, out: cv2.adaptiveThreshold(
            x, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 11, 2, out
        ),
        npp=npp_filter(
            "f",
            "FilterThresholdAdaptiveBoxBorder_8u_C1R",
            npp.Size(11, 11),
            ctypes.c_float(2),
            ctypes.c_ubyte(255),
            ctypes.c_ubyte(0),
        ),
    ),
]
