"""How a policy reads slots."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .anchors import Anchors, Lifting
from .layers import STRAY, UNIT, Batch, Placing, Standardise

_WHAT_WIDTH = 32
_WHAT_DROPOUT = 0.5
_HIDDEN = 0.05  # of slots in training; the arm hides objects too seldom for demonstrations to teach it
_POSITION_NOISE, _HOLDING = 0.02, 0.75  # m; and how much less once the gripper has closed
_BLUR, _FEW = 0.5, 100  # standard deviations of noise on what steps are learned from; and up to how many samples


class SlotReader(nn.Module):
    """Reads vectors (N, V, k + 1, D), state (N, S) and, if its data has it, where (N, V, k, 10), for V cameras.

    A hundred demonstrations are few, and thousands of vector values can name each one. So in training whole
    vectors are dropped. For keyframes the tool's position is jittered: it points at the target, but only until that
    moves. Steps are predicted from where the arm is, and from inputs that are the noisier the fewer they are.
    """

    def __init__(self, data: Batch, actions: str) -> None:
        super().__init__()
        self._jitters, (places, state) = actions == "keyframes", (data["places"], data["state"])
        self._relative = not self._jitters and (actions != "raw" or state.shape[1] == places.shape[2])
        self.places = Standardise(places - self._origin(state, places), 0.03 if self._jitters else 0.003)
        self.state, self.vectors = Standardise(state, 0.1), Standardise(data["vectors"], 1e-6, shared=True)
        _, views, count, size = data["vectors"].shape
        self.squeeze, slot_size = nn.Linear(size, _WHAT_WIDTH, bias=False), _WHAT_WIDTH
        if "where" in data:  # on one scale for all objects, so that what is learned of one's place serves the others
            seen = data["where"].flatten(0, 2)
            self.where = Standardise(seen[seen[:, -1] > 0], 0.1)
            self.where.scale[7:9] = 0.5  # a direction is noisy where the mask is small or round
            slot_size += seen.shape[1]
            if self._jitters:
                self.lifting = Lifting(views, count - 1, seen.shape[1])
                self.anchors = Anchors(views * (count - 1), places.shape[1])
        self._blur = 0.0 if self._jitters else _BLUR * min(1.0, _FEW / len(state)) ** 0.5
        self.sizes = views * count, slot_size, state.shape[1]

    def forward(self, given: Batch) -> tuple[Tensor, Tensor, Placing]:
        """The tokens (N, T, C), the context (N, S), and how to place an answer."""
        state, visible = given["state"], given["where"][..., -1:] if "where" in given else None
        if self.training and self._jitters:
            noise = _POSITION_NOISE * (1 - _HOLDING * state[:, -1:]) * torch.randn_like(state[:, :3])
            state = state + F.pad(noise, (0, state.shape[1] - 3))
        if self.training and visible is not None:
            visible = visible * (torch.rand_like(visible) > _HIDDEN)

        def place(features: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
            places, stray, middle = self.places.undo(free), STRAY * free[..., :3], self.places.mean[0, :3]
            if visible is None or not self._jitters:
                return places + self._origin(state, free), 0 * stray
            objects, tool = self.lifting(self.where(given["where"])), (state[:, :3] - middle) / UNIT
            anchored = middle + UNIT * self.anchors(features, objects, visible.flatten(1), tool)
            return torch.cat([anchored + stray, places[..., 3:]], dim=2), stray

        tokens, context = self._slots(given, visible).flatten(1, 2), self.state(state)
        if self.training and self._blur:
            tokens, context = (each + self._blur * torch.randn_like(each) for each in (tokens, context))
        return tokens, context, place

    def standardised(self, places: Tensor, state: Tensor) -> Tensor:
        return self.places(places - self._origin(state, places))

    def _slots(self, given: Batch, visible: Tensor | None) -> Tensor:
        """(N, V, k + 1, C). The scene is a slot with no where."""
        vectors = self.squeeze(self.vectors(given["vectors"])) * given["vectors"].shape[3] ** -0.5
        if visible is None:  # then the vectors are all that it has
            return vectors
        if self.training:
            vectors = (vectors + 0.5 * torch.randn_like(vectors)) * (torch.rand_like(vectors[..., :1]) > _WHAT_DROPOUT)
        # A hidden object reads as a blank: its zeros would be far outside anything demonstrated.
        objects = torch.cat([vectors[:, :, 1:], self.where(given["where"])[..., :-1], visible], dim=3) * visible
        scene = torch.cat([vectors[:, :, :1], torch.zeros_like(given["where"][:, :, :1])], dim=3)
        return torch.cat([scene, objects], dim=2)

    def _origin(self, state: Tensor, places: Tensor) -> Tensor | float:
        return state[:, None, : places.shape[2]] if self._relative else 0.0
