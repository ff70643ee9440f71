"""The scale on which a network sees and predicts actions."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from .layers import Batch, Standardise

ANCHOR_UNIT, STRAY_UNIT = 0.1, 0.02  # m: of an anchor, and of a step away from it
_KEYFRAME_ERROR_UNIT = [0.1] * 3 + [1.0] * 6  # a centimetre counts as 0.1 rad


@dataclass(frozen=True, eq=False)
class ActionForm:
    is_keyframes: bool  # of a tool's poses; or else a chunk of steps, in any action space
    origin: np.ndarray  # (S, P): from a state to the action that stays there


class ActionScale(nn.Module):
    """Standardises actions, as they are or `relative` to the robot's state."""

    def __init__(self, data: Batch, form: ActionForm, relative: bool) -> None:
        super().__init__()
        self._is_keyframes = form.is_keyframes
        origin = torch.as_tensor(form.origin if relative else np.zeros_like(form.origin))
        self.origin = nn.Buffer(origin.to(data["state"]))
        self.spread = Standardise(data["actions"] - self._stay(data["state"]), 0.03 if form.is_keyframes else 0.003)

    def forward(self, actions: Tensor, state: Tensor) -> Tensor:
        return self.spread(actions - self._stay(state))

    def undo(self, standardised: Tensor, state: Tensor) -> Tensor:
        return self.spread.undo(standardised) + self._stay(state)

    @property
    def error_unit(self) -> Tensor:
        scale = self.spread.scale
        return scale.new_tensor(_KEYFRAME_ERROR_UNIT) if self._is_keyframes else scale * scale.shape[1]

    def _stay(self, state: Tensor) -> Tensor:
        return (state @ self.origin)[:, None]


def unanchored(actions: Tensor) -> tuple[Tensor, Tensor]:
    """They stray from nothing."""
    return actions, torch.zeros_like(actions[..., :3])
