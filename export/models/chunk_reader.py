"""How a policy of chunks reads slots, and what it remembers of them."""

from functools import partial

import torch
from torch import Tensor, nn

from ocr_rt.perception.slots import SKEW

from .action_scale import ActionForm, ActionScale, unanchored
from .head import Reading
from .layers import Batch, StandardiseState
from .what_reader import WhatReader

_PLACE = slice(SKEW, SKEW + 6)  # of a sighting: the centroid and the box
_LOW, _HIGH = slice(SKEW + 2, SKEW + 4), slice(SKEW + 4, SKEW + 6)  # the box's corners
_STAYED = 0.015  # of the frame's size
# For the skew, the place, the size and the direction: the least spread that each is scaled by, and its noise.
_COUNTS = SKEW, 6, 1, 2
_LEAST_SPREAD, _NOISE = (0.35, 0.01, 0.02, 0.35), (0.03, 0.002, 0.002, 0.03)
_SHIFT = 0.004  # of the frame's size: noise that moves a whole object
_LEAST_CHANGE = 0.15  # of a value's spread
_QUIET = 0.02  # of the state's widest spread
_STATE_SHIFT, _STATE_NOISE = 0.02, 0.005  # of its spread: the same at both looks, and different at each
_HIDDEN, _FORGOTTEN = 0.03, 0.1  # the shares of slots that are hidden in training, and of samples with no earlier look
_FEW, _NOISE_WHEN_FEW = 1000, 0.5  # samples; and standard deviations on every input, as their number falls to none
_FADING = 1.3  # the first step of a chunk counts this power of e more than the last


class ChunkReader(nn.Module):
    """Reads state (N, S), where (N, V, k, 10), skew (N, V, k, 4), what a `Memory` recalls, and any vectors.

    Each slot's token has where the object is, or was last seen; how that is changing; and, until it moves, how it
    was first seen, before the arm came in front of it. After that, a first sighting would only name the episode.
    """

    def __init__(self, data: Batch, form: ActionForm) -> None:
        super().__init__()
        self.action_scale = ActionScale(data, form, relative=True)
        horizon = data["actions"].shape[1]
        importance = torch.exp(-_FADING * torch.arange(horizon) / horizon)
        self.importance = nn.Buffer((importance / importance.mean())[:, None])
        self.what = WhatReader(data["vectors"]) if "vectors" in data else None
        self._input_noise = _NOISE_WHEN_FEW * max(0.0, 1 - len(data["state"]) / _FEW)

        states = data["state"]
        self.state = StandardiseState(states, least=_QUIET * float(states.std(0, correction=0).max()) + 1e-6)
        state_change = (states - data["earlier_state"]) * data["pace"]
        self.state_change = nn.Buffer(_spread(state_change).maximum(_QUIET * self.state.scale))

        now = sightings(data)
        seen = now[..., -1:]
        mean = (now[..., :-1] * seen).sum(0) / seen.sum(0).clamp(min=1)
        spread = ((((now[..., :-1] - mean) * seen) ** 2).sum(0) / seen.sum(0).clamp(min=1)).sqrt()
        spread[..., _PLACE] = _spread(spread[..., _PLACE].movedim(-1, 0))[..., None]  # one scale, so as not to skew it
        self.mean, self.scale = nn.Buffer(mean), nn.Buffer(spread.maximum(_by_part(_LEAST_SPREAD, now)))
        change = (now - data["earlier_seen"])[..., :-1] * seen * data["earlier_seen"][..., -1:]
        self.change = nn.Buffer(_spread(change * data["pace"][:, None, None]).maximum(_LEAST_CHANGE * self.scale))
        self.noise = nn.Buffer(_by_part(_NOISE, now))
        self.remembers = nn.Buffer((data["pace"] > 0).any().float())  # at a very low rate there is no earlier look

    def forward(self, given: Batch) -> Reading:
        state, pace = given["state"], given["pace"] * self.remembers
        if self.training:
            pace = pace * (torch.rand_like(pace) > _FORGOTTEN)
        tokens, context = self._slots(given, pace[:, None, None]).flatten(1, 2), self._context(given, pace)
        if self.training and self._input_noise:
            tokens = tokens + self._input_noise * torch.randn_like(tokens)
            context = context + self._input_noise * torch.randn_like(context)

        def place(features: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
            return unanchored(self.action_scale.undo(free, state))

        standardise = partial(self.action_scale, state=state)
        return Reading(tokens, context, standardise, place, self.action_scale.error_unit / self.importance)

    def _context(self, given: Batch, pace: Tensor) -> Tensor:
        state, change = given["state"], (given["state"] - given["earlier_state"]) * pace
        if self.training:
            state = state + _STATE_SHIFT * self.state.scale * torch.randn_like(state)
            change = change + _STATE_NOISE * self.state.scale * pace * torch.randn_like(change)
        has_earlier = (pace > 0).to(pace.dtype)
        return torch.cat([self.state(state), change / self.state_change * self.state.varied, has_earlier], dim=1)

    def _slots(self, given: Batch, pace: Tensor) -> Tensor:
        """(N, V, slots, C)"""
        sighting = sightings(given)
        last, first, earlier = given["last_seen"], given["first_seen"], given["earlier_seen"]
        visible = sighting[..., -1:]
        if self.training:
            is_hidden = torch.rand_like(visible) < _HIDDEN
            visible, last = visible * ~is_hidden, torch.where(is_hidden, earlier, last)
        now = torch.where(visible > 0, sighting, last)
        first = torch.where(_has_stayed(now, first), first, now)
        known, has_changed = now[..., -1:], now[..., -1:] * earlier[..., -1:] * pace
        now, first, change = now[..., :-1], first[..., :-1], (now - earlier)[..., :-1]
        if self.training:
            now, first = self._jittered(now), self._jittered(first)
            change = change + 2**0.5 * self.noise * torch.randn_like(change)

        places = [(now - self.mean) / self.scale * known, (first - self.mean) / self.scale * known]
        where = torch.cat([*places, change / self.change * has_changed, visible - 1], dim=3)
        return self.what.beside(given["vectors"], where, visible) if self.what else where

    def _jittered(self, values: Tensor) -> Tensor:
        values = values + self.noise * torch.randn_like(values)
        values[..., _PLACE] += _SHIFT * torch.randn_like(values[..., :2]).repeat(1, 1, 1, 3)
        return values


def sightings(given: Batch) -> Tensor:
    return torch.cat([given["skew"], given["where"]], dim=3)


def _has_stayed(now: Tensor, first: Tensor) -> Tensor:
    """Whether what is seen of it still lies in its first box."""
    outside = torch.cat([first[..., _LOW] - now[..., _LOW], now[..., _HIGH] - first[..., _HIGH]], dim=3)
    return first[..., -1:] * _STAYED > outside.amax(3, keepdim=True).relu()


def _spread(values: Tensor) -> Tensor:
    """Their root mean square, over the first dimension."""
    return values.square().mean(0).sqrt()


def _by_part(figures: tuple[float, ...], like: Tensor) -> Tensor:
    return like.new_tensor([figure for figure, count in zip(figures, _COUNTS, strict=True) for _ in range(count)])
