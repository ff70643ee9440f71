"""Gymnasium's environments and Meta-World's: recorded, run and scored with no code of theirs in ocr-rt."""

import sys
from contextlib import ExitStack

import av
import numpy as np
import pytest
from lab_arm import GOAL, NAMES, STEP
from scipy.stats import binomtest
from support import LAB_ARM, record, run

from bench.policies import peers
from ocr_rt.control.environment import RunOptions
from ocr_rt.control.report import wilson_interval
from ocr_rt.environments import find_kind
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import OcrError, SetupError, UsageError
from ocr_rt.plan.archive import read_plan

needs_metaworld = pytest.mark.skipif(sys.version_info < (3, 11), reason="Meta-World 3.1 needs Python 3.11")


def test_a_recording_holds_the_environments_own_states_and_actions(lab_demos):
    episodes = open_source(lab_demos).episodes
    columns = episodes[0].columns()
    states, actions = columns["observation.state"], columns["action"]
    np.testing.assert_allclose(actions, states + np.clip(GOAL - states, -STEP, STEP), atol=1e-4)
    np.testing.assert_allclose(states[1:], actions[:-1])
    assert len({each.columns()["observation.state"][0, 0] for each in episodes.values()}) == 4


def test_a_policy_is_scored_by_the_environment_and_filmed(lab_plan, tmp_path):
    report = run(lab_plan, robot=LAB_ARM, episodes=2, video=tmp_path / "run.mp4")
    assert (report["successes"], report["clock"], report["rate_hz"]) == (2, "lock-step", 20)
    assert report["success_interval"] == wilson_interval(2, 2) and "describe" not in report["stages_ms"]
    assert read_plan(lab_plan).manifest.policy.action_space.names.action == NAMES
    with av.open(tmp_path / "run.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) >= 2 * 8


def test_a_blind_replay_does_a_task_whose_goal_never_moves(lab_demos):
    assert peers.successes(peers.blind_replay(lab_demos), RunOptions(LAB_ARM, episodes=3)) == 3


def test_the_same_seed_gives_the_same_run(lab_plan, tmp_path):
    def actions(name, seed):
        run(lab_plan, robot=LAB_ARM, seed=seed, log=tmp_path / name)
        return open_source(tmp_path / name).episodes[0].columns()["action"].tolist()

    assert actions("a", 5) == actions("b", 5) != actions("c", 6)


@pytest.mark.parametrize(("successes", "episodes"), [(0, 1), (0, 50), (7, 10), (49, 50), (50, 50)])
def test_the_interval_is_wilsons(successes, episodes):
    expected = binomtest(successes, episodes).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson_interval(successes, episodes), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("robot", "message"),
    [
        ("mujoco:arm", r"franka.*gym.*metaworld"),
        ("gym:LabArm-v9", r"choose one of: .*LabArm-v0"),
        ("gym:no_such_module:LabArm-v0", r"no_such_module.*PYTHONPATH"),
        (f"{LAB_ARM},values=5", r"environment has .*5.*trained on .*shoulder, elbow, grip"),
        (f"{LAB_ARM},cameras=left+right", r"needs the cameras front, and .* has left, right"),
        (f"{LAB_ARM},state_key=truth", r"truth float64 \(3,\).*agent_pos"),
        (f"{LAB_ARM},colour=red", r"cannot be made.*colour"),
        ("gym:CartPole-v1", r"Discrete.*must be a Box"),
        pytest.param("metaworld:drawer-v3", r"drawer-open-v3", marks=needs_metaworld),
    ],
)
def test_what_does_not_fit_is_refused_with_what_would(lab_plan, robot, message):
    with pytest.raises(OcrError, match=message):
        run(lab_plan, robot=robot)


def test_a_video_replaces_none_of_the_users(lab_plan, tmp_path):
    (tmp_path / "holiday.mp4").write_bytes(b"mine")
    with pytest.raises(UsageError, match="would replace"):
        run(lab_plan, robot=LAB_ARM, video=tmp_path / "holiday.mp4")


@pytest.mark.parametrize(("kind", "package", "advice"), [("gym", "gymnasium", r"\[gym\]"), ("metaworld",) * 3])
def test_a_missing_package_is_named_with_how_to_install_it(monkeypatch, kind, package, advice):
    monkeypatch.delitem(sys.modules, f"ocr_rt.environments.kinds.{kind}", raising=False)
    for name in package, f"{package}.env_dict":
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(SetupError, match=f"install.*{advice}"):
        find_kind(kind)


@needs_metaworld
def test_meta_world_shows_only_pixels_and_the_hand_and_its_expert_succeeds(tmp_path):
    options = RunOptions("metaworld:drawer-open-v3")
    with ExitStack() as stack:
        environment = find_kind(options.robot).open_environment(stack, options, None)
        (camera,) = environment.cameras.values()
        first, other, again = (environment.begin(episode) and camera.newest().rgb for episode in (0, 1, 0))
    assert np.array_equal(first, again) and not np.array_equal(first, other)

    record(tmp_path / "demos", robot=options.robot)
    (episode,) = open_source(tmp_path / "demos").episodes.values()
    states, actions = episode.columns()["observation.state"], episode.columns()["action"]
    assert states.shape[1] == actions.shape[1] == 4 and np.abs(actions).max() == 1 and 50 < len(states) < 150


@needs_metaworld
def test_the_demo_points_at_the_drawer_as_the_manual_does():
    drawer, goal = find_kind("metaworld").point_at_objects("drawer-open-v3")
    np.testing.assert_allclose(np.array(drawer.partition("=")[2].split(","), int), [148, 99, 202, 149], atol=6)
    assert goal.startswith("goal=")
