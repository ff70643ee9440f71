"""Results that can be computed again."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ocr_rt.storage.files import cache_root, cannot_write, write_bytes
from ocr_rt.storage.locks import locked_file


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    return folder


def cached(folder: str, name: str, make: Callable[[], bytes]) -> bytes:
    """A command that needs what another is making waits for it."""
    path = cache_folder(folder) / name
    if not path.exists():
        with locked_file(path, wait=True):
            if not path.exists():
                write_bytes(path, make())
    return path.read_bytes()


def cached_arrays(folder: str, name: str, make: Callable[[], Mapping[str, ArrayLike]]) -> dict[str, np.ndarray]:
    def packed() -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **make())
        return buffer.getvalue()

    return dict(np.load(io.BytesIO(cached(folder, name, packed))))
