"""What a policy reads beside the slots, computed the same way for training and running."""

from typing import Final

import numpy as np

from ocr_rt.errors import UsageError
from ocr_rt.geometry import to_axes
from ocr_rt.observation import RobotState
from ocr_rt.policy.spec import PolicySpec

INSTRUCTIONS: Final = "policy/instructions.npy"  # float32 (n, D), where a policy knows several


def place_of(state: RobotState, actions: str) -> np.ndarray:
    """In the form that the policy answers in: the joints (7), or the tool's position and two axes (9)."""
    return state.joints if actions == "joints" else to_axes(state.base_from_tool)


def state_input(state: RobotState, actions: str) -> np.ndarray:
    """Its place, the gripper's width, and whether the gripper was told to close."""
    return np.append(place_of(state, actions), [state.gripper_width, state.gripper_closed])


def same_words(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def instruction_index(policy: PolicySpec, words: str) -> int:
    """No words will do for a policy that knows one thing."""
    known = [same_words(each) for each in policy.instructions]
    if not words and len(known) <= 1:
        return 0
    if same_words(words) not in known:
        given = f"was not trained on {words!r}" if words else "needs an instruction"
        listed = "".join(f"\n  {each}" for each in policy.instructions) or " none"
        raise UsageError(f"The policy {given}. Its instructions:{listed}")
    return known.index(same_words(words))
