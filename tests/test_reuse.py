"""When a slot keeps its vector, and when it is described again."""

import numpy as np
import pytest

from ocr_rt.engines.shortcuts import ReuseSpec
from ocr_rt.perception.reuse import Reuse
from ocr_rt.perception.spec import Normalisation

SCALE = Normalisation(mean=(0, 0, 0), std=(1 / 255,) * 3)
SCENE, SLOT, BOTH, NEITHER = [True, False], [False, True], [True, True], [False, False]


class Camera:
    """A grey scene and one square object, in grey levels."""

    def __init__(self):
        self.reuse, self.time = Reuse(ReuseSpec(threshold=2, spread=1), 2, np.zeros(3, "f"), SCALE), 0.0

    def show(self, scene=100, square=100, x=8, after=0.03, jitter=0.0):
        images = np.zeros((2, 3, 32, 32), np.float32)
        images[0], images[1, :, 8:16, x : x + 8] = scene, square
        self.time += after
        due = self.reuse.due(images, np.array([True, square > 0]), self.time)
        self.reuse.settle(due, np.zeros((due.sum(), 1)), np.full((due.sum(), 1), jitter**0.5))
        return due.tolist()


@pytest.fixture
def camera():
    camera = Camera()
    assert camera.show() == BOTH
    return camera


def test_only_what_has_changed_is_described(camera):
    assert [camera.show(), camera.show(x=9), camera.show(x=9, scene=110)] == [NEITHER, SLOT, SCENE]


def test_slow_drift_is_seen_since_each_frame_is_compared_with_the_one_that_made_the_vector(camera):
    assert [camera.show(square=100 + 0.8 * step) for step in (1, 2, 3, 4)] == [NEITHER, NEITHER, SLOT, NEITHER]


def test_nothing_is_held_past_four_frames_half_a_second_a_step_back_in_time_or_a_reset(camera):
    assert [camera.show() for _ in range(5)] == [NEITHER] * 4 + [BOTH]
    assert [camera.show(after=0.25), camera.show(after=0.25), camera.show(after=-0.01)] == [NEITHER, BOTH, BOTH]
    camera.reuse.reset()
    assert camera.show() == BOTH


def test_an_object_is_described_when_it_goes_and_when_it_returns_however_dark(camera):
    shown = [camera.show(square=level, after=0.6) for level in (0, 0)] + [camera.show(square=0.5)]
    assert shown == [BOTH, SCENE, SLOT]


def test_when_held_vectors_prove_wrong_fewer_are_held():
    def held_share(jitter):
        camera = Camera()
        return 1 - np.mean([camera.show(jitter=jitter) for _ in range(1000)])

    assert held_share(0.01) == pytest.approx(0.8, abs=0.01)
    assert 0.1 < held_share(0.5) < 0.17  # two images, each wrong by 0.5 when held, within an allowance of 0.15


def test_over_the_budget_what_changed_least_waits_a_frame_unless_it_changed_much():
    reuse = Reuse(ReuseSpec(threshold=2, spread=1), 4, np.zeros(3, "f"), SCALE)

    def due(*levels):
        images = np.ones((4, 3, 8, 8), np.float32) * np.float32(levels)[:, None, None, None]
        return reuse.due(images, np.ones(4, bool), 0.0).tolist()

    assert all(due(50, 50, 50, 50)) and due(60, 55, 53, 58) == [True, True, False, True]
    assert due(60, 55, 53, 58) == [False, False, True, False] and all(due(80, 80, 80, 80))
