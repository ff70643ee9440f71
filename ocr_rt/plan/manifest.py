"""What a plan says about itself."""

from typing import Final, Literal

from pydantic import Field, NonNegativeInt

from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.errors import PlanError
from ocr_rt.perception.spec import PerceptionSpec
from ocr_rt.policy.spec import PolicySpec
from ocr_rt.rig import Rig
from ocr_rt.storage.schema import Record

FORMAT: Final = 2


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
    fidelity: float | None  # None if the describer was left out


class Manifest(Record):
    format: Literal[2] = FORMAT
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
        return self.policy is not None and not self.policy_is_stale

    @property
    def runs_describer(self) -> bool:
        """Whether a frame of its loop needs the describer. A plan that cannot act shows whole slots."""
        if self.policy and self.can_act:
            return self.policy.appearance == "describer"
        return not self.perception.has_looks

    def require_policy(self) -> PolicySpec:
        remedy = "Run `ocr-rt train DEMOS --engine PLAN`."
        if self.policy is None:
            raise PlanError(f"The plan has no policy yet, so it cannot move an arm. {remedy}")
        if self.policy_is_stale:
            raise PlanError(
                f"The plan was taught again after its policy was trained, so it will not move an arm. {remedy}"
            )
        return self.policy

    def require_pose_policy(self) -> PolicySpec:
        """One whose actions are poses of a known tool, in a known robot's frame."""
        policy = self.require_policy()
        if not policy.undeclared and policy.action_space.tool is None:
            raise PlanError("The plan's actions are its data's own, and no poses. Train it with another --actions.")
        if policy.undeclared:
            raise PlanError(
                f"The plan was trained on data whose {', '.join(policy.undeclared)} were not declared, so it gives no "
                "poses to move this arm by. Train it again with --declare KEY=VALUE for each; or use its actions as "
                "they are, through `select_action` or in the environment that they came from."
            )
        return policy
