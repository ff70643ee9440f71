"""The paper's equation 2: one layer of self-attention over the slots, and then their sum."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..head import RegressionHead, Sizes
from ..layers import WIDTH, attend


class PolicyHead(RegressionHead):
    """The state and the instruction make one more token, which also sets how much each slot counts."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(WIDTH, sizes)
        self.embed_token = nn.Linear(sizes.token, WIDTH)
        self.embed_context = nn.Linear(sizes.context, WIDTH)
        self.identity = nn.Parameter(0.5 * torch.randn(sizes.tokens + 1, WIDTH))
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.gate = nn.Linear(sizes.context, sizes.tokens + 1)

    def pool(self, tokens: Tensor, context: Tensor) -> Tensor:
        embedded = torch.cat([self.embed_token(tokens), self.embed_context(context)[:, None]], dim=1)
        gated = F.silu(embedded + self.identity) * torch.sigmoid(self.gate(context))[..., None]
        query, key, value = self.query_key_value(gated).unflatten(2, (3, -1)).unbind(2)
        return (gated + self.out(attend(query, key, value))).sum(1)
