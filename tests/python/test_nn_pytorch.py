"""The layers against PyTorch's, on its own tensors, where it is installed."""

import foveal as fv
import pytest

torch = pytest.importorskip("torch")
F, nn = torch.nn.functional, fv.nn

CHANNELS = 24


def resizing(ours, theirs):
    return (
        lambda x, w, v: nn.interpolate(x, **ours),
        lambda x, w, v: F.interpolate(x.float(), **theirs),
    )


PAIRS = {
    "batch_norm": (
        lambda x, w, v: nn.batch_norm(x, *v),
        lambda x, w, v: F.batch_norm(x, *v),
    ),
    "relu": (lambda x, w, v: nn.relu(x, 6), lambda x, w, v: F.relu6(x)),
    "local_response_norm": (
        lambda x, w, v: nn.local_response_norm(x, 5, alpha=0.1, beta=0.75),
        lambda x, w, v: F.local_response_norm(x, 5, 0.1),
    ),
    "depthwise": (
        lambda x, w, v: nn.depthwise_conv2d(x, w, v[0], padding=1),
        lambda x, w, v: F.conv2d(x, w, v[0], padding=1, groups=CHANNELS),
    ),
    "depthwise_strided": (
        lambda x, w, v: nn.depthwise_conv2d(x, w, stride=(2, 3), padding=(1, 2), dilation=(1, 2)),
        lambda x, w, v: F.conv2d(x, w, None, (3, 2), (2, 1), (2, 1), CHANNELS),
    ),
    "softmax": (lambda x, w, v: nn.softmax(x, 1), lambda x, w, v: x.softmax(1)),
    "argmax": (lambda x, w, v: nn.argmax(x, 1, dtype="int64"), lambda x, w, v: x.argmax(1)),
    "max": (lambda x, w, v: nn.max(x, 2), lambda x, w, v: x.amax(2)),
    "linear": resizing({"scale_factor": 2.3}, {"scale_factor": 2.3, "mode": "bilinear"}),
    "corners": resizing(
        {"width": 9, "height": 50, "align_corners": True},
        {"size": (50, 9), "mode": "bilinear", "align_corners": True},
    ),
    "nearest": resizing(
        {"width": 70, "height": 49, "interpolation": "nearest"}, {"size": (49, 70)}
    ),
    "nearest_exact": resizing(
        {"scale_factor": 0.6, "interpolation": "nearest_exact"},
        {"scale_factor": 0.6, "mode": "nearest-exact"},
    ),
    "im2col": (
        lambda x, w, v: nn.im2col(x, (3, 2), padding=1, stride=2),
        lambda x, w, v: F.unfold(x, (2, 3), padding=1, stride=2).transpose(1, 2),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_layers(device, name, dtype, order):
    if device != "cpu" and not (device.startswith("cuda") and torch.cuda.is_available()):
        pytest.skip(f"PyTorch has no {device}")
    torch.manual_seed(0)
    x = (torch.randn(3, CHANNELS, 21, 28) * 3).to(device, dtype, memory_format=order)
    weights = torch.randn(CHANNELS, 1, 3, 3).to(device, dtype)
    vectors = (torch.rand(4, CHANNELS) + 0.1).to(device, dtype)
    ours, theirs = PAIRS[name]
    actual = ours(x, weights, vectors)
    expected = theirs(x.double(), weights.double(), vectors.double()).double()
    assert actual.dtype == (torch.int64 if name == "argmax" else dtype)
    assert actual.ndim != 4 or actual.is_contiguous(memory_format=order)
    bounds = {"rtol": torch.finfo(dtype).eps / 2, "atol": 4e-6 * float(expected.abs().max())}
    torch.testing.assert_close(actual.double(), expected, **bounds)
