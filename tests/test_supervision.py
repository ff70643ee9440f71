"""The checks that hold a real arm to its demonstrations, the flight log, and a person's controls."""

import json
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pyspacemouse import SpaceMouseState
from scipy.spatial.transform import Rotation
from support import pose

from ocr_rt.control import flight_log, view_check
from ocr_rt.control.environment import EVALUATION
from ocr_rt.control.loop import Tick
from ocr_rt.control.supervisor import Supervisor
from ocr_rt.control.table_check import table_drift
from ocr_rt.control.teleoperation import Teleoperation, keyboard, spacemouse_device
from ocr_rt.environments.franka.camera_check import CameraCheck
from ocr_rt.episodes.recording import Setup
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import CameraError, Doubt, SourceError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState, placed
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.sim.world import World


@pytest.fixture
def watch(light_plan):
    habits = read_plan(light_plan).manifest.policy.habits.model_copy(update={"longest_unseen": (1.0, 0.5)})
    supervisor = Supervisor(habits, ["rubbish", "bin"])

    def check(now, x=0.5, seen=(1, 1), at=0.5, width=0.08, closed=False, moving=False):
        answer = Waypoints((Waypoint(pose(x, 0, 0.1), True),), False)
        where = np.outer(seen, [at] * 9 + [1])[None]
        return supervisor.allows(where, answer, RobotState(pose(0.4, 0, 0.3), width, closed, moving), now)

    return check


def test_an_object_may_be_lost_only_as_long_as_in_the_demonstrations(watch):
    assert watch(0) and watch(0.9, seen=(0, 1)) and watch(1.0) and watch(1.4, seen=(1, 0))
    with pytest.raises(Doubt, match=r"'bin' has been lost for 0\.6 s"):
        watch(1.6, seen=(1, 0))


def test_nothing_is_commanded_until_each_object_has_been_seen(watch):
    assert not watch(0, seen=(0, 1)) and not watch(0.4, seen=(0, 1))
    with pytest.raises(Doubt, match="'rubbish' is not in view"):
        watch(0.6, seen=(0, 1))
    assert watch(0.7) and watch(0.8, seen=(0, 1))


def test_a_target_may_jump_only_when_an_object_moves_or_the_gripper_changes(watch):
    assert watch(0) and watch(0.1, x=0.6, at=0.6) and watch(0.2, x=0.3, at=0.6, width=0.04, closed=True)
    with pytest.raises(Doubt, match=r"jumped by 0\.20 m"):
        watch(0.3, x=0.5, at=0.6, width=0.04, closed=True)


def test_a_grasp_of_air_is_noticed(watch):
    assert (
        watch(0, closed=True, moving=True)
        and watch(0.1, closed=True, width=0.04)
        and watch(0.2, closed=True, moving=True)
    )
    with pytest.raises(Doubt, match="closed on air"):
        watch(0.3, closed=True, width=0.001)


