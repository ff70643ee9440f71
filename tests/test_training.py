"""Keyframes, the policies and `train`."""

import json
import shutil

import cv2
import numpy as np
import pytest
from support import greys, make_video, pose, record, run, train

from bench.gpu.networks import CARTESIAN, KEYFRAMES
from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.export import optimise
from ocr_rt.export.training.demonstrations import parse_episodes
from ocr_rt.export.training.fit import Recipe, fit, mean_error, predict
from ocr_rt.export.training.keyframes import Segment, find_segments, fit_keyframes, sample_frames, unusual
from ocr_rt.export.training.slots import random_window
from ocr_rt.observation import RobotState
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, read_plan, write_archive
from ocr_rt.policy.columns import states_of
from ocr_rt.sim.expert import demonstrate


def states_from(*rows):
    """Each row is x, z, joint speed, and the gripper: "open", "closed", or either with "ing" while it moves."""
    return [
        RobotState(pose(x, 0, z), 0, grip.startswith("clos"), grip.endswith("ing"), joint_speeds=np.full(7, speed))
        for x, z, speed, grip in rows
    ]


def segments_of(states):
    return find_segments(states, [np.abs(state.joint_speeds).max() < 0.1 for state in states])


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
    assert segments_of(states) == [Segment(0, (3, 6), True, False), Segment(8, (10,), True, True)]
    assert segments_of(states[:9]) == [Segment(0, (3, 6), True, True)]
    assert segments_of(states[:2]) == []


@pytest.mark.parametrize(("heights", "grasp"), [((0.035, 0.028, 0.02, 0.022, 0.03), 3), ((0.02,) * 5, 1)])
def test_a_grasp_on_the_move_is_where_the_fingers_meet_the_object(heights, grasp):
    fingers = (0.08, False, False), (0.06, True, True), (0.041, True, True), (0.04, True, True), (0.04, True, False)
    states = [RobotState(pose(0, 0, 0.2), 0.08, False)]
    states += [RobotState(pose(0, 0, z), *each) for z, each in zip(heights, fingers, strict=True)]
    assert find_segments(states, [False] * len(states))[0] == Segment(0, (grasp,), True, True)


def test_the_keyframes_of_a_demonstration_are_the_experts_script(recording, world):
    world.reset(DEMONSTRATION, 0, 0)
    states = states_of(open_source(recording).episodes[0].columns())
    segments = segments_of(states)
    found = [states[frame].base_from_tool.position for segment in segments for frame in segment.keyframes]
    np.testing.assert_allclose(
        found, [point.base_from_tool.position for point in world.task.script(world.data)], atol=0.006
    )
    assert [(segment.closed_after, segment.final) for segment in segments] == [(True, False), (False, True)]


def test_a_segment_keeps_its_corners_when_it_has_too_many_keyframes():
    states = states_from(*((x, z, 0, "open") for x, z in [(0, 0), (0, 0.1), (0, 0.2), (0.1, 0.2), (0.2, 0.2)]))
    assert fit_keyframes(Segment(0, (1, 2, 3, 4), True, True), states, 2) == [2, 4]
    assert fit_keyframes(Segment(0, (2, 4), True, True), states, 3) == [2, 2, 4]


def test_demo_augmentation_takes_a_frame_every_half_second_and_the_keyframes():
    assert sample_frames(Segment(10, (18, 24), True, True), fps=10, phase=7) == [10, 12, 17, 18, 22, 24]


def test_a_clumsy_demonstration_has_the_segments_of_a_clean_one_and_a_lagging_camera(world):
    regrasped = 0
    for layout in range(4):
        ticks = demonstrate(world, 0, layout, "", 10, clumsy=True)
        states = [tick.observation.state for tick in ticks]
        regrasped += np.abs(np.diff([int(state.gripper_closed) for state in states])).sum() > 2
        assert [(segment.closed_after, segment.final) for segment in segments_of(states)] == [
            (True, False),
            (False, True),
        ]
        assert ticks[9].observation.frames["front"].time == pytest.approx(0.8)
    assert regrasped


def test_an_episode_with_another_number_of_segments_or_far_more_keyframes_is_flagged():
    def segments(*counts):
        return [Segment(0, tuple(range(count)), True, False) for count in counts]

    assert unusual(dict(enumerate([segments(2, 2)] * 5 + [segments(2, 3), segments(4), segments(2, 7)]))) == [6, 7]


def test_a_random_crop_stays_inside_the_frame_and_varies():
    random = np.random.default_rng(0)
    windows = np.array([random_window(random, 64, 48) for _ in range(200)])
    assert (windows >= 0).all() and (windows[:, 2:] <= [64, 48]).all() and len(np.unique(windows, axis=0)) > 30


