"""Reading an arm that a person guides.

An FR3 is guided in Desk's Programming mode, which pauses every connection to it. So there is none while it is guided,
and one is made for each reading.
"""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from ocr_rt.errors import RobotError
from ocr_rt.robots.franka.client import Franka
from ocr_rt.terminal.output import say

T = TypeVar("T")


def read_once(host: str, read: Callable[[Franka], T]) -> T | None:
    """None, with a message, if the robot does not answer: the readings so far are not lost."""
    try:
        with closing(Franka(host, None)) as franka:
            return read(franka)
    except RobotError as error:
        say(f"{error} After guiding an FR3, switch Desk back to Execution and activate FCI. Then try again.")
        return None
