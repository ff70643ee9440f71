"""`ocr-rt record`: demonstrations by a person on a Franka, or by the simulator's scripted expert."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import cast

from ocr_rt.cameras.devices import kind_of
from ocr_rt.commands.run import require_rate
from ocr_rt.control import teleoperation
from ocr_rt.control.loop import Loop, Pilot, Tick
from ocr_rt.control.supervisor import AIR
from ocr_rt.episodes.background import Background
from ocr_rt.episodes.recorder import EpisodeWriter, Recorder
from ocr_rt.episodes.recording import Setup
from ocr_rt.errors import Hold, OcrError, UsageError, choose, needs_extra
from ocr_rt.stations.assemble import Request, host_of, open_station
from ocr_rt.stations.station import Brief
from ocr_rt.storage.locks import locked_folder
from ocr_rt.terminal.output import progress, say

RATE_HZ = 10.0
_SLOWEST_BY_PERSON_HZ = 5


class _Discarded(Exception):
    """Leaves an episode out."""


def record(
    folder: Path,
    cameras: Sequence[str] = (),
    robot: str = "sim",
    *,
    rig: Path | None = None,
    task: str = "rubbish-in-bin",
    instruction: str = "",
    episodes: int = 100,
    seed: int = 0,
    rate: float = RATE_HZ,
    control: str = "keyboard",
    clumsy: bool = False,
    yes: bool = False,
) -> None:
    """Adds `episodes` demonstrations to the recording in `folder`."""
    require_rate(rate)
    brief = Brief(instruction=instruction, episodes=episodes, seed=seed, guided=control == "guide")
    with locked_folder(folder):
        if robot == "sim" and task.startswith("human-"):
            return _by_simulated_hand(folder, task, episodes, seed)
        if host_of(robot):
            choose("--control", control, teleoperation.HELP)
            if rate < _SLOWEST_BY_PERSON_HZ:
                raise UsageError(
                    f"--rate {rate:g} is too slow to drive an arm by. Give {_SLOWEST_BY_PERSON_HZ} or more."
                )
            request = Request((), cameras, robot, rig, yes=yes, with_depth=True, needs_keys=True)
            recorder = _by_person(folder, request, brief, rate, control)
        elif robot == "sim" and all(kind_of(each) == "sim" for each in cameras):
            views = [each.partition(":")[2] or "front" for each in cameras or ["sim"]]
            recorder = _by_expert(folder, task, views, brief, rate, clumsy)
        else:
            raise UsageError("Give --robot franka:HOST; or --robot sim, with --camera sim.")
    say(f"{folder} holds {recorder.episodes} episodes.")


def _by_simulated_hand(folder: Path, task: str, episodes: int, seed: int) -> None:
    with needs_extra("sim"):
        from ocr_rt.sim.human.film import film
        from ocr_rt.sim.tasks import TASKS

    choose("--task", task, TASKS)
    say(f"{folder} holds {film(folder, episodes, seed)} episodes.")


def _by_expert(folder: Path, task: str, views: Sequence[str], brief: Brief, rate: float, clumsy: bool) -> Recorder:
    """Only its successes are kept."""
    with needs_extra("sim"):
        from ocr_rt.sim.expert import TRIES, demonstrate
        from ocr_rt.sim.world import World

    with closing(World(task, views, with_depth=True)) as world:
        recorder = Recorder(folder, Setup(rig=world.rig, fps=rate))
        for _ in progress(range(brief.episodes), "Recording", brief.episodes):
            layouts = range(recorder.episodes * TRIES, (recorder.episodes + 1) * TRIES)
            tries = (demonstrate(world, brief.seed, layout, brief.instruction, rate, clumsy) for layout in layouts)
            if not (ticks := next(filter(None, tries), None)):
                raise OcrError(f"The scripted expert failed on {TRIES} layouts in a row. Try another --seed.")
            with recorder.episode(world.task.instruction) as episode:
                _write(episode, iter(ticks))
    return recorder


def _by_person(folder: Path, request: Request, brief: Brief, rate: float, control: str) -> Recorder:
    from ocr_rt.stations.arm import ArmStation

    with ExitStack() as stack:
        device = {"keyboard": teleoperation.keyboard(rate), "guide": None}.get(control)
        if control == "spacemouse":
            device = stack.enter_context(teleoperation.spacemouse())
        station = cast(ArmStation, open_station(stack, request))
        recorder, number = Recorder(folder, Setup(rig=station.rig, fps=rate)), 0
        loop = Loop(station.cameras, station.robot, station.clock, rate)
        while number < brief.episodes and (setting := station.begin(number, brief)):
            say(f"Recording episode {number + 1} of {brief.episodes}. {teleoperation.HELP[control]}")
            station.operator.alarm = None  # the keys now drive
            with suppress(_Discarded), recorder.episode(setting[0]) as episode:
                _demonstrate(
                    loop, teleoperation.Teleoperation(device, station.operator, station.rig.limits, rate), episode
                )
                # None of these keys drives the arm, so one that was meant for the episode answers nothing.
                answers = {"y": "yes"} if len(episode.rows) > 1 else {}
                answers |= {"n": "no, redo it", "x": "discard it and go on"}
                answer = station.operator.ask(f"{len(episode.rows) / rate:.1f} s. Keep it?", answers)
                if answer != "n":
                    number += 1
                if answer != "y":
                    raise _Discarded
    return recorder


def _demonstrate(loop: Loop, pilot: Pilot, episode: EpisodeWriter) -> None:
    """A hold ends it: a demonstration with a gap in it would teach the gap."""
    assert loop.robot is not None
    gripping = False

    def keep(tick: Tick) -> None:
        nonlocal gripping
        if not writing.put(tick):
            raise Hold("The disk or the processor does not keep up with the recording. Try a lower --rate.")
        if state := tick.observation.state:
            if gripping and state.gripper_closed and not state.gripper_moving and state.gripper_width < AIR:
                say("The gripper has closed on air.")
            gripping = state.gripper_moving

    with closing(Background[Tick](lambda ticks: _write(episode, ticks), "The recording", loop.robot.stop)) as writing:
        try:
            loop.run(pilot, keep)
        except Hold as hold:
            say(str(hold))


def _write(episode: EpisodeWriter, ticks: Iterator[Tick]) -> None:
    """A tick stands in for any that were dropped before it, so that the recording's time stays true."""
    for tick in ticks:
        while tick.command and len(episode.rows) <= tick.number:
            episode.add(tick.observation, tick.command)
