import shutil
import signal
import subprocess
from subprocess import PIPE

import cv2
import numpy as np
import pytest
from command import needs_command, run, start
from support import noise

pytestmark = needs_command
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
FRAMES = noise(np.random.default_rng(3), (200, 24, 40, 3))
INVERT, SIZE = "bitwise_not", "- --size 40x24"


def ffmpeg(arguments, video=b""):
    line = ["ffmpeg", "-v", "error", *arguments.split(), "-"]
    return subprocess.run(line, input=video, stdout=PIPE, check=True).stdout


def test_frames_keep_their_order(device):
    done = run(INVERT, f"{SIZE} -o - --threads 6", f"{device},cpu", input=FRAMES.tobytes())
    assert done.stdout == (~FRAMES).tobytes()
    assert "Frames: uint8 (24, 40, 3)" in done.stderr and "Wrote 200 frames" in done.stderr


def test_frames_larger_than_a_pipe(rng):
    frames = noise(rng, (4, 1080, 1280))
    steps = "convert_color(nv12, rgb, matrix=bt601) | to_planar"
    done = run(steps, "- --size 1280x720 --pixel-format nv12", input=frames.tobytes())
    expected = np.stack([cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12) for frame in frames])
    assert done.stdout == expected.transpose(0, 3, 1, 2).tobytes()


@needs_ffmpeg
@pytest.mark.parametrize(
    ("pixel_format", "color"),
    [
        *[(name, name) for name in ("gray", "rgba", "bgra", "nv12", "nv21")],
        ("gray16le", "gray"),
        ("grayf32le", "gray"),
        ("bgr24", "bgr"),
        ("rgb48le", "rgb"),
        ("rgba64le", "rgba"),
        ("p010le", "p010"),
        ("yuv420p", "i420"),
        ("yuv444p", "yuv444"),
        ("yuyv422", "yuyv"),
        ("uyvy422", "uyvy"),
    ],
)
def test_ffmpegs_pixel_formats(rng, pixel_format, color):
    picture = cv2.resize(noise(rng, (2, 2, 3)), (128, 96))
    raw = "-f rawvideo -s 128x96 -pix_fmt"
    source = "gray" if color == "gray" else "rgb24"
    picture = picture[..., :1] if color == "gray" else picture
    video = ffmpeg(f"{raw} {source} -i - {raw} {pixel_format}", picture.tobytes() * 3)
    white = 1 if "f32" in pixel_format else 65535 if pixel_format.endswith("le") else 255
    matrix = "" if color.startswith(("gray", "rgb", "bgr")) else ", matrix=bt601"
    steps = f"convert_color({color}, rgb{matrix}) | convert(uint8, scale={255 / white})"
    done = run(steps, f"- --size 128x96 --pixel-format {pixel_format}", input=video)
    frames = np.frombuffer(done.stdout, "uint8").reshape(3, 96, 128, 3)
    # The two round, and place chroma, differently. A wrong layout is off by far more.
    assert abs(frames.astype(int) - picture).mean() < 2


@needs_ffmpeg
def test_between_two_ffmpegs():
    source = "-f lavfi -i testsrc=size=320x240:duration=1"
    raw = "-f rawvideo -pix_fmt rgb24"
    line = ["ffmpeg", "-v", "error", *source.split(), *raw.split(), "-"]
    with (
        subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=PIPE) as decoder,
        start("flip(horizontal)", "- --size 320x240", stdin=decoder.stdout, stdout=PIPE) as foveal,
    ):
        line = ["ffmpeg", "-v", "error", *raw.split(), "-s", "320x240", "-i", "-", "-f", "md5", "-"]
        checksum = subprocess.check_output(line, stdin=foveal.stdout)
        assert (decoder.wait(), foveal.wait()) == (0, 0)
    assert checksum == ffmpeg(f"{source} -vf hflip -f md5")


def test_a_partial_last_frame_is_an_error_after_the_whole_ones():
    done = run(INVERT, SIZE, status=1, input=FRAMES.tobytes()[:-5])
    assert done.stdout == (~FRAMES[:-1]).tobytes()
    assert "ends 2875 bytes into a frame of 2880" in done.stderr


@pytest.mark.parametrize("how", ["closed pipe", "Ctrl-C"])
def test_a_live_source_is_answered_at_once_and_does_not_keep_it_from_stopping(how):
    with start(INVERT, SIZE, stdin=PIPE, stdout=PIPE) as process:

        def send():
            process.stdin.write(FRAMES[0].tobytes())
            process.stdin.flush()

        send()
        assert process.stdout.read(FRAMES[0].size) == (~FRAMES[0]).tobytes()
        if how == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            status, message = -signal.SIGINT, b"Wrote 1 frame"
        else:
            process.stdout.close()
            send()
            status, message = 1, b"after 1 frame: Broken pipe"
        assert process.wait(60) == status and message in process.stderr.read()


def test_a_full_disk():
    with open("/dev/full", "wb") as full:
        assert (
            "No space left"
            in run(INVERT, SIZE, status=1, input=FRAMES.tobytes(), stdout=full).stderr
        )


def test_a_file_is_not_appended_to_itself(tmp_path):
    path = tmp_path / "video.raw"
    path.write_bytes(FRAMES.tobytes())
    with open(path, "rb") as source, open(path, "ab") as target:
        assert (
            "that it is read from"
            in run(INVERT, SIZE, status=1, stdin=source, stdout=target).stderr
        )


@pytest.mark.parametrize(
    ("pipeline", "arguments", "message"),
    [
        (INVERT, SIZE, "has no frames"),
        (INVERT, "-", "needs its --size"),
        (INVERT, "- --size 40x24x3", "got '40x24x3'"),
        (INVERT, "- --size 99999x99999", "of up to 268435456 pixels"),
        (INVERT, "- --size 40x25 --pixel-format nv12", "must be even"),
        (INVERT, f"{SIZE} --pixel-format i420", "yuv420p"),
        (INVERT, f"{SIZE} -o out", "give - for both"),
        ("convert_color(gray, rgb)", SIZE, "convert_color"),
    ],
)
def test_mistakes(pipeline, arguments, message):
    done = run(pipeline, arguments, status=1, input=b"")
    assert message in done.stderr and done.stdout == b""
