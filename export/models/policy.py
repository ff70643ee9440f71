"""A policy's network: a reader of slots or points, the instruction and any cues, and a head."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from ocr_rt.policy.memory import REMEMBERED

from .action_scale import ActionForm
from .chunk_reader import ChunkReader
from .head import POLICY_HEADS, Head, Reading, Sizes
from .keyframe_reader import KeyframeReader
from .layers import Batch, Standardise
from .point_reader import PointReader

_OBSERVED = "vectors", "where", "skew", "points", "state", "instruction", "cues", *REMEMBERED
_INSTRUCTION_WIDTH = 32
_CUE_NOISE = 0.3  # of its spread: a cue is read less well in a new episode than in those that it was found in


class PolicyNetwork(nn.Module):
    """Its `inputs` are whatever its data has of an observation, and the noise that its head may take."""

    def __init__(self, head: str, data: Batch, form: ActionForm) -> None:
        super().__init__()
        slot_reader = KeyframeReader if form.is_keyframes else ChunkReader
        self.reader = PointReader(data, form) if "points" in data else slot_reader(data, form)
        if "instruction" in data:
            self.instruction = Standardise(data["instruction"], 1e-6, shared=True)
            self.squeeze_instruction = nn.Linear(data["instruction"].shape[1], _INSTRUCTION_WIDTH, bias=False)
            nn.init.normal_(self.squeeze_instruction.weight)

        self.to(data["state"].device)
        example = self._read({name: values[:1] for name, values in data.items()})
        _, tokens, token_size = example.tokens.shape
        outputs = data["actions"].shape[1:], data["gripper_and_done"].shape[1:]
        sizes = Sizes(tokens, token_size, example.context.shape[1], *outputs, form.is_keyframes)
        self.head: Head = POLICY_HEADS.load(head, "--policy").PolicyHead(sizes)
        self.inputs = [name for name in _OBSERVED if name in data]
        if self.head.takes_noise:
            self.inputs.append("noise")

    def forward(self, *values: Tensor) -> tuple[Tensor, Tensor]:
        """The actions (N, W, P), and the logits of the gripper and of being done (N, W or 1, 2)."""
        given = dict(zip(self.inputs, values, strict=True))
        return self.head.sample(self._read(given), given.get("noise"))

    def loss(self, batch: Batch) -> Tensor:
        return self.head.loss(self._read(batch), batch)

    def _read(self, given: Batch) -> Reading:
        reading: Reading = self.reader(given)
        context = [reading.context]
        if "instruction" in given:
            words = self.instruction(given["instruction"])
            context.append(self.squeeze_instruction(words) * words.shape[1] ** -0.5)
        if "cues" in given:
            cues = given["cues"]
            context.append(cues + _CUE_NOISE * torch.randn_like(cues) if self.training else cues)
        return replace(reading, context=torch.cat(context, dim=1))
