"""A run of episodes: a policy in an environment, measured and scored."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ocr_rt.control.clock import WallClock
from ocr_rt.control.environment import Environment
from ocr_rt.control.flight_log import FlightLog
from ocr_rt.control.loop import Loop, Tick
from ocr_rt.control.meter import Meter
from ocr_rt.control.report import score
from ocr_rt.errors import Hold, OcrError, SafetyStop, UsageError
from ocr_rt.observation import Observation, placed
from ocr_rt.pipeline import Pipeline, Trace
from ocr_rt.policy.columns import IMAGES, STATE, TASK
from ocr_rt.policy.inference import Policy
from ocr_rt.policy.player import passing_through
from ocr_rt.policy.waypoints import Prediction, Waypoint
from ocr_rt.terminal.output import say

Watcher = Callable[[Tick, Trace], None]
_VERDICTS = {True: "success", False: "no success", None: "ended"}


class EpisodeRunner:
    """A robot that takes poses follows `act`, under the loop's limits. One with vectors of its own follows
    `select_action`, as it would in a lab's own loop."""

    def __init__(
        self, pipeline: Pipeline, environment: Environment, rate_hz: float | None = None, policy: Policy | None = None
    ) -> None:
        """A `policy` takes the place of the pipeline's own."""
        trained = pipeline.manifest.require_policy() if environment.robot and not policy else None
        self.rate_hz = rate_hz or (trained.rate_hz if trained else environment.rate_hz)
        if trained and environment.vectors:
            _require_fit(pipeline, environment, self.rate_hz)
        self._pipeline, self._environment, self._policy = pipeline, environment, policy or self._plans_policy
        self._is_real_time = isinstance(environment.clock, WallClock)
        pipeline.overlaps &= self._is_real_time
        self._loop = Loop(environment.cameras, environment.robot, environment.clock, self.rate_hz, environment.limits)
        self._loop.on_hold, self._loop.is_interrupted = self._on_hold, environment.is_interrupted
        self._meter, self._aim = Meter(pipeline), ""
        self.watchers: list[Watcher] = []
        self.flight_log: FlightLog | None = None
        self.outcomes: list[bool | None] = []

    def run(self, episodes: int) -> None:
        for episode in range(episodes):
            scene = self._environment.begin(episode)
            if scene is None:
                return
            self._loop.instruction = scene.instruction
            self.outcomes.append(self._run_episode(scene.seconds))
            say(f"Episode {episode + 1} of {episodes}: {_VERDICTS[self.outcomes[-1]]}; {self.status()}")

    def status(self) -> str:
        return f"{self._meter.status()}, {self._loop.missed_deadlines} deadlines missed{self._aim}"

    def report(self) -> dict[str, Any]:
        loop = self._loop
        report = self._meter.report(loop.clock.name, loop.rate_hz, loop.missed_deadlines)
        return report | {"dropped": loop.dropped} | score(self.outcomes) if loop.robot else report

    def _run_episode(self, seconds: float) -> bool | None:
        environment = self._environment
        self._pipeline.reset()
        if environment.supervisor:
            environment.supervisor.reset()
        player = passing_through(1 / self.rate_hz) if environment.vectors else None
        try:
            self._loop.run(self._policy, self._watch, seconds, player)
        except BaseException as error:
            if not isinstance(error, Hold):  # which is in the log already
                self._log_stop(str(error) if isinstance(error, OcrError) else repr(error))
            if not (isinstance(error, SafetyStop) and environment.survives(error)):
                raise
            say(str(error))
            return False
        self._log_stop("The episode ended.")
        return environment.verdict()

    def _plans_policy(self, observation: Observation) -> Prediction[Any] | None:
        if observation.state is None:
            self._pipeline.look(observation.frames)
            return None
        try:
            return self._select_action(observation) if self._environment.vectors else self._act(observation)
        except OcrError:
            raise
        except Exception as error:
            raise OcrError(f"The policy failed with {error!r}. The arm was stopped.") from error

    def _act(self, observation: Observation) -> Prediction[Waypoint] | None:
        environment, state = self._environment, observation.state
        if self._pipeline.manifest.require_policy().inputs == "points":
            frames = {spec.name: placed(observation.frames[spec.name], spec, state) for spec in environment.specs}
            observation = replace(observation, frames=frames)
        prediction = self._pipeline.act(observation)
        if supervisor := environment.supervisor:
            where = self._pipeline.trace().where
            return prediction if supervisor.allows(where, prediction, state, environment.clock.now()) else None
        return prediction

    def _select_action(self, observation: Observation) -> Prediction[Any]:
        given = {IMAGES + name: frame.rgb for name, frame in observation.frames.items()}
        action = self._pipeline.select_action(given | {STATE: observation.state, TASK: observation.instruction})
        return Prediction((action,), done=False, period=1 / self.rate_hz)

    def _watch(self, tick: Tick) -> None:
        trace = self._pipeline.trace()
        if tick.is_fresh:
            self._meter.add(trace, tick.latency, tick.age if self._is_real_time else None)
        if isinstance(tick.target, Waypoint) and self._is_real_time:
            x, y, z = tick.target.base_from_tool.position
            self._aim = f"; target {x:.3f}, {y:.3f}, {z:.3f}, {'closed' if tick.target.gripper_closed else 'open'}"
        if self.flight_log:
            self.flight_log.add(tick)
        for watch in self.watchers:
            watch(tick, trace)

    def _on_hold(self, hold: Hold) -> None:
        self._log_stop(str(hold))
        self._environment.on_hold(hold)
        self._pipeline.reset()
        if self._environment.supervisor:
            self._environment.supervisor.resume()

    def _log_stop(self, cause: str) -> None:
        with suppress(OcrError):  # a log that has failed says so when it is closed
            if self.flight_log:
                self.flight_log.stopped(cause)


def _require_fit(pipeline: Pipeline, environment: Environment, rate_hz: float) -> None:
    space, offered = pipeline.action_space, environment.vectors
    space.codec()  # which says so, if the plan's actions cannot be limited
    trained = space.spec.names
    assert trained and offered
    if (len(trained.state), len(trained.action)) != (len(offered.state), len(offered.action)):
        raise UsageError(
            f"The environment has {offered}, and the plan was trained on {trained}. Choose an environment with those, "
            "or train on demonstrations from this one."
        )
    if rate_hz != space.rate_hz:
        raise UsageError(f"This robot steps at the data's {space.rate_hz:g} Hz. Leave --rate out.")
