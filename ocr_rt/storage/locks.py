"""Keeping two commands from writing the same thing.

A lock lies with what it guards, so that other accounts and containers see it too. It ends with its process, however
that ends.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ocr_rt.errors import UsageError
from ocr_rt.storage.files import require_unprotected, writing_to

FOLDER_LOCK = ".ocr-rt.lock"


@contextmanager
def locked_file(path: Path, wait: bool = False) -> Iterator[None]:
    path = path.resolve()
    require_unprotected(path)
    with _holding(path.with_name(f".{path.name}.lock"), path, wait):
        yield


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Makes the folder if it is not there, and removes it again if nothing was put in it."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder.")
    require_unprotected(folder)
    is_new = not folder.exists()
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with _holding(folder / FOLDER_LOCK, folder, wait=False):
            yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def _holding(lock: Path, guarded: Path, wait: bool) -> Iterator[None]:
    try:
        with writing_to(guarded):
            descriptor = _acquire(lock, wait)
    except BlockingIOError as error:
        raise UsageError(f"Another command is writing {guarded}. Wait for it to end.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        os.close(descriptor)


def _acquire(lock: Path, wait: bool) -> int:
    while True:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)
        try:
            with suppress(PermissionError):  # it is another account's, which has done the same
                os.fchmod(descriptor, 0o666)
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BaseException:
            os.close(descriptor)
            raise
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), lock.stat()):
                return descriptor
        os.close(descriptor)  # its last holder has just removed it
