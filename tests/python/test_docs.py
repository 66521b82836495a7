import re
from pathlib import Path

import foveal as fv
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_samples_run(page):
    samples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec("\n".join(samples), names)
    assert isinstance(names["prepare"], fv.Fused)


def test_each_operator_is_in_the_manual():
    manual = "".join(page.read_text() for page in (ROOT / "docs/operators").glob("*.md"))
    names = [name for package in fv._core.operators.values() for name in package]
    assert [name for name in names if not re.search(rf"`[a-z.]*\b{name}\b", manual)] == []
