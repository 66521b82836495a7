"""Pipelines in other programs' worker processes."""

import functools
import io
import threading
import time

import foveal as fv
import foveal.ray
import numpy as np
import pytest
from PIL import Image
from support import assert_same, noise

THUMBNAIL = fv.Pipeline.parse("resize(width=20, height=20, interpolation=cubic, antialias=True)")


def thumbnail(image):
    return np.asarray(Image.fromarray(image).resize((20, 20), Image.BICUBIC))


def png(image):
    Image.fromarray(image).save(file := io.BytesIO(), "png")
    return file.getvalue()


@pytest.fixture
def images(rng):
    return [noise(rng, (30 + i % 7, 40 + i % 5, 3)) for i in range(96)]


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_loader_workers(start, images):
    torch = pytest.importorskip("torch")
    THUMBNAIL(np.zeros((2000, 2000, 3), "uint8"))  # starts the parent's threads
    loader = torch.utils.data.DataLoader(
        [torch.from_numpy(image) for image in images],
        batch_size=8,
        collate_fn=THUMBNAIL,
        num_workers=2,
        multiprocessing_context=start,
        timeout=300,
    )
    assert_same(torch.cat(list(loader)).numpy(), np.stack([thumbnail(x) for x in images]))


@pytest.fixture
def stage():
    return functools.partial(foveal.ray.Stage, threads=fv.num_threads())


def test_a_stage_takes_arrays_bytes_and_paths(stage, device, images, tmp_path):
    expected = [thumbnail(image) for image in images[:2]]
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, image in zip(paths, images, strict=False):
        path.write_bytes(png(image))
    for column in images[:2], [png(image) for image in images[:2]], list(map(str, paths)):
        result = stage(THUMBNAIL, column="in", device=device)({"in": column, "id": [7, 8]})
        assert list(result) == ["id", "image"]
        assert_same(result["image"], expected)


def test_a_stage_keeps_the_shape_of_gray_images(stage, rng):
    batch = noise(rng, (3, 30, 40))
    assert_same(stage(THUMBNAIL)({"image": batch})["image"], [thumbnail(x) for x in batch])


def test_a_stage_refuses_to_lose_a_column(stage, images):
    with pytest.raises(fv.InvalidArgument, match=r"no column 'image', only \['bytes'\]"):
        stage(THUMBNAIL)({"bytes": images})
    with pytest.raises(fv.InvalidArgument, match="'id' exists"):
        stage(THUMBNAIL, output="id")({"image": images, "id": range(96)})
    with pytest.raises(fv.InvalidArgument, match="several results"):
        stage(fv.Pipeline.parse("min_max"))({"image": images})


def test_ray_gives_each_image_once_when_a_worker_is_killed(ray_cluster, images, tmp_path):
    import ray

    cluster, workers = ray_cluster
    gate = tmp_path / "open"

    class Held(fv.Pipeline):
        """Notes which node it runs on, and holds later images back until one has been killed."""

        def __call__(self, x):
            late = x.numpy()[0, 0, 0] >= 48
            node = ray.get_runtime_context().get_node_id()
            (tmp_path / f"{node}.{'late' if late else 'early'}").touch()
            while late and not gate.exists():
                time.sleep(0.02)
            return super().__call__(x)

    for i, image in enumerate(images):
        image[0, 0, 0] = i
    rows = [{"id": i, "bytes": png(image)} for i, image in enumerate(images)]
    dataset = foveal.ray.map_images(
        ray.data.from_items(rows, override_num_blocks=24),
        Held.parse(str(THUMBNAIL)),
        actors=2,
        column="bytes",
        batch_size=4,
    )

    def kill_a_busy_worker():
        while not (busy := list(tmp_path.glob("*.late"))):
            time.sleep(0.02)
        cluster.remove_node(workers[busy[0].stem], allow_graceful=False)
        gate.touch()

    killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
    killer.start()
    results = sorted(dataset.take_all(), key=lambda row: row["id"])
    killer.join()
    assert len(cluster.worker_nodes) == 1
    assert [row["id"] for row in results] == list(range(len(images)))
    assert_same([row["image"] for row in results], [thumbnail(image) for image in images])
