import runpy
import sys
from pathlib import Path

import foveal as fv
import numpy as np
import pytest
from PIL import Image
from scenes import texture

EXAMPLE = Path(__file__).parents[2] / "examples" / "draw_features.py"


@pytest.mark.parametrize("what", ["edges", "tracks", "detections", "disparity"])
def test_the_example_draws(rng, tmp_path, monkeypatch, what):
    scene = texture(rng, (160, 208))
    for name, image in [("a.png", scene[:, :200]), ("b.png", scene[:, 8:])]:
        Image.fromarray(image).save(tmp_path / name)
    np.save(tmp_path / "weights.npy", fv.hog_descriptors(scene[:128, :64])[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fv, "fastest_device", lambda: "cpu")
    monkeypatch.setattr(
        sys, "argv", ["", what, "a.png", "b.png", "--weights=weights.npy", "-oout.png"]
    )
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    drawn = np.asarray(Image.open("out.png"))
    assert (
        abs(int(drawn[80, 130]) - 32) <= 1
        if what == "disparity"
        else (drawn == (0, 255, 0)).all(2).any()
    )
