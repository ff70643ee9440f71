"""Chi et al.'s diffusion transformer, at the size that they use for low-dimensional Push-T."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...optimise import in_bf16
from ..head import ActionDecoder, Head, Reading, Sizes, imitation_loss
from ..layers import WIDTH, Batch, attend

LAYERS = 8
TRAINING_LEVELS, SAMPLING_STEPS = 100, 2

Memory = list[tuple[Tensor, Tensor]]  # each layer's keys and values of the observation


class PolicyHead(Head):
    """It predicts the actions themselves and not their noise, which is why two steps are enough."""

    learning_rate = 5e-4
    takes_noise = True
    stores_half_weights = True

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.denoiser = _Denoiser(sizes)
        self.decoder = ActionDecoder(sizes.actions[0] * WIDTH, sizes)

    def loss(self, reading: Reading, batch: Batch) -> Tensor:
        """One step, from the demonstrated actions with noise of any level."""
        clean = reading.standardise(batch["actions"])
        level = (1 + torch.randint_like(clean[:, :1, :1], TRAINING_LEVELS)) / TRAINING_LEVELS
        noisy = _mixed(clean, torch.randn_like(clean), level)
        with in_bf16():
            features = self.denoiser(self.denoiser.read(reading.tokens, reading.context), noisy, level)
        return imitation_loss(self.decoder(features.float(), reading), reading, batch)

    def sample(self, reading: Reading, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        assert noise is not None
        memory, noisy = self.denoiser.read(reading.tokens, reading.context), noise
        levels = [noise.new_tensor(1 - step / SAMPLING_STEPS) for step in range(SAMPLING_STEPS + 1)]
        for level, next_level in pairwise(levels):
            decoded = self.decoder(self.denoiser(memory, noisy, level), reading)
            noisy = _ddim_step(noisy, reading.standardise(decoded.actions), level, next_level)
        return decoded.actions, decoded.gripper_and_done


def _mixed(clean: Tensor, noise: Tensor, level: Tensor) -> Tensor:
    """The cosine schedule, from `clean` at level 0 to `noise` at 1."""
    return torch.cos(level * torch.pi / 2) * clean + torch.sin(level * torch.pi / 2) * noise


def _ddim_step(noisy: Tensor, clean: Tensor, level: Tensor, next_level: Tensor) -> Tensor:
    noise = (noisy - torch.cos(level * torch.pi / 2) * clean) / torch.sin(level * torch.pi / 2)
    return _mixed(clean, noise, next_level)


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.out = _zeroed(nn.Linear(WIDTH, WIDTH))

    def forward(self, x: Tensor, memory: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """To the keys and values of `memory`; with none, to itself."""
        normed = self.norm(x)
        key, value = memory or self.remember(normed)
        return self.out(attend(self.query(normed), key, value))

    def remember(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.key(tokens), self.value(tokens)


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attention, self.cross_attention = _Attention(), _Attention()
        self.norm = nn.LayerNorm(WIDTH)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.narrow = _zeroed(nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: Tensor, memory: tuple[Tensor, Tensor]) -> Tensor:
        x = x + self.self_attention(x)
        x = x + self.cross_attention(x, memory)
        return x + self.narrow(F.gelu(self.widen(self.norm(x))))


def _zeroed(layer: nn.Linear) -> nn.Linear:
    """So that each residual branch begins by adding nothing."""
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer


class _Denoiser(nn.Module):
    """A token for each noisy action attends to the others and to the observation's. The noise's level goes with the
    actions, so that the observation is read once for all steps."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        horizon, action_size = sizes.actions
        self.embed_token = nn.Linear(sizes.token, WIDTH)
        self.embed_context = nn.Linear(sizes.context, WIDTH)
        self.identity = nn.Parameter(0.5 * torch.randn(sizes.tokens + 1, WIDTH))
        self.encode = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.embed_action = nn.Linear(action_size, WIDTH)
        self.position = nn.Parameter(0.5 * torch.randn(horizon, WIDTH))
        self.level = nn.Parameter(torch.randn(WIDTH))
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)

    def read(self, tokens: Tensor, context: Tensor) -> Memory:
        context = self.embed_context(context)[:, None]
        tokens = torch.cat([self.embed_token(tokens) + context, context], dim=1) + self.identity
        tokens = tokens + self.encode(tokens)
        return [layer.cross_attention.remember(tokens) for layer in self.layers]  # type: ignore[operator,union-attr]

    def forward(self, memory: Memory, noisy: Tensor, level: Tensor) -> Tensor:
        """From actions (N, W, P) and their level (N, 1, 1): (N, W WIDTH)."""
        x = self.embed_action(noisy) + self.position + level * self.level
        for layer, remembered in zip(self.layers, memory, strict=True):
            x = layer(x, remembered)
        return self.norm(x).flatten(1)