@pytest.mark.parametrize("layout", range(3))
def test_a_view_passes_in_a_new_layout_and_other_light_but_not_once_it_has_drifted(light_plan, world, layout):
    view = read_plan(light_plan).files[view_check.view_file("front")]
    world.reset(EVALUATION, 0, layout)
    rgb = world.camera.newest().rgb

    def shifted(x, y):
        return cv2.warpAffine(rgb, np.float32([[1, 0, x], [0, 1, y]]), (640, 480), borderMode=cv2.BORDER_REPLICATE)

    assert [view_check.drift(view, each) for each in (rgb, rgb // 2, rgb[::2, ::2], shifted(2, -2))] == [None] * 4
    assert "+16 pixels in x and +0 in y" in view_check.drift(view, shifted(16, 0))
    assert view_check.drift(view, shifted(0, -10)) and view_check.drift(view, rgb[::-1])
    assert cv2.imdecode(np.frombuffer(view_check.overlay(view, rgb), np.uint8), cv2.IMREAD_COLOR).shape == rgb.shape


def test_a_view_with_few_edges_passes_only_on_a_persons_word(world):
    blank, spec, asked = np.full((480, 640, 3), 120, np.uint8), world.rig.cameras[0], []
    files = {view_check.view_file("front"): view_check.pack_view([blank])}
    check = CameraCheck(world.cameras, [spec], world.rig, world.robot)
    with pytest.raises(CameraError, match="too few edges"):
        check.require(SimpleNamespace(present=False), files, by_table=False)
    person = SimpleNamespace(present=True, ask=lambda question, _: asked.append(question) or "y")
    assert [check.require(person, files, by_table=False) for _ in range(2)] == [True, False] and len(asked) == 1


@pytest.mark.parametrize("view", ["front", "overhead"])
def test_a_depth_camera_that_has_left_its_calibration_is_noticed_by_the_table(view):
    def drift(shift=(0, 0, 0), tilt=0):
        nudge = Pose(np.array(shift), Rotation.from_euler("x", tilt, degrees=True).as_quat())
        return table_drift(replace(frame, depth=noisy, base_from_camera=frame.base_from_camera * nudge), world.rig)

    with closing(World("rubbish-in-bin", [view], with_depth=True)) as world:
        world.reset(EVALUATION, 0, 0)
        frame = placed(world.camera.newest(), world.camera.spec, world.robot.state())
    noisy = frame.depth + np.random.default_rng(0).normal(0, 0.003, frame.depth.shape)
    assert drift() is None and drift((0.003, 0, 0.003), 0.3) is None
    assert "tilted by" in drift(tilt=3) and "mm from the rig's" in drift((0, 0, 0.04)) and drift((0, 0, 0.5))


def test_the_flight_log_keeps_its_newest_within_its_size_and_never_touches_demonstrations(
    world, recording, tmp_path, monkeypatch
):
    monkeypatch.setattr(flight_log, "SEGMENT_SECONDS", 0.5)
    camera = world.rig.cameras[0].model_copy(update={"width": 160, "height": 120, "depth_scale": None})
    rig, random = world.rig.model_copy(update={"cameras": (camera,)}), np.random.default_rng(0)
    log = flight_log.FlightLog(tmp_path, Setup(rig=rig, fps=10, flight_log=True, joints=7), 200_000, alarm=pytest.fail)
    for number in range(48):
        frames = {"front": Frame(random.integers(256, size=(120, 160, 3), dtype=np.uint8))}
        raw, limited = (Waypoint(pose(x, 0, 0), False) for x in (9, number))
        log.add(Tick(number, Observation(frames, world.robot.state()), raw, limited, 0, 0))
    log.stopped("a reason")
    log.close()
    episodes = open_source(tmp_path).episodes
    assert 1 < len(episodes) < 10 and sum(path.stat().st_size for path in tmp_path.rglob("file-*")) <= 200_000
    assert episodes[9].columns()["action"][:, 0].tolist() == [45, 46, 47]
    assert episodes[9].columns()["raw_action"][:, 0].tolist() == [9] * 3
    assert flight_log.Recorder(tmp_path, open_source(tmp_path).catalogue.setup).episodes == 10
    assert json.loads((tmp_path / "meta/stops.jsonl").read_text())["after_episode"] == 9
    with pytest.raises(SourceError, match="another purpose"):
        flight_log.FlightLog(recording, Setup(rig=world.rig, fps=10, flight_log=True, joints=7), 1, alarm=pytest.fail)


def test_a_held_key_moves_the_target_no_faster_than_the_limit_and_never_far_ahead(world):
    limits, state = world.rig.limits, RobotState(pose(0.5, 0, 0.3), 0.08, False)
    pilot = Teleoperation(keyboard(10), SimpleNamespace(pressed=lambda: "w" * 99), limits, 10)
    xs = [pilot(Observation({}, state)).points[0].base_from_tool.position[0] for _ in range(9)]
    assert xs[0] == pytest.approx(0.5 + limits.speed / 10) and max(xs) < 0.53 + limits.speed / 10 + 1e-9


def test_a_spacemouse_gives_its_newest_report_and_a_press_that_came_between():
    reports = [SpaceMouseState(t=1, y=0.2, buttons=[1, 0]), SpaceMouseState(t=2, y=0.5, z=-1, buttons=[0, 0])]
    read = spacemouse_device(lambda: reports.pop(0) if len(reports) > 1 else reports[0])
    (motion, pressed), (_, again) = read(""), read("")
    assert motion.tolist() == [0.5, 0, -1, 0, 0, 0] and pressed and not again
