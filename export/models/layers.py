"""What the policies' parts share."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional as F

WIDTH, HEADS = 256, 4

Batch = Mapping[str, Tensor]


class Standardise(nn.Module):
    def __init__(self, values: Tensor, least: float, shared: bool = False) -> None:
        """A `shared` scale keeps a vector's shape, and so does not blow up its quiet dimensions."""
        super().__init__()
        spread = values.std(0, correction=0)
        if shared:
            spread = spread.square().mean(-1, keepdim=True).sqrt()
        self.mean = nn.Buffer(values.mean(0))
        self.scale = nn.Buffer(spread.clamp(min=least))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale

    def undo(self, values: Tensor) -> Tensor:
        return values * self.scale + self.mean


class StandardiseState(Standardise):
    """A value that never varied is not read at all. The demonstrations say nothing of what it means, and some store
    a constant for what they did not measure: a person's hand shows no turn, and a converted recording no width."""

    def __init__(self, states: Tensor, least: float = 0.1) -> None:
        super().__init__(states, least)
        self.varied = nn.Buffer((states.std(0, correction=0) > 1e-4).float())

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values) * self.varied


class Residual(nn.Module):
    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.norm, self.first, self.second = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.dropout(F.silu(self.first(self.norm(x)))))


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Each is (N, tokens, WIDTH)."""
    query, key, value = (each.unflatten(2, (HEADS, -1)) for each in (query, key, value))
    return (attention_shares(query, key) * value[:, None]).sum(2).flatten(2)


def attention_shares(query: Tensor, key: Tensor) -> Tensor:
    """(N, queries, keys, HEADS, 1), from (N, tokens, HEADS, C). It has no transposes: OpenVINO 2026.5 drops the last
    when tokens are as many as heads."""
    scores = (query[:, :, None] * key[:, None]).sum(4, keepdim=True) * key.shape[3] ** -0.5
    return scores.softmax(2)
