"""The manual's samples run, and what it names exists."""

import functools
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import foveal as fv
import foveal.ray
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OPERATORS = [
    function
    for package in fv._core.operators.values()
    for function in package.values()
    if not isinstance(function, type)
]


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(*languages):
    pages = [page for page in PAGES if any(samples(page, language) for language in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """What the guide says that samples read."""
    monkeypatch.chdir(tmp_path)
    road = fv.read_image(shutil.copy(ROOT / "docs/pictures/road.png", tmp_path))
    Path("photos").mkdir()
    for i in range(3):
        fv.write_image(f"photos/{i}.jpg", road[10 * i :])


@pages_with("python")
def test_python_samples_run(page, folder, request):
    names = {"fv": fv, "np": np}
    for sample in samples(page, "python"):
        if "import torch" in sample:
            pytest.importorskip("torch")
        if "import ray" in sample:
            request.getfixturevalue("ray_cluster")
        exec(compile(sample, page.name, "exec"), names)


@pages_with("pipeline")
def test_pipeline_samples_run(page):
    for sample in samples(page, "pipeline"):
        assert fv.Pipeline.parse(sample)(np.zeros((54, 64), "uint8")).size > 0


@pages_with("sh")
def test_commands_run(page, folder):
    """All but those that build foveal or time it, of which CI itself consists."""
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    lines = "".join(samples(page, "sh")).replace("\\\n", "").replace("|\n", "|").splitlines()
    for line in lines:
        if not re.search(r"^(foveal|ffmpeg) ", line):
            assert re.match(
                r"$|#|make |pip install |scripts/install|.*python -m (bench|tests)", line
            )
            continue
        for program in {"foveal", line.split()[0]}:
            if not shutil.which(program, path=path):
                pytest.skip(f"needs {program} on the path")
        command = ["bash", "-o", "pipefail", "-c", line]
        subprocess.run(
            command, check=True, env=os.environ | {"PATH": path}, stdin=subprocess.DEVNULL
        )


@pages_with("cpp", "cmake")
def test_compiled_samples_are_lines_of_an_example(page):
    examples = [path.read_text() for path in (ROOT / "examples").glob("*.*")]
    examples = [[line.strip() for line in text.splitlines()] for text in examples]
    for sample in samples(page, "cpp") + samples(page, "cmake"):
        wanted = [line.strip() for line in sample.splitlines() if line]
        assert any(all(line in rest for line in wanted) for rest in map(iter, examples)), sample


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_names_exist(page):
    text = page.read_text()
    assert set(re.findall(r"^```(\w+)", text, re.MULTILINE)) <= {
        "python",
        "pipeline",
        "sh",
        "cpp",
        "cmake",
        "text",
    }
    for path, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for name in re.findall(r"`(?:fv|foveal)\.(\w[\w.]*)", text):
        assert functools.reduce(getattr, name.split("."), foveal)


def test_the_pictures_are_those_that_the_manual_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["draw_pictures.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "scripts/draw_pictures.py"), run_name="__main__")
    shown = set(re.findall(r"pictures/(\w+\.webp)", "".join(page.read_text() for page in PAGES)))
    assert {path.name for path in tmp_path.iterdir()} == shown


@pytest.mark.parametrize("function", OPERATORS, ids=lambda function: function.__name__)
def test_help_has_the_manuals_entry(function):
    entry = function.__doc__.partition("\n## ")[2].partition("\n# ")[0]
    assert re.search(rf"`[a-z.]*\b{function.__name__}\b", entry)
    assert "](" not in function.__doc__
    parameters = set(re.findall(r"(\w+)(?:=[^,]*)?[,)]", function.__text_signature__))
    assert {name for name in parameters if not re.search(rf"\b{name}\b", function.__doc__)} == set()
