"""Writing files so that an interruption loses nothing, and where cached results go."""

import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import ArrayLike

from ocr_rt.errors import UsageError

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, NotImplementedError, RuntimeError)


def cache_folder(name: str) -> Path:
    """A folder for results that can be computed again."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ocr-rt"
    folder = Path(os.environ.get("OCR_RT_CACHE") or base) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(folder: str, name: str, make: Callable[[], bytes]) -> bytes:
    """A command that needs what another is making waits for it."""
    if not (path := cache_folder(folder) / name).exists():
        with FileLock(cache_folder("locks") / fingerprint(folder, name)):
            if not path.exists():
                write_bytes(path, make())
    return path.read_bytes()


def cached_arrays(folder: str, name: str, make: Callable[[], Mapping[str, ArrayLike]]) -> dict[str, np.ndarray]:
    def packed() -> bytes:
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **make())
        return buffer.getvalue()

    return dict(np.load(io.BytesIO(cached(folder, name, packed))))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other commands from writing `path`. The lock ends with the process, however that ends."""
    try:
        lock = FileLock(cache_folder("locks") / fingerprint(str(path.resolve())), timeout=0).acquire()
    except Timeout as error:
        raise UsageError(f"Another command is writing {path}. Wait for it to end.") from error
    with lock:
        yield


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(*parts: object) -> str:
    """A short name for values whose `repr` says all about them."""
    return checksum(repr(parts).encode())[:24]


def file_checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
