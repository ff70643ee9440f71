"""`python -m ocr_rt.run`: a plan, in an environment."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from rich.live import Live

from ocr_rt.control.clock import WallClock
from ocr_rt.control.environment import Environment, RunOptions
from ocr_rt.control.episodes import EpisodeRunner, Watcher
from ocr_rt.control.flight_log import FlightLog
from ocr_rt.control.loop import Tick
from ocr_rt.control.report import check_report_path, summarise, write_report
from ocr_rt.environments import default_robot, find_kind
from ocr_rt.episodes.video import PREVIEW, VideoWriter, is_our_video, write_video
from ocr_rt.errors import UsageError
from ocr_rt.perception.overlay import draw
from ocr_rt.perception.spec import require_view
from ocr_rt.pipeline import Pipeline, Trace
from ocr_rt.plan.archive import Plan, read_plan
from ocr_rt.policy.instructions import instruction_index
from ocr_rt.storage.locks import locked_folder
from ocr_rt.terminal.output import console, say
from ocr_rt.viewer.window import check_destination


@dataclass(frozen=True)
class Outputs:
    """What a run leaves behind, or shows."""

    report: Path | None = None
    video: Path | None = None
    log: Path | None = None
    log_megabytes: int = 2000
    view: bool = False
    view_file: Path | None = None

    def check(self) -> None:
        """Before the work."""
        if self.report:
            check_report_path(self.report)
        if self.video and self.video.exists() and not is_our_video(self.video):
            raise UsageError(f"--video would replace {self.video}, which ocr-rt did not make. Choose another name.")
        if self.view or self.view_file:
            import ocr_rt.viewer.viewer  # noqa: F401  # which names its extra, if that is missing

            check_destination(self.view_file)


def run(engine: Path, options: RunOptions, outputs: Outputs, backend: str | None = None, exact: bool = False) -> None:
    outputs.check()
    plan = read_plan(engine)
    options = _completed(options, plan, outputs)
    with ExitStack() as stack:
        pipeline, environment = _open(stack, plan, options, backend, exact)
        runner = EpisodeRunner(pipeline, environment, options.rate_hz)
        _attach_outputs(stack, runner, outputs, plan, pipeline, environment)
        try:
            with Live(console=console, get_renderable=runner.status, refresh_per_second=2, transient=True):
                runner.run(options.episodes)
        finally:
            report = runner.report()
            say(summarise(report))
            if outputs.report:
                write_report(outputs.report, report)


def _completed(options: RunOptions, plan: Plan, outputs: Outputs) -> RunOptions:
    """With the robot that the plan implies, its own spelling of the instruction, and depth if anything reads it."""
    policy, instruction = plan.manifest.policy, options.instruction
    if policy and policy.instructions and instruction:
        instruction = policy.instructions[instruction_index(policy, instruction)]
    with_depth = bool(outputs.log or (policy and policy.inputs == "points"))
    robot = options.robot or default_robot(plan.manifest, options)
    return replace(options, robot=robot, instruction=instruction, with_depth=with_depth)


def _open(
    stack: ExitStack, plan: Plan, options: RunOptions, backend: str | None, exact: bool
) -> tuple[Pipeline, Environment]:
    kind = find_kind(options.robot)

    def open_environment() -> Environment:
        environment = kind.open_environment(stack, options, plan)
        for spec in environment.specs:
            require_view(plan.manifest.perception, spec.name, spec.width, spec.height, f"The camera {spec.device}")
        return environment

    if hasattr(kind, "has_devices") and kind.has_devices(options, plan):
        environment = open_environment()
        return Pipeline(plan, backend, exact), environment
    pipeline = Pipeline(plan, backend, exact)
    return pipeline, open_environment()


def _attach_outputs(
    stack: ExitStack, runner: EpisodeRunner, outputs: Outputs, plan: Plan, pipeline: Pipeline, environment: Environment
) -> None:
    if outputs.video and isinstance(environment.clock, WallClock):
        raise UsageError("--video is for a simulator in lock-step. In real time, use --log or --view-file.")
    if outputs.log:
        setup = environment.recording_setup(runner.rate_hz, flight_log=True)
        assert environment.robot is not None
        stack.enter_context(locked_folder(outputs.log))
        flight_log = FlightLog(outputs.log, setup, outputs.log_megabytes * 10**6, alarm=environment.robot.stop)
        runner.flight_log = stack.enter_context(closing(flight_log))
    if outputs.view or outputs.view_file:
        from ocr_rt.viewer.viewer import viewing

        runner.watchers.append(stack.enter_context(viewing(plan, outputs.view_file)).add)
    if outputs.video:
        runner.watchers.append(
            _filming(stack.enter_context(write_video(outputs.video, runner.rate_hz, PREVIEW)), pipeline)
        )


def _filming(video: VideoWriter, pipeline: Pipeline) -> Watcher:
    """The first camera, with its slots drawn. A frame that the policy did not look at is located for this."""
    perception, last_look = pipeline.manifest.perception, 0

    def watch(tick: Tick, trace: Trace) -> None:
        nonlocal last_look
        camera = perception.cameras[0]
        rgb = tick.observation.frames[camera].rgb
        labels = trace.labels[camera] if trace.number != last_look else pipeline.locate(rgb)
        last_look = trace.number
        video.add(draw(rgb, labels, perception.objects))

    return watch
