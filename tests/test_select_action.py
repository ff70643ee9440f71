"""A plan in a lab's own loop: LeRobot's keys in, and the data's own numbers out, within their limits."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from lab_arm import GOAL, STEP
from support import lighten

import ocr_rt
from ocr_rt.control.environment import EVALUATION
from ocr_rt.engines.graphs import graph_file
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import OcrError, UsageError
from ocr_rt.export.training.ranges import position_targets
from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation, placed
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, read_plan
from ocr_rt.policy.columns import VectorNames, numbered
from ocr_rt.policy.inference import Inference
from ocr_rt.sim.tasks import HUMAN_TASK

IMAGE, STATE = "observation.images.front", "observation.state"


def follow(pipeline, picture, state, steps):
    """The states of a robot that does as it is told."""
    path = [np.array(state, float)]
    for _ in range(steps):
        path.append(pipeline.select_action({IMAGE: picture, STATE: path[-1]}))
    return np.array(path)


def test_it_does_the_task_in_the_datas_units_and_looks_ten_times_a_second(lab_plan, picture):
    pipeline = ocr_rt.load(lab_plan)
    path = follow(pipeline, picture, [0, 0, 0], 12)
    assert (np.abs(path[-1] - GOAL) < 2 * STEP).all() and pipeline.trace().number <= 6
    pipeline.reset()
    chunk = pipeline.infer({IMAGE: picture, STATE: [0, 0, 0]})["actions"]
    assert chunk.dtype == np.float32 and chunk.shape[0] > 4
    np.testing.assert_allclose(chunk[:2], path[1:3], atol=1e-4)


@pytest.mark.parametrize("start", [[-40, 30, 0], [70, -45, 1.5]])
def test_from_a_start_outside_the_demonstrations_it_ramps_and_ends_within_their_range(lab_plan, picture, start):
    path = follow(ocr_rt.load(lab_plan), picture, start, 25)
    assert (np.abs(np.diff(path, axis=0)) <= STEP * 1.001).all()
    assert (np.abs(path[-1] - GOAL / 2) <= np.abs(GOAL) * 0.56).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({IMAGE: None}, r"no 'observation.images.front'. The plan needs observation.images.front, observation.state"),
        ({STATE: [0, 0]}, r"shape \(2,\).*shoulder, elbow, grip"),
        ({STATE: [0, np.nan, 0]}, r"not finite: elbow"),
        ({STATE: [2048, 0, 0]}, r"shoulder is 2048.*another unit"),
        ({IMAGE: np.zeros((3, 480, 640), np.float32)}, r"uint8 array \(H, W, 3\)"),
    ],
)
def test_an_observation_that_does_not_fit_gets_no_action(lab_plan, picture, change, message):
    given = {key: value for key, value in ({IMAGE: picture, STATE: [0, 0, 0]} | change).items() if value is not None}
    with pytest.raises(OcrError, match=message):
        ocr_rt.load(lab_plan).select_action(given)


def test_it_needs_no_torch(lab_plan):
    program = f"""
import sys, numpy, ocr_rt
given = {{{IMAGE!r}: numpy.zeros((480, 640, 3), "uint8"), {STATE!r}: [0, 0, 0]}}
print(len(ocr_rt.load(sys.argv[1]).select_action(given)), "torch" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program, lab_plan], text=True).split() == ["3", "False"]


def test_a_policy_without_appearance_runs_with_no_describer_and_encode_still_gives_vectors(
    lab_plan, light_plan, picture
):
    plan = read_plan(lab_plan)
    broken = Plan(plan.manifest, {**plan.files, graph_file("describer"): b"not a network"})
    assert follow(Pipeline(broken), picture, [0, 0, 0], 1)[-1, 0] > 2
    np.testing.assert_array_equal(Pipeline(plan).encode(picture).what, ocr_rt.load(light_plan).encode(picture).what)


def test_a_plan_of_keyframes_gives_steps_that_lead_to_the_grasp(light_plan, recording, picture):
    pipeline, states = ocr_rt.load(light_plan), open_source(recording).episodes[0].columns()[STATE]
    state, path = states[0].copy(), []
    while len(path) < 40 and not state[8]:
        action = pipeline.select_action({IMAGE: picture, STATE: state})
        state[:7], state[8] = action[:7], action[7]
        path.append(action[:3])
    np.testing.assert_allclose(path[-1], states[states[:, 8].argmax(), :3], atol=0.015)
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.05


def test_a_point_cloud_takes_its_depth_and_calibration_from_the_observation_and_loads_no_describer(tmp_path, world):
    plan = read_plan(lighten(tmp_path / "human.plan", HUMAN_TASK))
    pipeline = Pipeline(Plan(plan.manifest, {**plan.files, graph_file("describer"): b"not a network"}))
    world.reset(EVALUATION, 0, 0)
    state = world.robot.state()
    frame = placed(world.camera.newest(), world.camera.spec, state)
    given = {"observation.images.camera": frame.rgb, STATE: [*state.base_from_tool.vector, state.gripper_width, 0, 0]}
    with pytest.raises(UsageError, match=r"observation\.depth\.camera"):
        pipeline.infer(given)
    given["observation.depth.camera"] = frame.depth
    given["observation.intrinsics.camera"] = frame.lens.fx, frame.lens.fy, frame.lens.cx, frame.lens.cy
    given["observation.base_from_camera.camera"] = frame.base_from_camera.vector
    reached = Pose.from_vector(pipeline.infer(given)["actions"][-1, :7])
    keyframe = pipeline.act(Observation({"camera": frame}, state)).points[0].base_from_tool
    assert reached.distance(keyframe) < state.base_from_tool.distance(keyframe) - 0.02


def test_a_chunk_plays_on_while_the_next_is_inferred_and_waits_only_when_it_has_run_out():
    finish = threading.Event()
    inference = Inference(lambda observation: finish.wait(10) and observation, period=0.002, overlaps=True)
    assert [inference.poll(f"tick {tick}", tick, can_go_on=True) for tick in range(3)] == [None] * 3
    threading.Timer(0.02, finish.set).start()
    inferred = inference.poll("tick 3", 3, can_go_on=False)
    assert (inferred.prediction, inferred.observed_at) == ("tick 0", 0)


def test_position_targets_are_told_from_differences():
    states = np.cumsum(np.random.default_rng(0).normal(size=(400, 3)), axis=0)
    names = VectorNames(state=numbered("state", 3), action=numbered("action", 2))
    assert position_targets(states[:-1], states[1:, [2, 0]], names) == (2, 0)
    assert position_targets(states[:-1], np.diff(states, axis=0)[:, :2], names) == (None, None)
