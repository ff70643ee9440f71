"""Keyframes, the policies and `train`."""

import json
import shutil

import numpy as np
import pytest
from support import greys, make_video, pose

from ocr_rt.commands.run import run
from ocr_rt.episodes.recording import Recording
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.export.training.fit import errors_mm, fit
from ocr_rt.export.training.keyframes import Stroke, find_strokes, fit_keyframes, sample_frames
from ocr_rt.export.training.train import parse_episodes, train
from ocr_rt.observation import RobotState
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan import read_plan
from ocr_rt.sim.world import DEMONSTRATION


def states_from(*rows):
    """Each row is x, z, joint speed, and the gripper: "open", "closed", or either with "ing" while it moves."""
    return [
        RobotState(pose(x, 0, z), 0, grip.startswith("clos"), grip.endswith("ing"), joint_speeds=np.full(7, speed))
        for x, z, speed, grip in rows
    ]


def test_keyframes_are_pauses_gripper_changes_and_the_end():
    states = states_from(
        (0.0, 0.3, 0, "open"),
        (0.0, 0.3, 0, "open"),  # not yet under way
        (0.1, 0.2, 1, "open"),
        (0.2, 0.1, 0, "open"),  # 3: a pause
        (0.2, 0.1, 0, "open"),
        (0.2, 0.0, 0, "open"),  # the same place as the grasp
        (0.2, 0.0, 0, "open"),  # 6: the grasp
        (0.2, 0.0, 0, "closing"),
        (0.2, 0.0, 0, "closed"),
        (0.2, 0.1, 1, "closed"),
        (0.2, 0.2, 1, "closed"),  # 10: the end
    )
    assert find_strokes(states) == [Stroke(0, (3, 6), True, False), Stroke(8, (10,), True, True)]
    assert find_strokes(states[:9]) == [Stroke(0, (3, 6), True, True)]
    assert find_strokes(states[:2]) == []


def test_the_keyframes_of_a_demonstration_are_the_experts_script(recording, world):
    world.reset(DEMONSTRATION, 0, 0)
    states = Recording.open(recording).states(0)
    strokes = find_strokes(states)
    found = [states[frame].base_from_tool.position for stroke in strokes for frame in stroke.keyframes]
    np.testing.assert_allclose(
        found, [point.base_from_tool.position for point in world.task.script(world.data)], atol=0.006
    )
    assert [(stroke.closed_after, stroke.final) for stroke in strokes] == [(True, False), (False, True)]


def test_a_stroke_keeps_its_corners_when_it_has_too_many_keyframes():
    states = states_from(*((x, z, 0, "open") for x, z in [(0, 0), (0, 0.1), (0, 0.2), (0.1, 0.2), (0.2, 0.2)]))
    assert fit_keyframes(Stroke(0, (1, 2, 3, 4), True, True), states, 2) == [2, 4]
    assert fit_keyframes(Stroke(0, (2, 4), True, True), states, 3) == [2, 2, 4]


def test_demo_augmentation_takes_a_frame_every_half_second_and_the_keyframes():
    assert sample_frames(Stroke(10, (18, 24), True, True), fps=10, phase=7) == [10, 12, 17, 18, 22, 24]


@pytest.mark.parametrize("kind", ["attention", "mlp"])
def test_a_policy_learns_to_go_to_its_object_and_not_to_recognise_episodes(kind):
    def examples(seed):
        random, shapes = (
            np.random.default_rng(seed),
            {"scene": (64,), "what": (2, 64), "where": (2, 8), "state": (11,)},
        )
        data = {name: random.random((400, *shape), np.float32) for name, shape in shapes.items()}
        data["where"][..., -1] = 1
        poses = np.zeros((400, 1, 9), np.float32)
        poses[:, 0, :2] = 0.4 * data["where"][:, 1, :2]
        return data | {
            "poses": poses,
            "flags": np.ones((400, 2), np.float32),
            "ahead": np.ones((400, 1), np.float32),
        }

    policy, unseen = fit(kind, examples(0), steps=600, seed=0), examples(1)
    assert errors_mm(policy, unseen).mean() < 15  # the mean pose scores 150
    unseen["where"][:, 0] = 0  # the other object is hidden, as it never was in training
    assert errors_mm(policy, unseen).mean() < 15


def test_exclude_reads_lists_and_ranges():
    assert parse_episodes("3, 7,10-12,", 20) == {3, 7, 10, 11, 12}
    for text in "20", "5-3", "x", "-1":
        with pytest.raises(UsageError, match="episodes 0 to 19"):
            parse_episodes(text, 20)


def test_train_writes_a_policy_that_runs_and_an_interruption_loses_nothing(demo_plan, recording, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    plan = shutil.copy(demo_plan, tmp_path / "task.plan")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ocr_rt.export.training.train.fit", interrupt)
        train([recording], plan, "mlp", exclude="1")
    assert plan.read_bytes() == demo_plan.read_bytes()

    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "encode", lambda *_: pytest.fail("an episode was encoded again"))
        train([recording], plan, "mlp", exclude="1", steps=200)
    policy = read_plan(plan).manifest.policy
    positions = np.array([state.base_from_tool.position for state in Recording.open(recording).states(0)])
    assert (policy.kind, policy.episodes) == ("mlp", 1)
    np.testing.assert_allclose(policy.workspace.high, positions.max(axis=0) + 0.05)
    run(plan, rate=0.2, report=tmp_path / "report.json")
    assert "policy" in json.loads((tmp_path / "report.json").read_text())["stages_ms"]


def test_demonstrations_that_do_not_fit_the_plan_are_refused(demo_plan, recording, tmp_path):
    with pytest.raises(SourceError, match="no robot states"):
        train([make_video(tmp_path / "clip.mp4", greys(3)).path], demo_plan)
    with pytest.raises(SourceError, match="No episode is left"):
        train([recording], demo_plan, exclude="0-1")

    folder = shutil.copytree(recording, tmp_path / "copy")
    for index, video in enumerate(sorted(folder.glob("videos/*/*/*.mp4"))):
        make_video(video, greys(1, 480, 640) * len(Recording.open(folder).states(index)))
    with pytest.raises(SourceError, match="does not find 'rubbish'"):
        train([folder], demo_plan, exclude="1")

    setup = json.loads((folder / "meta/ocr_rt.json").read_text())
    setup["rig"]["camera"]["base_from_camera"][0] += 0.2
    (folder / "meta/ocr_rt.json").write_text(json.dumps(setup))
    with pytest.raises(SourceError, match="another camera"):
        train([folder], demo_plan)
