"""Questions at a terminal. Time runs five times as fast here as for a person."""

import os
import termios
import threading
import time

import pytest
from support import listening

from ocr_rt.terminal import operator as module

SCALE = 0.2


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(module, "QUIET", module.QUIET * SCALE)
    monkeypatch.setattr(module, "READING", module.READING * SCALE)


def answer_to(typing, before=""):
    """`typing` is pauses and keys, from when the question appears. Much later comes a `q`."""

    def type_keys():
        for pause, keys in [*typing, (2.5, "q\n")]:
            time.sleep(pause * SCALE)
            os.write(keyboard, keys.encode())

    with listening() as (operator, keyboard, _):
        os.write(keyboard, before.encode())
        (typist := threading.Thread(target=type_keys)).start()
        answer = operator.ask("Move?", {"g": "go", "q": "quit"})
        typist.join()
    return answer


@pytest.mark.parametrize("typing", [[(1.5, "g")], [(1.5, "G"), (0.15, "\r")], [(1.5, "g"), (0.1, "o"), (0.1, "\n")]])
def test_a_key_or_its_word_answers_with_or_without_enter(typing):
    assert answer_to(typing) == "g"


@pytest.mark.parametrize(
    ("before", "typing"),
    [
        ("g\n", []),  # typed ahead
        ("", [(0, "g\n")]),  # too soon to have read it
        ("g", [(0.3, "g"), *[(0.03, "g")] * 10]),  # still held from before
        ("", [(1.5, "g"), (0.3, "g"), *[(0.03, "g")] * 10]),  # held down
        ("", [(1.5, "\n"), (1.5, "y\n")]),  # the answers to other questions
        ("", [(1.5, "a"), (0.1, "g"), (0.1, "a")]),  # within a word
        ("", [(1.5, "g"), (0.2, " ")]),  # and then a key to stop it
    ],
)
def test_no_habit_repeat_or_key_typed_ahead_answers(before, typing):
    assert answer_to(typing, before) == "q"


def test_a_suspension_counts_as_a_key_and_keys_arrive_at_once_after_it():
    with listening() as (operator, keyboard, terminal):
        operator.alarm = (alarm := threading.Event()).set
        modes = termios.tcgetattr(terminal)
        modes[3] |= termios.ICANON  # as a shell leaves it
        termios.tcsetattr(terminal, termios.TCSANOW, modes)
        assert alarm.wait(5)
        time.sleep(0.1)
        alarm.clear()
        os.write(keyboard, b"x")
        assert alarm.wait(5)
