"""What the policies' parts share."""

from collections.abc import Callable, Mapping

from torch import Tensor, nn

WIDTH, HEADS = 256, 4
UNIT, STRAY = 0.1, 0.02  # m: of an anchor, and of a step away from it

Batch = Mapping[str, Tensor]
# From a policy's features (N, WIDTH) and its free outputs (N, W, P): the places (N, W, P), and by how far each strays
# from its anchors (N, W, 3), which has a cost.
Placing = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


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


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Each is (N, tokens, WIDTH). It has no transposes: OpenVINO 2026.5 drops the last when tokens are as many as
    heads."""
    query, key, value = (each.unflatten(2, (HEADS, -1)) for each in (query, key, value))
    scores = (query[:, :, None] * key[:, None]).sum(4, keepdim=True) * (WIDTH // HEADS) ** -0.5
    return (scores.softmax(2) * value[:, None]).sum(2).flatten(2)
