"""The flight log: a recording of a run, in short episodes, whose oldest make room for its newest."""

import json
from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import Path

from ocr_rt.control.loop import Tick
from ocr_rt.episodes.background import Background
from ocr_rt.episodes.recorder import Recorder
from ocr_rt.episodes.recording import STOPS, Setup
from ocr_rt.rig import Rig
from ocr_rt.terminal.output import say

SEGMENT_SECONDS = 10  # the most that a crash can lose


class FlightLog:
    def __init__(self, folder: Path, rig: Rig, rate_hz: float, max_bytes: int, alarm: Callable[[], None]) -> None:
        self._recorder, self._max_bytes = Recorder(folder, Setup(rig=rig, fps=rate_hz, flight_log=True)), max_bytes
        self._background = Background[Tick | str](self._write, f"The flight log {folder}", alarm)
        self._dropped = 0

    def add(self, tick: Tick) -> None:
        if tick.command:
            self._dropped += not self._background.put(tick)

    def stopped(self, cause: str) -> None:
        self._background.put(cause, always=True)

    def close(self) -> None:
        self._background.close()
        if self._dropped:
            say(f"The flight log lacks {self._dropped} frames: the disk or the processor did not keep up.")

    def _write(self, items: Iterator[Tick | str]) -> None:
        recorder = self._recorder
        kept = deque((index, size) for index in range(recorder.episodes) if (size := self._size(index)))
        for item in items:
            if isinstance(item, Tick):
                with recorder.episode(item.observation.instruction) as episode:
                    segment = islice(chain([item], items), max(1, round(SEGMENT_SECONDS * recorder.setup.fps)))
                    while isinstance(item := next(segment, ""), Tick) and item.command:
                        episode.add(item.observation, item.command, item.target, (item.latency, item.age))
                kept.append((recorder.episodes - 1, self._size(recorder.episodes - 1)))
                while len(kept) > 1 and sum(size for _, size in kept) > self._max_bytes:
                    for path in recorder.files(kept.popleft()[0]):
                        path.unlink(missing_ok=True)
            if item and isinstance(item, str):
                stop = {"after_episode": recorder.episodes - 1, "time": datetime.now().astimezone().isoformat()}
                with (recorder.folder / STOPS).open("a") as file:
                    print(json.dumps(stop | {"cause": item}), file=file)

    def _size(self, episode: int) -> int:
        return sum(path.stat().st_size for path in self._recorder.files(episode) if path.exists())
