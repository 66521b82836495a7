import struct

import foveal as fv
import numpy as np
import pytest
from support import assert_same

F = np.float32
HEADER = """# .PCD v0.7
VERSION 0.7
FIELDS ring z _ x y normal
SIZE 2 8 1 4 4 1
TYPE U F U F F I
COUNT 1 1 3 1 1 2
WIDTH 1
HEIGHT 2
VIEWPOINT 0 0 0 1 0 0 0
POINTS 2
DATA {}
"""
TEXT = HEADER.format("ascii") + "7 0.5 0 0 0 -1.25 2e3 -3 4\n65535 nan 0 0 0 +1 2 5 6\n"
RECORDS = np.array(
    [(7, 0.5, 0, -1.25, 2e3, (-3, 4)), (65535, np.nan, 0, 1, 2, (5, 6))], "u2, f8, 3u1, f4, f4, 2i1"
)
ROWS = F([[-1.25, 2e3, 0.5, 7, -3, 4], [1, 2, np.nan, 65535, 5, 6]])


def compressed(names=RECORDS.dtype.names):
    raw = b"".join(RECORDS[name].tobytes() for name in names)
    literals = b"".join(bytes([len(raw[i : i + 32]) - 1]) + raw[i : i + 32] for i in (0, 32))
    sizes = struct.pack("<II", len(literals), len(raw))
    return HEADER.format("binary_compressed").encode() + sizes + literals


BINARY = HEADER.format("binary").encode() + RECORDS.tobytes()


def read(folder, content, name="cloud.pcd", **how):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return fv.read_points(folder / name, **how).numpy()


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", " \r\n\r\n").replace(" ", "\t ").strip(),
        TEXT.replace("POINTS 2\n", "").replace("VERSION 0.7\n", ""),
        BINARY,
        BINARY + bytes(4096),
        compressed(),
        compressed(("f0", "f1", "f3", "f4", "f5")),
    ],
    ids=["text", "windows", "short", "binary", "padded", "compressed", "without padding"],
)
def test_pcd(tmp_path, content):
    assert_same(read(tmp_path, content), ROWS)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\r\n"),
        TEXT.lower(),
        TEXT.upper(),
        TEXT.replace("FIELDS", "COLUMNS").replace("SIZE", "#").replace("TYPE", "#"),
        TEXT.replace("\n", "# a comment\n"),
        TEXT.replace("nan", "1.#QNAN0"),
        TEXT.replace("nan", "-nan(ind)"),
        BINARY.replace(b"\n", b"\r\n", 11),
    ],
    ids=["mac", "twice windows", "small", "capitals", "old", "comments", "qnan", "ind", "binary"],
)
def test_pcd_as_other_programs_write_it(tmp_path, content):
    assert_same(read(tmp_path, content), ROWS)


def test_a_special_number_is_no_comment(tmp_path):
    text = "FIELDS x y z\nPOINTS 2\nDATA ascii\n1.#INF00 -1.#INF -1.#IND\n1 1 1.# whole\n"
    assert_same(read(tmp_path, text), F([[np.inf, -np.inf, np.nan], [1, 1, 1]]))


def test_bare_rows(tmp_path, device):
    numbers = np.arange(60, dtype=F)
    for name, columns, how in ("a.bin", 4, {}), ("a.PCD.bin", 5, {}), ("a.raw", 6, {"columns": 6}):
        assert_same(read(tmp_path, numbers.tobytes(), name, **how), numbers.reshape(-1, columns))
    assert fv.read_points(str(tmp_path / "a.bin"), device=device).device == fv.Device(device)
    assert read(tmp_path, b"", "empty.bin").shape == (0, 4)
    assert_same(read(tmp_path, BINARY, "misnamed.bin"), ROWS)


def test_real_files(data):
    def rows(name):
        return fv.read_points(data(f"lidar/{name}")).numpy()

    assert rows("kitti_000001.bin").shape == (120_268, 4)
    assert set(rows("nuscenes_n015_1532402927647951.pcd.bin")[:, 4]) == set(range(32))
    assert_same(
        rows("lamppost_ascii.pcd"), np.loadtxt(data("lidar/lamppost_ascii.pcd"), F, skiprows=11)
    )
    assert (~rows("scan_binary.pcd")[:, :3].any(1)).sum() == 5032
    normals = rows("colored_cloud_binary.pcd")[:, 4:7]
    np.testing.assert_allclose(np.linalg.norm(normals[~np.isnan(normals[:, 0])], axis=1), 1, 1e-5)
    for name, shape, step in ("car6", (10_031, 3), 0.3), ("milk_color", (13_704, 4), 0.01):
        points = rows(f"{name}_binary_compressed.pcd")
        assert points.shape == shape
        # Points follow the scan, which a slip in any field would break.
        assert np.median(np.linalg.norm(np.diff(points[:, :3], axis=0), axis=1)) < step
        assert np.ptp(points[:, :3], axis=0).max() < 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "ends before a DATA line"),
        (b"\x89PNG\r\n", r"line 1 starts with '\?PNG'"),
        (TEXT.replace("-1.25", "-1,25"), "line 12 has '-1,25'"),
        (TEXT.replace("-1.25", "+-1"), r"line 12 has '\+-1'"),
        (TEXT.replace(" 5 6", " 5"), "line 13 must have 9 numbers"),
        (TEXT + "1 2 3\n", "line 14 comes after all"),
        (TEXT[:-25], "ends before all of its 2 points"),
        (TEXT.replace("POINTS 2", "POINTS 3"), "WIDTH times HEIGHT is 2"),
        (TEXT.replace("POINTS 2\n", "").replace("WIDTH 1", "WIDTH 999999999"), r"more than 2\^30"),
        (TEXT.replace("WIDTH 1", "WIDTH -1"), "WIDTH must be a whole number"),
        (TEXT.replace(" x ", " u "), "one each of x, y and z"),
        (TEXT.replace("SIZE 2 8", "SIZE 2 2"), "no TYPE F of SIZE 2"),
        (TEXT.replace("COUNT 1 1", "COUNT 1"), "6 FIELDS, but 5 values of COUNT"),
        (TEXT.replace("ascii", "zip"), "DATA must be"),
        (BINARY[:-1], "need 46 bytes, but it has 45"),
        (compressed()[:-1], "ends within its compressed data"),
        (compressed().replace(b"\x1f\x07", b"\x3f\x07"), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_bad_files_say_what_is_wrong(tmp_path, content, message):
    with pytest.raises(fv.FileError, match=f"cloud.pcd: .*{message}"):
        read(tmp_path, content)


def test_other_refusals(tmp_path):
    with pytest.raises(fv.FileError, match="how many `columns`"):
        read(tmp_path, bytes(20), "a.bin")
    with pytest.raises(fv.FileError, match=r"neither \.pcd nor \.bin"):
        read(tmp_path, bytes(16), "a.ply")
    with pytest.raises(fv.FileError, match="No such file"):
        fv.read_points(tmp_path / "missing.bin")
    with pytest.raises(fv.FileError, match="not a regular file"):
        fv.read_points(tmp_path)
    with pytest.raises(fv.InvalidArgument, match="at least 3"):
        fv.read_points(tmp_path / "a.bin", columns=0)
