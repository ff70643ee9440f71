"""A policy of chunks: what it remembers, what it learns from, and how its chunks are joined."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import make_video, pose

from ocr_rt.export.models.action_scale import ActionForm
from ocr_rt.export.teaching.schedule import labelled
from ocr_rt.export.training.finishing import Finishing
from ocr_rt.export.training.keyframes import Segment, straying
from ocr_rt.export.training.samples import first_motion
from ocr_rt.export.training.slots import remembered
from ocr_rt.export.training.variations import Variations
from ocr_rt.perception.slots import SKEW, WHERE
from ocr_rt.policy.executors import ChunkExecutor
from ocr_rt.policy.waypoints import Prediction, Waypoint, interpolate_waypoints

HORIZON, LENGTH = 16, 40


def sightings(xs):
    """Of one object through one camera; it is hidden where x is None."""
    where = np.zeros((len(xs), 1, 1, WHERE), np.float32)
    for row, x in zip(where, xs, strict=True):
        if x is not None:
            row[..., 0], row[..., -1] = x, 1
    return where, np.zeros((len(xs), 1, 1, SKEW), np.float32)


def test_a_hidden_object_is_remembered_where_it_was_first_and_last_seen():
    recalled = remembered(np.arange(6) / 10, *sightings([None, 0.2, 0.3, None, None, 0.5]), np.zeros((6, 1)))
    np.testing.assert_allclose(recalled["first_seen"][:, 0, 0, SKEW], [0, 0, 0.2, 0.2, 0.2, 0.2])
    np.testing.assert_allclose(recalled["last_seen"][:, 0, 0, SKEW], [0, 0, 0.2, 0.3, 0.3, 0.3])


@pytest.mark.parametrize(("rate", "change"), [(80, 0.3), (30, 0.3), (7, 0.3), (4, 0.3), (2, 0)])
def test_a_speed_reads_the_same_at_any_rate_of_looking_that_can_show_it(rate, change):
    times = np.arange(20) / rate
    states = 3 * times[:, None]
    recalled = remembered(times, *sightings([0.5] * 20), states)
    changes = ((states - recalled["earlier_state"]) * recalled["pace"])[:, 0]
    assert changes[0] == 0 and changes[-1] == pytest.approx(change, abs=1e-4)


def test_the_wait_at_the_start_is_found_despite_noise_on_a_joint_that_never_moves():
    states = np.column_stack([np.r_[np.zeros(30), np.linspace(0, 1, 21)], np.random.default_rng(0).normal(0, 1e-4, 51)])
    assert first_motion(states, np.ptp(states, axis=0)) == 31


def test_renewed_chunks_are_blended_and_the_gripper_follows_most_of_their_weight():
    executor, played = ChunkExecutor(0.1, interpolate_waypoints), []
    for tick, (x, closed) in enumerate([(0.4, False)] * 4 + [(0.5, True)] * 8):
        now = tick / 10
        assert executor.wants_prediction(now)
        executor.accept(Prediction((Waypoint(pose(x, 0, 0.3), closed),) * HORIZON, False, 0.1, 0.1), now, now)
        played.append(executor.next_action(None, now))
    xs = np.array([each.base_from_tool.position[0] for each in played])
    assert (np.diff(xs) > -1e-9).all() and np.diff(xs).max() < 0.07 and xs[[3, -1]] == pytest.approx([0.4, 0.5])
    assert [each.gripper_closed for each in played].index(True) == 4


def test_an_arc_strays_from_the_line_between_its_ends_by_its_height():
    angles = np.linspace(0, np.pi, 60)
    arc = [SimpleNamespace(base_from_tool=pose(0.5 - 0.1 * np.cos(a), 0, 0.1 * np.sin(a))) for a in angles]
    assert straying([Segment(0, (59,), True, True)], arc, 1) == pytest.approx(0.1, abs=0.01)


def test_labels_go_to_the_episodes_that_begin_unlike_the_rest(tmp_path):
    def video(index, left):
        frame = np.zeros((96, 128, 3), np.uint8)
        frame[40:56, left : left + 16] = 255
        return make_video(tmp_path / f"{index}.mp4", [frame] * 2)

    videos = [video(index, left) for index, left in enumerate([10, 12, 100, 10, 14, 56, 12, 10])]
    assert labelled(videos, frames=30) == [videos[0], videos[2], videos[5]]


def reaching(episodes, by_speed):
    """Each goes steadily from 0 to where it sees the object. An action is the next position, or 100 times the step."""
    parts = []
    for episode, goal in enumerate(np.linspace(0.3, 0.7, episodes)):
        path = goal * np.arange(LENGTH + HORIZON + 1)[:, None] / LENGTH
        actions, (where, skew) = 100 * np.diff(path, axis=0) if by_speed else path[1:], sightings([goal] * LENGTH)
        states, ahead = path[:LENGTH], np.arange(LENGTH)[:, None] + np.arange(HORIZON)
        part = {"episode": np.full(LENGTH, episode), "state": states, "where": where, "skew": skew}
        part |= {"actions": actions[ahead], "moved": path[HORIZON // 2 :][:LENGTH] - states}
        part |= {"gripper_and_done": np.zeros((LENGTH, HORIZON, 2))}
        parts.append(part | remembered(np.arange(LENGTH) / 10, where, skew, states))
    return {name: torch.from_numpy(np.concatenate([part[name] for part in parts])).float() for name in parts[0]}


def varied(data, by_speed):
    torch.manual_seed(0)
    form = ActionForm(is_keyframes=False, origin=np.array([[float(not by_speed)]]))
    return Variations(data, form)(dict(data), torch.arange(len(data["state"])))


def test_varied_samples_show_new_layouts_with_the_speed_that_is_right_for_them():
    batch = varied(reaching(10, by_speed=True), by_speed=True)
    goals = batch["where"][:, 0, 0, 0]
    assert goals.min() < 0.29 and goals.max() > 0.71 and len(goals.unique()) > 300
    np.testing.assert_allclose(batch["actions"][:, -1, 0], 100 * goals / LENGTH, atol=1e-4)


@pytest.mark.parametrize("by_speed", [True, False])
def test_a_robot_that_has_strayed_is_led_back_to_where_it_would_have_been(by_speed, monkeypatch):
    monkeypatch.setattr("ocr_rt.export.training.variations._BLEND", (0, 0))
    data = reaching(10, by_speed)
    batch = varied(data, by_speed)

    def end(samples):
        return samples["state"] + samples["actions"].sum(1) / 100 if by_speed else samples["actions"][:, -1]

    assert (batch["state"] - data["state"]).abs().max() > 0.03
    assert not torch.allclose(batch["actions"], data["actions"], atol=0.01)
    np.testing.assert_allclose(end(batch), end(data), atol=1e-4)


def test_many_demonstrations_are_learned_as_they_stand():
    data = reaching(100, by_speed=True)
    assert all(torch.equal(values, data[name]) for name, values in varied(data, by_speed=True).items())


def pushed(ends):
    """An object goes from 0.1 to each of those places. It is hidden in one frame, near the end."""
    parts = []
    for episode, end in enumerate(ends):
        xs = list(np.linspace(0.1, end, LENGTH))
        (where, skew), states = sightings([*xs[:-2], None, xs[-1]]), np.zeros((LENGTH, 1))
        part = {"episode": np.full(LENGTH, episode), "where": where, "skew": skew}
        parts.append(part | remembered(np.arange(LENGTH) / 10, where, skew, states))
    return {name: torch.from_numpy(np.concatenate([part[name] for part in parts])).float() for name in parts[0]}


def test_an_object_that_is_brought_to_one_place_is_shown_with_smaller_misses_on_the_same_side():
    torch.manual_seed(0)
    data = pushed(np.linspace(0.79, 0.81, 20))
    before, after = (each["where"][:, 0, 0, 0].view(20, LENGTH) for each in (data, Finishing(data)(data)))
    left = (after[:, -1] - 0.8) / (before[:, -1] - 0.8)
    assert 0.2 < left.min() < 0.5 and left.max() <= 1
    assert not after[:, -2].any()
    np.testing.assert_allclose(after[:, : LENGTH // 2], before[:, : LENGTH // 2], atol=1e-3)


@pytest.mark.parametrize("ends", [np.linspace(0.6, 0.8, 20), [0.4, 0.8] * 10, [0.1] * 20, [0.79, 0.81]])
def test_an_object_that_ends_anywhere_or_never_moves_or_is_seldom_shown_is_learned_as_it_stands(ends):
    data = pushed(ends)
    assert all(torch.equal(values, data[name]) for name, values in Finishing(data)(data).items())
