"""The paper's equation 2: one layer of self-attention over the slots, and then their sum."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..head import RegressionHead, Sizes
from ..layers import HEADS, WIDTH, attention_shares

_KEY = 16  # values, for each head


class PolicyHead(RegressionHead):
    """The state and the instruction make one more token, which also sets how much each slot counts.

    A head's values are its own share of each token's channels. The sum is taken before the output layer, which is
    linear: so only the narrow queries and keys cost anything for each slot.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(WIDTH, sizes)
        self.embed_token = nn.Linear(sizes.token, WIDTH)
        self.embed_context = nn.Linear(sizes.context, WIDTH)
        self.identity = nn.Parameter(0.5 * torch.randn(sizes.tokens + 1, WIDTH))
        self.query_key = nn.Linear(WIDTH, 2 * HEADS * _KEY)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.gate = nn.Linear(sizes.context, sizes.tokens + 1)

    def pool(self, tokens: Tensor, context: Tensor) -> Tensor:
        embedded = torch.cat([self.embed_token(tokens), self.embed_context(context)[:, None]], dim=1)
        gated = F.silu(embedded + self.identity) * torch.sigmoid(self.gate(context))[..., None]
        query, key = self.query_key(gated).unflatten(2, (2, HEADS, _KEY)).unbind(2)
        shares = attention_shares(query, key).sum(1)
        attended = (shares * gated.unflatten(2, (HEADS, -1))).sum(1).flatten(1)
        return gated.sum(1) + self.out(attended)
