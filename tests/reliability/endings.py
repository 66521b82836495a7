"""Steps that can only start or end a chain. An oracle of several results gives the first few."""

import functools

import foveal as fv
import numpy as np
from steps import FILTERED, Step, beside, call, cv2, maker, oracles

ENDINGS = []
ending = functools.partial(maker, ENDINGS)
gray_ending = functools.partial(ending, types=("uint8",), channels=(1,))


def decode(format):
    """The step from a video frame."""
    code = f"COLOR_YUV2RGB_{format.upper()}"
    return call(fv.convert_color, format, "rgb", matrix="bt601")(
        lambda x: cv2.cvtColor(x, getattr(cv2, code))
    )


def wide(x):
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64)


@ending(weight=3)
def to_planar(d):
    return call(fv.to_planar)(lambda x: x.transpose(2, 0, 1))


@ending()
def split(d):
    return call(fv.split)(lambda x: tuple(x.transpose(2, 0, 1)))


@ending(weight=3)
def reduce(d):
    def extremes(x):
        rows = x.reshape(-1, x.shape[2])
        places = [np.int32(divmod(i, x.shape[1])[::-1]).T for i in (rows.argmin(0), rows.argmax(0))]
        return rows.min(0) + 0, rows.max(0) + 0, *places

    sums = {} if d.whole else {"share": 1e-9, "drift": 1e-9}
    return d.pick(
        call(fv.sum)(lambda x: wide(x).sum((0, 1)), **sums),
        call(fv.norm, "l1")(lambda x: np.float64(abs(wide(x)).sum((0, 1))), **sums),
        call(fv.count_nonzero)(lambda x: np.int32(np.count_nonzero(x, (0, 1)))),
        call(fv.min_max_loc)(extremes),
    )


@ending(types=("uint8", "uint16", "int16"), forms=("image", "batch"))
def masked_moments(d):
    mask = d.array((d.height, d.width, 1), 0, 2, "uint8")
    mask[0] = 1
    return Step(
        "mean_stddev(x, mask)",
        lambda x: fv.mean_stddev(x, mask=beside(x, mask)),
        lambda x: (x[mask[..., 0] != 0].mean(0), x[mask[..., 0] != 0].std(0)),
        share=1e-7,
    )


@ending(types=("uint8", "int16"))
def both_integrals(d):
    def oracle(x):
        sums = [
            np.pad((wide(x) ** n).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0))) for n in (1, 2)
        ]
        return sums[0], np.float64(sums[1])

    return Step(
        "integral and sqr_integral",
        lambda x: (fv.integral(x, dtype="int64"), fv.sqr_integral(x)),
        oracle,
    )


@ending(types=FILTERED, weight=2)
def histogram(d):
    bins, ends = d.pick((256, (0, 256)), (d.number(1, 300), (-d.number(0, 50), d.number(1, 999))))
    return call(fv.histogram, bins, ends)(
        lambda x: np.int32(
            [cv2.calcHist([a], [0], None, [bins], ends).ravel() for a in cv2.split(np.float32(x))]
        )
    )


@ending(types=FILTERED, weight=2)
def running_sum(d):
    dtype = d.pick("int32", "int64") if d.dtype == "uint8" else "int64" if d.whole else "float64"
    sums = {} if d.whole else {"share": 1e-9, "drift": 1e-9}

    def integral(x):
        return np.pad(wide(x).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0))).astype(dtype)

    return d.pick(
        call(fv.integral, dtype=dtype)(integral, **sums),
        call(fv.column_sum, dtype=dtype)(lambda x: wide(x).cumsum(0).astype(dtype), **sums),
    )


@ending(types=("uint8",), channels=(1, 3), weight=2)
def canny(d):
    low, high, l2 = d.number(0, 200), d.number(200, 500), d.pick(False, True)
    return call(fv.canny, low, high, l2_gradient=l2)(
        lambda x: cv2.Canny(x, low, high, L2gradient=l2)
    )


@gray_ending(weight=3)
def components(d):
    level, ways = d.number(0, 200), d.pick(4, 8)

    def oracle(x):
        mask = np.uint8(x > level)
        return cv2.connectedComponentsWithAlgorithm(mask, ways, cv2.CV_32S, cv2.CCL_WU)[1]

    return Step(
        f"connected_components(x > {level}, connectivity={ways})",
        lambda x: fv.connected_components(
            fv.compare(x, level, "gt"), connectivity=ways, max_blobs=99
        ),
        oracle,
    )


