"""The policies: self-attention over the slots, an MLP over their concatenation, and diffusion."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..optimise import in_bf16
from . import diffusion
from .layers import WIDTH, Batch, Placing, Standardise, attend
from .point_reader import PointReader
from .slot_reader import SlotReader

INPUTS = "vectors", "where", "points", "state", "instruction", "noise"
_WORDS_WIDTH = 32


class Concatenate(nn.Module):
    """The paper's equation 1."""

    def __init__(self, slots: int, slot_size: int, context_size: int) -> None:
        super().__init__()
        self.width = slots * slot_size + context_size

    def forward(self, slots: Tensor, context: Tensor) -> Tensor:
        return torch.cat([slots.flatten(1), context], dim=1)


class Attend(nn.Module):
    """The paper's equation 2: one layer of self-attention, then a sum over the tokens. The state and the
    instruction make one more token, which also sets how much each slot counts."""

    def __init__(self, slots: int, slot_size: int, context_size: int) -> None:
        super().__init__()
        self.width = WIDTH
        self.slot, self.context = nn.Linear(slot_size, WIDTH), nn.Linear(context_size, WIDTH)
        self.identity = nn.Parameter(0.5 * torch.randn(slots + 1, WIDTH))
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.gate = nn.Linear(context_size, slots + 1)

    def forward(self, slots: Tensor, context: Tensor) -> Tensor:
        tokens = F.silu(torch.cat([self.slot(slots), self.context(context)[:, None]], dim=1) + self.identity)
        tokens = tokens * torch.sigmoid(self.gate(context))[..., None]
        query, key, value = self.qkv(tokens).unflatten(2, (3, -1)).unbind(2)
        return (tokens + self.out(attend(query, key, value))).sum(1)


POLICIES = "attention", "mlp", "diffusion"


class Policy(nn.Module):
    """Takes those of INPUTS that its data has, and gives places (N, W, P) and flags (N, W or 1, 2). An instruction is
    (N, D), and a diffusion policy's noise (N, W, P)."""

    def __init__(self, kind: str, data: Batch, actions: str = "keyframes") -> None:
        super().__init__()
        self.inputs = [name for name in INPUTS if name in data]
        self._shapes = data["places"].shape[1:], data["flags"].shape[1:]
        self.reader = PointReader(data, actions) if "points" in data else SlotReader(data, actions)
        slots, slot_size, context_size = self.reader.sizes
        if "instruction" in data:
            self.words = Standardise(data["instruction"], 1e-6, shared=True)
            self.squeeze_words = nn.Linear(data["instruction"].shape[1], _WORDS_WIDTH, bias=False)
            nn.init.normal_(self.squeeze_words.weight)
            context_size += _WORDS_WIDTH
        self.gather: Attend | Concatenate | diffusion.Denoiser
        if kind == "diffusion":
            self.gather = diffusion.Denoiser(slots, slot_size, context_size, self._shapes[0])
        else:
            self.gather = (Attend if kind == "attention" else Concatenate)(slots, slot_size, context_size)
        self.head = nn.Sequential(nn.Linear(self.gather.width, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())
        self.out = nn.Linear(WIDTH, sum(shape.numel() for shape in self._shapes))

    def forward(self, *values: Tensor) -> tuple[Tensor, Tensor]:
        return self.predict(dict(zip(self.inputs, values, strict=True)))[:2]

    def predict(self, given: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The places, the flags, and by how far the places stray from their anchors.

        A diffusion policy predicts the places themselves and not their noise, which is why two steps are enough. In
        training it makes one step, from the demonstrated places with noise of any level.
        """
        slots, context, place = self.reader(given)
        if "instruction" in given:
            words = self.squeeze_words(self.words(given["instruction"])) * given["instruction"].shape[1] ** -0.5
            context = torch.cat([context, words], dim=1)
        if not isinstance(self.gather, diffusion.Denoiser):
            return self._answer(self.gather(slots, context), place)
        noisy, state = given["noise"], given["state"]
        if self.training:
            level = (1 + torch.randint_like(noisy[:, :1, :1], diffusion.TRAINING_LEVELS)) / diffusion.TRAINING_LEVELS
            noisy = diffusion.mixed(self.reader.standardised(given["places"], state), torch.randn_like(noisy), level)
            with in_bf16():
                gathered = self.gather(self.gather.read(slots, context), noisy, level)
            return self._answer(gathered.float(), place)
        memory = self.gather.read(slots, context)
        levels = [noisy.new_tensor(1 - step / diffusion.SAMPLING_STEPS) for step in range(diffusion.SAMPLING_STEPS + 1)]
        for level, next_level in pairwise(levels):
            answer = self._answer(self.gather(memory, noisy, level), place)
            noisy = diffusion.ddim(noisy, self.reader.standardised(answer[0], state), level, next_level)
        return answer

    def _answer(self, gathered: Tensor, place: Placing) -> tuple[Tensor, Tensor, Tensor]:
        output, count = self.out(features := self.head(gathered)), self._shapes[0].numel()
        places, stray = place(features, output[:, :count].unflatten(1, self._shapes[0]))
        return places, output[:, count:].unflatten(1, self._shapes[1]), stray
