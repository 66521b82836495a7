"""Reductions, histograms and running sums."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .. import npp
from ..row import UHD, Job, Row

DATA = Path(os.environ.get("FOVEAL_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
PHOTOS = sorted((DATA / "photos").glob("*"))
#: Far more than NPP asks for any row. Canny asks for 72 MiB at 4K.
NPP_SCRATCH_BYTES = 256 << 20


def pointer(tensor: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


@functools.cache
def scratch() -> Any:
    import torch

    return torch.zeros(NPP_SCRATCH_BYTES, dtype=torch.uint8, device="cuda")


def npp_statistic(name: str, rest: Callable[..., tuple[object, ...]]) -> Callable[[Any, Any], None]:
    """`rest(scratch, *results)` gives the arguments that follow the image."""

    def peer(x: Any, out: Any) -> None:
        results = map(pointer, out if isinstance(out, tuple) else (out,))
        arguments = rest(pointer(scratch()), *results)
        npp.call("st", name, *npp.image_of(x), npp.size_of(x), *arguments)

    return peer


def npp_integral(x: Any, out: Any) -> None:
    npp.call("st", "Integral_8u32s_C1R", *npp.image_of(x), *npp.image_of(out), npp.size_of(x), 0)


def npp_integrals(x: Any, out: Any) -> None:
    images = (*npp.image_of(x), *npp.image_of(out[0]), *npp.image_of(out[1]))
    npp.call("st", "SqrIntegral_8u32s64f_C1R", *images, npp.size_of(x), 0, ctypes.c_double(0))


def opencv(job: Job) -> dict[str, Callable[[Any, Any], Any]]:
    return {"OpenCV": lambda x, _out: job(x)}


def mean_stddev(x: Any) -> Any:
    return tuple(value.squeeze() for value in cv2.meanStdDev(x))


def torch_mean_stddev(x: Any) -> Any:
    import torch

    return torch.std_mean(x.float(), (0, 1), correction=0)


def counts(x: Any) -> Any:
    return cv2.calcHist([x], [0], None, [256], [0, 256]).ravel()


def otsu(x: Any) -> Any:
    return np.uint8(cv2.threshold(x, 0, 255, cv2.THRESH_OTSU)[0])


npp_histogram = npp_statistic("HistogramEven_8u_C1R", lambda room, out: (out, 257, 0, 256, room))


def npp_counts(x: Any) -> Any:
    """NPP has no Otsu and no equalisation, so PyTorch works on its counts."""
    import torch

    found = torch.empty(256, dtype=torch.int32, device=x.device)
    npp_histogram(x, found)
    return found


def npp_otsu(x: Any, out: Any) -> None:
    import torch

    found = npp_counts(x).double()
    upto, sums = found.cumsum(0), (found * torch.arange(256, device=x.device)).cumsum(0)
    scores = (sums * x.numel() - sums[-1] * upto) ** 2 / (upto * (x.numel() - upto))
    out.copy_(scores.nan_to_num_(0, 0, 0).argmax())


def npp_equalize(x: Any, out: Any) -> None:
    table = (npp_counts(x).cumsum(0) * (255 / x.numel())).byte()
    images = (*npp.image_of(x), *npp.image_of(out), npp.size_of(x))
    npp.call("cc", "LUTPalette_8u_C1R", *images, pointer(table), 8)


def torch_clahe(x: Any, count: int = 256) -> Any:
    import torch

    height, width = len(x) // 8, x.shape[1] // 8
    tiles = x.view(8, height, 8, width).transpose(1, 2).reshape(64, -1).long()
    ones = torch.ones(1, device=x.device).expand_as(tiles)
    kept = torch.zeros(64, count, device=x.device).scatter_add_(1, tiles, ones)
    kept.clamp_(max=40 * height * width / count)
    kept += (height * width - kept.sum(1, keepdim=True)) / count
    levels = (kept.cumsum(1) * ((count - 1) / (height * width))).view(1, 1, 8, 8, count)
    across, down = (torch.linspace(-1, 1, side, device=x.device) for side in x.shape[::-1])
    grid = torch.stack(
        torch.broadcast_tensors((x + 0.5) * (2 / count) - 1, across, down[:, None]), -1
    )
    return torch.nn.functional.grid_sample(
        levels, grid[None, None], "bilinear", "border", False
    ).to(x.dtype)


def gray_photo(_noise: Any) -> Any:
    photo = cv2.imread(str(PHOTOS[0]), cv2.IMREAD_GRAYSCALE)
    assert photo is not None, f"cannot read {PHOTOS[0]}"
    return cv2.resize(photo, UHD[::-1])


def histogram_row(kind: str, prepare: Job) -> Row:
    return Row(
        f"histogram_{kind}",
        f"4K gray, histogram of 256 bins: {kind}",
        UHD,
        fv.histogram,
        counts,
        target=1.4,
        prepare=prepare,
        npp=npp_histogram,
        cpu=opencv(counts),
    )


ROWS = [
    Row(
        "sum",
        "4K gray, sum",
        UHD,
        fv.sum,
        lambda x: x.sum(dtype=np.int64),
        target=1.2,
        torch=lambda x: x.sum(),
        npp=npp_statistic("Sum_8u_C1R", lambda room, out: (room, out)),
        cpu=opencv(cv2.sumElems),
    ),
    Row(
        "sum_float",
        "4K gray float32, sum",
        UHD,
        fv.sum,
        lambda x: x.sum(dtype=np.float64),
        prepare=lambda x: x.astype(np.float32),
        torch=lambda x: x.sum(),
        npp=npp_statistic("Sum_32f_C1R", lambda room, out: (room, out)),
        cpu=opencv(cv2.sumElems),
    ),
    Row(
        "mean_stddev",
        "4K gray, mean and standard deviation",
        UHD,
        fv.mean_stddev,
        mean_stddev,
        target=1.2,
        tolerance=1e-9,
        torch=torch_mean_stddev,
        npp=npp_statistic("Mean_StdDev_8u_C1R", lambda room, *out: (room, *out)),
        cpu=opencv(cv2.meanStdDev),
    ),
    Row(
        "mean_stddev_batch",
        "16 RGB 1080p frames, mean and standard deviation",
        (16, 1080, 1920, 3),
        fv.mean_stddev,
        mean_stddev,
        tolerance=1e-9,
        cpu=opencv(cv2.meanStdDev),
    ),
    Row(
        "min_max",
        "4K gray, least and greatest",
        UHD,
        fv.min_max,
        lambda x: (x.min(), x.max()),
        target=1.2,
        torch=lambda x: x.aminmax(),
        npp=npp_statistic("MinMax_8u_C1R", lambda room, *out: (*out, room)),
        cpu=opencv(cv2.minMaxLoc),
    ),
    Row(
        "min_max_loc",
        "4K gray, least and greatest with their positions",
        UHD,
        fv.min_max_loc,
        lambda x: tuple(map(np.int32, cv2.minMaxLoc(x))),
        npp=npp_statistic("MinMaxIndx_8u_C1R", lambda room, *out: (*out, room)),
        cpu=opencv(cv2.minMaxLoc),
    ),
    Row(
        "count_nonzero",
        "4K gray, count non-zero",
        UHD,
        fv.count_nonzero,
        lambda x: np.int32(cv2.countNonZero(x)),
        target=1.2,
        torch=lambda x: x.count_nonzero(),
        npp=npp_statistic("CountInRange_8u_C1R", lambda room, out: (out, 1, 255, room)),
        cpu=opencv(cv2.countNonZero),
    ),
    Row(
        "norm",
        "4K gray, L2 norm",
        UHD,
        fv.norm,
        lambda x: np.float64(cv2.norm(x)),
        tolerance=1e-9,
        torch=lambda x: x.float().norm(),
        npp=npp_statistic("Norm_L2_8u_C1R", lambda room, out: (out, room)),
        cpu=opencv(cv2.norm),
    ),
    histogram_row("noise", lambda x: x),
    histogram_row("flat", lambda x: np.full_like(x, 77)),
    *([histogram_row("photo", gray_photo)] if PHOTOS else []),
    Row("otsu", "4K gray, Otsu's level", UHD, fv.otsu, otsu, npp=npp_otsu, cpu=opencv(otsu)),
    Row(
        "equalize_hist",
        "4K gray, equalise",
        UHD,
        fv.equalize_hist,
        cv2.equalizeHist,
        npp=npp_equalize,
        cpu={"OpenCV": cv2.equalizeHist},
    ),
    Row(
        "clahe",
        "4K gray, CLAHE with 8x8 tiles",
        UHD,
        fv.clahe,
        cv2.createCLAHE().apply,
        torch=torch_clahe,
        cpu={"OpenCV": cv2.createCLAHE().apply},
    ),
    Row(
        "clahe_16",
        "4K gray, 12 bits in uint16, CLAHE with 8x8 tiles",
        UHD,
        fv.clahe,
        cv2.createCLAHE().apply,
        prepare=lambda x: x.astype(np.uint16) << 4 | np.roll(x, 1) & 15,
        torch=lambda x: torch_clahe(x.short(), 4096),
        cpu={"OpenCV": cv2.createCLAHE().apply},
    ),
    Row(
        "integral",
        "4K gray, integral in int32",
        UHD,
        fv.integral,
        cv2.integral,
        target=1.5,
        torch=lambda x: x.int().cumsum_(1).cumsum_(0),
        npp=npp_integral,
        cpu={"OpenCV": cv2.integral},
    ),
    Row(
        "sqr_integral",
        "4K gray, integral in int32 and square integral in float64",
        UHD,
        lambda x: (fv.integral(x), fv.sqr_integral(x)),
        cv2.integral2,
        target=1.3,
        npp=npp_integrals,
        cpu={"OpenCV": lambda x, out: cv2.integral2(x, *out)},
    ),
    Row(
        "column_sum",
        "4K gray, running column sums in int32",
        UHD,
        fv.column_sum,
        lambda x: x.cumsum(0, np.int32),
        torch=lambda x: x.int().cumsum_(0),
        cpu={"NumPy": lambda x, out: x.cumsum(0, np.int32, out)},
    ),
]
