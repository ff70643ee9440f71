"""What a plan says about itself."""

from typing import Final, Literal

from pydantic import Field, NonNegativeInt

from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.perception.spec import PerceptionSpec
from ocr_rt.policy.spec import PolicySpec
from ocr_rt.rig import Rig
from ocr_rt.storage.schema import Record

FORMAT: Final = 1


class Fix(Record):
    """An object that the user pointed at again, in a frame where it had gone wrong."""

    name: str
    pixels: tuple[float, ...]  # x, y or x0, y0, x1, y1
    video: str  # the file's SHA-256
    frame: NonNegativeInt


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
