"""What `train` made, as a plan stores it."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ocr_rt.rig import PoseVector, Workspace
from ocr_rt.storage.schema import Record

ACTIONS = ("keyframes", "steps", "joints")


class Habits(Record):
    """Of the demonstrations."""

    workspace: Workspace  # their positions, and 5 cm more
    start: PoseVector | None  # with none, the rig's home
    starts_closed: bool
    longest_episode: PositiveFloat  # s
    narrowest_grip: float  # m
    longest_unseen: tuple[PositiveFloat, ...]  # s, for each object
    seen_at_start: tuple[bool, ...] = ()  # for each, whether most demonstrations begin with it in view; by default, yes


class PolicySpec(Record):
    """What `train` made."""

    kind: str
    perception_id: str
    actions: Literal["keyframes", "steps", "joints", "raw"]
    rate_hz: PositiveFloat
    episodes: PositiveInt
    held_back_error: float | None  # mm; for raw actions, in the data's units
    beats_standing_still: bool = True  # if not, it moves no real arm
    instructions: tuple[str, ...] = ()
    undeclared: tuple[str, ...] = ()  # of the data's conventions; with any, it moves no arm
    inputs: Literal["slots", "points"] = "slots"
    pre_grasp: NonNegativeFloat = 0.0  # m above a grasp, from which the tool comes straight down
    habits: Habits | None = None  # None for raw actions
