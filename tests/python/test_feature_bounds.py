"""The feature operators stay inside the caller's arrays, and take batches of no images."""

import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise
from test_bounds import fenced

GRID = (np.indices((12, 12)).reshape(2, -1).T / 11).astype(np.float32)


def tracks(x, out=None):
    points = GRID * np.float32([x.shape[-2] + 16, x.shape[-3] + 16]) - 8
    return fv.track_points(x, x, points, win_size=15, initial=points + 1, out=out)


JOBS = {
    "canny": lambda x, out=None: fv.canny(x, 50, 900, aperture_size=5, out=out),
    "blobs": fv.connected_components,
    "template": lambda x, out=None: fv.match_template(
        x, x[..., -7:, -9:, :], "ccoeff_normed", out=out
    ),
    "stereo": lambda x, out=None: fv.stereo_bm(x, x, disparities=16, block_size=5, out=out),
    "fast": fv.fast_corners,
    "good": fv.good_features,
    "tracks": tracks,
    "hog": lambda x, out=None: fv.hog_descriptors(x, win_size=16, out=out),
}


@pytest.mark.parametrize("name", JOBS)
def test_guard_pages(rng, name):
    for _ in range(20):
        x = noise(rng, (rng.integers(16, 50), rng.integers(16, 200), 1))
        wanted = JOBS[name](x)
        for at_end in (False, True):
            if isinstance(wanted, tuple):
                out = tuple(fenced(np.ones_like(field), at_end) for field in wanted)
            else:
                out = fenced(np.ones_like(wanted), at_end)
            JOBS[name](fenced(x, at_end), out=out)
            assert_same(out, wanted)


@pytest.mark.parametrize("name", JOBS)
def test_a_batch_of_no_images(name):
    results = JOBS[name](np.zeros((0, 30, 40, 1), np.uint8))
    assert all(len(field) == 0 for field in (results if isinstance(results, tuple) else [results]))
