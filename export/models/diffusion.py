"""Chi et al.'s diffusion transformer, at the size that they use for low-dimensional Push-T."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import WIDTH, attend

LAYERS = 8
TRAINING_LEVELS, SAMPLING_STEPS = 100, 2

Memory = list[tuple[Tensor, Tensor]]  # each layer's keys and values


def mixed(clean: Tensor, noise: Tensor, level: Tensor) -> Tensor:
    """The cosine schedule, from `clean` at level 0 to `noise` at 1."""
    return torch.cos(level * torch.pi / 2) * clean + torch.sin(level * torch.pi / 2) * noise


def ddim(noisy: Tensor, clean: Tensor, level: Tensor, next_level: Tensor) -> Tensor:
    noise = (noisy - torch.cos(level * torch.pi / 2) * clean) / torch.sin(level * torch.pi / 2)
    return mixed(clean, noise, next_level)


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(3))
        self.query, self.key, self.value, self.ask, self.index, self.recall = (
            nn.Linear(WIDTH, WIDTH) for _ in range(6)
        )
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.outs = nn.ModuleList(nn.Linear(inputs, WIDTH) for inputs in (WIDTH, WIDTH, 4 * WIDTH))
        for weights in self.outs.parameters():
            nn.init.zeros_(weights)

    def forward(self, x: Tensor, key: Tensor, value: Tensor) -> Tensor:
        normed = self.norms[0](x)
        x = x + self.outs[0](attend(self.query(normed), self.key(normed), self.value(normed)))
        x = x + self.outs[1](attend(self.ask(self.norms[1](x)), key, value))
        return x + self.outs[2](F.gelu(self.widen(self.norms[2](x))))


class Denoiser(nn.Module):
    """A token for each noisy place attends to the others and to the observation's. The noise's level goes with the
    places, so that the observation is read once for all steps."""

    def __init__(self, slots: int, slot_size: int, context_size: int, places: torch.Size) -> None:
        super().__init__()
        self.width = places[0] * WIDTH
        self.slot, self.context = nn.Linear(slot_size, WIDTH), nn.Linear(context_size, WIDTH)
        self.identity, self.position = (
            nn.Parameter(0.5 * torch.randn(count, WIDTH)) for count in (slots + 1, places[0])
        )
        self.encode = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.noisy, self.level = nn.Linear(places[1], WIDTH), nn.Parameter(torch.randn(WIDTH))
        self.layers, self.norm = nn.ModuleList(_Layer() for _ in range(LAYERS)), nn.LayerNorm(WIDTH)

    def read(self, slots: Tensor, context: Tensor) -> Memory:
        context = self.context(context)[:, None]
        tokens = torch.cat([self.slot(slots) + context, context], dim=1) + self.identity
        tokens = tokens + self.encode(tokens)
        return [(layer.index(tokens), layer.recall(tokens)) for layer in self.layers]  # type: ignore[operator]

    def forward(self, memory: Memory, noisy: Tensor, level: Tensor) -> Tensor:
        """From places (N, W, P) and their level (N, 1, 1): (N, W WIDTH)."""
        x = self.noisy(noisy) + self.position + level * self.level
        for layer, (key, value) in zip(self.layers, memory, strict=True):
            x = layer(x, key, value)
        return self.norm(x).flatten(1)
