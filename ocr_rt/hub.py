"""The one way in which pretrained models are fetched."""

from collections.abc import Callable
from typing import Any, TypeVar

from ocr_rt.errors import WeightsError

T = TypeVar("T")


def from_hub(load: Callable[..., T], repository: str, advice: str = "", **options: Any) -> T:
    """Calls a Hugging Face loader. The network is used only for what the cache lacks."""
    try:
        return load(repository, local_files_only=True, **options)
    except OSError:
        pass
    try:
        return load(repository, **options)
    except Exception as error:  # the hub's own errors, and those of its HTTP client
        raise WeightsError(
            f"The weights of {repository} are not cached, and cannot be downloaded from huggingface.co "
            f"({type(error).__name__}). {advice or 'Check the connection, or copy the Hugging Face cache here.'}"
        ) from error
