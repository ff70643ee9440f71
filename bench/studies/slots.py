"""What each part of the slots is worth, by the success of policies without it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ocr_rt.control.environment import RunOptions
from ocr_rt.control.loop import Tick
from ocr_rt.environments.demonstrations import TRIES
from ocr_rt.errors import UsageError
from ocr_rt.export.training.demonstrations import Demonstrations
from ocr_rt.export.training.options import TrainOptions
from ocr_rt.export.training.samples import Arrays, EpisodeSamples
from ocr_rt.export.training.slots import SlotEncoder
from ocr_rt.export.training.train import with_policy
from ocr_rt.observation import Observation, RobotState
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image
from ocr_rt.perception.slots import Slots
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.action_space import open_action_space
from ocr_rt.policy.decoding import decode
from ocr_rt.policy.executors import PASSING_DISTANCE
from ocr_rt.policy.inference import Policy
from ocr_rt.policy.waypoints import Prediction, Waypoint
from ocr_rt.sim.expert import demonstrate
from ocr_rt.sim.world import World

from .scoring import outputs, score


@dataclass(frozen=True)
class Variant:
    keeps: Callable[[Arrays], Arrays] = dict
    kind: str = "attention"
    true_masks: bool = False
    disturb: bool = False
    only_at_keyframes: bool = False


def _vectors(count: int | None) -> Callable[[Arrays], Arrays]:
    return lambda arrays: {name: arrays[name][:, :, :count] for name in ("vectors", "cropped") if name in arrays}


VARIANTS = {
    "our slots": Variant(),
    "true masks": Variant(true_masks=True),
    # As the paper runs them. A vector jitters with the sensor's noise, so a target made from it alone would too.
    "the scene vector alone": Variant(_vectors(1), only_at_keyframes=True),
    "no boxes, as in the paper": Variant(_vectors(None), only_at_keyframes=True),
    "MLP": Variant(kind="mlp"),
    "disturbed": Variant(disturb=True),
    "disturbed, asked only at keyframes": Variant(disturb=True, only_at_keyframes=True),
}


class SlotStudy:
    """The simulator's truth reaches a policy only here, and only in the row that says so."""

    rows = tuple(VARIANTS)

    def __init__(self, plan: Plan, pipeline: Pipeline, demonstrations: Demonstrations, steps: int | None) -> None:
        self._plan, self._steps, self._demonstrations = plan, steps, demonstrations
        if (
            not (task := self._demonstrations.rig.sim_task)
            or len({d.episode.instruction for d in self._demonstrations.episodes}) > 1
        ):
            raise UsageError("--demos must be a simulated task's, with one instruction.")
        self._task, self._encoder, self._pipeline = task, SlotEncoder(plan, pipeline, True, crop=True), pipeline
        self._describer = Describer(
            plan.files, Image(self._pipeline.backend, 1, 1), plan.manifest.perception.what_normalisation
        )
        self._trained = cache(self._train)

    def row(self, name: str, episodes: int, seed: int) -> dict[str, object]:
        plan = self._trained(replace(variant := VARIANTS[name], disturb=False, only_at_keyframes=False))
        with closing(World(self._task)) as world:
            options = RunOptions(episodes=episodes, seed=seed, disturb=variant.disturb)
            return score(plan, self._pipeline, world, options, *self._policy(plan, variant, world))

    def _train(self, variant: Variant) -> Plan:
        plan = self._plan
        if variant == Variant() and plan.manifest.can_act and plan.manifest.require_policy().kind == variant.kind:
            return plan
        encode = self._true_slots if variant.true_masks else lambda samples: variant.keeps(self._encoder(samples))
        return with_policy(plan, self._demonstrations, encode, TrainOptions(variant.kind, steps=self._steps)).plan

    def _slots(self, rgb: np.ndarray, labels: np.ndarray, time: float | None) -> Slots:
        return self._describer.slots(self._plan.manifest.perception.objects, rgb, labels, time or 0.0)

    def _true_slots(self, samples: EpisodeSamples) -> Arrays:
        """The demonstration is simulated again, to have its masks. Its vectors are of the recorded frames."""
        index, names = samples.demonstration.index, self._plan.manifest.perception.objects
        truth = dict[int, np.ndarray]()

        def watch(tick: Tick) -> None:
            if tick.number in samples.frames:
                truth[tick.number] = world.camera.true_labels(names)

        with closing(World(self._task)) as world:
            for layout in range(TRIES * index, TRIES * (index + 1)):
                if ticks := demonstrate(world, 0, layout, "", self._demonstrations.fps, False, watch):
                    break
        if len(ticks) != len(samples.demonstration.states):
            raise UsageError(f"Episode {index} is not what `ocr-rt record` makes with the default seed.")
        self._describer.reset()
        frames = samples.demonstration.episode.first.frames_at(samples.frames)
        slots = [
            self._slots(frame.rgb, labels, frame.time)
            for frame, labels in zip(frames, map(truth.__getitem__, samples.frames), strict=True)
        ]
        vectors, where = (np.array([[getattr(each, name)] for each in slots]) for name in ("vectors", "where"))
        return {"vectors": vectors, "cropped": vectors, "where": where}

    def _policy(self, plan: Plan, variant: Variant, world: World) -> tuple[Policy, Callable[[], None]]:
        spec, policy = plan.manifest.require_policy(), self._pipeline.backend.load(plan.files, "policy")
        space = open_action_space(spec.action_space, spec.rate_hz)
        names, held = plan.manifest.perception.objects, list[tuple[RobotState, Prediction[Waypoint]]]()

        def predict(observation: Observation) -> Prediction[Waypoint]:
            (frame,), state = observation.frames.values(), observation.state
            assert state is not None
            if variant.only_at_keyframes and held and not _at_keyframe(state, *held[-1]):
                return held[-1][1]
            if variant.true_masks:
                slots = self._slots(frame.rgb, world.camera.true_labels(names), frame.time)
            else:
                slots = self._pipeline.encode(frame.rgb, time=frame.time)
            given = variant.keeps({"vectors": slots.vectors[None, None], "where": slots.where[None, None]})
            answer = outputs(policy, given | {"state": space.encode_state(state)})
            held[:] = [(state, decode(answer, state, spec, space))]
            return held[0][1]

        def reset() -> None:
            self._describer.reset()
            held.clear()

        return predict, reset


def _at_keyframe(state: RobotState, asked: RobotState, answer: Prediction[Waypoint]) -> bool:
    """Whether the gripper has changed since the policy was asked, or the arm has come to another of its waypoints."""
    if state.gripper_closed != asked.gripper_closed:
        return not state.gripper_moving
    reached = (
        each.base_from_tool
        for each in answer.points
        if each.base_from_tool.distance(state.base_from_tool) < PASSING_DISTANCE
    )
    return any(pose.distance(asked.base_from_tool) > 2 * PASSING_DISTANCE for pose in reached)
