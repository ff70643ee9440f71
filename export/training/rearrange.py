"""More demonstrations from a few, by moving their points about."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..models.layers import Batch

_OBJECT_SHIFT, _TOOL_SHIFT = (0.04, 0.04, 0.005), (0.04, 0.04, 0.02)  # m
_POINT_NOISE, _STRETCH = 0.001, 0.08  # m; and a share of an object's size
_HIDDEN = 0.05
_ABOVE = 0.03  # m across, within which a keyframe goes with the last one


def rearranged(batch: Batch, keyframes: bool, of_a_person: bool) -> Batch:
    """For `keyframes`, each object and the tool move on their own, and the actions follow the object that is `aimed` at
    (N, k). That keeps a policy from knowing an episode by its layout, and so from learning that episode's error.
    While that object has not been seen, the answer is to stay. What a person showed has no direction of its own."""
    batch = _with_noisy_shapes(batch)
    if keyframes:
        batch = _with_some_hidden(_moved_apart(batch))
    return _turned(batch) if of_a_person else batch


def _with_noisy_shapes(batch: Batch) -> Batch:
    points = batch["points"][..., :3]
    middle = points.mean(2, keepdim=True)
    stretched = middle + (points - middle) * (1 + _STRETCH * torch.randn_like(middle))
    return _with_positions(batch, points=stretched + _POINT_NOISE * torch.randn_like(points))


def _moved_apart(batch: Batch) -> Batch:
    """A keyframe moves with the tool or with the object that is aimed at, by how far along the way it is."""
    points, tool, actions = batch["points"][..., :3], batch["state"][:, None, :3], batch["actions"][..., :3]
    shifts = torch.randn_like(points[:, :, :1]) * points.new_tensor(_OBJECT_SHIFT)
    aimed_shift = (shifts[:, :, 0] * batch["aimed"][..., None]).sum(1, keepdim=True)
    tool_shift = torch.randn_like(tool) * points.new_tensor(_TOOL_SHIFT) * 2 * torch.rand_like(tool[..., :1])
    behind = (actions - tool)[..., :2].norm(dim=2, keepdim=True)
    ahead = (actions - actions[:, -1:])[..., :2].norm(dim=2, keepdim=True)
    share = behind / (behind + (ahead - _ABOVE).relu() + 1e-4)
    share[:, -1] = 1
    actions = actions + torch.lerp(tool_shift, aimed_shift, share)
    return _with_positions(batch, points=points + shifts, state=(tool + tool_shift)[:, 0], actions=actions)


def _with_some_hidden(batch: Batch) -> Batch:
    labels, state = batch["points"][..., 3:], batch["state"][:, None]
    labels = labels * (torch.rand_like(labels[:, :, :1]) > _HIDDEN)
    is_lost = (labels[:, :, 0, 0] * batch["aimed"]).sum(1)[:, None, None] == 0
    unchanged_and_not_done = F.pad(state[..., -1:], (0, 1))
    return {
        **_with_positions(batch, actions=torch.where(is_lost, state[..., :3], batch["actions"][..., :3])),
        "points": torch.cat([batch["points"][..., :3], labels], dim=3),
        "gripper_and_done": torch.where(is_lost, unchanged_and_not_done, batch["gripper_and_done"]),
    }


def _turned(batch: Batch) -> Batch:
    turn = _turns(len(batch["points"])).to(batch["points"].device)
    return _with_positions(
        batch,
        points=batch["points"][..., :3] @ turn[:, None],
        state=(batch["state"][:, None, :3] @ turn)[:, 0],
        actions=batch["actions"][..., :3] @ turn,
    )


def _with_positions(batch: Batch, **positions: Tensor) -> Batch:
    """With other values for the first three, x, y and z, of each of those named."""
    return {**batch, **{name: torch.cat([xyz, batch[name][..., 3:]], dim=-1) for name, xyz in positions.items()}}


def _turns(count: int) -> Tensor:
    """(count, 3, 3): about the vertical, and half of them mirrored."""
    angle, mirror = 2 * torch.pi * torch.rand(count), torch.randint(2, (count,)) * 2 - 1
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros(count)
    return torch.stack([cos, sin, zero, -sin * mirror, cos * mirror, zero, zero, zero, zero + 1], dim=1).view(-1, 3, 3)
