"""How a policy reads cues: the few numbers in objects' looks that decide what the demonstrations do."""

import torch
from torch import Tensor, nn

from .policy import PolicyNetwork


class CueReader(nn.Module):
    """A cue is a weighted sum of one object's what, as it was first seen. It is 0 until then."""

    def __init__(self, slots: Tensor, weights: Tensor, offsets: Tensor) -> None:
        """`slots` (C, V k) has a 1 for each cue's camera and object. `weights` are (C, D), and `offsets` (C)."""
        super().__init__()
        self.slots, self.weights, self.offsets = nn.Buffer(slots), nn.Buffer(weights), nn.Buffer(offsets)

    def forward(self, looks: Tensor, where: Tensor, first_looks: Tensor) -> Tensor:
        """From the present looks (N, V, k, D), and those that a `FirstLooks` has kept: (N, C)."""
        first = torch.where(_is_seen(first_looks), first_looks, looks * where[..., -1:])
        own = self.slots @ first.flatten(1, 2)
        return ((own * self.weights).sum(2) + self.offsets) * _is_seen(own)[..., 0].float()


def _is_seen(looks: Tensor) -> Tensor:
    return looks.abs().amax(-1, keepdim=True) > 0


class CuedPolicy(nn.Module):
    """A policy that was trained on cues, as it runs: on the looks that they are read from."""

    def __init__(self, network: PolicyNetwork, reader: CueReader) -> None:
        super().__init__()
        self.network, self.reader = network, reader
        self._is_described = "vectors" in network.inputs
        kept = [name for name in network.inputs if name != "cues"]
        self.inputs = [*kept, *([] if self._is_described else ["looks"]), "first_looks"]

    def forward(self, *values: Tensor) -> tuple[Tensor, Tensor]:
        given = dict(zip(self.inputs, values, strict=True))
        looks = given["vectors"][:, :, 1:] if self._is_described else given["looks"]
        given["cues"] = self.reader(looks, given["where"], given["first_looks"])
        return self.network(*(given[name] for name in self.network.inputs))
