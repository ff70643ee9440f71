"""Behaviour cloning."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ocr_rt.rig.kinematics import base_from_flange
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.terminal.output import working

from ..models.policies import Policy
from ..onnx_export import to_onnx
from ..optimise import DEVICE, History, optimise
from .rearrange import rearranged
from .targets import Arrays

STEPS = 4000
_BATCH = 64
_STRAYING = 0.3  # the cost of leaving the anchors, beside that of an error as large


@dataclass(frozen=True)
class Fitted:
    policy: Policy
    history: History


def fit(
    kind: str, actions: str, arrays: Arrays, held_back: Arrays | None, steps: int, seed: int, by_hand: bool = False
) -> Fitted:
    """An interrupted fit of the same data resumes. What was shown `by_hand` has no direction of its own."""
    torch.manual_seed(seed)
    data = {name: torch.from_numpy(array).to(DEVICE) for name, array in arrays.items()}
    policy = Policy(kind, data, actions).to(DEVICE)
    if actions == "keyframes":
        unit = torch.tensor([0.1] * 3 + [1.0] * 6, device=DEVICE)  # a centimetre counts as 0.1 rad
    else:
        unit = policy.reader.places.scale * data["places"].shape[2]

    def loss() -> Tensor:
        rows = torch.randint(len(data["places"]), (_BATCH,)).to(DEVICE)
        batch = {name: values[rows] for name, values in data.items()}
        if "points" in batch:
            batch = rearranged(batch, actions == "keyframes", by_hand)
        else:
            batch["vectors"][::2] = batch["cropped"][::2]
        places, flags, stray = policy.predict(batch)
        error = (F.smooth_l1_loss(places, batch["places"], reduction="none", beta=0.002) / unit).sum(2)
        placed = (error * batch["weights"]).mean() + _STRAYING * (stray.abs() / unit[..., :3]).sum(2).mean()
        return placed + F.binary_cross_entropy_with_logits(flags, batch["flags"])

    def measure() -> dict[str, float]:
        sets = {"training": {name: array[:: 1 + len(array) // 500] for name, array in arrays.items()}}
        sets |= {"held back": held_back} if held_back else {}
        return {name: error(predict(policy, some), some, actions) for name, some in sets.items()}

    key = fingerprint(
        kind, actions, steps, seed, by_hand, str(policy), [checksum(each.tobytes()) for each in arrays.values()]
    )
    history = optimise(
        policy,
        loss,
        steps,
        5e-4 if kind == "diffusion" else 1e-3,
        "Training the policy",
        measure,
        cache_folder("checkpoints") / key,
    )
    return Fitted(policy.cpu(), history)


def predict(policy: Policy, arrays: Arrays) -> np.ndarray:
    device = policy.out.weight.device
    with torch.no_grad():
        return policy(*(torch.from_numpy(arrays[name]).to(device) for name in policy.inputs))[0].cpu().numpy()


def error(places: np.ndarray, arrays: Arrays, actions: str) -> float:
    """The mean over the places still ahead: in millimetres, or for raw actions in the data's own units."""
    both = np.stack([np.broadcast_to(places, arrays["places"].shape), arrays["places"]])[:, arrays["weights"] == 1]
    if actions == "raw":
        return float(np.abs(both[0] - both[1]).mean())
    if actions == "joints":
        both = np.array([[base_from_flange(row).position for row in rows[:: 1 + len(rows) // 200]] for rows in both])
    return float(1000 * np.linalg.norm((both[0] - both[1])[:, :3], axis=1).mean())


def export_policy(policy: Policy, arrays: Arrays) -> bytes:
    """The transformer's weights are stored in 16 bits: with so few tokens, reading them is what takes the time."""
    inputs = {name: torch.from_numpy(arrays[name][:1]) for name in policy.inputs}
    with working("Exporting the policy."):
        return to_onnx(policy, inputs, ["places", "flags"], half_weights="noise" in inputs)
