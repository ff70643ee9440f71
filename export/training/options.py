"""What the user has asked of `train`."""

from collections.abc import Sequence
from dataclasses import dataclass

from ocr_rt.errors import UsageError, choose

from ..models.head import POLICY_HEADS


@dataclass(frozen=True)
class TrainOptions:
    """None stands for what suits the data."""

    head: str | None = None
    actions: str | None = None
    inputs: str | None = None
    appearance: str | None = None
    pre_grasp: bool = True
    exclude: str = ""
    declare: Sequence[str] = ()
    crop: bool = True
    what: str | None = None  # the describer whose text encoder reads several instructions
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.head:
            POLICY_HEADS.load(self.head, "--policy")
        if self.inputs:
            choose("--inputs", self.inputs, ("slots", "points"))
        if self.appearance:
            choose("--appearance", self.appearance, ("student", "describer", "none"))
        if self.inputs == "points" and self.appearance not in (None, "none"):
            raise UsageError("--inputs points has no appearance. Leave --appearance out.")
