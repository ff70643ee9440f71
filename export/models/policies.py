"""The paper's two policies: self-attention over the slots, and an MLP over their concatenation."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH, HEADS = 256, 4
_WHAT_WIDTH = 32
_WHAT_DROPOUT = 0.5
_HIDDEN = 0.05  # of slots in training; the arm hides objects too seldom for demonstrations to teach it
_POSITION_NOISE = 0.02  # m


class Standardise(nn.Module):
    def __init__(self, values: Tensor, least: float, shared: bool = False) -> None:
        """A `shared` scale keeps a vector's shape, and so does not blow up its quiet dimensions."""
        super().__init__()
        spread = values.std(0, correction=0)
        if shared:
            spread = spread.square().mean(-1, keepdim=True).sqrt()
        self.mean, self.scale = nn.Buffer(values.mean(0)), nn.Buffer(spread.clamp(min=least))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale

    def undo(self, values: Tensor) -> Tensor:
        return values * self.scale + self.mean


class Concatenate(nn.Module):
    """The paper's equation 1."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.width = sum(sizes)

    def forward(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts, dim=1)


class Attend(nn.Module):
    """The paper's equation 2: one layer of self-attention, then a sum over the tokens."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.width = WIDTH
        scene, slot, *_, state = sizes
        self.scene, self.slot, self.state = (nn.Linear(size, WIDTH) for size in (scene, slot, state))
        self.identity = nn.Parameter(0.5 * torch.randn(len(sizes), WIDTH))
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, parts: list[Tensor]) -> Tensor:
        scene, *slots, state = parts
        tokens = torch.stack([self.scene(scene), *map(self.slot, slots), self.state(state)], dim=1)
        tokens = F.silu(tokens + self.identity)
        # Written with no transposes: OpenVINO 2026.5 drops the last one when tokens are as many as heads.
        query, key, value = self.qkv(tokens).unflatten(2, (3, HEADS, -1)).unbind(2)
        scores = (query[:, :, None] * key[:, None]).sum(4, keepdim=True) * (WIDTH // HEADS) ** -0.5
        attended = (scores.softmax(2) * value[:, None]).sum(2).flatten(2)
        return (tokens + self.out(attended)).sum(1)


POLICIES: dict[str, type[Attend | Concatenate]] = {"attention": Attend, "mlp": Concatenate}


class Policy(nn.Module):
    """scene (N, D), what (N, k, D), where (N, k, 8), state (N, 11) -> poses (N, W, 9), flags (N, 2).

    A hundred demonstrations are few, and thousands of vector values can name each one. So in training whole
    vectors are dropped, and the tool's position is jittered: it points at the target, but only until that moves.
    """

    def __init__(self, kind: str, data: Mapping[str, Tensor]) -> None:
        super().__init__()
        objects, size = data["what"].shape[1:]
        self.vectors = Standardise(torch.cat([data["scene"][:, None], data["what"]], dim=1), 1e-6, shared=True)
        self.where, self.state = Standardise(data["where"], 0.1), Standardise(data["state"], 0.1)
        self.poses = Standardise(data["poses"], 0.03)
        self.squeeze = nn.Linear(size, _WHAT_WIDTH, bias=False)
        slot_size = _WHAT_WIDTH + data["where"].shape[2]
        self.gather = POLICIES[kind]([_WHAT_WIDTH, *[slot_size] * objects, data["state"].shape[1]])
        outputs = data["poses"][0].numel() + 2
        self.head = nn.Sequential(
            nn.Linear(self.gather.width, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, outputs),
        )

    def forward(self, scene: Tensor, what: Tensor, where: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        vectors = self.vectors(torch.cat([scene[:, None], what], dim=1))
        vectors = self.squeeze(vectors) * vectors.shape[2] ** -0.5
        visible = where[..., -1:]
        if self.training:
            visible = visible * (torch.rand_like(visible) > _HIDDEN)
            vectors = (vectors + 0.5 * torch.randn_like(vectors)) * (torch.rand_like(vectors[..., :1]) > _WHAT_DROPOUT)
            noise = torch.zeros_like(state)
            noise[:, :3].normal_(0, _POSITION_NOISE)
            state = state + noise
        # A hidden object reads as an average one, flagged: its zeros would be far outside anything demonstrated.
        slots = (torch.cat([vectors[:, 1:], self.where(where)[..., :-1], visible], dim=2) * visible).unbind(1)
        output = self.head(self.gather([vectors[:, 0], *slots, self.state(state)]))
        return self.poses.undo(output[:, :-2].unflatten(1, (-1, 9))), output[:, -2:]
