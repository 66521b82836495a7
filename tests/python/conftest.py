import os
from pathlib import Path

import cv2
import foveal as fv
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

cv2.ipp.setUseIPP(False)
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

DATA = Path(os.environ.get("FOVEAL_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
DEVICES = os.environ.get("FOVEAL_TEST_DEVICES", "").split() or [str(d) for d in fv.devices()]


@pytest.fixture(scope="session", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="session", params=[d for d in DEVICES if d != "cpu"])
def gpu(request):
    return request.param


@pytest.fixture(scope="session")
def cuda():
    if "cuda:0" not in DEVICES:
        pytest.skip("needs a CUDA device")
    return "cuda:0"


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def photos():
    paths = sorted((DATA / "photos").glob("*"))
    if not paths:
        pytest.skip(f"needs the photos in {DATA}; set FOVEAL_TEST_DATA")
    return [np.asarray(Image.open(path).convert("RGB")) for path in paths]


@pytest.fixture(scope="session")
def data():
    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"needs {DATA / name}; set FOVEAL_TEST_DATA")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def scans(data):
    names = "kitti_000001.bin", "nuscenes_n015_1532402927647951.pcd.bin", "scan_binary.pcd"
    return [fv.read_points(data(f"lidar/{name}")).numpy() for name in names]


@pytest.fixture
def ray_cluster(monkeypatch):
    """A head that runs nothing, and two worker nodes by their ids, all on loopback."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # binds to 127.0.0.1 alone
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    ray = pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    # Even with no dashboard and no usage reports, that server asks cloud metadata addresses.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    node = {"node_ip_address": "127.0.0.1", "num_gpus": 0, "object_store_memory": 100 << 20}
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False, **node)
        # Each has room for the other's actor too.
        workers = [cluster.add_node(num_cpus=2, **node) for _ in range(2)]
        ray.init(cluster.address, _node_ip_address="127.0.0.1")
        yield cluster, {worker.node_id: worker for worker in workers}
    finally:
        ray.shutdown()
        cluster.shutdown()
