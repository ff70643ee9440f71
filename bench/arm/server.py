"""The served scene on a thread of this process, with the faults that a real controller can have."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ocr_rt.sim.protocol import Protocol
from ocr_rt.sim.server import SceneServer


class Faulty(Protocol):
    """Set `mode` for a reflex, a user stop or locked brakes, and `unplugged` to lose the connection."""

    def __init__(self, *arguments: Any) -> None:
        self.unplugged = False
        self.starts, self.stops = list[float](), list[float]()
        super().__init__(*arguments)

    def start_motion(self, *arguments: Any) -> None:
        self.starts.append(time.monotonic())
        super().start_motion(*arguments)

    def stop_motion(self, send_preemption_signal: bool = True) -> None:
        self.stops.append(time.monotonic())
        super().stop_motion(send_preemption_signal)

    def process_commands(self) -> None:
        if self.unplugged and self.tcp_connected:
            self.stop_motion(False)
            self.reset_state()
        super().process_commands()


@contextmanager
def serving(host: str, task: str = "rubbish-in-bin") -> Iterator[SceneServer]:
    with closing(SceneServer(task, host, Faulty)) as server:
        thread = threading.Thread(target=server.run, args=[over := threading.Event()])
        thread.start()
        try:
            yield server
        finally:
            over.set()
            thread.join()


def until(condition: Any, seconds: float = 60) -> None:
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            raise TimeoutError(f"nothing happened in {seconds} s")
        time.sleep(0.005)
