"""The training loop that the student and the policies share."""

from collections.abc import Callable

import torch

from ocr_rt.errors import OcrError
from ocr_rt.terminal import progress


def optimise(model: torch.nn.Module, loss: Callable[[], torch.Tensor], steps: int, rate: float, label: str) -> None:
    """AdamW, with a short warm-up and then a linear decay. Leaves the model in evaluation mode."""
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(20 * (step + 1), steps - step) / steps)
    model.train()
    for step in progress(range(steps), label, steps):
        if not torch.isfinite(value := loss()):
            raise OcrError(f"{label} diverged at step {step}, and the plan is unchanged. Try another --seed.")
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
    model.eval()
