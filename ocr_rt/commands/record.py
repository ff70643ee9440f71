"""`ocr-rt record`: demonstrations by the simulator's scripted expert."""

from contextlib import closing, suppress
from pathlib import Path

from ocr_rt.control.loop import Loop, Tick
from ocr_rt.episodes.recorder import Recorder
from ocr_rt.episodes.recording import Setup
from ocr_rt.errors import OcrError
from ocr_rt.files import locked
from ocr_rt.sim.expert import Expert
from ocr_rt.sim.world import DEMONSTRATION, RATE_HZ, World
from ocr_rt.terminal import progress, say

_TRIES = 10


class _Failed(Exception):
    """Discards an episode."""


def record(folder: Path, task: str, view: str, instruction: str | None, episodes: int, seed: int) -> None:
    """Adds `episodes` successful demonstrations to the recording in `folder`."""
    with locked(folder), closing(World(task, view, with_depth=True)) as world:
        setup = Setup(rig=world.rig, fps=RATE_HZ, instruction=instruction or world.task.instruction)
        recorder = Recorder(folder, setup)
        for _ in progress(range(episodes), "Recording", episodes):
            _record_success(world, recorder, seed)
    say(f"{folder} holds {recorder.recording.episodes} episodes.")


def _record_success(world: World, recorder: Recorder, seed: int) -> None:
    for attempt in range(_TRIES):
        world.reset(DEMONSTRATION, seed, recorder.recording.episodes * _TRIES + attempt)
        with suppress(_Failed):
            return _demonstrate(world, recorder)
    raise OcrError(f"The scripted expert failed on {_TRIES} layouts in a row. Try another --seed.")


def _demonstrate(world: World, recorder: Recorder) -> None:
    with recorder.episode() as add:

        def keep(tick: Tick) -> None:
            if tick.command is not None:
                add(tick.observation, tick.command)

        Loop(world.camera, world.robot, world, RATE_HZ).run(Expert(world), keep, world.task.time_limit)
        if not world.score():
            raise _Failed
