"""What a policy is to predict, and in which action space."""

from typing import Any

import numpy as np

from ocr_rt.errors import UsageError, choose
from ocr_rt.policy.action_space import ACTION_SPACES, ActionSpace, open_action_space
from ocr_rt.terminal.output import say

from .demonstrations import Demonstrations
from .keyframes import find_segments, straying, waypoint_count
from .ranges import action_space_spec
from .samples import PERSONS_KEYFRAMES

MOST_STRAYING = 0.02  # m from the lines between its keyframes, for the typical demonstration
_PERSONS_RATE_HZ = 30.0  # a phone can film faster than a robot's camera


def choose_targets(wanted: str | None, demonstrations: Demonstrations) -> tuple[str, ActionSpace[Any]]:
    """What `sample_episodes` is to aim at. An action space's name stands for steps in it."""
    rate_hz = demonstrations.fps
    if demonstrations.of_a_person:
        wanted = choose("For a person's demonstrations, --actions", wanted or "two-step", (*PERSONS_KEYFRAMES, "steps"))
        rate_hz = rate_hz if wanted == "steps" else min(rate_hz, _PERSONS_RATE_HZ)
    elif wanted:
        choose("--actions", wanted, ["keyframes", "steps", *ACTION_SPACES.names()])
    else:
        wanted, reason = _what_suits(demonstrations)
        say(f"Taking --actions {wanted}: {reason}.")

    if wanted in ACTION_SPACES:
        kind, targets = wanted, "steps"
    else:
        kind, targets = "native" if wanted == "steps" and not demonstrations.has_poses else "cartesian", wanted
    reads_poses = ACTION_SPACES.load(kind, "--actions").Space.reads_poses
    if reads_poses and not demonstrations.has_poses:
        raise UsageError(f"--actions {wanted} needs to know what the data's numbers mean. Give --declare, or neither.")
    return targets, open_action_space(action_space_spec(kind, reads_poses, demonstrations), rate_hz)


def _what_suits(demonstrations: Demonstrations) -> tuple[str, str]:
    """And why."""
    if not demonstrations.has_poses:
        return "native", "nothing says that the data's numbers are poses, so it learns chunks of them as they stand"
    if demonstrations.conventions and demonstrations.conventions.is_of_joints:
        return "joints", "the data's actions are joints"
    paths = [(find_segments(each.states, each.paused), each.states) for each in demonstrations.episodes]
    active = [(segments, states) for segments, states in paths if segments]
    if not active:
        return "steps", "the demonstrations have no keyframes"
    count = waypoint_count(active)
    gap = np.median([straying(segments, states, count) for segments, states in active])
    lines = "the straight lines between their keyframes"
    if gap <= MOST_STRAYING:
        return "keyframes", f"the demonstrations keep within {1000 * gap:.0f} mm of {lines}"
    return (
        "steps",
        f"the demonstrations stray {1000 * gap:.0f} mm from {lines}, and up to {1000 * MOST_STRAYING:.0f} would do",
    )
