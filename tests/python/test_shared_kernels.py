"""Results of one shape that a fused function computes in one kernel."""

import foveal as fv
import numpy as np
import pytest
from support import assert_same, noise, run, unaligned


def polar(x, y):
    length = fv.magnitude(x, y)
    return length, fv.phase(x, y, dtype="uint8"), fv.compare(length, 20000, "gt")


def check(device, job, *arguments, kernels):
    fused = fv.fuse(job)
    assert_same(run(fused, device, *arguments), run(job, "cpu", *arguments))
    plan = fused.plan(*arguments)
    assert (plan.kernels, plan.scratch_bytes) == (kernels, 0)


@pytest.mark.parametrize("shape", [(33, 70), (2, 9, 50, 3), ()])
def test_results_of_three_types(device, rng, shape):
    x, y = (np.asarray(noise(rng, shape, "int16")) for _ in range(2))
    check(device, polar, x, y, kernels=1)


def test_lists(device, rng):
    x, y = ([noise(rng, size, "int16") for size in [(5, 70), (33, 9)]] for _ in range(2))
    check(device, polar, x, y, kernels=1)


def test_outputs_with_alignments_of_their_own(device, rng):
    x, y = noise(rng, (2, 9, 80), "int16")
    wanted = polar(x, y)
    out = [unaligned(np.zeros_like(one), device, i, 16) for i, one in enumerate(wanted)]
    assert_same(run(fv.fuse(polar), device, x, y, out=tuple(out)), wanted)


def test_outputs_may_be_the_inputs(device, rng):
    a, b = noise(rng, (2, 9, 70))
    x, y = fv.asarray(a.copy(), device), fv.asarray(b.copy(), device)
    fv.fuse(lambda x, y: (fv.minimum(x, y), fv.maximum(x, y)))(x, y, out=(x, y))
    assert_same([x.numpy(), y.numpy()], [np.minimum(a, b), np.maximum(a, b)])


def test_results_that_depend_on_each_other(rng):
    def job(x):
        bright = x + (1, 2, 3)  # noqa: RUF005
        return bright, fv.resize(bright, width=8, height=5), bright, bright[::-1] - (4, 5, 6)

    check("cpu", job, noise(rng, (9, 70, 3)), kernels=2)


def test_many_results_take_several_kernels(rng):
    check("cpu", lambda x: tuple(x + k for k in range(9)), noise(rng, (9, 70)), kernels=3)


def test_results_stay_apart_if_they_have_too_many_inputs(rng):
    def job(*images):
        return sum(images[1:8], images[0]), sum(images[9:], images[8])

    check("cpu", job, *noise(rng, (16, 9, 70)) // 8, kernels=2)
