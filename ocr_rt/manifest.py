"""What a plan says about itself."""

from typing import Annotated, Final, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ocr_rt.rig import Rig, Workspace
from ocr_rt.schema import Record

FORMAT: Final = 1
MAX_OBJECTS = 32
MAX_SIDE = 4096  # pixels
LOCATORS = ("distilled", "detect", "track")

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
    camera: str
    width: Side
    height: Side


class PolicySpec(Record):
    """What `train` made."""

    kind: str
    perception_id: str
    actions: Literal["keyframes"] = "keyframes"
    rate_hz: PositiveFloat
    workspace: Workspace
    episodes: PositiveInt
    held_back_error_mm: float | None


class EngineSpec(Record):
    """What `build` made for one kind of machine."""

    backend: str
    device: str
    precision: str


class Manifest(Record):
    format: Literal[1] = FORMAT
    perception: PerceptionSpec
    policy: PolicySpec | None = None
    rig: Rig | None = None
    engines: tuple[EngineSpec, ...] = ()
    made_by_demo: bool = False  # and so the demo may replace it
    provenance: dict[str, str] = Field(default_factory=dict)
    files: dict[str, str] = Field(default_factory=dict)  # every other member's SHA-256

    @property
    def policy_is_stale(self) -> bool:
        return self.policy is not None and self.policy.perception_id != self.perception.id

    @property
    def can_act(self) -> bool:
        return self.policy is not None and not self.policy_is_stale
