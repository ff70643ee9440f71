"""From a demonstrator's ticks to a recording."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ocr_rt.control.loop import Tick
from ocr_rt.episodes.recorder import EpisodeWriter, Recorder
from ocr_rt.episodes.recording import Setup
from ocr_rt.errors import OcrError
from ocr_rt.terminal.output import progress

RATE_HZ = 10.0  # of a recording, where neither the user nor the environment sets one
TRIES = 10  # layouts that are set aside for each episode of a scripted expert's


def record_successes(folder: Path, setup: Setup, episodes: int, attempt: Callable[[int], list[Tick]]) -> int:
    """`attempt` has a scripted expert try a layout, and gives no ticks if it fails. Returns how many episodes the
    recording then holds."""
    recorder = Recorder(folder, setup)
    for _ in progress(range(episodes), "Recording", episodes):
        layouts = range(recorder.episodes * TRIES, (recorder.episodes + 1) * TRIES)
        ticks = next(filter(None, map(attempt, layouts)), None)
        if ticks is None:
            raise OcrError(f"The scripted expert failed on {TRIES} layouts in a row. Try another --seed.")
        with recorder.episode(ticks[0].observation.instruction) as episode:
            write_ticks(episode, ticks)
    return recorder.episodes


def write_ticks(episode: EpisodeWriter, ticks: Iterable[Tick]) -> None:
    """A tick stands in for any that were dropped before it, so that the recording's time stays true."""
    for tick in ticks:
        while tick.command is not None and len(episode.rows) <= tick.number:
            episode.add(tick.observation, tick.command)
