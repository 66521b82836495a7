import ast
import inspect
import os
import subprocess
import sys
import threading
from pathlib import Path

import foveal as fv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, noise, run_python

bounds = st.one_of(st.none(), st.integers(-9, 9))
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, -1, -3]))


def test_ci_has_opencl():
    if not os.environ.get("CI"):
        pytest.skip("only CI must have PoCL")
    assert "opencl:0" in fv.devices(), fv.missing_backends()


@pytest.mark.parametrize("name", ["scalar", "neon", "avx2", "avx512", "avx512vbmi"])
def test_each_instruction_set_gives_the_oracles_pixels(name):
    if fv.Device("cpu").description.startswith(f"{name},"):
        return pytest.skip("the rest of the suite runs on it")
    environment = os.environ | {"FOVEAL_CPU_ISA": name, "FOVEAL_TEST_DEVICES": "cpu"}
    probe = [sys.executable, "-c", "import foveal; foveal.Device('cpu').description"]
    if subprocess.run(probe, env=environment, capture_output=True).returncode != 0:
        pytest.skip("this CPU lacks it")
    families = "color cpu_paths elementwise filters fuse layout morphology nonlinear_filters resize"
    families += " arithmetic lut short_rows"
    files = [f"test_{family}.py" for family in families.split()]
    command = [sys.executable, "-m", "pytest", "-qx", "-k", "not past_2_to_the_31", *files]
    done = subprocess.run(
        command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@given(st.lists(st.one_of(slices, st.integers(-3, 2), st.none()), max_size=3))
def test_views_are_numpys(key):
    array = np.arange(3 * 7 * 8, dtype=np.int16).reshape(3, 7, 8)
    for full in [(*key, ...), (..., *key)]:
        assert_same(fv.asarray(array)[full].numpy(), array[full])
        assert_same(fv.fuse(lambda x, full=full: x[full])(array), array[full])


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int64", "float64", "bool"])
def test_moving_views_between_devices(device, rng, dtype):
    array = noise(rng, (6, 50, 3)).astype(dtype)
    tensor = fv.asarray(array[::-1, 1::2], device)
    assert (tensor.shape, tensor.dtype, tensor.device) == ((6, 25, 3), dtype, device)
    assert_same(tensor[1:, :, 1].numpy(), array[::-1, 1::2][1:, :, 1])


def test_a_transfer_larger_than_the_staging_ring(gpu, rng):
    array = noise(rng, 70 << 20)
    assert_same(fv.asarray(array, gpu).numpy(), array)


def test_mapping_writes_back(device):
    tensor = fv.asarray(np.zeros((4, 5), np.uint8), device)
    with tensor[1:3, ::2].map() as array:
        array += 7
    with tensor.map(write=False) as array:
        assert array.sum() == 42 and array[2, 4] == 7 and not array.flags.writeable


def test_a_warm_loop_asks_the_driver_for_nothing(device):
    job = fv.fuse(lambda x: fv.resize(fv.resize(x, width=50, height=50), width=20, height=20))
    image = fv.asarray(np.zeros((64, 64), np.uint8), device)
    counts = []
    for _ in range(20):
        job(image)
        counts.append((fv.memory_stats(device).allocations, fv.cache_stats().compiled))
    assert counts[-1] == counts[1]


def test_memory_levels_off_at_random_sizes(device):
    # PoCL takes a millisecond a call.
    calls = 2000 if "pthread" in fv.Device(device).description else 100_000
    code = f"""
import numpy as np, resource, foveal as fv
image = fv.asarray(np.zeros((512, 512), np.uint8), "{device}")
for sizes in np.random.default_rng(1).integers(17, 513, (2, {calls} // 2, 4)).tolist():
    for a, b, c, d in sizes:
        fv.resize(image[:a, :b], width=c, height=d)
    fv.synchronize()
    stats = fv.memory_stats("{device}")
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10, stats.in_use + stats.cached)
"""
    half, whole = np.loadtxt(run_python(code).splitlines())
    assert (whole - half < 4 << 20).all()


def test_the_pool_keeps_no_more_than_its_cap(device):
    limit = fv.memory_stats(device).cache_limit
    fv.set_memory_cache_limit(device, 1 << 20)
    blocks = [fv.empty(300_000, "uint8", device) for _ in range(10)]
    del blocks
    cached = fv.memory_stats(device).cached
    fv.set_memory_cache_limit(device, limit)
    assert 0 < cached <= 1 << 20


def test_the_disk_cache_serves_the_next_process_unless_damaged(gpu, tmp_path):
    code = f"""
import numpy as np, foveal as fv
assert fv.convert(fv.asarray(np.uint8([3]), "{gpu}"), "int16", scale=2).numpy() == 6
print(fv.cache_stats().compiled, fv.cache_stats().loaded)
"""
    assert run_python(code, FOVEAL_CACHE_DIR=tmp_path) == "1 0"
    assert run_python(code, FOVEAL_CACHE_DIR=tmp_path) == "0 1"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert run_python(code, FOVEAL_CACHE_DIR=tmp_path) == "1 0"
    assert run_python(code, FOVEAL_CACHE_DIR=entry / "not a folder") == "1 0"


def test_a_forked_worker_has_the_cpu_and_a_clear_error_for_the_gpu(gpu):
    code = f"""
import os, sys, numpy as np, foveal as fv
fv.set_num_threads(3)
image = np.full((1000, 1000, 3), 9, np.uint8)
fv.to_planar(image)
moved = fv.asarray(image, "{gpu}")
fv.to_planar(moved).numpy()
if os.fork() == 0:
    assert (fv.to_planar(image) == 9).all()
    try:
        fv.to_planar(moved)
    except fv.DeviceUnavailable as error:
        print(error, flush=True)
    del moved
    os._exit(0)
sys.exit(os.wait()[1] != 0)
"""
    assert "forked" in run_python(code)


@pytest.mark.parametrize("count", [1, 3, 7])
def test_results_do_not_depend_on_the_threads(rng, count):
    def results():
        image = noise(np.random.default_rng(2), (701, 903, 3))
        smooth = fv.resize(image, width=333, height=211, antialias=True)
        return [
            smooth,
            fv.resize(image, width=500, height=999),
            fv.normalize(image, mean=(1, 2, 3)),
        ]

    wanted, before = results(), fv.num_threads()
    fv.set_num_threads(count)
    actual = results()
    fv.set_num_threads(before)
    assert_same(actual, wanted)


def test_importing_touches_no_gpu_and_no_array_library():
    code = """
import sys
import threading, foveal
maps = open("/proc/self/maps").read()
print([name for name in ["libcuda", "libnvrtc", "libOpenCL", "numpy"] if name in maps])
"""
    assert run_python(code) == "[]"


@pytest.mark.parametrize("package", sorted(fv._core.operators))
def test_the_stubs_are_those_that_make_stubs_writes(package):
    stubs = (Path(fv.__file__).parent / package / "_operators.pyi").read_text()
    assert ast.dump(ast.parse(stubs)) == ast.dump(ast.parse(fv._core.operator_stubs(package)))


def test_help_has_the_signature():
    assert str(inspect.signature(fv.crop)) == "(image, x=0, y=0, *, width, height, out=None)"
    assert "'nearest', 'linear'" in fv.resize.__doc__


@pytest.mark.parametrize("job", [fv.bitwise_not, fv.fuse(fv.bitwise_not)])
def test_a_long_call_lets_other_threads_run_though_brief_ones_came_before(job):
    small, large = np.zeros((8, 8), np.uint8), np.zeros((2000, 2000), np.uint8)
    for x in [small, large] * 20:
        job(x, out=x)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    # The interpreter then never takes the GIL away by itself.
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(job(large, out=large) is large and ran for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
