"""Times `foveal run` against a Pillow loop and vipsthumbnail, making 224x224 JPEG thumbnails.

    python -m bench.thumbnails PHOTOS [--count 1000] [--cores 1 16] [--devices default cpu cuda]

The JPEG files in PHOTOS are copied in turn until there are `count`. The two commands are timed from
start to exit, and Pillow only once its processes are running.
"""

import argparse
import itertools
import multiprocessing
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

SIDE, QUALITY = 224, 90
PIPELINE = f"resize(width={SIDE}, height={SIDE}, interpolation=cubic, antialias=true)"

#: Writes thumbnails to a folder, and gives the seconds that it took.
Maker = Callable[[Path], float]


def copy_photos(source: Path, count: int, folder: Path) -> list[Path]:
    originals = sorted(p for p in source.iterdir() if p.suffix.lower() in (".jpg", ".jpeg"))
    if not originals:
        raise SystemExit(f"{source} has no JPEG files")
    folder.mkdir()
    copies = [folder / f"{i}.jpg" for i in range(count)]
    for original, copy in zip(itertools.cycle(originals), copies):
        shutil.copyfile(original, copy)
    return copies


def pillow_thumbnail(out: Path, photo: Path) -> None:
    with Image.open(photo) as image:
        ImageOps.exif_transpose(image, in_place=True)
        image.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(out / photo.name, quality=QUALITY)


def with_pillow(photos: list[Path], cores: int, out: Path) -> float:
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        start = time.perf_counter()
        pool.map(partial(pillow_thumbnail, out), photos, chunksize=4)
        return time.perf_counter() - start


def with_foveal(command: str, folder: Path, device: str, out: Path) -> float:
    options = [f"--quality={QUALITY}", *([] if device == "default" else [f"--device={device}"])]
    start = time.perf_counter()
    subprocess.run(
        [command, "run", PIPELINE, folder, "-o", out, *options], check=True, capture_output=True
    )
    return time.perf_counter() - start


def with_vips(photos: list[Path], cores: int, out: Path) -> float:
    """A process for each core, as small images cannot keep libvips' own threads busy."""
    options = "--vips-concurrency=1", f"--size={SIDE}x{SIDE}!", "-o", f"{out}/%s.jpg[Q={QUALITY}]"
    start = time.perf_counter()
    processes = [
        subprocess.Popen(["vipsthumbnail", *options, *photos[i::cores]]) for i in range(cores)
    ]
    if any([process.wait() for process in processes]):
        raise SystemExit("vipsthumbnail failed")
    return time.perf_counter() - start


def median_seconds(make: Maker, out: Path, rounds: int) -> float:
    def once() -> float:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        return make(out)

    return statistics.median(once() for _ in range(rounds))


def same_pixels(photos: list[Path], ours: Path, theirs: Path) -> bool:
    return all(
        Image.open(ours / p.name).tobytes() == Image.open(theirs / p.name).tobytes() for p in photos
    )


def main() -> None:
    available = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--cores", type=int, nargs="+", default=sorted({1, len(available)}))
    parser.add_argument("--devices", nargs="+", default=["default"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--command", default="foveal")
    options = parser.parse_args()
    if max(options.cores) > len(available):
        parser.error(f"there are only {len(available)} cores")

    print("| Cores | Program | Seconds | Times Pillow's speed | Pillow's pixels |")
    print("|--:|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        photos = copy_photos(options.photos, options.count, work / "photos")
        for cores in options.cores:
            os.sched_setaffinity(0, available[:cores])
            pillow = median_seconds(
                partial(with_pillow, photos, cores), work / "pillow", options.rounds
            )
            print(f"| {cores} | Pillow | {pillow:.2f} | 1.00 | |", flush=True)
            makers: dict[str, Maker] = {
                f"foveal run, {device}": partial(
                    with_foveal, options.command, work / "photos", device
                )
                for device in options.devices
            }
            if shutil.which("vipsthumbnail"):
                makers["vipsthumbnail"] = partial(with_vips, photos, cores)
            for name, make in makers.items():
                seconds = median_seconds(make, work / "out", options.rounds)
                same = "yes" if same_pixels(photos, work / "out", work / "pillow") else "no"
                print(
                    f"| {cores} | {name} | {seconds:.2f} | {pillow / seconds:.2f} | {same} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
