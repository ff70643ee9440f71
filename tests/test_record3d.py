"""Phone recordings, written here from the format's description and not by the product's own writer."""

import json
import zipfile

import cv2
import lzfse
import numpy as np
import OpenEXR
import pytest
from scipy.spatial.transform import Rotation

from ocr_rt.commands.info import describe
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError

WIDTH, HEIGHT, FOCAL, CENTRE = 96, 128, 150.0, (44.0, 66.0)
MARK = np.array([0.03, -0.4, -0.5])  # on a table 0.4 m below where the phone began, with y up


def shot(number, roll):
    """The picture, the depth and the pose of a phone that moves sideways, with OpenGL's axes."""
    position, turn = np.array([0.05 * number, 0, 0]), Rotation.from_euler("YXZ", [4 * number, -40, roll], degrees=True)
    x, y = np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))
    rays = np.dstack([(x - CENTRE[0]) / FOCAL, (CENTRE[1] - y) / FOCAL, -np.ones_like(x)]) @ turn.as_matrix().T
    depth = (MARK[1] / rays[..., 1]).astype(np.float32)
    marked = np.linalg.norm(position + depth[..., None] * rays - MARK, axis=2) < 0.03
    small = cv2.resize(depth, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.dstack([255 * marked.astype(np.uint8)] * 3), small, [*turn.as_quat(), *position]


def export(folder, roll=0, exr=True, **changes):
    shots = [shot(number, roll) for number in range(3)]
    for name in ("rgb", "depth") if exr else ["rgbd"]:
        (folder / name).mkdir(parents=True)
    for number, (rgb, depth, _) in enumerate(shots):
        cv2.imwrite(str(folder / f"{'rgb' if exr else 'rgbd'}/{number}.jpg"), rgb)
        if exr:
            OpenEXR.File({}, {"R": depth.astype(np.float16)}).write(str(folder / f"depth/{number}.exr"))
        else:
            (folder / f"rgbd/{number}.depth").write_bytes(lzfse.compress(depth.tobytes()))
    metadata = {"w": WIDTH, "h": HEIGHT, "fps": 60, "K": [FOCAL, 0, 0, 0, FOCAL, 0, *CENTRE, 1], "cameraType": 1}
    metadata |= {"poses": [pose for *_, pose in shots], **changes}
    (folder / ("metadata.json" if exr else "metadata")).write_text(json.dumps(metadata))
    return folder


def packed(folder):
    with zipfile.ZipFile(path := folder.with_name("Take é.R3D"), "w") as archive:
        for each in folder.rglob("*"):
            archive.write(each, each.relative_to(folder))
    return path


def mark_in(frame):
    pixels = np.argwhere(frame.rgb[..., 0] > 128)
    points = frame.lens.lift(pixels[:, ::-1], frame.depth[tuple(pixels.T)])
    return frame.base_from_camera.rotation.apply(points.mean(axis=0)) + frame.base_from_camera.position


@pytest.mark.parametrize(("roll", "exr"), [(0, True), (90, False), (180, True), (-90, False)])
def test_however_the_phone_is_held_the_picture_is_upright_and_a_still_thing_stays_put(tmp_path, roll, exr):
    folder = export(tmp_path / "take", roll, exr)
    footage = open_source(folder if exr else packed(folder)).first
    assert (footage.width, footage.height) == ((HEIGHT, WIDTH) if roll % 180 else (WIDTH, HEIGHT))
    for frame in footage.with_depth(range(3)):
        assert frame.depth[0].mean() > 2 * frame.depth[-1].mean()  # the top of the picture is further away
        np.testing.assert_allclose(mark_in(frame), [MARK[0], -MARK[2], MARK[1]], atol=0.005)


def test_with_no_odometry_the_table_says_which_way_is_up(tmp_path):
    frame = next(open_source(export(tmp_path, poses=[])).first.with_depth([0]))
    assert mark_in(frame)[2] == pytest.approx(0, abs=0.005)
    assert frame.base_from_camera.position[2] == pytest.approx(-MARK[1], abs=0.005)


def test_a_dropped_frame_keeps_the_others_with_their_own_poses_and_the_true_rate(tmp_path):
    folder = export(tmp_path / "takes/1", frameTimestamps=[0, 1 / 15, 2 / 15])
    for name in "rgb/1.jpg", "depth/1.exr":
        (folder / name).unlink()
    info = describe(folder.parent)
    assert (info["fps"], info["has_depth"], info["episodes"]) == (15, True, [{"index": 0, "frames": 2}])
    np.testing.assert_allclose(*map(mark_in, open_source(folder).first.with_depth([0, 1])), atol=0.005)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: [path.unlink() for path in folder.glob("depth/*")], "holds no depth"),
        (lambda folder: (folder / "depth/2.exr").unlink(), "3 pictures, 2 depth maps and 3 poses"),
        (lambda folder: (folder / "depth/0.exr").write_bytes(b"lost"), "cannot be read as depth"),
        (lambda folder: cv2.imwrite(str(folder / "rgb/0.jpg"), np.zeros((WIDTH, HEIGHT), np.uint8)), "was rotated"),
        (lambda folder: (folder / "metadata.json").write_text("{}"), "metadata cannot be read"),
    ],
)
def test_what_is_wrong_with_a_recording_is_named(tmp_path, damage, message):
    damage(export(tmp_path))
    with pytest.raises(SourceError, match=message):
        list(open_source(tmp_path).first.with_depth(range(3)))
