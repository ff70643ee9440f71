"""Getting pretrained weights."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import constants, hf_hub_download
from safetensors.torch import load_file

from ocr_rt.errors import WeightsError
from ocr_rt.storage.cache import cache_folder

T = TypeVar("T")
StateDict = dict[str, torch.Tensor]

_LONGEST_WAIT = 86_400  # s. People set years to mean no limit, and the hub's HTTP client overflows past 24 days.


def from_hub(load: Callable[..., T], repository: str, advice: str = "") -> T:
    """The network is used only for what the cache lacks."""
    with suppress(OSError):
        return load(local_files_only=True)
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_WAIT)
    try:
        return load()
    except Exception as error:  # the hub's own errors, and those of its HTTP client
        raise WeightsError(
            f"The weights of {repository} are not cached, and cannot be downloaded from huggingface.co "
            f"({type(error).__name__}). {advice or 'Check the connection, or copy the Hugging Face cache here.'}"
        ) from error


def download(repository: str, filename: str = "model.safetensors", advice: str = "") -> Path:
    """A file from Hugging Face."""
    return Path(from_hub(partial(hf_hub_download, repository, filename), repository, advice))


def download_url(url: str, filename: str, advice: str) -> Path:
    """Likewise, for a file that is not on Hugging Face."""
    if not (path := cache_folder("weights") / filename).exists():
        try:
            torch.hub.download_url_to_file(url, str(path))
        except OSError as error:
            raise WeightsError(f"{url} is not cached, and cannot be downloaded ({error}). {advice}") from error
    return path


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
