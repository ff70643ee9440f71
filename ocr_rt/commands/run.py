"""`python -m ocr_rt.run`: puts a plan, cameras and a robot into the loop."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rich.live import Live

from ocr_rt.cameras.devices import kind_of
from ocr_rt.control.loop import Finished, Loop, Tick
from ocr_rt.control.meter import Meter, check_report_path, summarise, write_report
from ocr_rt.control.supervisor import Supervisor
from ocr_rt.episodes.video import PREVIEW, VideoWriter, write_video
from ocr_rt.errors import Hold, OcrError, SafetyStop, UsageError
from ocr_rt.observation import Observation, placed
from ocr_rt.perception.overlay import draw
from ocr_rt.perception.spec import require_view
from ocr_rt.pipeline import Pipeline, require_policy
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.inputs import instruction_index
from ocr_rt.policy.waypoints import Waypoints
from ocr_rt.robots.franka import refusals
from ocr_rt.stations.assemble import Request, host_of, is_lock_step, open_station
from ocr_rt.stations.station import Brief, Station
from ocr_rt.storage.locks import locked_folder
from ocr_rt.terminal.output import console, say
from ocr_rt.viewer.window import check_destination

if TYPE_CHECKING:
    from ocr_rt.control.flight_log import FlightLog
    from ocr_rt.viewer.viewer import Viewer

MAX_RATE_HZ = 500


def require_rate(rate: float | None) -> None:
    if rate is not None and not 0 < rate <= MAX_RATE_HZ:
        raise UsageError(f"--rate {rate:g} must be above 0 and at most {MAX_RATE_HZ} Hz.")


def run(
    engine: Path,
    cameras: Sequence[str] = (),
    robot: str | None = None,
    *,
    rig: Path | None = None,
    dry_run: bool = False,
    yes: bool = False,
    backend: str | None = None,
    rate: float | None = None,
    instruction: str = "",
    episodes: int = 1,
    seed: int = 0,
    disturb: bool = False,
    report: Path | None = None,
    log: Path | None = None,
    log_size: int = 2000,
    exact: bool = False,
    view: bool = False,
    view_file: Path | None = None,
    video: Path | None = None,
) -> None:
    """`video` is written from within the loop, so it suits only the simulator's clock."""
    require_rate(rate)
    if report:
        check_report_path(report)
    if view or view_file:
        from ocr_rt.viewer.viewer import viewing

        check_destination(view_file)
    manifest = (plan := read_plan(engine)).manifest
    simulated = manifest.rig and manifest.rig.sim_task and all(kind_of(each) == "sim" for each in cameras)
    robot = robot or ("sim" if manifest.policy and simulated else "none")
    names = manifest.perception.cameras
    points = bool(manifest.policy and manifest.policy.inputs == "points" and robot != "none")
    request = Request(
        names, cameras, robot, rig, manifest.rig, dry_run, yes, bool(log) or points, episodes, needs_poses=points
    )
    _require_sense(request, disturb, log)
    policy = require_policy(manifest)[0] if robot != "none" else None
    if policy and host_of(robot) and not dry_run:
        refusals.require_fit_policy(policy, rate)
    if policy and (instruction or not simulated):
        instruction = (
            policy.instructions[instruction_index(policy, instruction)] if policy.instructions else instruction
        )

    with ExitStack() as stack:
        # A device that is missing should be known at once, and the simulator must come after torch.
        station = None if is_lock_step(request) else open_station(stack, request)
        for spec in station.specs if station else ():
            require_view(manifest.perception, spec.width, spec.height, spec.device)
        pipeline = Pipeline(plan, backend, exact)
        station = station or open_station(stack, request)
        habits, limits = policy.habits if policy else None, None
        if habits and station.rig:
            limits = station.rig.limits.within(habits.workspace)
        rate = rate or (policy.rate_hz if policy else station.rate_hz)
        brief = Brief(limits, habits, plan.files, points, instruction, episodes, seed, disturb)
        session = Session(pipeline, station, brief, rate)
        if view or view_file:
            session.viewer = stack.enter_context(viewing(plan, pipeline, view_file))
        if video:
            session.film = stack.enter_context(write_video(video, rate, PREVIEW))
        if log and station.rig and station.robot:
            from ocr_rt.control.flight_log import FlightLog

            stack.enter_context(locked_folder(log))
            session.log = stack.enter_context(
                closing(FlightLog(log, station.rig, rate, log_size * 10**6, station.robot.stop))
            )
        try:
            with Live(console=console, get_renderable=session.status, refresh_per_second=2, transient=True):
                session.play()
        finally:
            say(summarise(result := session.report()))
            if report:
                write_report(report, result)


