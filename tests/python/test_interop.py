"""Other libraries' arrays pass without a copy, and in order with their streams."""

import gc
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# About 50 ms of GPU clock cycles: long enough that a missing wait shows.
DELAY = 100_000_000


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


def doubled(x, **kwargs):
    return fv.convert(x, "float32", scale=2, **kwargs)


def test_numpy_is_shared_and_kept_alive(rng):
    array = noise(rng, (5, 8))
    tensor = fv.asarray(array[::-1])
    assert np.shares_memory(tensor.numpy(), array) and np.shares_memory(
        np.from_dlpack(tensor), array
    )
    wanted = array[::-1].copy()
    del array
    gc.collect()
    assert_same(np.asarray(tensor), wanted)
    assert type(doubled(wanted)) is np.ndarray and doubled(wanted).flags.writeable


def test_read_only_stays_read_only():
    tensor = fv.asarray(np.frombuffer(b"abcd", np.uint8))
    assert not tensor.numpy().flags.writeable and not np.from_dlpack(tensor).flags.writeable


def test_a_result_can_be_locked_and_unlocked_unless_its_memory_is_read_only():
    result = doubled(np.ones((40, 40), np.uint8))
    result.flags.writeable = False
    result.flags.writeable = True
    locked = fv.asarray(np.frombuffer(b"abcd", np.uint8)).numpy()
    with pytest.raises(ValueError, match="WRITEABLE"):
        locked.flags.writeable = True


@pytest.mark.parametrize("side", [0, 1, 15, 16, 40])
def test_a_call_leaves_no_reference_and_no_memory_behind(side):
    def check():
        x = np.ones((side, side), np.uint8)
        gc.collect()
        before = sys.getrefcount(x), fv.memory_stats("cpu").in_use
        result = doubled(x)
        assert result.flags.writeable and result.flags.c_contiguous and (result == 2).all()
        assert doubled(x, out=result) is result
        del result
        assert (sys.getrefcount(x), fv.memory_stats("cpu").in_use) == before

    # A new thread has no older plans, which these calls could evict with their memory.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(check).result()


def test_arrays_of_every_origin_are_alike(rng):
    class Derived(np.ndarray):
        pass

    x = noise(rng, (4, 1, 3), "uint16")
    unaligned = np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    for kind in (
        pickle.loads(pickle.dumps(x)),
        x.view(Derived),
        memoryview(x),
        np.asfortranarray(x),
        x[:, 0][:, None],
        unaligned,
    ):
        assert_same(doubled(kind), x * np.float32(2))
    with pytest.raises(fv.InvalidArgument, match="format"):
        doubled(x.astype(">u2"))
    # More than a call keeps without allocating.
    assert_same(doubled([x + k for k in range(20)]), [(x + k) * np.float32(2) for k in range(20)])


def test_an_array_that_warns_on_writes_is_read_only():
    out, _ = np.broadcast_arrays(np.zeros(3, np.float32), np.zeros((1, 3)))
    with pytest.raises(fv.InvalidArgument, match="read-only"):
        doubled(np.ones((1, 3), np.uint8), out=out)


def test_any_dlpack_producer_gives_a_tensor(rng):
    class Old:
        def __dlpack__(self, stream=None):
            return array.__dlpack__()

        def __dlpack_device__(self):
            return array.__dlpack_device__()

    array = noise(rng, (4, 6))
    assert_same(doubled(Old()).numpy(), array * np.float32(2))


def test_jax(rng):
    jax = pytest.importorskip("jax")
    array = noise(rng, (20, 30, 3))
    for device in {jax.devices()[0], jax.devices("cpu")[0]}:
        x = jax.device_put(array, device)
        result = fv.normalize(
            x, scale=jax.device_put(np.float32([2] * 3), device), dtype=jax.numpy.float16
        )
        assert isinstance(result, jax.Array) and result.device == device
        assert_same(np.asarray(result), array * np.float16(2))
        with pytest.raises(fv.InvalidArgument, match="read-only"):
            fv.convert(x, "uint8", out=x)


def test_torch(torch, torch_device, rng):
    array = noise(rng, (3, 20, 30))
    x = torch.from_numpy(array).to(torch_device)
    result = fv.convert(x.permute(1, 2, 0), torch.bfloat16)
    assert result.device == x.device and torch.equal(result, x.permute(1, 2, 0).bfloat16())
    assert torch.from_dlpack(fv.asarray(x)).data_ptr() == x.data_ptr()
    images = doubled([x[0], x[1, :5]])
    assert torch.equal(images[1], x[1, :5] * 2.0)


