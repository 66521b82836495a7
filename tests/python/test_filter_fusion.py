"""Steps fold into filters, and filters into each other, without changing a bit."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import foveal as fv
import numpy as np
import pytest
from support import BORDERS, assert_same, noise, run, to_host, unaligned


def inspect(frame):
    smooth = fv.gaussian_blur(fv.convert_color(frame, "bgr", "gray"), 5)
    return fv.count_nonzero(fv.morphology(fv.threshold(smooth, 128, 255), "open", 3))


def gradients(x):
    return fv.sobel(x, 1, 0), fv.sobel(x, 0, 1)


def model_input(x):
    return fv.to_planar(fv.normalize(fv.median_blur(x, 3), mean=(9, 8, 7), std=50, dtype="float16"))


def chain(x, first="reflect101", second="reflect101"):
    smooth = fv.gaussian_blur(
        fv.dilate(x, [[1, 0, 1]], (0, 0), border=first), 3, 0.7, border=second, value=9
    )
    return fv.scharr(smooth, 0, 1, border=first, value=200)


@pytest.mark.parametrize(
    ("job", "channels", "kernels"),
    [
        (inspect, 3, 2),
        (lambda x: fv.dilate(fv.erode(fv.convert(x, "float32")) * 2, [[1, 1]]), 1, 1),
        (gradients, 1, 1),
        (lambda x: fv.magnitude(*gradients(fv.gaussian_blur(x, 3))), 1, 1),
        (model_input, 3, 1),
        (chain, 3, 1),
        (lambda x: x - fv.gaussian_blur(fv.convert(fv.flip(x, "horizontal"), "int16"), 11), 4, 1),
    ],
)
def test_fused_equals_unfused(device, rng, job, channels, kernels):
    fused = fv.fuse(job)
    for shape in [(67, 272), (3, 5), (70, 601)]:
        x = noise(rng, (*shape, channels))
        image = fv.asarray(x, device) if shape[1] % 16 == 0 else unaligned(x, device)
        assert_same(to_host(fused(image)), job(x))
        assert fused.plan(image).kernels == kernels


def test_a_chain_keeps_each_border(device, rng):
    fused = fv.fuse(chain)
    for shape in [(1, 1), (2, 3), (70, 601)]:
        x = noise(rng, (*shape, 3))
        for first in list(BORDERS)[:4]:
            for second in list(BORDERS)[:4]:
                assert_same(
                    fused(unaligned(x, device), first, second).numpy(), chain(x, first, second)
                )
    assert_same(fused(x, "wrap", "wrap"), chain(x, "wrap", "wrap"))


def test_filters_chain_only_through_views_that_change_nothing(rng):
    x = noise(rng, (9, 9, 3))
    for between in [
        fv.transpose,
        lambda x: x[::-1],
        lambda x: x[1:],
        lambda x: x.permute(1, 0, 2),
        lambda x: x[..., ::-1],
    ]:

        def job(x, between=between):
            return fv.sobel(between(fv.erode(x, [[1, 1]])), 1, 0)

        assert_same(fv.fuse(job)(x), job(fv.asarray(x)).numpy())


def test_a_video_frame_folds_into_a_filter(device, rng):
    def job(frame):
        return fv.box_blur(
            fv.convert(fv.convert_color(frame, "i420", "rgb", matrix="bt709"), "float32"), 3
        )

    frame = noise(rng, (60, 112))
    assert_same(run(fv.fuse(job), device, frame), job(frame))


def test_planar_views_and_strided_outputs(device, rng):
    x = noise(rng, (2, 3, 20, 32))
    out = fv.asarray(np.zeros((2, 20, 64, 3), np.uint8), device)
    fv.box_blur(fv.asarray(x, device).permute(0, 2, 3, 1), 3, out=out[:, :, ::2])
    assert_same(out.numpy()[:, :, ::2], np.stack([cv2.blur(cv2.merge(one), (3, 3)) for one in x]))
    assert not out.numpy()[:, :, 1::2].any()


def test_a_view_has_its_own_border(device, rng):
    x = noise(rng, (30, 40, 1))
    result = fv.box_blur(fv.asarray(x, device)[5:20, 7:30], 5).numpy()
    assert_same(result[..., 0], cv2.blur(x[5:20, 7:30].copy(), (5, 5)))


def test_lists_of_mixed_sizes(device, rng):
    images = [noise(rng, shape) for shape in [(5, 7, 3), (140, 333, 3), (1, 1, 3), (64, 32, 3)]]
    for job in [inspect, lambda x: fv.gaussian_blur(x, 19), lambda x: fv.median_blur(x, 7)]:
        results = run(fv.fuse(job), device, images)
        assert_same(list(results), [job(x) for x in images])


def test_threads_keep_their_own_weights(device, rng):
    x = noise(rng, (40, 64))
    image = fv.asarray(x, device)

    def blur(seed):
        kernel = np.random.default_rng(seed).random((17, 17)) / 150
        with fv.Stream(device):
            return [fv.filter2d(image, kernel).numpy() for _ in range(5)], fv.filter2d(x, kernel)

    with ThreadPoolExecutor(8) as threads:
        for results, expected in threads.map(blur, range(8)):
            assert_same(results, [expected] * 5)


def test_the_number_of_threads_changes_no_bit(rng):
    x = noise(rng, (700, 900), "float32")
    threads = fv.num_threads()
    try:
        results = []
        for count in (1, 5):
            fv.set_num_threads(count)
            results.append(fv.box_blur(x, 23))
    finally:
        fv.set_num_threads(threads)
    assert_same(*results)
