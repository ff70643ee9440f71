"""The paper's equation 1: an MLP over all the slots, end to end."""

import torch
from torch import Tensor

from ..head import RegressionHead, Sizes


class PolicyHead(RegressionHead):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes.tokens * sizes.token + sizes.context, sizes)

    def pool(self, tokens: Tensor, context: Tensor) -> Tensor:
        return torch.cat([tokens.flatten(1), context], dim=1)
