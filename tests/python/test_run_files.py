import contextlib
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import foveal as fv
import numpy as np
import pytest
from command import COMMAND, files_in, needs_command, run, start
from image_files import saved, shown
from PIL import Image
from support import assert_same, noise

pytestmark = needs_command
IMAGE = noise(np.random.default_rng(2), (24, 40, 3))
INVERT, FLIP = "bitwise_not", "flip(horizontal)"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add(*names, image=IMAGE):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        fv.write_image(name, image)


def add_copies(count, image=IMAGE, folder="in"):
    add(f"{folder}/0.png", image=image)
    for i in range(1, count):
        os.link(f"{folder}/0.png", f"{folder}/{i}.png")


def read(name):
    return fv.read_image(name).numpy()


def refusal(pipeline, arguments):
    """Checks that it fails and changes no file."""
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    message = run(pipeline, arguments, status=1).stderr
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
    return message


def test_names_formats_and_subfolders_are_kept(device):
    names = ["a.b.PNG", "sub/a.bmp", "sub/deep/a.tiff", "sub/é \n\udcff.webp", "z.npy", "z.ppm"]
    add(*(f"in/{name}" for name in names), "in/.hidden.png", "in/.cache/a.png")
    Path("in/notes.txt").write_text("text")
    done = run(INVERT, "in -o new/out", device)
    assert files_in("new/out") == names
    for name in names:
        assert_same(read(f"new/out/{name}"), ~IMAGE)
        assert Path("new/out", name).read_bytes()[:2] == Path("in", name).read_bytes()[:2]
    assert f"Device: {device}" in done.stderr
    assert "Ignored 1 file," in done.stderr and "Wrote 6 files" in done.stderr
    assert "\r" not in done.stderr and done.stdout == b""


def test_thumbnails_have_pillows_pixels(rng):
    Path("in").mkdir()
    for i, shape in enumerate([(300, 451, 3), (97, 333), (640, 427, 3)]):
        Path(f"in/{i}.jpg").write_bytes(saved(noise(rng, shape), "JPEG"))
    run(
        "resize(width=224, height=224, interpolation=cubic, antialias=true)",
        "in -o out --quality 80",
    )
    for name in files_in("in"):
        expected = saved(Image.open(f"in/{name}").resize((224, 224)), "JPEG", quality=80)
        assert_same(read(f"out/{name}"), shown(expected))


def test_devices_share_the_files(gpu, rng):
    images = noise(rng, (300, 24, 40, 3))
    for i, image in enumerate(images):
        add(f"in/{i}.ppm", image=image)
    done = run(INVERT, "in -o out", f"cpu,{gpu}")
    assert_same([read(f"out/{i}.ppm") for i in range(300)], list(~images))
    assert sum(map(int, re.search(rf"(\d+) on cpu, (\d+) on {gpu}", done.stderr).groups())) == 300
    assert f"Device: {gpu}" in run(INVERT, "in/0.ppm -o out", gpu[:-1] + "all").stderr


def test_the_default_device_is_the_fastest():
    add_copies(200)
    assert f"Device: {fv.fastest_device()}" in run(INVERT, "in -o out", None).stderr
    assert_same([read(f"out/{i}.png") for i in range(200)], [~IMAGE] * 200)


def test_several_inputs_and_one_output():
    add("a/x.png", "b/x.png", "c/y.png")
    run(FLIP, "a/ b/. c/y.png -o out")
    assert files_in("out") == ["a/x.png", "b/x.png", "y.png"]
    run(FLIP, "a/x.png -o new/one.bmp")
    assert os.listdir("new") == ["one.bmp"]
    assert_same(read("new/one.bmp"), IMAGE[:, ::-1])
    assert "takes one input file" in refusal(FLIP, "a -o one.png")


def test_a_saved_pipeline_with_another_format_and_mode():
    add("in/a.png", image=IMAGE[..., 0])
    pipeline = fv.Pipeline.parse("convert(float32) | to_planar")
    pipeline.save("steps")
    run("steps", "in -o out --format npy --mode rgb")
    assert_same(np.load("out/a.npy"), np.stack([IMAGE[..., 0]] * 3).astype("float32"))
    assert "absent.txt: No such file" in refusal("absent.txt", "in -o out")


