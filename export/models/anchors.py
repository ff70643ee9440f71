"""Placing keyframes by pointing at an object, or at the tool."""

import torch
from torch import Tensor, nn

_WIDTH = 64
_NEVER = 30.0  # logits


class Anchors(nn.Module):
    """Each object's where gives a position, through one small network that all objects share. A keyframe is a weighted
    mean of those and the tool's. So where a pixel lies on the table is learned once, from every object, and the rest
    of the policy has only to choose."""

    def __init__(self, views: int, objects: int, where_size: int, width: int, keyframes: int) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.zeros(views, where_size, 3))
        self.bend = nn.Sequential(nn.Linear(where_size + views, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 3))
        self.cameras = nn.Buffer(torch.eye(views)[None, :, None].repeat(1, 1, objects, 1))
        self.offsets = nn.Parameter(torch.zeros(keyframes, views * objects + 1, 3))
        self.choose = nn.Linear(width, keyframes * (views * objects + 1))

    def forward(self, features: Tensor, where: Tensor, visible: Tensor, tool: Tensor) -> Tensor:
        """From the policy's features (N, C), where (N, V, k, S), visible (N, V, k, 1) and tool (N, 3): (N, W, 3)."""
        seen = torch.cat([where, self.cameras.expand(len(where), -1, -1, -1)], dim=3)
        objects = (where[..., None] * self.linear[:, None]).sum(3) + self.bend(seen)
        places = torch.cat([objects.flatten(1, 2), tool[:, None]], dim=1)[:, None] + self.offsets
        usable = torch.cat([visible.flatten(1), torch.ones_like(tool[:, :1])], dim=1)[:, None]
        weights = (self.choose(features).unflatten(1, (len(self.offsets), -1)) + _NEVER * (usable - 1)).softmax(2)
        return (weights[..., None] * places).sum(2)
