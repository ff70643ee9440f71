"""Getting pretrained weights."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from ocr_rt.errors import WeightsError
from ocr_rt.hub import from_hub

StateDict = dict[str, torch.Tensor]


def download(repository: str, filename: str = "model.safetensors", advice: str = "") -> Path:
    return Path(from_hub(hf_hub_download, repository, advice, filename=filename))


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Tensors and plain containers only: a checkpoint never runs code."""
    try:
        content = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # a damaged file can make either library raise nearly anything
        raise WeightsError(
            f"{path} is not a checkpoint of plain tensors ({type(error).__name__}). Download it again."
        ) from error
    if not isinstance(content, dict):
        raise WeightsError(f"{path} holds a {type(content).__name__}, not a dictionary of weights.")
    return content


def load_weights(model: torch.nn.Module, weights: StateDict, expected: str) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        detail = " ".join(str(error).split())[:200]
        raise WeightsError(f"The checkpoint does not hold {expected}: {detail}") from error
