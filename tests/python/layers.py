"""For the tests of fv.nn: memory orders, and ONNX Runtime as an oracle."""

import foveal as fv
import numpy as np
import pytest

ORDERS = ["planar", "channel_last"]


def normal(rng, *shape, dtype="float32"):
    return rng.standard_normal(shape).astype(dtype)


def placed(x, device, order="planar"):
    """(N, C, H, W) on the device. A "view" is unaligned, and has gaps along each axis."""
    if order == "channel_last":
        packed = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
        return fv.asarray(packed, device).permute(0, 3, 1, 2)
    if order == "view":
        inner = tuple(slice(1, 1 + length) for length in x.shape)
        return fv.asarray(np.pad(x, (1, 2), constant_values=99), device)[inner]
    return fv.asarray(np.ascontiguousarray(x), device)


def everywhere(job, x, device, order, *others):
    """`job` on the device, with the bits that the CPU gives for planar memory."""
    actual = job(placed(x, device, order), *(fv.asarray(one, device) for one in others)).numpy()
    np.testing.assert_array_equal(actual, job(x, *others), strict=True)
    return actual


def assert_close(actual, expected, dtype, error=2e-6):
    """To `error` of the peak in float32, and then one rounding to `dtype`."""
    assert (actual.dtype, actual.shape) == (np.dtype(dtype), expected.shape)
    peak = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    rounding = np.finfo(dtype)
    np.testing.assert_allclose(
        actual.astype(float),
        expected,
        rtol=float(rounding.eps) / 2,
        atol=error * peak + float(rounding.smallest_subnormal) / 2,
    )


def onnx(operator, *inputs, **attributes):
    """One operator's first result. None stands for an absent input."""
    runtime = pytest.importorskip("onnxruntime")
    helper = pytest.importorskip("onnx").helper
    names = ["" if x is None else f"input{i}" for i, x in enumerate(inputs)]
    feed = {name: np.array(x, order="C") for name, x in zip(names, inputs, strict=True) if name}
    graph = helper.make_graph(
        [helper.make_node(operator, names, ["result"], **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info("result")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    # Otherwise its sums of bytes may saturate on processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return runtime.InferenceSession(model.SerializeToString(), options).run(None, feed)[0]


def onnx_window(stride=1, padding=0, dilation=1):
    """The attributes for foveal's parameters."""
    padding = np.resize(padding, 2).repeat(2)[::-1] if np.size(padding) < 4 else padding
    return {
        "strides": np.resize(stride, 2)[::-1].tolist(),
        "dilations": np.resize(dilation, 2)[::-1].tolist(),
        "pads": [int(padding[side]) for side in (0, 2, 1, 3)],
    }
