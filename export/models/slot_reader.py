"""How a policy reads slots."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .action_scale import ANCHOR_UNIT, STRAY_UNIT, ActionForm, ActionScale, unanchored
from .anchors import Anchors, Lifting
from .head import Reading
from .layers import Batch, Standardise, StandardiseState

_WHAT_WIDTH = 32
_WHAT_DROPOUT, _WHAT_NOISE = 0.5, 0.5
_HIDDEN = 0.05  # of slots in training; the arm hides objects too seldom for demonstrations to teach it
_POSITION_NOISE, _HOLDING = 0.02, 0.75  # m; and how much less once the gripper has closed
_INPUT_NOISE, _FEW = 0.5, 100  # standard deviations on what steps are learned from; and up to how many samples
_DIRECTION = slice(7, 9)  # of a where


class SlotReader(nn.Module):
    """Reads state (N, S), and those that its data has of vectors (N, V, k + 1, D) and where (N, V, k, 10).

    A hundred demonstrations are few, and thousands of vector values can name each one. So in training whole
    vectors are dropped. For keyframes the tool's position is jittered: it points at the target, but only until that
    moves. Steps are predicted from where the robot is, and from inputs that are the noisier the fewer they are.
    """

    def __init__(self, data: Batch, form: ActionForm) -> None:
        super().__init__()
        self._is_keyframes = form.is_keyframes
        self._input_noise = 0.0 if form.is_keyframes else _INPUT_NOISE * min(1.0, _FEW / len(data["state"])) ** 0.5
        self.action_scale = ActionScale(data, form, relative=not form.is_keyframes)
        self.state = StandardiseState(data["state"])
        if "vectors" in data:
            self.vectors = Standardise(data["vectors"], 1e-6, shared=True)
            self.squeeze = nn.Linear(data["vectors"].shape[3], _WHAT_WIDTH, bias=False)
        if "where" in data:
            _, cameras, objects, size = data["where"].shape
            # On one scale for all objects, so that what is learned of one's place serves the others.
            every = data["where"].flatten(0, 2)
            self.where = Standardise(every[every[:, -1] > 0], 0.1)
            self.where.scale[_DIRECTION] = 0.5  # which is noisy where the mask is small or round
            if form.is_keyframes:
                self.lifting = Lifting(cameras, objects, size)
                self.anchors = Anchors(cameras * objects, data["actions"].shape[1])

    def forward(self, given: Batch) -> Reading:
        state = self._jittered(given["state"]) if self.training and self._is_keyframes else given["state"]
        visible = given["where"][..., -1:] if "where" in given else None
        if self.training and visible is not None:
            visible = visible * (torch.rand_like(visible) > _HIDDEN)

        def place(features: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
            actions = self.action_scale.undo(free, state)
            if visible is None or not self._is_keyframes:
                return unanchored(actions)
            middle, stray = self.action_scale.spread.mean[0, :3], STRAY_UNIT * free[..., :3]
            objects, tool = self.lifting(self.where(given["where"])), (state[:, :3] - middle) / ANCHOR_UNIT
            anchored = middle + ANCHOR_UNIT * self.anchors(features, objects, visible.flatten(1), tool)
            return torch.cat([anchored + stray, actions[..., 3:]], dim=2), stray

        tokens, context = self._slots(given, visible).flatten(1, 2), self.state(state)
        if self.training and self._input_noise:
            tokens = tokens + self._input_noise * torch.randn_like(tokens)
            context = context + self._input_noise * torch.randn_like(context)
        return Reading(tokens, context, partial(self.action_scale, state=state), place, self.action_scale.error_unit)

    @staticmethod
    def _jittered(state: Tensor) -> Tensor:
        closed = state[:, -1:]
        noise = _POSITION_NOISE * (1 - _HOLDING * closed) * torch.randn_like(state[:, :3])
        return state + F.pad(noise, (0, state.shape[1] - 3))

    def _slots(self, given: Batch, visible: Tensor | None) -> Tensor:
        """(N, V, slots, C). With vectors, the scene is one more slot, which has no where."""
        if visible is None:
            return self._what(given["vectors"])
        # A hidden object reads as a blank: its zeros would be far outside anything demonstrated.
        where = torch.cat([self.where(given["where"])[..., :-1], visible], dim=3) * visible
        if "vectors" not in given:
            return where
        what = self._what(given["vectors"])
        if self.training:
            what = (what + _WHAT_NOISE * torch.randn_like(what)) * (torch.rand_like(what[..., :1]) > _WHAT_DROPOUT)
        scene = torch.cat([what[:, :, :1], torch.zeros_like(where[:, :, :1])], dim=3)
        return torch.cat([scene, torch.cat([what[:, :, 1:] * visible, where], dim=3)], dim=2)

    def _what(self, vectors: Tensor) -> Tensor:
        return self.squeeze(self.vectors(vectors)) * vectors.shape[3] ** -0.5
