"""More demonstrations from a few, by moving their points about."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..models.layers import Batch

_OBJECT_SHIFT, _TOOL_SHIFT = (0.04, 0.04, 0.005), (0.04, 0.04, 0.02)  # m
_POINT_NOISE, _STRETCH = 0.001, 0.08  # m; and a share of an object's size
_HIDDEN = 0.05
_ABOVE = 0.03  # m across, within which a place goes with the last one


def rearranged(batch: Batch, keyframes: bool, by_hand: bool) -> dict[str, Tensor]:
    """For `keyframes`, each object and the tool move on their own, and the places follow the object that is `aimed` at
    (N, k). That keeps a policy from knowing an episode by its layout, and so from learning that episode's error.
    While that object has not been seen, the answer is to stay."""
    points, labels = batch["points"][..., :3], batch["points"][..., 3:]
    tool, places, flags = batch["state"][:, None, :3], batch["places"][..., :3], batch["flags"]
    middle, closed = points.mean(2, keepdim=True), batch["state"][:, None, -1:]
    points = (
        middle + (points - middle) * (1 + _STRETCH * torch.randn_like(middle)) + _POINT_NOISE * torch.randn_like(points)
    )
    if keyframes:
        shifts = torch.randn_like(middle) * points.new_tensor(_OBJECT_SHIFT)
        aimed, own = (shifts[:, :, 0] * batch["aimed"][..., None]).sum(1, keepdim=True), torch.randn_like(tool)
        own = own * points.new_tensor(_TOOL_SHIFT) * torch.rand_like(closed) * 2
        behind, ahead = ((places - end)[..., :2].norm(dim=2, keepdim=True) for end in (tool, places[:, -1:]))
        share = behind / (behind + (ahead - _ABOVE).relu() + 1e-4)
        share[:, -1] = 1
        points, tool, places = points + shifts, tool + own, places + torch.lerp(own, aimed, share)
        labels = labels * (torch.rand_like(labels[:, :, :1]) > _HIDDEN)
        lost = (labels[:, :, 0, 0] * batch["aimed"]).sum(1)[:, None, None] == 0
        places, flags = torch.where(lost, tool, places), torch.where(lost, F.pad(closed, (0, 1)), flags)
    if by_hand:
        turn = _turns(len(points)).to(points.device)
        points, tool, places = points @ turn[:, None], tool @ turn, places @ turn
    return {
        **batch,
        "points": torch.cat([points, labels], dim=3),
        "state": torch.cat([tool[:, 0], batch["state"][:, 3:]], dim=1),
        "places": torch.cat([places, batch["places"][..., 3:]], dim=2),
        "flags": flags,
    }


def _turns(count: int) -> Tensor:
    """(count, 3, 3): about the vertical, and half of them mirrored."""
    angle, mirror = 2 * torch.pi * torch.rand(count), torch.randint(2, (count,)) * 2 - 1
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros(count)
    return torch.stack([cos, sin, zero, -sin * mirror, cos * mirror, zero, zero, zero, zero + 1], dim=1).view(-1, 3, 3)