@pytest.mark.parametrize(
    "arguments",
    [
        "in -o in",
        "in/a.png -o in/../in/a.png",
        "in -o alias",
        "in -o hard",
        "in -o soft",
        "soft -o in",
    ],
)
def test_an_input_is_never_overwritten(arguments):
    add("in/a.png")
    os.symlink("in", "alias")
    for folder, link in ("hard", os.link), ("soft", os.symlink):
        os.mkdir(folder)
        link(os.path.abspath("in/a.png"), f"{folder}/a.png")
    assert "would overwrite an input" in refusal(INVERT, arguments)


def test_nor_is_another_input():
    add("in/a.png", "in/in/a.png")
    assert "in/in/a.png would overwrite an input" in refusal(INVERT, "in -o .")


def test_two_inputs_never_share_an_output():
    add("in/a.jpg", "in/a.png", "in/sub/a.png", "in/A.png")
    for arguments in "in -o out --format png", "in/a.png in/sub/a.png -o out":
        assert "would both be written to out/a.png" in refusal(INVERT, arguments)
    os.mkdir("out")
    os.symlink(".", "out/sub")
    assert "would both be written" in run(INVERT, "in -o out", status=1).stderr
    # As on a disk that ignores case.
    os.remove("out/sub")
    os.symlink(".foveal-done", "out/.FOVEAL-DONE")
    assert "in/A.png" in run(INVERT, "in -o out", status=1).stderr
    assert files_in("out") == [".FOVEAL-DONE"]


def test_an_output_folder_among_the_inputs():
    add("in/a.png", "in/old/b.png")
    assert "has images that are not results" in refusal(INVERT, "in -o in/old")
    for arguments in "in", "in", "in/a.png in/old in/out":
        run(INVERT, f"{arguments} -o in/out")
        assert files_in("in/out") == ["a.png", "old/b.png"]


def test_links_are_followed_but_not_in_circles():
    add("in/a.png", "elsewhere/b.png")
    os.symlink("../elsewhere", "in/linked")
    os.symlink(".", "in/again")
    run(INVERT, "in -o out")
    assert files_in("out") == ["a.png", "linked/b.png"]


def test_bad_files_are_reported_and_the_rest_are_done():
    add("in/good.png", "in/cut.jpg")
    add("in/gray.png", image=IMAGE[..., 0])
    os.truncate("in/cut.jpg", 700)
    os.symlink("absent", "in/broken.png")
    os.mkfifo("in/pipe.png")
    message = run("convert_color(rgb, hsv)", "in absent.png -o out", status=1).stderr
    for part in "cut.jpg: the JPEG data is truncated", "process in/gray.png", "Failed on 5 files":
        assert part in message
    assert all(f"{name}.png" in message for name in ("broken", "pipe", "absent"))
    assert files_in("out") == ["in/good.png"]


@pytest.mark.parametrize("pipeline", ["convert(float32)", "to_planar", "convert_color(rgb, rgba)"])
def test_a_result_that_the_format_cannot_hold(pipeline):
    add("in/a.jpg")
    assert re.search(r"out/a\.jpg: .*--format", run(pipeline, "in -o out", status=1).stderr)
    assert files_in("out") == []


