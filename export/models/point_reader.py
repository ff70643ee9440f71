"""How a policy reads the labelled point cloud."""

from functools import partial

import torch
from torch import Tensor, nn

from .action_scale import ANCHOR_UNIT, STRAY_UNIT, ActionForm, ActionScale, unanchored
from .anchors import Anchors
from .head import Reading
from .layers import Batch, StandardiseState

_SHAPE_WIDTH = 32
_SHAPE_UNIT = 0.05  # m


class PointReader(nn.Module):
    """Reads points (N, k, P, 4) and state (N, S). Every position is taken from the tool's, so the frame's origin does
    not matter, and nor does the camera's place.

    An object's anchor is the middle of the top of the box around its points, which is much the same from every side.
    """

    def __init__(self, data: Batch, form: ActionForm) -> None:
        super().__init__()
        self.action_scale = ActionScale(data, form, relative=True)
        spread = self.action_scale.spread  # which must favour no direction, since scenes are turned in training
        spread.mean[:, :2] = 0
        spread.scale[:, :3] = spread.scale[:, :3].amax(1, keepdim=True)
        self.state = StandardiseState(data["state"][:, 3:])
        self.shape = nn.Sequential(nn.Linear(3, _SHAPE_WIDTH), nn.ReLU(), nn.Linear(_SHAPE_WIDTH, _SHAPE_WIDTH))
        self.anchors = Anchors(data["points"].shape[1], data["actions"].shape[1]) if form.is_keyframes else None

    def forward(self, given: Batch) -> Reading:
        points, state = given["points"][..., :3], given["state"]
        known = given["points"][:, :, 0, 3:].clamp(0, 1)
        low, high, tool = points.amin(2), points.amax(2), state[:, :3]
        tops = torch.cat([(low + high)[..., :2] / 2, high[..., 2:]], dim=2)
        shapes = self.shape((points - tops[:, :, None]) / _SHAPE_UNIT).amax(2)
        reach = (tops - tool[:, None]) * known / ANCHOR_UNIT
        across = torch.linalg.vector_norm(reach[..., :2], dim=2, keepdim=True)
        tokens = torch.cat([shapes, reach, across, known], dim=2) * known

        def place(features: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
            actions = self.action_scale.undo(free, state)
            if self.anchors is None:
                return unanchored(actions)
            stray = STRAY_UNIT * free[..., :3]
            anchored = tool[:, None] + ANCHOR_UNIT * self.anchors(
                features, reach, known[..., 0], torch.zeros_like(tool)
            )
            return torch.cat([anchored + stray, actions[..., 3:]], dim=2), stray

        standardise = partial(self.action_scale, state=state)
        return Reading(tokens, self.state(state[:, 3:]), standardise, place, self.action_scale.error_unit)
