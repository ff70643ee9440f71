"""How a policy reads the describer's vectors."""

import torch
from torch import Tensor, nn

from .layers import Standardise

_WIDTH = 32
_DROPOUT, _NOISE = 0.5, 0.5


class WhatReader(nn.Module):
    """Reads vectors (N, V, k + 1, D), the scene's first."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.standardise = Standardise(vectors, 1e-6, shared=True)
        self.squeeze = nn.Linear(vectors.shape[3], _WIDTH, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.squeeze(self.standardise(vectors)) * vectors.shape[3] ** -0.5

    def beside(self, vectors: Tensor, where: Tensor, visible: Tensor) -> Tensor:
        """Tokens (N, V, k + 1, C), from each object's features of `where`. The scene is one more slot, which has none.

        A hundred demonstrations are few, and thousands of values can name each one. So in training whole vectors are
        dropped.
        """
        what = self(vectors)
        if self.training:
            what = (what + _NOISE * torch.randn_like(what)) * (torch.rand_like(what[..., :1]) > _DROPOUT)
        scene = torch.cat([what[:, :, :1], torch.zeros_like(where[:, :, :1])], dim=3)
        return torch.cat([scene, torch.cat([what[:, :, 1:] * visible, where], dim=3)], dim=2)
