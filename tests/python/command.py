"""Running the foveal command, in the current folder."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

COMMAND = os.environ.get("FOVEAL_TEST_COMMAND", f"{sysconfig.get_path('scripts')}/foveal")
needs_command = pytest.mark.skipif(
    not os.path.exists(COMMAND), reason=f"needs {COMMAND}; set FOVEAL_TEST_COMMAND"
)


def command_line(pipeline, arguments, device="cpu"):
    return [COMMAND, "run", pipeline, *arguments.split(), *(["--device", device] if device else [])]


def run(pipeline, arguments, device="cpu", status=0, **how):
    """Checks the exit status. In the result, `stderr` is text."""
    line = command_line(pipeline, arguments, device)
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | how
    done = subprocess.run(line, **how)
    done.stderr = (done.stderr or b"").decode(errors="surrogateescape")
    assert done.returncode == status, done.stderr
    return done


def start(pipeline, arguments, **how):
    return subprocess.Popen(command_line(pipeline, arguments), stderr=subprocess.PIPE, **how)


def files_in(folder):
    """All but the journal."""
    paths = [path for path in Path(folder).rglob("*") if not path.is_dir()]
    return sorted(str(path.relative_to(folder)) for path in paths if path.name != ".foveal-done")