@gray_ending(weight=3)
def corners(d):
    level, most = d.number(1, 60), d.number(1, 300)

    def oracle(x):
        found = [point.pt for point in cv2.FastFeatureDetector.create(level).detect(x)][:most]
        return np.float32(found + [(0, 0)] * (most - len(found)))

    return d.pick(
        call(fv.fast_corners, level, max_corners=most)(oracle),
        call(fv.good_features, most, 0.02, d.number(1, 9))(),
    )


@gray_ending(weight=2)
def stereo_bm(d):
    count, block = d.pick(16, 32, 64), d.pick(5, 9, 15)
    return Step(
        f"stereo_bm(x, flip(x), disparities={count}, block_size={block})",
        lambda a, b: fv.stereo_bm(a, b, disparities=count, block_size=block),
        least=block + 1,
        side=call(fv.flip, "vertical")(),
    )


@gray_ending(forms=("image", "batch"), weight=2)
def track_points(d):
    points = np.float32(d.array((d.number(1, 40), 2), -40, 8 * d.width, "int32")) / 7
    return Step(
        "track_points(x, box_blur(x, 3))",
        lambda a, b: fv.track_points(a, b, beside(a, points), win_size=9),
        least=10,
        side=call(fv.box_blur, 3)(),
    )


@ending(types=("uint8",))
def match_template(d):
    shape = (d.number(1, min(n, 20)) for n in (d.height, d.width))
    template = d.array((*shape, d.channels), 0, 256, "uint8")

    def oracle(x):
        windows = np.lib.stride_tricks.sliding_window_view(np.int64(x), template.shape)
        return np.float32(np.einsum("yxzijk,ijk->yx", windows, np.int64(template)))

    return Step(
        f"match_template({template.shape}, 'ccorr')",
        lambda x: fv.match_template(x, beside(x, template), "ccorr"),
        oracle if d.height * d.width < 5000 else None,
    )


@ending(types=("uint8",), channels=(1, 3))
def hog_descriptors(d):
    return call(fv.hog_descriptors, win_size=16)(least=16)


@ending(types=("uint8",), channels=(3,))
def encode(d):
    format, width, height = d.pick("i420", "yuyv"), d.width // 2 * 2, d.height // 2 * 2
    code = f"COLOR_RGB2YUV_{format.upper()}"
    return Step(
        f"convert_color(crop(x, width={width}, height={height}), 'rgb', {format!r})",
        lambda x: fv.convert_color(
            fv.crop(x, width=width, height=height), "rgb", format, matrix="bt601"
        ),
        lambda x: cv2.cvtColor(x[:height, :width].copy(), getattr(cv2, code)),
        least=2,
    )


@ending(types=("uint8",), forms=("image",))
def crop_resize(d):
    boxes = np.float32(d.array((d.number(1, 5), 4), 0, 200, "int32")) / 200 + [0, 0, 0.3, 0.3]
    boxes = np.float32(boxes * [d.width, d.height, d.width, d.height] - 2)
    width, height = d.size(70), d.size(40)
    return call(
        fv.crop_resize, boxes.tolist(), width=width, height=height, interpolation="nearest"
    )(lambda x: oracles.crop_resize(x, boxes, width, height, "nearest"))


@ending(types=("uint8", "float16", "float32"), forms=("batch",), weight=2)
def along_planes(d):
    axis = d.pick(1, 2, 3)
    step = d.pick(
        call(fv.nn.argmax, axis)(
            lambda x: np.int32(x.argmax((axis + 1) % 3).T if axis > 1 else x.argmax(2))
        ),
        call(fv.nn.im2col, d.pick(2, 3), stride=d.pick(1, 2), padding=1)(),
    )
    return Step(step.name, lambda x: step.run(x.permute(0, 3, 1, 2)), step.oracle)


@ending(channels=(4,), forms=("batch",), weight=8)
def rows(d):
    """Reads each pixel as a point or a box."""
    grid = fv.lidar.Grid((0, 0, 0), (256, 256, 256), (d.number(1, 30), d.number(1, 30), 128))
    most, overlap = d.number(1, 400), d.real(0.1, 0.9)
    name, run = d.pick(
        ("voxelize", lambda p: fv.lidar.voxelize(p, grid, max_points=5, max_voxels=most)),
        ("voxel_mean", lambda p: fv.lidar.voxel_mean(p, grid, max_voxels=most)),
        ("nms", lambda p: fv.nms(p[:, :3000], p[:, :3000, 2], overlap, box_format="xywh")),
        ("circle_nms", lambda p: fv.lidar.circle_nms(p[:, :3000], p[:, :3000, 2], 9 * overlap)),
    )
    return Step(name, lambda x: run(fv.convert(x, "float32").reshape(x.shape[0], -1, 4)))
