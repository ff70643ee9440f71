"""The person at the terminal."""

import os
import select
import sys
import termios
import tty
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ocr_rt.errors import UsageError
from ocr_rt.terminal import say

ENTER = "\n"


class Operator:
    def __init__(self, terminal: int | None) -> None:
        self._terminal = terminal

    @property
    def present(self) -> bool:
        return self._terminal is not None

    def require(self, purpose: str) -> None:
        if not self.present:
            raise UsageError(f"There is no terminal, and one is needed {purpose}. Run it in one; with ssh, add -t.")

    def pressed(self, wait: float | None = 0) -> str:
        """The keys since the last call."""
        if self._terminal is None or not select.select([self._terminal], [], [], wait)[0]:
            return ""
        if not (keys := os.read(self._terminal, 1024)):
            raise UsageError("The terminal has closed.")
        return keys.decode(errors="ignore").lower()

    def ask(self, question: str, answers: Mapping[str, str]) -> str:
        """One of the keys of `answers`. A key that was pressed before the question does not answer it."""
        self.require("to answer a question")
        while self.pressed():
            pass
        say(f"{question} " + ", ".join(f"[{key.strip() or 'Enter'}] {words}" for key, words in answers.items()))
        while (key := self.pressed(None)[:1]) not in answers:
            pass
        return key


@contextmanager
def at_terminal() -> Iterator[Operator]:
    """Keys arrive as they are pressed. Ctrl-C still interrupts."""
    if not (sys.stdin and sys.stdin.isatty()):
        yield Operator(None)
        return
    modes = termios.tcgetattr(terminal := sys.stdin.fileno())
    try:
        tty.setcbreak(terminal)
        yield Operator(terminal)
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)
