"""`python -m ocr_rt.run`: puts a plan, a camera and a robot into the loop."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from rich.live import Live

from ocr_rt.cameras.playback import Playback
from ocr_rt.control.clock import WallClock
from ocr_rt.control.loop import Loop, Tick
from ocr_rt.control.meter import Meter, check_report_path, summarise, write_report
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.video import PREVIEW, write_video
from ocr_rt.errors import SafetyStop, UsageError, choose, needs_extra
from ocr_rt.manifest import Manifest
from ocr_rt.observation import Observation
from ocr_rt.perception.overlay import draw
from ocr_rt.pipeline import Pipeline, require_policy, require_view
from ocr_rt.plan import read_plan
from ocr_rt.policy.waypoints import Waypoints
from ocr_rt.terminal import console, say

if TYPE_CHECKING:
    from ocr_rt.sim.world import World

MAX_RATE_HZ = 500
Play = Callable[[float], None]  # runs the loop for at most so many seconds


def run(
    engine: Path,
    camera: str | None = None,
    robot: str | None = None,
    backend: str | None = None,
    rate: float | None = None,
    episodes: int = 1,
    seed: int = 0,
    disturb: bool = False,
    report: Path | None = None,
    exact: bool = False,
    video: Path | None = None,
) -> None:
    """`video` is written from within the loop, so it suits only the simulator's clock."""
    if rate is not None and not 0 < rate <= MAX_RATE_HZ:
        raise UsageError(f"--rate {rate:g} must be above 0 and at most {MAX_RATE_HZ} Hz.")
    if report:
        check_report_path(report)
    plan, (kind, _, view) = read_plan(engine), (camera or "sim").partition(":")
    manifest, file = plan.manifest, Path(camera) if camera and kind != "sim" else None
    robot = choose("--robot", robot or ("sim" if manifest.policy and not file else "none"), ("sim", "none"))
    if file and robot == "sim":
        raise UsageError("--robot sim needs --camera sim: a file does not show where the arm goes. Use --robot none.")
    if file and (disturb or episodes > 1):
        raise UsageError("--episodes and --disturb are for the simulator. A file is played once, as it is.")
    if robot == "sim":
        require_policy(manifest)

    pipeline = Pipeline(plan, backend, exact)  # before the simulator: see ocr_rt.sim
    with ExitStack() as stack:
        if file:
            world, loop = None, _file_loop(manifest, file, rate)
        else:
            world = stack.enter_context(closing(_open_world(manifest, view)))
            loop = _sim_loop(manifest, world, robot, rate)
        meter, outcomes = Meter(pipeline), list[bool]()
        film = stack.enter_context(write_video(video, loop.rate_hz, PREVIEW)) if video else None

        def pilot(observation: Observation) -> Waypoints | None:
            if loop.robot:
                return pipeline.act(observation)
            frame = observation.frames[loop.camera.name]
            pipeline.encode(frame.rgb, frame.depth, frame.time)
            return None

        def watch(tick: Tick) -> None:
            meter.add(tick.latency)
            if film and (slots := pipeline.slots):
                film.add(draw(tick.observation.frames[loop.camera.name].rgb, slots.labels, slots.names))

        def play(seconds: float) -> None:
            pipeline.reset()
            loop.run(pilot, watch, seconds)

        def status() -> str:
            return f"{meter.status()}, {loop.missed_deadlines} deadlines missed"

        try:
            with Live(console=console, get_renderable=status, refresh_per_second=2, transient=True):
                if world is None:
                    play(math.inf)
                else:
                    for episode in range(episodes):
                        outcomes.append(_simulate(world, play, seed, episode, disturb))
                        verdict = "success" if outcomes[-1] else "no success"
                        say(f"Episode {episode + 1} of {episodes}: {verdict}; {status()}")
        finally:
            result = meter.report(loop.clock.name, loop.rate_hz, loop.missed_deadlines)
            if world and loop.robot:
                result |= {"episodes": len(outcomes), "successes": sum(outcomes)}
            say(summarise(result))
            if report:
                write_report(report, result)


def _file_loop(manifest: Manifest, path: Path, rate: float | None) -> Loop:
    video, clock = open_source(path).first, WallClock()
    require_view(manifest.perception, video.width, video.height, str(path))
    return Loop(Playback(manifest.perception.camera, video, clock), None, clock, rate or video.fps)


def _open_world(manifest: Manifest, view: str) -> "World":
    if not (manifest.rig and manifest.rig.sim_task):
        raise UsageError("This plan was not made in simulation. Give it frames with --camera FILE.")
    with needs_extra("sim"):
        from ocr_rt.sim.world import World

        return World(manifest.rig.sim_task, view or manifest.perception.camera)


def _sim_loop(manifest: Manifest, world: "World", robot: str, rate: float | None) -> Loop:
    from ocr_rt.sim.world import RATE_HZ

    if robot == "none" or (policy := manifest.policy) is None:
        return Loop(world.camera, None, world, rate or RATE_HZ)
    return Loop(world.camera, world.robot, world, rate or policy.rate_hz, policy.workspace)


def _simulate(world: "World", play: Play, seed: int, episode: int, disturb: bool) -> bool:
    from ocr_rt.sim.world import EVALUATION

    world.reset(EVALUATION, seed, episode, disturb)
    try:
        play(world.task.time_limit)
    except SafetyStop as stop:
        say(str(stop))
        return False
    return world.score()
