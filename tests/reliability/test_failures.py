"""Each failure gives a clear error, or costs a compile, and the next call works."""

import signal
import subprocess
from pathlib import Path

import foveal as fv
import numpy as np
import pytest
from conftest import DEVICES
from support import run_python

HERE = Path(__file__).parent

START = """
import resource, signal, numpy as np, foveal as fv

def negate(device):
    return fv.bitwise_not(fv.asarray(np.uint8([3]), device)).numpy()

def refusal(kind, call):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError("the call was not refused")
"""
#: The mock runs no kernel, so this uploads and checks nothing.
COMPILE = """
fv.bitwise_not(fv.empty(16, "uint8", "cuda"))
print(fv.cache_stats().compiled, fv.cache_stats().loaded)
"""


def build_mock(tmp_path_factory, source, *options):
    library = tmp_path_factory.mktemp("mock") / "libmock.so"
    command = ["c++", "-std=c++20", "-shared", "-fPIC", HERE / source, *options, "-o", library]
    subprocess.run(command, check=True)
    return library


@pytest.fixture(scope="session")
def mock(tmp_path_factory):
    library = build_mock(tmp_path_factory, "mock_nvidia.cpp", f"-I{HERE.parents[1] / 'src'}")
    files = {"FOVEAL_CUDA_LIBRARY": library, "FOVEAL_NVRTC_LIBRARY": library}
    return files | {"FOVEAL_CACHE_DIR": library.parent}


@pytest.fixture(params=["mock", "real"])
def cuda_with_cache(request, tmp_path):
    if request.param == "real" and "cuda:0" not in DEVICES:
        pytest.skip("needs a CUDA device")
    files = request.getfixturevalue("mock") if request.param == "mock" else {}
    return files | {"FOVEAL_CACHE_DIR": tmp_path}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"FOVEAL_CUDA_LIBRARY": "none.so"}, "CUDA driver was not found (tried none.so)"),
        ({"FOVEAL_CUDA_LIBRARY": "libm.so.6"}, "is too old: it lacks cuDriverGetVersion"),
        ({"MOCK_DRIVER": 11080}, "supports CUDA 11.8, and foveal needs 12.0"),
        ({"MOCK_INIT": 803}, "cuInit failed: CUDA_ERROR_OF_THE_MOCK"),
        ({"FOVEAL_NVRTC_LIBRARY": "none.so"}, "set FOVEAL_NVRTC_LIBRARY to its path"),
        ({"FOVEAL_NVRTC_LIBRARY": __file__}, "invalid ELF header"),
        ({"MOCK_NVRTC": 11}, "is NVRTC 11.0, but this driver needs a version from 12 to 12"),
        ({"MOCK_NVRTC": 13}, "is NVRTC 13.0, but this driver needs a version from 12 to 12"),
        ({"MOCK_CAPABILITY": 6}, "no longer supports compute capability 6.0"),
    ],
)
def test_a_mock_driver_or_compiler_that_will_not_do(mock, setting, message):
    code = """
for _ in range(2):
    print(refusal(fv.DeviceUnavailable, lambda: fv.bitwise_not(fv.empty(16, "uint8", "cuda"))))
assert negate("cpu") == 252
"""
    assert run_python(START + code, **mock | setting).count(message) == 2


@pytest.mark.skipif("opencl:0" not in DEVICES, reason="needs an OpenCL device")
def test_releases_of_pocl_that_miscompile_are_refused(tmp_path_factory):
    loader = "-Wl,--no-as-needed", "-l:libOpenCL.so.1"
    library = build_mock(tmp_path_factory, "mock_pocl.cpp", *loader)
    code = "import foveal as fv; print(fv.missing_backends().get('opencl', 'listed'))"
    for release in "3.1+debian", "5.0+debian", "6.0", "7.1":
        said = run_python(code, FOVEAL_OPENCL_LIBRARY=library, MOCK_POCL=release)
        assert ("has PoCL 5 or 6" if release[0] in "56" else "listed") in said


def test_a_mock_gpu_fills_up(mock):
    code = """
def megabytes(count):
    return fv.empty(count * 10**6, "uint8", "cuda")

megabytes(100)
assert fv.memory_stats("cuda").cached >= 10**8
# This fits only if the pool gives up what it keeps, and does not round the size up.
held = megabytes(990)
print(refusal(fv.OutOfMemory, lambda: fv.bitwise_not(held)))
del held
fv.bitwise_not(megabytes(490))
assert fv.memory_stats("cuda").in_use == 0
"""
    assert "cuda:0 has no room for 990000000 bytes" in run_python(START + code, **mock)


@pytest.mark.parametrize("device", DEVICES)
def test_results_and_scratch_larger_than_the_device(device):
    def enlarge(x):
        return fv.resize(x, width=1 << 20, height=1 << 20, interpolation="nearest")

    x = fv.asarray(np.full((64, 4, 4, 4), 9, np.uint8), device)
    out = fv.asarray(np.full_like(x.numpy(), 1), device)
    there_and_back = fv.fuse(lambda x: fv.resize(enlarge(x), width=4, height=4))
    for call in lambda: enlarge(x), lambda: there_and_back(x, out=out):
        with pytest.raises(fv.OutOfMemory, match=f"{device} has no room"):
            call()
        assert (out.numpy() == 1).all() and (fv.bitwise_not(x).numpy() == 246).all()


def test_the_host_runs_out_at_any_point():
    """Of a call's results, its scratch, its threads or their buffers."""
    code = """
fv.set_num_threads(8)
fv.set_memory_cache_limit("cpu", 0)
x = np.full((1500, 2000, 3), 9, np.uint8)
job = fv.fuse(lambda x: fv.sum(fv.resize(fv.box_blur(x, 25), width=999, height=999)))
_, unlimited = resource.getrlimit(resource.RLIMIT_AS)
for spare in range(0, 100 << 20, 1 << 20):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare, unlimited))
    try:
        outcome = job(x).tolist() == [9 * 999 * 999] * 3
    except (fv.OutOfMemory, MemoryError):
        outcome = "refused"
    resource.setrlimit(resource.RLIMIT_AS, (unlimited, unlimited))
    print(outcome)
"""
    outcomes = run_python(START + code).split()
    assert (outcomes[0], outcomes[-1], set(outcomes)) == ("refused", "True", {"refused", "True"})


def test_a_process_is_killed_while_it_writes_the_cache(cuda_with_cache, tmp_path):
    code = f"""
import os
if os.fork() == 0:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    exec({COMPILE!r})
    os._exit(0)
print(os.WTERMSIG(os.wait()[1]))
"""
    assert run_python(START + code, **cuda_with_cache) == str(int(signal.SIGXFSZ))
    assert [entry.stat().st_size for entry in tmp_path.iterdir()] == [5000]
    assert [run_python(START + COMPILE, **cuda_with_cache) for _ in range(2)] == ["1 0", "0 1"]


def test_the_disk_is_full(cuda_with_cache, tmp_path):
    full = "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    assert run_python(START + full + COMPILE, **cuda_with_cache) == "1 0"
    assert not list(tmp_path.iterdir())
    assert [run_python(START + COMPILE, **cuda_with_cache) for _ in range(2)] == ["1 0", "0 1"]
