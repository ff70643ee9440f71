"""Running a command so that errors are messages, and so that a signal unwinds it, which stops the arm."""

import atexit
import logging
import signal
import sys
from collections.abc import Callable
from typing import Any

import typer

from ocr_rt.errors import OcrError

PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}


def run_program(program: typer.Typer) -> None:
    for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, _unwind)
    log = logging.getLogger("ocr_rt")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    try:
        program()
    except (OcrError, OSError) as error:
        sys.exit(f"Error: {error}")


def main_of(command: Callable[..., None]) -> None:
    """Runs one function as a program of its own."""
    program = typer.Typer(**PLAIN)
    program.command()(command)
    run_program(program)


def _unwind(number: int, _: object) -> None:
    atexit.register(print, f"Stopped by {signal.Signals(number).name}.", file=sys.stderr)
    sys.exit(128 + number)