def test_torch_results_come_from_its_allocator(torch, cuda):
    x = torch.ones(1 << 20, device=cuda)
    ours, theirs = fv.memory_stats(cuda).in_use, torch.cuda.memory_allocated()
    result = doubled(x)
    assert torch.cuda.memory_allocated() - theirs == result.nbytes
    assert fv.memory_stats(cuda).in_use <= ours


def test_a_call_sees_torchs_delayed_fill(torch, cuda):
    x = torch.zeros(1000, device=cuda)
    doubled(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        x.fill_(7)
        direct, tensor = doubled(x), fv.asarray(x)
        with fv.Stream(cuda):
            assert (doubled(tensor).numpy() == 14).all()
        assert (direct == 14).all()


def test_a_call_sees_cupys_delayed_fill(torch, cupy):
    x = cupy.zeros(1000, "float32")
    doubled(x)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY)
        x.fill(7)
        result = doubled(x[::-1])
        assert isinstance(result, cupy.ndarray) and (result.get() == 14).all()
        assert cupy.from_dlpack(fv.asarray(x)).data.ptr == x.data.ptr


def test_a_producer_is_told_our_stream(torch, cuda):
    class Producer:
        def __dlpack__(self, **request):
            return x.__dlpack__(**request)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    x = torch.zeros(1000, device=cuda)
    doubled(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), fv.Stream(cuda):
        torch.cuda._sleep(DELAY)
        x.fill_(7)
        assert (doubled(Producer()).numpy() == 14).all()


def test_a_consumer_waits_for_us(torch, cuda):
    ones = fv.asarray(np.ones(1000, np.float32), cuda)
    ours = torch.cuda.Stream()
    fv.convert(ones, "float32", scale=9)
    with torch.cuda.stream(ours), fv.Stream.wrap(ours):
        torch.cuda._sleep(DELAY)
        twos = doubled(ones)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert (torch.from_dlpack(twos) == 2).all()


def test_exported_memory_is_not_reused_under_its_reader(torch, cuda):
    halves = fv.asarray(np.full(123_456, 0.5, np.float32), cuda)
    torch.ones(123_456, device=cuda).clone()
    reader = torch.cuda.Stream()
    with torch.cuda.stream(reader):
        exported = torch.from_dlpack(doubled(halves))
        torch.cuda._sleep(DELAY)
        seen = exported.clone()
    del exported
    twos = fv.convert(halves, "float32", scale=4)
    torch.cuda.synchronize()
    assert (seen == 1).all() and (twos.numpy() == 2).all()


@pytest.mark.parametrize("cache_limit", [0, 1 << 30])
def test_another_threads_work_does_not_end_a_capture(torch, cuda, rng, cache_limit):
    array = noise(rng, (90, 70, 3))

    def load(seed):
        for width in range(seed, seed + 4):
            with fv.Stream(cuda):
                image = fv.asarray(array, cuda)
            with fv.Stream(cuda):
                small = fv.fuse(lambda x, width: fv.resize(fv.erode(x), width=width, height=9))
                assert_same(small.bind(image, width).run().numpy(), small(array, width))

    x = torch.ones(1000, device=cuda)
    previous = fv.memory_stats(cuda).cache_limit
    fv.set_memory_cache_limit(cuda, cache_limit)
    fv.synchronize()
    graph = torch.cuda.CUDAGraph()
    try:
        with ThreadPoolExecutor(1) as other, torch.cuda.graph(graph):
            other.submit(load, 10).result()
            result = doubled(x)
            other.submit(load, 20).result()
    finally:
        fv.set_memory_cache_limit(cuda, previous)
    x += 1
    graph.replay()
    assert (result == 4).all()


def test_torch_captures_a_fused_call_with_scratch(torch, cuda, rng):
    @fv.fuse
    def job(images, mean):
        small = fv.resize(fv.resize(images, width=90, height=70), width=33, height=21)
        return fv.normalize(small, mean=mean)

    images = [
        torch.zeros(shape, dtype=torch.uint8, device=cuda) for shape in [(40, 50, 3), (9, 77, 3)]
    ]
    mean = torch.zeros(3, device=cuda)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = job(images, mean)
    for _ in range(3):
        churn = [fv.asarray(noise(rng, size), cuda) for size in [600, 4000, 37800, 40000]]
        arrays = [noise(rng, image.shape) for image in images]
        for image, array in zip(images, arrays, strict=True):
            image.copy_(torch.from_numpy(array))
        before = [block.numpy() for block in churn]
        mean += 1
        graph.replay()
        assert_same(result.cpu().numpy(), job(arrays, mean.cpu().numpy()))
        assert_same([block.numpy() for block in churn], before)
