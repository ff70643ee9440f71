"""The person at the terminal."""

import os
import queue
import select
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from ocr_rt.errors import UsageError
from ocr_rt.terminal.output import say

ENTER = "\n"
GO = "g"  # starts every motion, and answers no other question; so no habit from another question can move the arm

QUIET = 0.75  # s with no key, before and after an answer: longer than a held key takes to begin repeating
READING = 0.3  # s after a question appears, in which a key cannot be meant for it
_POLL = 0.02  # s
_SUSPENDED = "\x1a"  # Ctrl-Z
_INPUT_FLAGS, _LOCAL_FLAGS, _SPECIAL_KEYS = 0, 3, 6  # in the list that termios gives


class Operator:
    """A thread reads the keys as they are pressed, so that one can stop the arm whatever the loop is doing."""

    def __init__(self, terminal: int | None) -> None:
        self.alarm: Callable[[], None] | None = None  # is called for every key, from that thread
        self._terminal = terminal
        self._keys = queue.SimpleQueue[tuple[float, str]]()
        self._last_key_time = -QUIET
        self._has_closed = False

    @property
    def present(self) -> bool:
        return self._terminal is not None

    def require(self, purpose: str) -> None:
        if not self.present:
            raise UsageError(f"There is no terminal, and one is needed {purpose}. Run it in one; with ssh, add -t.")

    def pressed(self) -> str:
        """The keys since the last call."""
        keys = ""
        while more := self._next_keys(wait=0):
            keys += more
        return keys

    def ask(self, question: str, answers: Mapping[str, str]) -> str:
        """One of the keys of `answers`, whose values say what each means.

        An answer stands alone. It is the key, or the beginning of its words, with or without Enter, and the keyboard
        is quiet before and after it. So a key that is held, typed ahead or left over from an earlier answer is none.
        """
        self.require("to answer a question")
        choices = ", ".join(f"[{key.strip() or 'Enter'}] {words}" for key, words in answers.items())
        say(f"{question} {choices}")
        readable_at = time.monotonic() + READING
        while True:
            earliest = max(readable_at, self._last_key_time + QUIET)
            typed = self._next_keys(wait=None)
            if self._last_key_time < earliest:
                if self._last_key_time > readable_at and typed in answers:
                    self._wait_for_quiet()
                    say(f"That came too soon after another key. Again: {choices}")
                continue
            while ENTER not in typed and (more := self._next_keys(wait=QUIET)):
                typed += more
            for key, words in answers.items():
                if _is_answer(typed, key, words):
                    return key
            say(f"Press one of: {choices}")

    def listen(self, modes: list, over: threading.Event) -> None:
        """Until it is `over`. A shell puts its own modes back when it suspends a job, which counts as a key too."""
        assert self._terminal is not None
        with suppress(OSError, termios.error):
            while not over.is_set():
                if termios.tcgetattr(self._terminal) != modes:
                    self._add(_SUSPENDED)
                    termios.tcsetattr(self._terminal, termios.TCSANOW, modes)
                if select.select([self._terminal], [], [], _POLL)[0]:
                    if not (data := os.read(self._terminal, 1024)):
                        break
                    self._add(data.decode(errors="replace").lower())
        if not over.is_set():
            self._add("")

    def _add(self, keys: str) -> None:
        """The alarm comes first: whoever then starts the arm again finds the keys."""
        if alarm := self.alarm:
            alarm()
        self._keys.put((time.monotonic(), keys))

    def _next_keys(self, wait: float | None) -> str:
        if not self._has_closed:
            try:
                self._last_key_time, keys = self._keys.get(timeout=wait)
            except queue.Empty:
                return ""
            if keys:
                return keys
        self._has_closed = True
        raise UsageError("The terminal has closed.")

    def _wait_for_quiet(self) -> None:
        while self._next_keys(wait=QUIET):
            pass


def _is_answer(typed: str, key: str, words: str) -> bool:
    if key == ENTER:
        return typed == ENTER
    word = typed.removesuffix(ENTER)
    return word.startswith(key) and (word == key or words.lower().startswith(word))


@contextmanager
def at_terminal() -> Iterator[Operator]:
    """Ctrl-C still interrupts. Ctrl-Z and Ctrl-S are keys like any other, and do not freeze a loop with an arm."""
    if not (sys.stdin and sys.stdin.isatty()):
        yield Operator(None)
        return
    terminal = sys.stdin.fileno()
    original, modes = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    modes[_INPUT_FLAGS] = (modes[_INPUT_FLAGS] | termios.ICRNL) & ~termios.IXON
    modes[_LOCAL_FLAGS] &= ~(termios.ICANON | termios.ECHO)
    modes[_SPECIAL_KEYS][termios.VMIN] = 1
    modes[_SPECIAL_KEYS][termios.VTIME] = 0
    modes[_SPECIAL_KEYS][termios.VSUSP] = 0  # none
    termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)
    operator, over = Operator(terminal), threading.Event()
    listener = threading.Thread(target=operator.listen, args=(termios.tcgetattr(terminal), over), daemon=True)
    listener.start()
    try:
        yield operator
    finally:
        over.set()
        listener.join()
        with suppress(termios.error):  # it may have closed
            termios.tcsetattr(terminal, termios.TCSAFLUSH, original)
