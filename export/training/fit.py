"""Behaviour cloning."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ocr_rt.policy.inputs import INPUTS

from ..models.policies import Policy
from ..onnx_export import to_onnx
from ..optimise import optimise
from .dataset import Arrays

STEPS = 6000
_BATCH = 64
_PASSED = 0.05  # the weight of a waypoint that is behind: enough to keep its prediction in the workspace


def fit(kind: str, arrays: Arrays, steps: int, seed: int) -> Policy:
    torch.manual_seed(seed)
    data = {name: torch.from_numpy(array) for name, array in arrays.items()}
    policy = Policy(kind, data)

    def loss() -> Tensor:
        rows = torch.randint(len(data["poses"]), (_BATCH,))
        poses, flags = policy(*(data[name][rows] for name in INPUTS))
        error = F.smooth_l1_loss(poses, data["poses"][rows], reduction="none", beta=0.002)
        per_waypoint = 10 * error[..., :3].sum(2) + error[..., 3:].sum(2)  # a centimetre counts as 0.1 rad
        placed = (per_waypoint * data["ahead"][rows].clamp(min=_PASSED)).mean()
        return placed + F.binary_cross_entropy_with_logits(flags, data["flags"][rows])

    optimise(policy, loss, steps, 1e-3, "Training the policy")
    return policy


def errors_mm(policy: Policy, arrays: Arrays) -> np.ndarray:
    """How far each waypoint that is still ahead is predicted from where it was demonstrated."""
    with torch.no_grad():
        poses = policy(*(torch.from_numpy(arrays[name]) for name in INPUTS))[0].numpy()
    return 1000 * np.linalg.norm((poses - arrays["poses"])[..., :3], axis=2)[arrays["ahead"] > 0]


def export_policy(policy: Policy, arrays: Arrays) -> bytes:
    inputs = {name: torch.from_numpy(arrays[name][:1]) for name in INPUTS}
    return to_onnx(policy, inputs, ["poses", "flags"])
