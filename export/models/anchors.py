"""Placing keyframes by pointing at an object, or at the tool."""

import torch
from torch import Tensor, nn

from .layers import WIDTH

_BEND_WIDTH = 64
_NEVER = 30.0  # logits


class Anchors(nn.Module):
    """A keyframe is a weighted mean of the objects' positions and the tool's, each with an offset. So the rest of the
    policy has only to choose."""

    def __init__(self, objects: int, keyframes: int) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.zeros(keyframes, objects + 1, 3))
        self.choose = nn.Linear(WIDTH, keyframes * (objects + 1))

    def forward(self, features: Tensor, objects: Tensor, visible: Tensor, tool: Tensor) -> Tensor:
        """From the policy's features (N, WIDTH), objects (N, k, 3), visible (N, k) and tool (N, 3): (N, W, 3)."""
        places = torch.cat([objects, tool[:, None]], dim=1)[:, None] + self.offsets
        usable = torch.cat([visible, torch.ones_like(tool[:, :1])], dim=1)[:, None]
        weights = (self.choose(features).unflatten(1, (len(self.offsets), -1)) + _NEVER * (usable - 1)).softmax(2)
        return (weights[..., None] * places).sum(2)


class Lifting(nn.Module):
    """where (N, V, k, S) -> positions (N, V k, 3). All objects share it, so where a pixel lies on the table is learned
    once, from every object."""

    def __init__(self, views: int, objects: int, where_size: int) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.zeros(views, where_size, 3))
        self.bend = nn.Sequential(nn.Linear(where_size + views, _BEND_WIDTH), nn.SiLU(), nn.Linear(_BEND_WIDTH, 3))
        self.cameras = nn.Buffer(torch.eye(views)[None, :, None].repeat(1, 1, objects, 1))

    def forward(self, where: Tensor) -> Tensor:
        seen = torch.cat([where, self.cameras.expand(len(where), -1, -1, -1)], dim=3)
        return ((where[..., None] * self.linear[:, None]).sum(3) + self.bend(seen)).flatten(1, 2)
