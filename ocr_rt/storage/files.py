"""Replacing a file in one step, so that an interruption loses nothing."""

import errno
import fcntl
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from ocr_rt.errors import StorageError, UsageError

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, NotImplementedError, RuntimeError)

_PARTIAL_NAME = re.compile(r"\..+\.\d+\.partial")
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_NOT_ALLOWED = errno.EACCES, errno.EPERM, errno.EROFS


def cache_root() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ocr-rt"
    return Path(os.environ.get("OCR_RT_CACHE") or usual)


def cannot_write(path: Path, error: OSError) -> StorageError:
    if path.absolute().is_relative_to(cache_root().absolute()):
        return StorageError(
            f"The cache, {cache_root()}, cannot be written: {error.strerror}. "
            "Set OCR_RT_CACHE to a folder that you can write and that has room."
        )
    remedy = "Make room on that disk" if error.errno in _NO_ROOM else "Check its folder's permissions"
    return StorageError(f"{path} cannot be written: {error.strerror}. {remedy}, or choose another place.")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turns a full or read-only disk into a message that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno not in (*_NO_ROOM, *_NOT_ALLOWED):
            raise
        raise cannot_write(path, error) from error


def require_unprotected(path: Path) -> None:
    """Renaming a new file over it would ignore its permissions, and root ignores them anyway."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise StorageError(f"{path} is write-protected. Allow writing with `chmod u+w`, or choose another name.")


def require_new_folder(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists and is not an empty folder. Choose a new one, so that nothing is replaced.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is whole and on disk."""
    require_unprotected(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
        with partial.open("wb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)  # which tells it from one that a killed command left
                if path.exists():
                    shutil.copymode(path, partial)
                yield partial
                os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


@cache  # once is enough, and a folder can get thousands of files from one command
def _remove_abandoned(folder: Path) -> None:
    """Deletes the partial files there that no running command is writing."""
    for path in folder.glob(".*.partial"):
        if _PARTIAL_NAME.fullmatch(path.name):
            with suppress(OSError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if path.stat().st_size:  # an empty one may be an instant from being locked
                    path.unlink()
