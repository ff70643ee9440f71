"""What a policy makes of objects' looks."""

import shutil

import numpy as np
import pytest
from support import lighten, train

import ocr_rt
from ocr_rt.commands.build import build
from ocr_rt.errors import PlanError, UsageError
from ocr_rt.export.ridge import left_out_errors, ridge
from ocr_rt.export.training.cues import find_cues
from ocr_rt.plan.archive import read_plan

STEPS, WIDTH = 12, 64


def sorting(seed, episodes, goal_by_look):
    """A thing is carried to one of two bins, and all three lie anywhere. Looks tell its state, and every place."""
    mixing, random, parts, states = (
        np.random.default_rng(0).normal(size=(7, WIDTH)),
        np.random.default_rng(seed),
        [],
        [],
    )
    for _ in range(episodes):
        places, state = random.uniform(0.1, 0.9, (3, 2)), random.integers(2)
        path = np.linspace(places[0], places[1 + state * goal_by_look], STEPS)
        where = np.zeros((STEPS, 1, 3, 10), np.float32)
        where[..., :2], where[:, 0, 0, :2], where[..., -1] = places, path, 1
        causes = np.concatenate([np.sin(4 * where[..., :2]), np.cos(4 * where[..., :2]), where[..., :3]], axis=3)
        causes[:, 0, 0, -1] = 0.3 * state
        looks = causes @ mixing + random.normal(0, 0.3, (STEPS, 1, 3, WIDTH))
        parts.append({"where": where, "looks": looks.astype(np.float32), "state": path.astype(np.float32)})
        states.append(state)
    return parts, np.array(states)


def test_the_look_that_chooses_the_bin_is_found_and_read_in_new_episodes():
    cues = find_cues(sorting(1, 60, goal_by_look=True)[0])
    parts, states = sorting(2, 40, goal_by_look=True)
    values = np.array([cues.of(part)[-1, 0] for part in parts])
    assert cues.objects == (0,) and abs(np.corrcoef(values, states)[0, 1]) > 0.9


def test_a_cue_is_nothing_until_its_object_is_seen_and_then_stays_as_it_was_first_read():
    parts = sorting(1, 60, goal_by_look=True)[0]
    cues, part = find_cues(parts), parts[0]
    part["where"][:2, 0, 0] = part["where"][6:, 0, 0] = 0
    values = cues.of(part)[:, 0]
    assert (values[:2] == 0).all() and abs(values[2]) > 0.3 and (values[2:] == values[2]).all()


@pytest.mark.parametrize("episodes", [10, 25, 100])
def test_looks_that_only_tell_episodes_apart_give_no_cue(episodes):
    assert all(find_cues(sorting(seed, episodes, goal_by_look=False)[0]) is None for seed in range(4))


@pytest.mark.parametrize("width", [3, 30])
def test_ridge_solves_the_normal_equations_and_its_left_out_errors_are_those_of_fitting_again(width):
    random = np.random.default_rng(0)
    inputs, targets = random.normal(size=(12, width)), random.normal(size=(12, 2))
    inputs -= inputs.mean(axis=0)
    penalty = np.linalg.norm(inputs, 2) ** 2 / 10  # the ninth

    def fitted(x, y):
        x = x - x.mean(axis=0)
        return np.linalg.solve(x.T @ x + penalty * np.eye(width), x.T @ y)

    np.testing.assert_allclose(ridge(inputs, targets)[8], fitted(inputs, targets), atol=1e-8)
    predicted = (inputs[0] - inputs[1:].mean(axis=0)) @ fitted(inputs[1:], targets[1:]) + targets[1:].mean(axis=0)
    np.testing.assert_allclose(left_out_errors(inputs @ inputs.T, targets)[8, 0], targets[0] - predicted, atol=1e-8)


def test_a_plan_whose_student_has_no_head_is_told_what_it_can_train_with(light_plan, recording, tmp_path):
    perception = read_plan(light_plan).manifest.perception.model_copy(update={"has_looks": False})
    with pytest.raises(UsageError, match=r"no student that gives looks.*--appearance describer"):
        train([recording], lighten(tmp_path / "a.plan", perception=perception), appearance="student")


def test_a_stripped_copy_acts_as_its_plan_does_and_says_what_it_lacks(lab_plan, picture, tmp_path):
    plan, copy = shutil.copy(lab_plan, tmp_path / "task.plan"), tmp_path / "small.plan"
    build(plan, strip=True, output=copy)
    assert plan.read_bytes() == lab_plan.read_bytes() and read_plan(copy).graphs == ["policy", "student"]
    whole, small = ocr_rt.load(plan, exact=True), ocr_rt.load(copy, exact=True)
    state = whole.manifest.policy.action_space.vectors.state_low
    observation = {"observation.images.front": picture, "observation.state": state}
    np.testing.assert_array_equal(small.infer(observation)["actions"], whole.infer(observation)["actions"])
    with pytest.raises(PlanError, match="stripped of its describer"):
        small.encode(picture)
    with pytest.raises(UsageError, match="writes a copy"):
        build(plan, strip=True, output=plan)
