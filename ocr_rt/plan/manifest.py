"""What a plan says about itself."""

from typing import Annotated, Final, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ocr_rt.rig import PoseVector, Rig, Workspace
from ocr_rt.schema import Record

FORMAT: Final = 1
MAX_OBJECTS = 32
MAX_CAMERAS = 4
MAX_SIDE = 4096  # pixels
LOCATORS = ("distilled", "detect", "track")
ACTIONS = ("keyframes", "steps", "joints")
PRECISIONS = ("int8", "bf16", "fp16", "int16", "fp32")  # lowest first

Side = Annotated[int, Field(gt=0, le=MAX_SIDE)]


class Normalisation(Record):
    """Of RGB values from 0 to 1."""

    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class PerceptionSpec(Record):
    """What `teach` made."""

    id: str  # changes with the objects, the locator's weights or the describer's
    objects: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_OBJECTS)]
    locator: Literal["distilled", "detect", "track"]
    what: str
    what_normalisation: Normalisation
    cameras: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CAMERAS)]
    width: Side
    height: Side


class Fix(Record):
    """An object that the user pointed at again, in a frame where it had gone wrong."""

    name: str
    pixels: tuple[float, ...]  # x, y or x0, y0, x1, y1
    video: str  # the file's SHA-256
    frame: NonNegativeInt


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


class ReuseSpec(Record):
    threshold: PositiveFloat  # grey levels by which a slot's image may change while it keeps its vector
    spread: PositiveFloat  # of a frame's vectors about their means, as a squared distance


class Shortcuts(Record):
    """What trades accuracy for time. With none, every image of every frame is described whole, in FP32."""

    precisions: dict[str, str] = Field(default_factory=dict)  # by graph
    trimmed: bool = False  # whether the int16 describer neglects what lies far from an object
    reuse: ReuseSpec | None = None

    def precision(self, graph: str) -> str:
        return self.precisions.get(graph, "fp32")

    def __str__(self) -> str:
        taken = [f"{graph} at {precision}" for graph, precision in self.precisions.items()] or ["all at fp32"]
        return ", ".join(taken + ["trimmed"] * self.trimmed + ["reuse between frames"] * bool(self.reuse))


class EngineSpec(Record):
    """What `build` made for one kind of machine, and how near that came to FP32 on the plan's clip."""

    backend: str
    device: str
    shortcuts: Shortcuts
    mask_agreement: float
    fidelity: float


class Manifest(Record):
    format: Literal[1] = FORMAT
    perception: PerceptionSpec
    policy: PolicySpec | None = None
    rig: Rig | None = None
    engines: tuple[EngineSpec, ...] = ()
    fixes: tuple[Fix, ...] = ()
    made_by_demo: bool = False  # and so the demo may replace it
    provenance: dict[str, str] = Field(default_factory=dict)
    files: dict[str, str] = Field(default_factory=dict)  # every other member's SHA-256

    @property
    def policy_is_stale(self) -> bool:
        return self.policy is not None and self.policy.perception_id != self.perception.id

    @property
    def has_working_policy(self) -> bool:
        return self.policy is not None and not self.policy_is_stale and self.policy.beats_standing_still

    @property
    def can_act(self) -> bool:
        return self.policy is not None and not self.policy_is_stale and not self.policy.undeclared
