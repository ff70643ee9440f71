"""How a policy reads the labelled point cloud."""

import torch
from torch import Tensor, nn

from .anchors import Anchors
from .layers import STRAY, UNIT, Batch, Placing, Standardise

_SHAPE_WIDTH = 32
_SHAPE_UNIT = 0.05  # m


class PointReader(nn.Module):
    """Reads points (N, k, P, 4) and state (N, S). Every position is taken from the tool's, so the frame's origin does
    not matter, and nor does the camera's place.

    An object's anchor is the middle of the top of the box around its points, which is much the same from every side.
    """

    def __init__(self, data: Batch, actions: str) -> None:
        super().__init__()
        places, rest, objects = data["places"], data["state"][:, 3:], data["points"].shape[1]
        self.places = Standardise(
            places - self._origin(data["state"], places), 0.03 if actions == "keyframes" else 0.003
        )
        self.places.mean[:, :2], self.places.scale[:, :3] = 0, self.places.scale[:, :3].amax(1, keepdim=True)
        self.state = Standardise(rest, 0.1)
        self.shown = nn.Buffer((rest.std(0, correction=0) > 1e-4).float())  # a hand shows no turn and no width
        self.shape = nn.Sequential(nn.Linear(3, _SHAPE_WIDTH), nn.ReLU(), nn.Linear(_SHAPE_WIDTH, _SHAPE_WIDTH))
        self.anchors = Anchors(objects, places.shape[1]) if actions == "keyframes" else None
        self.sizes = objects, _SHAPE_WIDTH + 5, rest.shape[1]

    def forward(self, given: Batch) -> tuple[Tensor, Tensor, Placing]:
        """The tokens (N, k, C), the context (N, S), and how to place an answer."""
        points, state, known = given["points"][..., :3], given["state"], given["points"][:, :, 0, 3:].clamp(0, 1)
        low, high, tool = points.amin(2), points.amax(2), state[:, :3]
        tops = torch.cat([(low + high)[..., :2] / 2, high[..., 2:]], dim=2)
        shapes, reach = self.shape((points - tops[:, :, None]) / _SHAPE_UNIT).amax(2), (tops - tool[:, None]) * known
        across = torch.linalg.vector_norm(reach[..., :2], dim=2, keepdim=True)
        tokens = torch.cat([shapes, reach / UNIT, across / UNIT, known], dim=2) * known

        def place(features: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
            places, stray = self.places.undo(free) + self._origin(state, free), STRAY * free[..., :3]
            if self.anchors is None:
                return places, 0 * stray
            anchored = tool[:, None] + UNIT * self.anchors(features, reach / UNIT, known[..., 0], 0 * tool)
            return torch.cat([anchored + stray, places[..., 3:]], dim=2), stray

        return tokens, self.state(state[:, 3:]) * self.shown, place

    def standardised(self, places: Tensor, state: Tensor) -> Tensor:
        return self.places(places - self._origin(state, places))

    @staticmethod
    def _origin(state: Tensor, places: Tensor) -> Tensor:
        return state[:, None, : places.shape[2]]
