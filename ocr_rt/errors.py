"""The errors that users meet. Each message says what is wrong, what would be valid and what to do next."""

import platform
from collections.abc import Collection, Iterator
from contextlib import contextmanager


class OcrError(Exception):
    """Anything that the command line reports as a message, with no traceback."""


class UsageError(OcrError, ValueError):
    """An argument is not valid."""


class PlanError(OcrError):
    """A plan cannot be read, written or used for what was asked."""


class SourceError(OcrError):
    """A video or recording cannot be read, or does not fit."""


class StorageError(OcrError, OSError):
    """A file cannot be written: it is protected, or its disk is full or read-only."""


class WeightsError(OcrError):
    """A pretrained model cannot be had."""


class SetupError(OcrError):
    """This machine lacks a package, a library or a device."""


class NoGpu(SetupError):
    """This machine has no NVIDIA GPU, or no driver for it."""


class CameraError(OcrError):
    """A camera is missing, has failed or has been moved."""


class RobotError(OcrError):
    """A robot cannot be reached, or must not be moved."""


class SafetyStop(OcrError):
    """A command failed a safety check, and the arm was stopped."""


class FarFromDemonstrations(SafetyStop, UsageError):
    """A robot's state is unlike any that the policy was shown, so it gets no action."""


class Hold(SafetyStop):
    """The arm was stopped, and only the operator may resume."""


class Doubt(Hold):
    """The robot is sound, but the run has stopped looking like its demonstrations."""


def choose(option: str, given: str, valid: Collection[str]) -> str:
    if given not in valid:
        raise UsageError(f"{option} {given!r} is not known. Choose one of: {', '.join(valid)}.")
    return given


_NOT_ON_PYPI_FOR_ARM = {
    "tensorrt": "On a Jetson it comes with JetPack: make the venv with --system-site-packages (docs/deployment.md).",
    "franky": "PyPI has no build of it for this processor. Install its makers' own (docs/real-rig.md).",
}


def install_command(extra: str, missing: str | None = None) -> str:
    """`missing` is the module or the distribution that was looked for."""
    if platform.machine() != "x86_64" and (advice := _NOT_ON_PYPI_FOR_ARM.get(str(missing).removesuffix("-control"))):
        return advice
    return f'In the checkout of ocr-rt, run: pip install ".[{extra}]"'


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"This needs the package {error.name!r}, of the {extra!r} extra. {install_command(extra, error.name)}"
        ) from error
