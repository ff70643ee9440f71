"""The labelled point cloud."""

import shutil
from contextlib import ExitStack
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import true_labels

import ocr_rt
from bench.gpu.networks import CARTESIAN
from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.environments import cameras
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.video import DEPTH, write_video
from ocr_rt.errors import RobotError, UsageError
from ocr_rt.export.training.clouds import CloudEncoder
from ocr_rt.export.training.demonstrations import read_demonstrations
from ocr_rt.export.training.samples import sample_episodes
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, RobotState, placed
from ocr_rt.perception.cloud import POINTS, Cloud, farthest
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.rig import CameraSpec
from ocr_rt.robots.franka.refusals import require_calibrated


@pytest.fixture
def scene(world):
    world.reset(DEMONSTRATION, 0, 0)
    return placed(world.camera.newest(), world.camera.spec, world.robot.state()), true_labels(world)


def assert_on_the_objects(cloud, world):
    rubbish, container = (
        points[:, :3] - world.data.body(name).xpos for points, name in zip(cloud, world.task.objects, strict=True)
    )
    assert cloud.shape == (2, POINTS, 4) and cloud[..., 3].tolist() == [[1] * POINTS, [2] * POINTS]
    assert 0.016 < np.linalg.norm(rubbish, axis=1).min() <= np.linalg.norm(rubbish, axis=1).max() < 0.027
    assert np.hypot(*container.T[:2]).max() < 0.08 and 0.08 < container[:, 2].max() < 0.095


def test_points_lie_on_their_objects_though_masks_spill_and_depth_smears_and_has_holes(scene, world):
    frame, labels = scene
    depth = cv2.blur(frame.depth, (3, 3))
    depth[::7, ::5], depth[::11, ::3] = 0, np.nan
    assert_on_the_objects(Cloud(2).update([(replace(frame, depth=depth), cv2.dilate(labels, np.ones((3, 3))))]), world)


def test_a_plan_makes_the_cloud_from_a_recordings_own_depth_and_calibration(light_plan, recording, scene, world):
    source = open_source(recording)
    frame = placed(next(source.first.with_depth([0])), source.catalogue.setup.rig.cameras[0], world.robot.state())
    assert_on_the_objects((pipeline := ocr_rt.load(light_plan)).points({"front": frame}), world)
    with pytest.raises(UsageError, match="needs each frame's depth"):
        pipeline.points({"front": Frame(frame.rgb)})


def test_a_hidden_object_keeps_its_points_until_it_is_seen_to_have_moved(scene):
    (frame, labels), cloud = scene, Cloud(2)
    assert not cloud.update([(frame, labels * (labels == 2))])[0].any()
    whole, half = cloud.update([scene]), labels * (np.arange(640) < np.median(np.nonzero(labels == 2)[1]))
    np.testing.assert_array_equal(cloud.update([(frame, 0 * labels)]), whole)
    covered = replace(frame, depth=np.where(half == 2, frame.depth, frame.depth - 0.3))
    mistaken = np.where(half == 2, 2, np.roll(labels == 1, 60, axis=1)).astype(np.uint8)
    for kept, before in zip(cloud.update([(covered, mistaken)]), whole, strict=True):
        np.testing.assert_allclose([kept.min(axis=0), kept.max(axis=0)], [before.min(0), before.max(0)], atol=0.004)
    moved = replace(frame, base_from_camera=Pose.from_vector([0, 0.1, 0, 0, 0, 0, 1]) * frame.base_from_camera)
    assert cloud.update([(moved, half)])[1, :, 1].min() > whole[1, :, 1].min() + 0.09
    cloud.reset()
    assert not cloud.update([(frame, 0 * labels)]).any()


@pytest.mark.parametrize("count", [1, 5, 300])
def test_each_sampled_point_is_the_furthest_from_those_before(count):
    points = np.random.default_rng(count).normal(size=(count, 3))
    chosen = farthest(points, 16)
    for index in range(1, 16):
        gaps = np.linalg.norm(points[:, None] - chosen[:index], axis=2).min(axis=1)
        np.testing.assert_array_equal(chosen[index], points[gaps.argmax()])


def test_a_camera_on_the_hand_moves_with_the_tool():
    camera = CameraSpec(
        name="a", device="b", width=1, height=1, mount="tool", mount_from_camera=(0, 0.1, 0, 0, 0, 0, 1)
    )
    state = RobotState(Pose.from_vector([0.5, 0, 0.3, 1, 0, 0, 0]), 0.08, False)
    np.testing.assert_allclose(placed(Frame(None), camera, state).base_from_camera.position, [0.5, -0.1, 0.3])


def test_a_cloud_needs_a_calibration_for_that_very_camera(world, monkeypatch):
    class Camera:
        def close(self):
            pass

    def opened(serial):
        spec = calibrated.model_copy(update={"name": "camera", "device": serial, "mount_from_camera": None})
        monkeypatch.setattr(cameras, "open_device", lambda *_: (Camera(), spec))
        return cameras.open_cameras(ExitStack(), {"camera": "realsense"}, rig, True, None)[1]

    calibrated = world.camera.spec.model_copy(update={"device": "realsense:1"})
    rig = world.rig.model_copy(update={"cameras": (calibrated,)})
    require_calibrated(opened("realsense:1"))
    with pytest.raises(RobotError, match="no hand-eye calibration for realsense:2"):
        require_calibrated(opened("realsense:2"))
    with pytest.raises(UsageError, match="gives no depth"):
        require_calibrated([calibrated.model_copy(update={"depth_scale": None})])


def test_cached_clouds_follow_a_depth_file_that_was_replaced(light_plan, recording, tmp_path):
    def points():
        pipeline = Pipeline(read_plan(light_plan))
        demonstrations = read_demonstrations([folder], "1", [], pipeline)
        (samples,) = sample_episodes(demonstrations, "keyframes", CARTESIAN, most=100)
        return CloudEncoder(pipeline, demonstrations)(samples)["points"]

    folder = shutil.copytree(recording, tmp_path / "demos")
    before = points()
    with write_video(next(folder.glob("depth/*/*/file-000.mkv")), 10, DEPTH) as video:
        for _ in range(open_source(folder).first.frames):
            video.add(np.full((480, 640), 2000, np.uint16))
    assert np.abs(points() - before).max() > 0.5
