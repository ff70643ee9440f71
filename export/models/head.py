"""The interface of a policy head, and what heads share.

A reader turns an observation into tokens, and says how the network's outputs become actions: a chunk of steps relative
to the robot's state, or keyframes anchored to the objects. A head does the rest: `loss` in training, `sample` at work.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocr_rt.kinds import Kinds

from .layers import WIDTH, Batch, Residual

POLICY_HEADS = Kinds(f"{__package__}.heads", "ocr_rt_policy_head_")  # each module has its own as `PolicyHead`
_BLOCKS, _DROPOUT = 3, 0.25  # of a deep decoder
_STRAYING = 0.3  # the cost of leaving the anchors, beside that of an error as large


@dataclass(frozen=True)
class Sizes:
    tokens: int
    token: int
    context: int
    actions: torch.Size  # (W, P)
    gripper_and_done: torch.Size  # (W or 1, 2)
    is_keyframes: bool


@dataclass(frozen=True)
class Reading:
    """Of a batch of observations."""

    tokens: Tensor  # (N, T, C): one for each slot or object
    context: Tensor  # (N, S): the robot's state, the instruction and the cues
    standardise: Callable[[Tensor], Tensor]  # actions (N, W, P), to about zero mean and unit spread
    # From features (N, WIDTH) and free outputs (N, W, P): the actions, and how far each strays from its anchors.
    place: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
    error_unit: Tensor  # the error in each value of an action that costs 1


@dataclass(frozen=True)
class Decoded:
    actions: Tensor  # (N, W, P)
    gripper_and_done: Tensor  # logits
    stray: Tensor  # (N, W, 3)


class Head(nn.Module, ABC):
    learning_rate = 1e-3
    is_small = False  # so that it can go over every frame of a chunk's demonstrations some hundreds of times
    takes_noise = False  # whether `sample` is given some, as (N, W, P); it is drawn once for an episode
    stores_half_weights = False  # for a network whose time goes to reading them

    @abstractmethod
    def loss(self, reading: Reading, batch: Batch) -> Tensor:
        """`batch` has the demonstrated `actions`, `gripper_and_done`, and each action's `weights`."""

    @abstractmethod
    def sample(self, reading: Reading, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        """The actions, and the logits of the gripper and of being done."""


class ActionDecoder(nn.Module):
    def __init__(self, features: int, sizes: Sizes, deep: bool = False) -> None:
        super().__init__()
        self._sizes = sizes
        if deep:
            blocks = (Residual(_DROPOUT) for _ in range(_BLOCKS))
            self.hidden = nn.Sequential(nn.Linear(features, WIDTH), *blocks, nn.LayerNorm(WIDTH))
        else:
            self.hidden = nn.Sequential(nn.Linear(features, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())
        self.out = nn.Linear(WIDTH, sizes.actions.numel() + sizes.gripper_and_done.numel())

    def forward(self, features: Tensor, reading: Reading) -> Decoded:
        hidden = self.hidden(features)
        output, count = self.out(hidden), self._sizes.actions.numel()
        actions, stray = reading.place(hidden, output[:, :count].unflatten(1, self._sizes.actions))
        return Decoded(actions, output[:, count:].unflatten(1, self._sizes.gripper_and_done), stray)


def imitation_loss(decoded: Decoded, reading: Reading, batch: Batch) -> Tensor:
    errors = F.smooth_l1_loss(decoded.actions, batch["actions"], reduction="none", beta=0.002) / reading.error_unit
    missing = (errors.sum(2) * batch["weights"]).mean()
    straying = (decoded.stray.abs() / reading.error_unit[..., :3]).sum(2).mean()
    switching = F.binary_cross_entropy_with_logits(decoded.gripper_and_done, batch["gripper_and_done"])
    return missing + _STRAYING * straying + switching


class RegressionHead(Head):
    """Predicts the one most likely answer, from what `pool` makes of the tokens and the context.

    Its loss is the absolute error, whose best answer is the median: where demonstrations go two ways, it takes the
    commoner, and not a way between them.
    """

    is_small = True

    def __init__(self, features: int, sizes: Sizes) -> None:
        super().__init__()
        # A keyframe has only to choose its anchor. A chunk is a whole controller.
        self.decoder = ActionDecoder(features, sizes, deep=not sizes.is_keyframes)

    @abstractmethod
    def pool(self, tokens: Tensor, context: Tensor) -> Tensor:
        """(N, features)"""

    def loss(self, reading: Reading, batch: Batch) -> Tensor:
        return imitation_loss(self._decode(reading), reading, batch)

    def sample(self, reading: Reading, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        decoded = self._decode(reading)
        return decoded.actions, decoded.gripper_and_done

    def _decode(self, reading: Reading) -> Decoded:
        return self.decoder(self.pool(reading.tokens, reading.context), reading)
