"""More samples from few demonstrations: layouts between theirs, and a robot that has strayed from its path.

A few dozen demonstrations are thin lines through everything that a policy may see, and a network is free to do anything
between them. Both variations fade out as the demonstrations grow in number.
"""

import torch
from torch import Tensor

from ocr_rt.perception.slots import SKEW

from ..models.action_scale import ActionForm, ActionScale
from ..models.chunk_reader import sightings
from ..models.layers import Batch

_FEW, _MANY = 25, 100  # demonstrations
_MOST_NEIGHBOURS = 12  # and at most half of the demonstrations, in case the others go another way
_CUE_WEIGHT = 2.0  # so that a neighbour is bound for the same goal
_BLEND = -0.6, 1.0  # shares of the way to a neighbour: below 0 leads out past the demonstrated layouts
_STRAYING = 0.24  # of a state's spread, at most, as a standard deviation
_SHAPE_NOISE = 0.3  # a shape changes with the place, and so can be learned in its stead
_SHAPE = [*range(SKEW), SKEW + 7, SKEW + 8]  # of a sighting: the skew and the direction
_LEAST_CORRELATION = 0.9  # between an action and the speed of a value that it drives
_SIGHTINGS = "first_seen", "last_seen", "earlier_seen"
_BLENDED = "state", "earlier_state", "actions", "gripper_and_done", "vectors", "cues"


class Variations:
    """Draws batches of chunks of slots."""

    def __init__(self, data: Batch, form: ActionForm) -> None:
        self._data = {**data, "last_seen": latest_sightings(data)}
        episodes = len(data["episode"].unique())
        self._strength = min(1.0, (_MANY - episodes) / (_MANY - _FEW)) if episodes >= 2 else 0.0
        if self._strength > 0:
            self._neighbours = _neighbours(self._data, form, min(_MOST_NEIGHBOURS, episodes // 2))
            self._way_back = _way_back(data, form)
            can_return = self._way_back.abs().sum((1, 2)) > 0
            self._straying = self._strength * _STRAYING * data["state"].std(0) * can_return

    def __call__(self, batch: dict[str, Tensor], rows: Tensor) -> dict[str, Tensor]:
        """`batch` is those `rows` of the data."""
        if self._strength <= 0:
            return batch
        return self._strayed(self._blended(batch, rows))

    def _blended(self, batch: dict[str, Tensor], rows: Tensor) -> dict[str, Tensor]:
        others = self._neighbours[rows, torch.randint_like(rows, self._neighbours.shape[1])]
        share = self._strength * torch.empty_like(batch["state"][:, 0]).uniform_(*_BLEND)

        def blend(name: str, own: Tensor) -> Tensor:
            return own.lerp(self._data[name][others], share.view(-1, *[1] * (own.ndim - 1)))

        varied = batch | {name: blend(name, batch[name]) for name in _BLENDED if name in batch}
        varied["gripper_and_done"].clamp_(0, 1)
        shape_noise = self._strength * _SHAPE_NOISE * torch.randn_like(batch["last_seen"][..., _SHAPE])
        for name in _SIGHTINGS:
            own = self._data[name][rows]
            both_saw = own[..., -1:] * self._data[name][others][..., -1:] > 0
            varied[name] = torch.where(both_saw, blend(name, own), own)
            varied[name][..., _SHAPE] += shape_noise
        visible = batch["where"][..., -1:]
        varied["skew"], varied["where"] = (varied["last_seen"] * visible).tensor_split([SKEW], dim=3)
        return varied

    def _strayed(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        state = batch["state"]
        offset = self._straying * torch.randn_like(state) * torch.rand_like(state[:, :1])
        return batch | {
            "state": state + offset,
            "earlier_state": batch["earlier_state"] + offset,
            "actions": batch["actions"] + torch.einsum("ns,swp->nwp", offset, self._way_back),
        }


def latest_sightings(data: Batch) -> Tensor:
    return torch.where(data["where"][..., -1:] > 0, sightings(data), data["last_seen"])


def _neighbours(data: Batch, form: ActionForm, count: int) -> Tensor:
    """(N, count): for each sample, the row most like it in each of the nearest other demonstrations."""
    places = data["last_seen"][..., SKEW : SKEW + 2].flatten(1)
    seen = torch.cat([data["state"], places], dim=1)
    seen = (seen - seen.mean(0)) / seen.std(0).clamp(min=0.01)
    done = ActionScale(data, form, relative=True)(data["actions"], data["state"]).flatten(1)
    cues = [_CUE_WEIGHT * data["cues"]] if "cues" in data else []
    features = torch.cat([seen / seen.shape[1] ** 0.5, done / done.shape[1] ** 0.5, *cues], dim=1)

    distances, rows = [], []
    for episode in data["episode"].unique():
        own = (data["episode"] == episode).nonzero()[:, 0]
        distance, nearest = torch.cdist(features, features[own]).min(1)
        distance[own] = torch.inf
        if "instruction" in data:
            distance[(data["instruction"] != data["instruction"][own[0]]).any(1)] = torch.inf
        distances.append(distance)
        rows.append(own[nearest])
    distance, nearest = torch.stack(distances, dim=1).topk(count, largest=False)
    itself = torch.arange(len(features), device=features.device)[:, None]
    return torch.where(distance.isfinite(), torch.stack(rows, dim=1).gather(1, nearest), itself)


def _way_back(data: Batch, form: ActionForm) -> Tensor:
    """(S, W, P): the change to a chunk that takes away an offset of each value of the state, in its first half."""
    horizon = data["actions"].shape[1]
    half, origin = horizon // 2, torch.as_tensor(form.origin).to(data["state"])
    steps = torch.arange(horizon).to(origin)
    left = (1 - (steps + 1) / half).clamp(min=0)
    by_position = origin[:, None] * left[:, None]
    by_speed = -_actions_per_unit(data, half)[:, None] * (steps < half)[:, None] / half
    return torch.where(origin.any(0), by_position, by_speed * ~origin.any(1)[:, None, None])


def _actions_per_unit(data: Batch, steps: int) -> Tensor:
    """(S, P): the sum of an action that moves a value of the state by 1. It is 0 unless that action is its speed."""
    known = data["moved"].isfinite().all(1)
    moved, commanded = data["moved"][known], data["actions"][known, :steps].sum(1)
    if len(moved) < 2:
        return moved.new_zeros(moved.shape[1], commanded.shape[1])
    correlation = torch.cat([moved, commanded], dim=1).T.corrcoef()[: moved.shape[1], moved.shape[1] :].nan_to_num()
    strength = correlation.abs()
    drives = (strength > _LEAST_CORRELATION) & (strength == strength.amax(0)) & (strength == strength.amax(1, True))
    return torch.where(drives, correlation.sign() * commanded.std(0) / moved.std(0)[:, None], 0)
