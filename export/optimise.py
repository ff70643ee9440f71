"""The training loop that the student and the policies share."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from ocr_rt.errors import OcrError
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import progress, say

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
History = dict[str, list[float]]  # "step", "loss", and whatever else was measured

_PRETRAINED_RATE = 0.3  # of the rate
_RECORDS = 20  # times that the history grows, and the checkpoint is written


def in_bf16() -> torch.autocast:
    """For a training step's heavy layers, on a processor that has bf16: they take under two thirds of the time."""
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """A softmax that has made up its mind gives gradients so small that a processor takes three times as long."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flushing_denormals()
def optimise(
    model: torch.nn.Module,
    loss: Callable[[], torch.Tensor],
    steps: int,
    rate: float,
    label: str,
    measure: Callable[[], dict[str, float]] = dict,
    checkpoint: Path | None = None,
    pretrained: torch.nn.Module | None = None,
) -> History:
    """AdamW, with a short warm-up and then a linear decay. Leaves the model in evaluation mode.

    A part of it that is `pretrained` learns more slowly. It resumes from `checkpoint`, which it keeps up to date and
    removes at the end.
    """
    slow = set(pretrained.parameters()) if pretrained else set()
    groups = [
        {"params": [each for each in model.parameters() if (each in slow) == is_slow]} for is_slow in (False, True)
    ]
    optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
    history, done, losses, seed = History(), 0, list[float](), torch.initial_seed()
    if checkpoint and checkpoint.exists():
        weights, moments, history = torch.load(checkpoint, "cpu", weights_only=True)
        model.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        say(f"Resuming from step {(done := int(history['step'][-1]))} of {steps}.")
        _seed_from(seed, done)
    for step in progress(range(done + 1, steps + 1), label, steps - done):
        model.train()
        if not torch.isfinite(value := loss()):
            raise OcrError(f"{label} diverged at step {step}, and the plan is unchanged. Try another --seed.")
        optimiser.zero_grad()
        value.backward()
        for group, share in zip(optimiser.param_groups, (1, _PRETRAINED_RATE), strict=True):
            group["lr"] = share * rate * min(20 * step, steps - step + 1) / steps
        optimiser.step()
        losses.append(value.item())
        if step % -(-steps // _RECORDS) == 0 or step == steps:
            model.eval()
            for name, figure in {"step": step, "loss": sum(losses) / len(losses), **measure()}.items():
                history.setdefault(name, []).append(figure)
            losses.clear()
            _seed_from(seed, step)
            if checkpoint:
                packed = io.BytesIO()  # torch's own writer does not say that a disk is full
                torch.save((model.state_dict(), optimiser.state_dict(), history), packed)
                write_bytes(checkpoint, packed.getvalue())
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    model.eval()
    return history


def _seed_from(seed: int, step: int) -> None:
    """On every device, so that a resumed fit draws what an unbroken one would."""
    torch.manual_seed(int(np.random.SeedSequence([seed, step]).generate_state(1)[0]))
