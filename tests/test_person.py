"""Learning from a person: objects by name, the diffusion policy, and the whole chain."""

import json
import shutil

import numpy as np
import pytest
import torch
from support import build_in_tensorrt, lighten, pose, run, train
from torchvision.ops import box_iou

from bench.gpu.networks import CARTESIAN, KEYFRAMES
from ocr_rt.control.environment import EVALUATION
from ocr_rt.engines.graphs import graph_file
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import UsageError
from ocr_rt.export.models.heads import diffusion
from ocr_rt.export.teaching.named import Doubtful, find_named
from ocr_rt.export.teaching.prompts import Prompt, parse_prompts
from ocr_rt.export.training.fit import Recipe, fit, predict
from ocr_rt.observation import Observation, RobotState, placed
from ocr_rt.perception.slots import measure
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.sim.human.film import first_look
from ocr_rt.sim.human.scene import OTHER_WORDS
from ocr_rt.sim.tasks import HUMAN_TASK


@pytest.fixture(scope="session")
def human_plan(made_once):
    return made_once("human.plan", lambda path: lighten(path, HUMAN_TASK))


@pytest.fixture
def _one_layer(monkeypatch):
    monkeypatch.setattr(diffusion, "LAYERS", 1)


@pytest.mark.parametrize("view", ["front", "overhead"])
def test_the_shipped_policy_that_saw_only_a_hand_does_the_task_with_the_robot(human_plan, tmp_path, view):
    run(human_plan, [f"sim:{view}"], report=tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["successes"] == 1 and list(report["stages_ms"]) == ["locate", "points", "policy"]


def test_its_answers_agree_within_an_episode_come_down_from_above_and_wait_for_an_unseen_object(human_plan, world):
    pipeline = Pipeline(read_plan(human_plan))
    world.reset(EVALUATION, 0, 0)
    frame = placed(world.camera.newest(), world.camera.spec, state := world.robot.state())
    one, other = (pipeline.act(Observation({"camera": frame}, state)) for _ in range(2))
    (_, above, grasp), rubbish = [each.base_from_tool.position for each in one.points], world.data.body("rubbish").xpos
    assert [each.gripper_closed for each in one.points] == [False, False, True] and not one.done
    np.testing.assert_array_equal(grasp, other.points[-1].base_from_tool.position)
    np.testing.assert_allclose([above - [0, 0, 0.08], grasp], [rubbish] * 2, atol=0.012)
    assert one.points[-1].base_from_tool.angle(pose(0, 0, 0)) < 0.02

    pipeline.reset()
    frame.rgb[:] = frame.rgb[-1, 0]
    for closed in False, True:
        waiting = pipeline.act(Observation({"camera": frame}, RobotState(state.base_from_tool, 0.04, closed)))
        assert not waiting.done and all(each.gripper_closed == closed for each in waiting.points)
        assert all(each.base_from_tool.distance(state.base_from_tool) < 0.005 for each in waiting.points)


def test_the_diffusion_graph_builds_in_tensorrt(human_plan):
    onnx = read_plan(human_plan).files[graph_file("policy")]
    assert len(build_in_tensorrt(onnx, "policy")) > len(onnx) / 2


@pytest.mark.long
@pytest.mark.usefixtures("_one_layer")
def test_diffusion_takes_one_of_two_ways_and_not_their_mean():
    places = np.zeros((200, 1, 9), np.float32)
    places[:, 0, 0] = np.resize([-0.2, 0.2], 200)
    same = {"vectors": (1, 1, 4), "state": (11,), "gripper_and_done": (1, 2), "weights": (1,)}
    data = {name: np.ones((200, *shape), np.float32) for name, shape in same.items()}
    data["actions"] = places
    taken = predict(fit(Recipe("diffusion", KEYFRAMES, CARTESIAN.error, 300), data, None).network, data)[:, 0, 0]
    assert min((taken < -0.15).mean(), (taken > 0.15).mean()) > 0.25 and (np.abs(taken) > 0.15).mean() > 0.85


@pytest.mark.usefixtures("_one_layer")
def test_train_reads_films_and_obeys_a_corrected_grasp(human_plan, films, tmp_path, capfd):
    folder, plan = shutil.copytree(films, tmp_path / "films"), shutil.copy(human_plan, tmp_path / "a.plan")
    (folder / "episode_001.r3d.grasps.txt").write_text("release 20")
    train([folder], plan, steps=2)
    assert "episode_001.r3d.grasps.txt, line 1" in capfd.readouterr().err
    assert "\ngrasp " in (folder / "episode_000.r3d.grasps.txt").read_text()
    manifest = read_plan(plan).manifest
    assert (manifest.policy.kind, manifest.policy.inputs, manifest.policy.episodes) == ("diffusion", "points", 1)
    assert (manifest.rig.robot, manifest.rig.sim_task) == ("human", HUMAN_TASK)
    with pytest.raises(UsageError, match="need --inputs points"):
        train([folder], plan, inputs="slots")


@pytest.mark.long
@pytest.mark.parametrize(("kind", "inputs"), [("diffusion", "slots"), ("diffusion", "points"), ("mlp", "points")])
@pytest.mark.usefixtures("_one_layer")
def test_a_robots_demonstrations_train_each_policy_on_each_input(light_plan, recording, tmp_path, kind, inputs):
    train([recording], plan := shutil.copy(light_plan, tmp_path / "a.plan"), kind, steps=200, inputs=inputs)
    run(plan, rate_hz=0.5, report=tmp_path / "report.json")
    assert ("points" in json.loads((tmp_path / "report.json").read_text())["stages_ms"]) == (inputs == "points")


def test_words_are_told_from_pixels():
    prompts = parse_prompts(['bin="trash bin"', "can=7up can", "cup=3,4+5,6-7,8"], 64, 48)
    assert [each.words for each in prompts] == ["trash bin", "7up can", ""]
    assert prompts[2].parts == ((True, (5, 6)), (False, (7, 8)))


@pytest.mark.long
def test_objects_are_found_by_name_and_a_doubt_names_its_episode(films):
    def find(words, fixed):
        prompts = [Prompt(name, (), each) for name, each in words.items()]
        return find_named(prompts, [(video, 0)], fixed, {"7": video}, "owl-vit", OTHER_WORDS)[0]

    video, truth = open_source(films).first, measure(first_look(0, 0)[1], 2)[0]
    found = find({"rubbish": "paper ball", "bin": "trash bin"}, {})
    assert box_iou(torch.tensor([each.pixels for each in found]), torch.tensor(truth)).diagonal().min() > 0.5
    with pytest.raises(Doubtful, match="--fix b=X,Y@7:0"):
        find({"a": "paper ball", "b": "paper ball"}, {(video, 0): [Prompt("a", (1, 2))]})
    with pytest.raises(UsageError, match="Nothing in these frames matches 'giraffe'"):
        find({"a": "giraffe"}, {})
