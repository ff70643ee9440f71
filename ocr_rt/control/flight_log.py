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
from ocr_rt.terminal.output import say

SEGMENT_SECONDS = 10  # the most that a crash can lose


class FlightLog:
    def __init__(self, folder: Path, setup: Setup, max_bytes: int, alarm: Callable[[], None]) -> None:
        self._recorder, self._max_bytes = Recorder(folder, setup), max_bytes
        self._background = Background[Tick | str](self._write, f"The flight log {folder}", alarm)
        self._dropped = 0

    def add(self, tick: Tick) -> None:
        if tick.command is not None and not self._background.put(tick):
            self._dropped += 1

    def stopped(self, cause: str) -> None:
        self._background.put(cause, always=True)

    def close(self) -> None:
        self._background.close()
        if self._dropped:
            say(f"The flight log lacks {self._dropped} frames: the disk or the processor did not keep up.")

    def _write(self, items: Iterator[Tick | str]) -> None:
        """An item is a tick, or the cause of a stop."""
        recorder = self._recorder
        kept = deque((index, size) for index in range(recorder.episodes) if (size := self._size(index)))
        for item in items:
            cause = item if isinstance(item, str) else self._write_episode(item, items)
            if isinstance(item, Tick):
                kept.append((recorder.episodes - 1, self._size(recorder.episodes - 1)))
                self._make_room(kept)
            if cause:
                stop = {"after_episode": recorder.episodes - 1, "time": datetime.now().astimezone().isoformat()}
                with (recorder.folder / STOPS).open("a") as file:
                    print(json.dumps(stop | {"cause": cause}), file=file)

    def _write_episode(self, first: Tick, items: Iterator[Tick | str]) -> str:
        """Returns the cause of the stop that ended it, if one did."""
        length = max(1, round(SEGMENT_SECONDS * self._recorder.setup.fps))
        with self._recorder.episode(first.observation.instruction) as episode:
            for item in islice(chain([first], items), length):
                if isinstance(item, str):
                    return item
                episode.add(item.observation, item.command, item.target, (item.latency, item.age))
        return ""

    def _make_room(self, kept: deque[tuple[int, int]]) -> None:
        while len(kept) > 1 and sum(size for _, size in kept) > self._max_bytes:
            oldest, _ = kept.popleft()
            for path in self._recorder.files(oldest):
                path.unlink(missing_ok=True)

    def _size(self, episode: int) -> int:
        return sum(path.stat().st_size for path in self._recorder.files(episode) if path.exists())
