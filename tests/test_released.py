"""What the last release wrote still opens whole, and programs that follow its manual still run.

`released` holds that release's own output, and in `expected.json` what it answered.
"""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import assert_true_statistics, make_video, train

import ocr_rt
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.writer import write_episode
from ocr_rt.plan.archive import read_plan
from ocr_rt.rig.file import read_rig


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), tmp_path / "released"))
    return json.loads(Path("expected.json").read_text())


def test_the_python_page_runs_and_its_plan_gives_the_same_answers(released):
    page = runpy.run_path("python_page.py.txt")
    waypoints = [[*point.base_from_tool.vector, point.gripper_closed] for point in page["waypoints"].points]
    np.testing.assert_allclose(waypoints, released["waypoints"], atol=2e-3)
    np.testing.assert_allclose(page["slots"].boxes, released["boxes"], atol=1)


def test_the_example_of_ones_own_robot_runs(released, monkeypatch, capsys):
    video = make_video(Path("camera.mp4"), list(open_source(Path("demos")).first.read([0])) * 10)
    monkeypatch.setattr(sys, "argv", ["own_robot.py", "task.plan", str(video.path)])
    runpy.run_path("own_robot.py.txt")
    last = capsys.readouterr().out.splitlines()[-1]
    assert last.startswith("stopped at") and float(last.split()[-1]) < 0.3


@pytest.mark.parametrize("name", ["demos", "flight", "converted"])
def test_a_recording_opens_with_every_row_and_frame(released, name):
    source, tables = open_source(Path(name)), sorted(Path(name).glob("data/*/*.parquet"))
    stored = np.vstack([pq.read_table(path)["observation.state"].to_pylist() for path in tables])
    np.testing.assert_array_equal(
        np.vstack([each.columns()["observation.state"] for each in source.episodes.values()]), stored
    )
    assert len(list(source.first.read(range(source.first.frames)))) == len(source.episodes[0].columns()["action"])


def test_a_recording_takes_another_episode(released):
    (episode, *_) = before = open_source(Path("converted")).episodes.values()
    states, rig = episode.columns()["observation.state"], open_source(Path("converted")).catalogue.setup.rig
    images = {rig.cameras[0].name: np.zeros((len(states), rig.cameras[0].height, rig.cameras[0].width, 3), np.uint8)}
    write_episode(
        "converted", images, states[:, :7], states[:, 8], fps=10, robot=rig.robot, flange_from_tool=rig.flange_from_tool
    )
    assert len(open_source(Path("converted")).episodes) == len(before) + 1
    assert_true_statistics(Path("converted"))


def test_the_plan_trains_again_and_is_kept_as_the_previous_one(released):
    stored = Path("task.plan").read_bytes()
    train([Path("demos")], Path("task.plan"), "mlp", steps=60)
    assert read_plan(Path("task.plan")).manifest.policy.episodes == len(open_source(Path("demos")).episodes)
    assert Path("task.plan.previous").read_bytes() == stored and ocr_rt.load("task.plan.previous").manifest.can_act


def test_the_rig_file_opens_with_the_least_force_that_the_hand_has(released):
    rig = read_rig(Path("rig.ini"))
    assert (rig.robot, rig.limits.speed, rig.limits.workspace.high, rig.grip_force) == (
        "fr3",
        0.35,
        (0.75, 0.4, 0.6),
        30,
    )
    assert (rig.cameras[0].device, rig.cameras[0].mount_from_camera[0]) == ("realsense:012", 1.08)
