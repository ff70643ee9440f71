"""Recording a person's demonstrations on an arm."""

from contextlib import closing, suppress
from functools import partial

from ocr_rt.control.loop import Loop, Tick
from ocr_rt.control.supervisor import AIR
from ocr_rt.control.teleoperation import HELP, Device, Teleoperation
from ocr_rt.environments.demonstrations import write_ticks
from ocr_rt.environments.franka.arm import ArmEnvironment
from ocr_rt.episodes.background import Background
from ocr_rt.episodes.recorder import EpisodeWriter, Recorder
from ocr_rt.errors import Hold
from ocr_rt.terminal.output import say

# None of these keys drives the arm, so one that was meant for the episode answers nothing.
_KEEP, _REDO, _DISCARD = "y", "n", "x"


class _LeftOut(Exception):
    """Keeps an episode from being written."""


def record_person(arm: ArmEnvironment, recorder: Recorder, device: Device | None, control: str, episodes: int) -> None:
    rate_hz, number = recorder.setup.fps, 0
    while number < episodes and (scene := arm.begin(number)):
        arm.operator.alarm = None  # the keys now drive
        say(f"Recording episode {number + 1} of {episodes}. {HELP[control]}")
        with suppress(_LeftOut), recorder.episode(scene.instruction) as episode:
            _demonstrate(arm, Teleoperation(device, arm.operator, arm.rig.limits, rate_hz), episode, rate_hz)
            answers = {_KEEP: "yes"} if len(episode.rows) > 1 else {}
            answers |= {_REDO: "no, redo it", _DISCARD: "discard it and go on"}
            answer = arm.operator.ask(f"{len(episode.rows) / rate_hz:.1f} s. Keep it?", answers)
            if answer != _REDO:
                number += 1
            if answer != _KEEP:
                raise _LeftOut


def _demonstrate(arm: ArmEnvironment, person: Teleoperation, episode: EpisodeWriter, rate_hz: float) -> None:
    """A hold ends it: a demonstration with a gap in it would teach the gap."""
    gripper_was_moving = False

    def keep(tick: Tick) -> None:
        nonlocal gripper_was_moving
        if not writer.put(tick):
            raise Hold("The disk or the processor does not keep up with the recording. Try a lower --rate.")
        state = tick.observation.state
        if gripper_was_moving and not state.gripper_moving and state.gripper_closed and state.gripper_width < AIR:
            say("The gripper has closed on air.")
        gripper_was_moving = state.gripper_moving

    with closing(Background[Tick](partial(write_ticks, episode), "The recording", arm.robot.stop)) as writer:
        try:
            Loop(arm.cameras, arm.robot, arm.clock, rate_hz).run(person, keep)
        except Hold as hold:
            say(str(hold))