def test_resuming_keeps_only_what_is_up_to_date():
    def resume(pipeline, options=""):
        return int(
            re.search(r"Wrote (\d+)", run(pipeline, f"in -o out --resume {options}").stderr)[1]
        )

    add("in/a.bmp", "in/b.bmp", "in/c.bmp", "in/d.bmp")
    run(INVERT, "in -o out")
    assert resume(f" {INVERT}()") == 0
    # The same file, size and time, with other pixels.
    add("other.bmp", image=~IMAGE)
    before = os.stat("in/a.bmp")
    shutil.copyfile("other.bmp", "in/a.bmp")
    os.utime("in/a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.remove("out/b.bmp")
    os.truncate("out/c.bmp", 0)
    assert resume(INVERT) == 3
    assert_same([read(f"out/{name}.bmp") for name in "abcd"], [IMAGE, *[~IMAGE] * 3])
    assert [resume(FLIP), resume(INVERT), resume(INVERT, "--mode gray")] == [4, 4, 4]
    assert "Wrote 4 files" in run(INVERT, "in -o out --mode gray").stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes(how):
    # The reports of bad files fill the pipe, which holds the run until they are read.
    for i in range(40):
        add(f"in/{i}.png")
        for k in range(15):
            os.symlink("absent", f"in/{i}-{k:0200}.png")
    with start(INVERT, "in -o out") as process:
        while not (os.path.exists("out") and files_in("out")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(how)
        message = process.stderr.read()
    assert process.returncode == -how
    finished = [name for name in files_in("out") if not name.endswith(".part")]
    assert_same([read(f"out/{name}") for name in finished], [~IMAGE] * len(finished))
    Path("out/7.png.0123456789abcdef.part").write_text("as a killed run leaves it")
    Path("out/mine.png.part").write_text("the user's")
    resumed = run(INVERT, "in -o out --resume", status=1).stderr
    assert files_in("out") == sorted([f"{i}.png" for i in range(40)] + ["mine.png.part"])
    if how != signal.SIGKILL:
        assert b"run it again with --resume" in message
        assert f"Kept {len(finished)} file" in resumed


def test_a_failed_write_keeps_the_old_result():
    add("in/a.bmp", "out/a.bmp")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # noqa: E731
    assert "a.bmp: File too large" in run(INVERT, "in -o out", status=1, preexec_fn=limit).stderr
    assert files_in("out") == ["a.bmp"]
    assert_same(read("out/a.bmp"), IMAGE)


def test_a_full_disk_stops_the_run():
    add_copies(200)
    os.mkdir("out")
    os.symlink("/dev/full", "out/.foveal-done")
    message = run(INVERT, "in -o out --threads 2", status=1).stderr
    assert message.count("No space left on device") == 1 and "--resume" in message
    assert len(files_in("out")) <= 2


def test_memory_does_not_grow_with_the_number_of_files():
    def peak_kilobytes(count):
        add_copies(count, IMAGE[:2, :2], folder=f"{count:0200}")
        # Sampled, since the kernel's own peak for a child starts from its parent's.
        with start(INVERT, f"{count:0200} -o out --threads 2") as process:
            peak = 0
            while process.poll() is None:
                found = re.search(
                    r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
                )
                peak = int(found[1]) if found else peak
                time.sleep(0.005)
        assert process.returncode == 0
        return peak

    assert peak_kilobytes(11_000) < peak_kilobytes(1000) + 1000


def test_a_terminal_gets_a_progress_bar():
    add("in/a.png", "in/b.png")
    screen, terminal = pty.openpty()
    run(INVERT, "in -o out", stderr=terminal)
    os.close(terminal)
    text = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as file:
        while piece := file.read(1000):
            text += piece
    assert re.search(rb"\[#{12} {12}\] 1/2 files.*\r\x1b\[KWrote 2 files", text)


def test_explain_prints_the_plan_and_writes_nothing():
    add("in/sub/a.png")
    pipeline = fv.Pipeline.parse("resize(width=8, height=8) | to_planar")
    text = run(str(pipeline), "in -o out --explain").stdout.decode()
    assert "in/sub/a.png, uint8 (24, 40, 3)" in text and str(pipeline.plan(IMAGE)) in text
    assert os.listdir() == ["in"]
    assert b"(1080, 1920, 3)" in run(INVERT, "--explain").stdout
    assert b"(6, 8)" in run(INVERT, "--explain --size 8x4 --pixel-format nv12").stdout


def test_ops_lists_the_operators():
    def ops(*names):
        return subprocess.run([COMMAND, "ops", *names], capture_output=True, text=True)

    listed = re.findall(r"^([\w.]+)\(.*\)\n    \S", ops().stdout, re.MULTILINE)
    assert {"resize", "gaussian_blur", "to_planar"} <= set(listed)
    assert re.match(r"resize\(.*antialias.*lanczos", ops("resize").stdout, re.DOTALL)
    assert ops("resiz").returncode == 1 and "'resize'" in ops("resiz").stderr


@pytest.mark.parametrize(
    ("pipeline", "arguments", "message"),
    [
        ("resize(widht=3)", "in -o out", "width"),
        (INVERT, "-o out", "name the files"),
        (INVERT, "in", "with -o"),
        (INVERT, "empty -o out", "no images in empty"),
        (INVERT, "in -o out --format gif", "--format must be one of"),
        (INVERT, "in -o out --size 4x4", "use the step resize"),
        (INVERT, "in -o in/a.png/", "cannot create"),
        (INVERT, "in -o -", "give - for both"),
        (INVERT, "in -o out --device cuda:99", "cuda:99 is not available"),
    ],
)
def test_mistakes(pipeline, arguments, message):
    add("in/a.png")
    os.mkdir("empty")
    assert message in refusal(pipeline, arguments)
