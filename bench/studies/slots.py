"""What each part of the slots is worth, by the success of policies without it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ocr_rt.control.executor import PASSING_DISTANCE
from ocr_rt.control.loop import Pilot, Tick
from ocr_rt.errors import UsageError
from ocr_rt.export.training.dataset import Encoder
from ocr_rt.export.training.demonstrations import Demonstrations
from ocr_rt.export.training.targets import Arrays, Lesson
from ocr_rt.export.training.train import with_policy
from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation, RobotState
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image
from ocr_rt.perception.slots import Slots
from ocr_rt.pipeline import Pipeline, require_policy
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.answers import waypoints
from ocr_rt.policy.inputs import state_input
from ocr_rt.policy.waypoints import Waypoints
from ocr_rt.sim.expert import TRIES, demonstrate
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
        self._task, self._encoder, self._pipeline = task, Encoder(plan, pipeline, crop=True), pipeline
        self._describer = Describer(
            plan.files, Image(self._pipeline.backend, 1, 1), plan.manifest.perception.what_normalisation
        )
        self._trained = cache(self._train)

    def row(self, name: str, episodes: int, seed: int) -> dict[str, object]:
        plan = self._trained(replace(variant := VARIANTS[name], disturb=False, only_at_keyframes=False))
        with closing(World(self._task)) as world:
            return score(name, plan, world, *self._pilot(plan, variant, world), episodes, seed, variant.disturb)

    def _train(self, variant: Variant) -> Plan:
        plan = self._plan
        if variant == Variant() and plan.manifest.can_act and require_policy(plan.manifest)[0].kind == variant.kind:
            return plan
        encode = self._true_slots if variant.true_masks else lambda lesson: variant.keeps(self._encoder(lesson))
        return with_policy(plan, self._demonstrations, encode, variant.kind, "keyframes", self._steps)[0]

    def _slots(self, rgb: np.ndarray, labels: np.ndarray, time: float | None) -> Slots:
        return self._describer.slots(self._plan.manifest.perception.objects, rgb, labels, time or 0.0)

    def _true_slots(self, lesson: Lesson) -> Arrays:
        """The demonstration is simulated again, to have its masks. Its vectors are of the recorded frames."""
        index, names = lesson.demonstration.index, self._plan.manifest.perception.objects
        truth = dict[int, np.ndarray]()

        def watch(tick: Tick) -> None:
            if tick.number in lesson.frames:
                truth[tick.number] = world.camera.true_labels(names)

        with closing(World(self._task)) as world:
            for layout in range(TRIES * index, TRIES * (index + 1)):
                if ticks := demonstrate(world, 0, layout, "", self._demonstrations.fps, False, watch):
                    break
        if len(ticks) != len(lesson.demonstration.states):
            raise UsageError(f"Episode {index} is not what `ocr-rt record` makes with the default seed.")
        self._describer.reset()
        frames = lesson.demonstration.episode.first.frames_at(lesson.frames)
        slots = [
            self._slots(frame.rgb, labels, frame.time)
            for frame, labels in zip(frames, map(truth.__getitem__, lesson.frames), strict=True)
        ]
        vectors, where = (np.array([[getattr(each, name)] for each in slots]) for name in ("vectors", "where"))
        return {"vectors": vectors, "cropped": vectors, "where": where}

    def _pilot(self, plan: Plan, variant: Variant, world: World) -> tuple[Pilot, Callable[[], None]]:
        (spec, rig), policy = require_policy(plan.manifest), self._pipeline.backend.load(plan.files, "policy")
        names, held = plan.manifest.perception.objects, list[tuple[RobotState, Waypoints]]()

        def pilot(observation: Observation) -> Waypoints:
            (frame,), state = observation.frames.values(), observation.state
            assert state is not None
            if variant.only_at_keyframes and held and not _at_keyframe(state, *held[-1]):
                return held[-1][1]
            if variant.true_masks:
                slots = self._slots(frame.rgb, world.camera.true_labels(names), frame.time)
            else:
                slots = self._pipeline.encode(frame.rgb, time=frame.time)
            given = variant.keeps({"vectors": slots.vectors[None, None], "where": slots.where[None, None]})
            answer = outputs(policy, given | {"state": state_input(state, spec.actions)})
            held[:] = [(state, waypoints(answer, state, spec, Pose.from_vector(rig.flange_from_tool)))]
            return held[0][1]

        def reset() -> None:
            for each in self._pipeline.reset, self._describer.reset, held.clear:
                each()

        return pilot, reset


def _at_keyframe(state: RobotState, asked: RobotState, answer: Waypoints) -> bool:
    """Whether the gripper has changed since the policy was asked, or the arm has come to another of its waypoints."""
    if state.gripper_closed != asked.gripper_closed:
        return not state.gripper_moving
    reached = (
        each.base_from_tool
        for each in answer.points
        if each.base_from_tool.distance(state.base_from_tool) < PASSING_DISTANCE
    )
    return any(pose.distance(asked.base_from_tool) > 2 * PASSING_DISTANCE for pose in reached)
