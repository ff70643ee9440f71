"""A policy in a loop that is not ours: an action for each call, in the data's own units and within its limits."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ocr_rt.observation import Observation
from ocr_rt.policy.action_space import ActionSpace, Codec
from ocr_rt.policy.columns import STATE
from ocr_rt.policy.guards import Guard, VectorGuard
from ocr_rt.policy.inference import Inference, Policy
from ocr_rt.policy.lerobot_keys import ObservationReader
from ocr_rt.policy.player import Player
from ocr_rt.policy.waypoints import Prediction

_KEYFRAME_CHUNK_SECONDS = 0.4


class _Episode:
    """Its time is the number of steps so far, at the data's rate."""

    def __init__(self, policy: Policy, space: ActionSpace[Any], reader: ObservationReader) -> None:
        self._policy, self._space, self._reader = policy, space, reader
        self._period, self._steps = 1 / space.rate_hz, 0
        self._codec: Codec[Any] = space.codec()
        self._player = Player(space.guard(), self._period, interpolate=space.interpolate)

    @property
    def _now(self) -> float:
        return self._steps * self._period

    def _vector_guard(self) -> Guard[np.ndarray]:
        ranges = self._space.spec.vectors
        return VectorGuard(ranges) if ranges else Guard()

    def _as_vector(self, command: Any, state: Any, given: Mapping[str, Any], guard: Guard[np.ndarray]) -> np.ndarray:
        vector = self._codec.write_action(command, state)
        return guard.limit(vector, np.asarray(given[STATE], float)).astype(np.float32)


class Stepper(_Episode):
    """Serves `select_action` for one episode. The policy is asked only when the executor wants a prediction."""

    def __init__(self, policy: Policy, space: ActionSpace[Any], reader: ObservationReader, overlaps: bool) -> None:
        super().__init__(policy, space, reader)
        self._inference = Inference(policy, self._period, overlaps)
        self._guard = self._vector_guard()

    def select_action(self, given: Mapping[str, Any]) -> np.ndarray:
        now = self._now
        observation = self._reader.read(given, self._codec, now)
        if self._player.wants_prediction(now):
            can_go_on = self._player.can_go_on(now)
            if can_go_on and not self._inference.is_busy:  # it may be read after the caller has reused its arrays
                observation = copy.deepcopy(observation)
            inferred = self._inference.poll(observation, now, can_go_on)
            if inferred and inferred.prediction:
                self._player.accept(inferred.prediction, inferred.observed_at, now)
        _, command = self._player.next_command(observation.state, now)
        self._steps += 1
        return self._as_vector(command, observation.state, given, self._guard)

    def close(self) -> None:
        self._inference.discard()


class Chunker(_Episode):
    """Serves `infer` for one episode. Each chunk sets out from the state that is given."""

    def infer(self, given: Mapping[str, Any]) -> np.ndarray:
        observation = self._reader.read(given, self._codec, self._now)
        prediction = self._policy(observation)
        assert prediction is not None
        guard, vector_guard = self._space.guard(), self._vector_guard()
        state, rows = observation.state, []
        for target in self._targets(prediction, observation):
            command = guard.limit(target, state)
            rows.append(self._as_vector(command, state, given, vector_guard))
            state = self._space.state_after(command, state)
        self._steps += len(rows)
        return np.stack(rows)

    def _targets(self, prediction: Prediction[Any], observation: Observation) -> tuple[Any, ...]:
        if prediction.period:
            guard = self._space.guard()
            admitted = guard.admit(prediction)
            guard.require_near(prediction.points)
            return admitted.points
        # The way to the keyframe that is due. Whether it has been reached is for the next observation to say.
        self._player.accept(prediction, self._now, self._now)
        target, _ = self._player.next_command(observation.state, self._now)
        return (target,) * max(1, round(_KEYFRAME_CHUNK_SECONDS / self._period))
