"""How a policy of keyframes reads slots."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .action_scale import ANCHOR_UNIT, STRAY_UNIT, ActionForm, ActionScale, unanchored
from .anchors import Anchors, Lifting
from .head import Reading
from .layers import Batch, Standardise, StandardiseState
from .what_reader import WhatReader

_HIDDEN = 0.05  # of slots in training; the arm hides objects too seldom for demonstrations to teach it
_POSITION_NOISE, _HOLDING = 0.02, 0.75  # m; and how much less once the gripper has closed
_DIRECTION = slice(7, 9)  # of a where


class KeyframeReader(nn.Module):
    """Reads state (N, S), and those that its data has of vectors (N, V, k + 1, D) and where (N, V, k, 10).

    In training the tool's position is jittered: it points at the target, but only until that moves.
    """

    def __init__(self, data: Batch, form: ActionForm) -> None:
        super().__init__()
        self.action_scale = ActionScale(data, form, relative=False)
        self.state = StandardiseState(data["state"])
        if "vectors" in data:
            self.what = WhatReader(data["vectors"])
        if "where" in data:
            _, cameras, objects, size = data["where"].shape
            # On one scale for all objects, so that what is learned of one's place serves the others.
            every = data["where"].flatten(0, 2)
            self.where = Standardise(every[every[:, -1] > 0], 0.1)
            self.where.scale[_DIRECTION] = 0.5  # which is noisy where the mask is small or round
            self.lifting = Lifting(cameras, objects, size)
            self.anchors = Anchors(cameras * objects, data["actions"].shape[1])

    def forward(self, given: Batch) -> Reading:
        state = self._jittered(given["state"]) if self.training else given["state"]
        visible = given["where"][..., -1:] if "where" in given else None
        if self.training and visible is not None:
            visible = visible * (torch.rand_like(visible) > _HIDDEN)

        def place(features: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
            actions = self.action_scale.undo(free, state)
            if visible is None:
                return unanchored(actions)
            middle, stray = self.action_scale.spread.mean[0, :3], STRAY_UNIT * free[..., :3]
            objects, tool = self.lifting(self.where(given["where"])), (state[:, :3] - middle) / ANCHOR_UNIT
            anchored = middle + ANCHOR_UNIT * self.anchors(features, objects, visible.flatten(1), tool)
            return torch.cat([anchored + stray, actions[..., 3:]], dim=2), stray

        tokens, context = self._slots(given, visible).flatten(1, 2), self.state(state)
        return Reading(tokens, context, partial(self.action_scale, state=state), place, self.action_scale.error_unit)

    @staticmethod
    def _jittered(state: Tensor) -> Tensor:
        closed = state[:, -1:]
        noise = _POSITION_NOISE * (1 - _HOLDING * closed) * torch.randn_like(state[:, :3])
        return state + F.pad(noise, (0, state.shape[1] - 3))

    def _slots(self, given: Batch, visible: Tensor | None) -> Tensor:
        """(N, V, slots, C)"""
        if visible is None:
            return self.what(given["vectors"])
        # A hidden object reads as a blank: its zeros would be far outside anything demonstrated.
        where = torch.cat([self.where(given["where"])[..., :-1], visible], dim=3) * visible
        return self.what.beside(given["vectors"], where, visible) if "vectors" in given else where