def examples(seed):
    """Two objects, and words that say which to go to."""
    random = np.random.default_rng(seed)
    shapes = {"vectors": (1, 3, 64), "cropped": (1, 3, 64), "where": (1, 2, 10), "state": (11,)}
    data, said = {name: random.random((400, *shape), np.float32) for name, shape in shapes.items()}, np.arange(400) % 2
    data["where"][..., -1], places = 1, np.zeros((400, 1, 9), np.float32)
    places[:, 0, :2] = 0.4 * data["where"][np.arange(400), 0, said, :2]
    ones = {"gripper_and_done": np.ones((400, 1, 2), np.float32), "weights": np.ones((400, 1), np.float32)}
    return data | ones | {"actions": places, "instruction": np.eye(64, dtype=np.float32)[said]}


@pytest.mark.parametrize("kind", ["attention", pytest.param("mlp", marks=pytest.mark.long)])
def test_a_policy_learns_to_go_to_the_object_that_is_named_and_not_to_recognise_episodes(kind):
    policy, unseen = fit(Recipe(kind, KEYFRAMES, CARTESIAN.error, 700), examples(0), None).network, examples(1)
    assert mean_error(predict(policy, unseen), unseen, CARTESIAN.error) < 15  # the mean pose scores 150
    unseen["where"][::2, 0, 1] = 0  # the other object is hidden, as it never was in training
    assert mean_error(predict(policy, unseen), unseen, CARTESIAN.error) < 15


def test_an_interrupted_fit_resumes_and_ends_as_one_that_was_not(monkeypatch, capfd):
    def interrupted(steps, *_):
        yield from steps[:31]
        raise KeyboardInterrupt

    arguments = Recipe("mlp", KEYFRAMES, CARTESIAN.error, 60), examples(0), examples(1)
    whole = fit(*arguments)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(optimise, "progress", interrupted)
        fit(*arguments)
    assert fit(*arguments).history == whole.history and "Resuming from step 30 of 60" in capfd.readouterr().err


@pytest.mark.long
def test_a_policy_of_steps_through_two_cameras_trains_and_runs(light_plan, tmp_path):
    record(tmp_path / "demos", ["sim:front", "sim:side"], episodes=1)
    plan = read_plan(light_plan)
    perception = plan.manifest.perception.model_copy(update={"cameras": ("front", "side")})
    write_archive(
        path := tmp_path / "two.plan",
        Plan(plan.manifest.model_copy(update={"perception": perception, "policy": None, "rig": None}), plan.files),
    )
    train([tmp_path / "demos"], path, actions="steps", appearance="describer", steps=150, crop=False)
    run(path, rate_hz=2, report=tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["images_described"] == 6 * report["frames"] and read_plan(path).manifest.policy.actions == "steps"
    assert list(report["stages_ms"]) == ["locate", "crop", "describe", "policy"]


def test_exclude_reads_lists_and_ranges():
    assert parse_episodes("3, 7,10-12,", 20) == {3, 7, 10, 11, 12}
    for text in "20", "5-3", "x", "-1":
        with pytest.raises(UsageError, match="episodes 0 to 19"):
            parse_episodes(text, 20)


def test_train_writes_a_policy_that_runs_and_an_interruption_loses_nothing(
    light_plan, recording, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    plan = shutil.copy(light_plan, tmp_path / "task.plan")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ocr_rt.export.training.train.fit", interrupt)
        train([recording], plan, "mlp", exclude="1")
    assert plan.read_bytes() == light_plan.read_bytes()

    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "glance", lambda *_: pytest.fail("an episode was encoded again"))
        train([recording], plan, "mlp", exclude="1", steps=200)
    policy = read_plan(plan).manifest.policy
    positions = np.array(
        [state.base_from_tool.position for state in states_of(open_source(recording).episodes[0].columns())]
    )
    assert (policy.kind, policy.episodes) == ("mlp", 1)
    np.testing.assert_allclose(policy.habits.workspace.high, positions.max(axis=0) + 0.05)
    assert cv2.imread(f"{plan}.training.png").shape == (350, 1300, 3)
    run(plan, rate_hz=0.2, report=tmp_path / "report.json")
    assert "policy" in json.loads((tmp_path / "report.json").read_text())["stages_ms"]


def test_demonstrations_that_do_not_fit_the_plan_are_refused(light_plan, recording, tmp_path):
    with pytest.raises(SourceError, match="no robot states"):
        train([make_video(tmp_path / "clip.mp4", greys(3)).path], light_plan)
    with pytest.raises(SourceError, match="No episode is left"):
        train([recording], light_plan, exclude="0-1")

    folder = shutil.copytree(recording, tmp_path / "copy")
    for index, video in enumerate(sorted(folder.glob("videos/*/*/*.mp4"))):
        make_video(video, greys(1, 480, 640) * open_source(folder).episodes[index].first.frames)
    with pytest.raises(SourceError, match="does not find 'rubbish'"):
        train([folder], light_plan, exclude="1")

    setup = json.loads((folder / "meta/ocr_rt.json").read_text())
    setup["rig"]["cameras"][0]["mount_from_camera"][0] += 0.2
    (folder / "meta/ocr_rt.json").write_text(json.dumps(setup))
    with pytest.raises(SourceError, match="another camera"):
        train([folder], light_plan)
