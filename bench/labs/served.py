"""`ocr-rt serve` in a process of its own. As a program, it measures that one's memory over many requests."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from openpi_client.websocket_client_policy import WebsocketClientPolicy

from ocr_rt.episodes.source import open_source
from ocr_rt.policy.columns import IMAGES, STATE
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

_WARM = 1000  # requests


@contextmanager
def served(plan: Path) -> Iterator[tuple[psutil.Process, int]]:
    """With its port."""
    command = sys.executable, "-m", "ocr_rt", "serve", "--engine", str(plan), "--port", "0"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(found[1] for line in server.stderr or () if (found := re.search(r"port (\d+)", line)))
            yield psutil.Process(server.pid), int(port)
        finally:
            server.terminate()


def own_memory(process: psutil.Process) -> int:
    """Resident bytes that no file backs. The system may drop the others, which would hide a leak."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def memory_growth(plan: Path, demonstrations: Path, requests: int = 100_000) -> None:
    """Print the MB that the server gains, while one client sends it a demonstration over and over."""
    source = open_source(demonstrations)
    episode = source.episodes[0]
    assert episode.columns
    states = episode.columns()[STATE]
    rgbs = np.array(list(episode.first.read(range(len(states)))))
    with served(plan) as (server, port):
        client = WebsocketClientPolicy("127.0.0.1", port)
        for number in progress(range(_WARM + requests), "Asking", _WARM + requests):
            if number == _WARM:
                memory = own_memory(server)
            frame = number % len(states)
            client.infer({IMAGES + source.cameras[0]: rgbs[frame], STATE: states[frame]})
        print((own_memory(server) - memory) / 1e6)


if __name__ == "__main__":
    main_of(memory_growth)
