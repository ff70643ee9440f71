"""Finer last corrections than any that were demonstrated.

A demonstrator stops when an object is near enough to its place, and so never shows what to do when it is nearer. A
policy then stalls as far off as they did. But their misses fall on all sides, so the mean of their ends is the place.
"""

import torch
from torch import Tensor

from ocr_rt.perception.slots import SKEW

from ..models.chunk_reader import sightings
from ..models.layers import Batch
from .variations import latest_sightings

_FEWEST = 10  # demonstrations, for their ends' mean and scatter
_ONE_PLACE = 0.15  # the most that the ends may scatter, as a share of how far the object ranges
_LEAST_SCATTER = 0.002  # of any value of a sighting
_REACH = 3.5  # scatters from the place, at which the shrinking has fallen to 1/e
_MOST_SHRUNK = 0.75  # of the way that is left


class Finishing:
    """Shows an object nearer to its place than it was, with the same actions: a smaller miss on the same side calls for
    the same correction. It is only for objects that every demonstration brings to one place in the picture."""

    def __init__(self, data: Batch) -> None:
        episodes, latest = data["episode"], latest_sightings(data)
        is_last = torch.cat([episodes[1:] != episodes[:-1], episodes.new_ones(1, dtype=torch.bool)])
        ends = latest[is_last]
        self._place, scatter = ends.mean(0)[..., :-1], ends.std(0, correction=0)[..., :-1]
        self._scatter = scatter.clamp(min=_LEAST_SCATTER)

        values = torch.where(latest[..., -1:] > 0, latest[..., :-1], self._place)
        has_one_place = _centroid_size(self._scatter) < _ONE_PLACE * _centroid_size(values.std(0, correction=0))
        self._applies = has_one_place & (ends[..., -1:] > 0).all(0) & (len(ends) >= _FEWEST)
        self._is_needed = bool(self._applies.any())

    def __call__(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        if not self._is_needed:
            return batch
        share = _MOST_SHRUNK * torch.rand_like(batch["where"][..., :1]) * self._applies
        now = self._nearer(sightings(batch), share)
        remembered = {name: self._nearer(batch[name], share) for name in ("last_seen", "earlier_seen")}
        return batch | remembered | {"skew": now[..., :SKEW], "where": now[..., SKEW:]}

    def _nearer(self, sighting: Tensor, share: Tensor) -> Tensor:
        values, seen = sighting[..., :-1], sighting[..., -1:]
        miss = values - self._place
        nearness = torch.exp(-(miss / (_REACH * self._scatter)).square().mean(3, keepdim=True))
        return torch.cat([values - share * nearness * seen * miss, seen], dim=3)


def _centroid_size(spreads: Tensor) -> Tensor:
    return spreads[..., SKEW : SKEW + 2].norm(dim=2, keepdim=True)
