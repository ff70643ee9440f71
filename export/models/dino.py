"""DINOv2 as one static graph."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from transformers import Dinov2Model
from transformers.utils import logging

from .weights import download

PATCH = 14
_REPOSITORY = "facebook/dinov2-small"


def find_dino() -> Path:
    download(_REPOSITORY, "config.json")
    return download(_REPOSITORY)


def load_dino(checkpoint: Path) -> Dinov2Model:
    logging.disable_progress_bar()
    return Dinov2Model.from_pretrained(checkpoint.parent).eval()


class DinoPatches(nn.Module):
    """image (1, 3, 14 * rows, 14 * columns) -> unit features and last-layer keys, each (rows, columns, C), and the
    class token's attention (rows, columns), averaged over heads and scaled to a mean of 1."""

    def __init__(self, dino: Dinov2Model, rows: int, columns: int) -> None:
        super().__init__()
        self.grid, self.heads = (rows, columns), dino.config.num_attention_heads
        self.project = dino.embeddings.patch_embeddings
        self.layers = dino.encoder.layer
        self.norm = dino.layernorm
        with torch.no_grad():  # resized once here, not at every frame
            tokens = torch.empty(1, 1 + rows * columns, dino.config.hidden_size)
            positions = dino.embeddings.interpolate_pos_encoding(tokens, rows * PATCH, columns * PATCH)
            self.first = nn.Buffer(dino.embeddings.cls_token + positions[:, :1])
            self.positions = nn.Buffer(positions[:, 1:].clone())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = torch.cat([self.first, self.project(image) + self.positions], dim=1)
        *early, last = self.layers
        for layer in early:
            tokens = layer(tokens)
        normed = last.norm1(tokens)[0]
        keys, query = last.attention.k_proj(normed), last.attention.q_proj(normed[:1])
        scores = (keys * query).unflatten(1, (self.heads, -1)).sum(2) * last.attention.scaling
        attention = scores[1:].softmax(0).mean(1) * (len(scores) - 1)
        features = self.norm(last(tokens))[0, 1:]
        return (
            normalize(features, dim=1).unflatten(0, self.grid),
            normalize(keys[1:], dim=1).unflatten(0, self.grid),
            attention.reshape(self.grid),
        )
