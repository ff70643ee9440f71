"""The benchmarks' measures, and that each benchmark runs."""

import itertools
import json

import numpy as np
import pytest
from support import succeeds

from bench.accuracy import adjusted_rand_index, score
from ocr_rt.plan.measures import confusion


def test_the_adjusted_rand_index_is_that_of_counting_pairs():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=40)
    found = np.where(random.random(40) < 0.7, truth, random.integers(3, size=40))
    same = [(truth[a] == truth[b], found[a] == found[b]) for a, b in itertools.combinations(range(40), 2)]
    both, first, second, neither = (same.count(kind) for kind in itertools.product([True, False], repeat=2))
    expected = 2 * (both * neither - first * second)
    expected /= (both + first) * (first + neither) + (both + second) * (second + neither)
    assert adjusted_rand_index(confusion([(truth, found)], 2)[0]) == pytest.approx(expected)


def test_a_frame_is_right_when_most_of_each_object_has_its_slot():
    truth, hidden = np.array([0, 1, 1, 1, 2, 2]), np.array([0, 1, 1, 1, 0, 0])
    frames = [(truth, np.array([0, 0, 1, 1, 2, 2])), (truth, np.array([0, 2, 2, 1, 2, 2])), (hidden, truth)]
    scores = score(confusion(frames, 2))
    assert (scores["slots right"], scores["hidden"], scores["hidden but reported"]) == (pytest.approx(2 / 3), 1, 1)


@pytest.mark.long
def test_the_demos_masks_hold_in_other_conditions(light_plan):
    rows = json.loads(succeeds("--engine", light_plan, "--episodes", 1, "--json", module="bench.accuracy").stdout)
    assert min(row["mean IoU"] for row in rows.values()) >= 0.85
    assert rows["objects come and go"]["hidden"] >= 20 and not any(row["hidden but reported"] for row in rows.values())


@pytest.mark.long
def test_the_comparison_gives_each_stack_a_time_and_a_fidelity(demo_plan, recording):
    arguments = "--engine", demo_plan, "--source", recording, "--frames", 7, "--pan", "--json"
    rows = json.loads(succeeds(*arguments, module="bench.compare").stdout)
    assert {name: row["frames"] for name, row in rows.items()} == {"best stock stack": 3, "ocr-rt": 7}
    assert all(row["mean ms"] > 0 and row["fidelity"] <= 1 for row in rows.values())
