"""What `train` made, as a plan stores it."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ocr_rt.policy.columns import VectorNames
from ocr_rt.rig import Limits, PoseVector, Workspace
from ocr_rt.storage.schema import Record

# The outputs of a policy's graph: a row for each action; and the logits that the gripper is closed and that the task
# is done, for each step or for the last keyframe alone.
ACTIONS_OUTPUT, GRIPPER_AND_DONE_OUTPUT = "places", "flags"


class DemonstrationStatistics(Record):
    """What a normal run of a robot with a tool looks like."""

    workspace: Workspace  # their positions, and 5 cm more
    start: PoseVector | None  # with none, the rig's home
    starts_closed: bool
    longest_episode: PositiveFloat  # s
    narrowest_grip: float  # m
    longest_unseen: tuple[PositiveFloat, ...]  # s, for each object
    seen_at_start: tuple[bool, ...] = ()  # for each, whether most demonstrations begin with it in view; by default, yes


class Wrap(Record):
    """An angle among a vector's values."""

    index: NonNegativeInt
    turn: PositiveFloat  # in its unit
    low: float  # the data holds it in the turn above this,
    cut: float  # and the policy in the turn above this


class VectorRanges(Record):
    """Of the data's own vectors, in their own units."""

    state_low: tuple[float, ...]
    state_high: tuple[float, ...]
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    largest_step: tuple[NonNegativeFloat, ...]  # from one action to the next
    targets: tuple[int | None, ...]  # for each value of an action, the value of the state that it is a target for
    usual_lead: tuple[float, ...]  # of a target over its state
    state_wraps: tuple[Wrap, ...] = ()  # the ranges above are of these as the policy has them
    action_wraps: tuple[Wrap, ...] = ()


class ToolRanges(Record):
    """Of the tool's poses."""

    flange_from_tool: PoseVector
    limits: Limits  # where it went, and how fast
    start: PoseVector | None = None
    widest_turn: NonNegativeFloat = 0.0  # rad from that start


class ActionSpaceSpec(Record):
    kind: str  # a module of ocr_rt.policy.action_spaces
    names: VectorNames | None  # None only for a data set's own vectors in a plan of format 1
    vectors: VectorRanges | None = None
    tool: ToolRanges | None = None
    declared: dict[str, str] = Field(default_factory=dict)  # the conventions by which the data's vectors were read

    @model_validator(mode="after")
    def _sizes_agree(self) -> "ActionSpaceSpec":
        if self.vectors:
            ranges, names = self.vectors, self.names or VectorNames(state=(), action=())
            of_states = names.state, ranges.state_low, ranges.state_high
            of_actions = names.action, ranges.action_low, ranges.action_high, ranges.largest_step, ranges.usual_lead
            if len(set(map(len, of_states))) > 1 or len(set(map(len, (*of_actions, ranges.targets)))) > 1:
                raise ValueError("the ranges and the names are of different lengths")
            if not set(ranges.targets) <= {None, *range(len(names.state))}:
                raise ValueError("a target is for no value of the state")
        return self


class PolicySpec(Record):
    kind: str  # its head
    perception_id: str
    actions: Literal["keyframes", "steps"]  # which picks its executor
    action_space: ActionSpaceSpec
    rate_hz: PositiveFloat
    renewal: PositiveFloat | None = None  # s between chunks that are blended; with none, half of each is played
    episodes: PositiveInt
    held_back_error: float | None  # in the action space's unit
    beats_standing_still: bool = True  # if not, it moves no Franka
    instructions: tuple[str, ...] = ()
    undeclared: tuple[str, ...] = ()  # of the data's conventions; with any, it gives no poses to move an arm by
    inputs: Literal["slots", "points"] = "slots"
    appearance: Literal["student", "describer", "none"] = "describer"  # where it takes each slot's what from
    pre_grasp: NonNegativeFloat = 0.0  # m above a grasp, from which the tool comes straight down
    habits: DemonstrationStatistics | None = None  # None for a data set's own vectors