def _require_sense(request: Request, disturb: bool, log: Path | None) -> None:
    host, lock_step = host_of(request.robot), is_lock_step(request)
    if (disturb and not lock_step) or (request.episodes > 1 and not (lock_step or host)):
        raise UsageError("--disturb is for --robot sim, and --episodes for a robot. A file is played once, as it is.")
    if request.dry_run and not host:
        raise UsageError("--dry-run is for --robot franka:HOST.")
    if log and request.robot == "none":
        raise UsageError("--log records a robot's states and actions, and this run has no robot.")


class Session:
    """A plan's episodes at a station."""

    def __init__(self, pipeline: Pipeline, station: Station, brief: Brief, rate_hz: float) -> None:
        self._pipeline, self._station, self._brief, self._meter = pipeline, station, brief, Meter(pipeline)
        self.loop = Loop(station.cameras, station.robot, station.clock, rate_hz, brief.limits, on_hold=self._on_hold)
        self._supervisor = None
        if station.supervised and brief.habits:
            self._supervisor = Supervisor(brief.habits, pipeline.manifest.perception.objects)
        self.film: VideoWriter | None = None
        self.log: FlightLog | None = None
        self.viewer: Viewer | None = None
        self.outcomes, self._aim = list[bool | None](), ""

    def play(self) -> None:
        for episode in range(self._brief.episodes):
            if (setting := self._station.begin(episode, self._brief)) is None:
                return
            (words, seconds), policy = setting, self._pipeline.manifest.policy
            self.loop.instruction = words if policy and policy.instructions else ""  # a person's films have none
            self.outcomes.append(self._episode(seconds))
            verdict = {True: "success", False: "no success", None: "ended"}[self.outcomes[-1]]
            say(f"Episode {episode + 1} of {self._brief.episodes}: {verdict}; {self.status()}")

    def status(self) -> str:
        return f"{self._meter.status()}, {self.loop.missed_deadlines} deadlines missed{self._aim}"

    def report(self) -> dict[str, object]:
        result = self._meter.report(self.loop.clock.name, self.loop.rate_hz, self.loop.missed_deadlines)
        if self.loop.robot:
            successes = None if None in self.outcomes else sum(map(bool, self.outcomes))
            result |= {"dropped": self.loop.dropped, "episodes": len(self.outcomes), "successes": successes}
        return result

    def _episode(self, seconds: float) -> bool | None:
        self._pipeline.reset()
        if self._supervisor:
            self._supervisor.reset()
        try:
            self.loop.run(self.pilot, self._watch, seconds)
        except BaseException as error:
            if not isinstance(error, Hold):  # which is in the log already
                self._note(str(error) if isinstance(error, OcrError) else repr(error))
            if not (isinstance(error, SafetyStop) and self._station.survives(error)):
                raise
            say(str(error))
            return False
        self._note("The episode ended.")
        return self._station.verdict()

    def pilot(self, observation: Observation) -> Waypoints | None:
        if observation.state is None:
            self._pipeline.look(observation.frames)
            return None
        frames = {
            spec.name: placed(observation.frames[spec.name], spec, observation.state) for spec in self._station.specs
        }
        try:
            answer = self._pipeline.act(replace(observation, frames=frames))
        except OcrError:
            raise
        except Exception as error:
            raise OcrError(f"The policy failed with {error!r}. The arm was stopped.") from error
        if self._station.interrupted():  # the key has stopped the arm, and no command may follow it
            raise Finished
        where, now = self._pipeline.program.results["where"], self.loop.clock.now()
        if self._supervisor and not self._supervisor.allows(where, answer, observation.state, now):
            return None
        return answer

    def _watch(self, tick: Tick) -> None:
        self._meter.add(tick.latency, tick.age if self.loop.clock.name == "wall" else None)
        if tick.target and self._station.supervised:
            x, y, z = tick.target.base_from_tool.position
            self._aim = f"; target {x:.3f}, {y:.3f}, {z:.3f}, {'closed' if tick.target.gripper_closed else 'open'}"
        if self.log:
            self.log.add(tick)
        if self.viewer:
            self.viewer.add(tick)
        if self.film:
            name, view = next(iter(self._pipeline.program.views.items()))
            self.film.add(draw(tick.observation.frames[name].rgb, (slots := view.slots()).labels, slots.names))

    def _on_hold(self, hold: Hold) -> None:
        self._note(str(hold))
        self._station.on_hold(hold)
        self._pipeline.reset()
        if self._supervisor:
            self._supervisor.resume()

    def _note(self, cause: str) -> None:
        with suppress(OcrError):  # a log that has failed says so when it is closed
            if self.log:
                self.log.stopped(cause)
