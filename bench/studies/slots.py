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
from ocr_rt.export.training.samples import Arrays, EpisodeSamples, sample_episodes
from ocr_rt.export.training.slots import SlotEncoder
from ocr_rt.export.training.targets import choose_targets
from ocr_rt.export.training.train import with_policy
from ocr_rt.observation import Observation, RobotState
from ocr_rt.perception.slots import where_of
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
    appearance: str = "describer"
    kind: str = "attention"
    true_masks: bool = False
    what_as_where: bool = False
    disturb: bool = False
    only_at_keyframes: bool = False


def _vectors(count: int | None) -> Callable[[Arrays], Arrays]:
    return lambda arrays: {name: arrays[name][:, :, :count] for name in ("vectors", "cropped") if name in arrays}


VARIANTS = {
    "our slots": Variant(appearance="student"),
    "the describer's": Variant(),
    "where alone": Variant(appearance="none"),
    "what alone": Variant(what_as_where=True, only_at_keyframes=True),
    "true masks": Variant(appearance="none", true_masks=True),
    # As the paper runs them. A vector jitters with the sensor's noise, so a target made from it alone would too.
    "the scene vector alone": Variant(_vectors(1), only_at_keyframes=True),
    "no boxes, as in the paper": Variant(_vectors(None), only_at_keyframes=True),
    "MLP": Variant(appearance="student", kind="mlp"),
    "disturbed": Variant(appearance="student", disturb=True),
    "disturbed, asked only at keyframes": Variant(appearance="none", disturb=True, only_at_keyframes=True),
}
_COMPONENTS = 64  # of the describer's vectors, where they take a where's place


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
        self._task, self._pipeline, self._trained = task, pipeline, cache(self._train)

    def row(self, name: str, episodes: int, seed: int) -> dict[str, object]:
        variant = VARIANTS[name]
        plan, keeps = self._trained(replace(variant, disturb=False, only_at_keyframes=False))
        is_as_users_run_it = variant.keeps is dict and not (variant.true_masks or variant.only_at_keyframes)
        with closing(World(self._task)) as world:
            options = RunOptions(episodes=episodes, seed=seed, disturb=variant.disturb)
            if is_as_users_run_it:
                return score(plan, Pipeline(plan), world, options)
            return score(plan, self._pipeline, world, options, *self._policy(plan, variant, keeps, world))

    def _train(self, variant: Variant) -> tuple[Plan, Callable[[Arrays], Arrays]]:
        """With what it keeps of the slots."""
        encoder = SlotEncoder(self._plan, self._pipeline, variant.appearance, crop=True)
        keeps = self._what_as_where(encoder) if variant.what_as_where else variant.keeps
        encode = self._true_slots if variant.true_masks else lambda samples: keeps(encoder(samples))
        options = TrainOptions(variant.kind, appearance=variant.appearance, steps=self._steps)
        return with_policy(self._plan, self._demonstrations, encode, options).plan, keeps

    def _what_as_where(self, encoder: SlotEncoder) -> Callable[[Arrays], Arrays]:
        """Each object's vector, by its main components, and whether it is seen. So the policy has the same head as
        ours, which points at objects, and must learn from their vectors where they are."""
        targets, space = choose_targets(None, self._demonstrations)
        looks = np.concatenate(
            [encoder(each)["looks"] for each in sample_episodes(self._demonstrations, targets, space, 4000)]
        )
        mean = looks.mean(axis=0)
        axes = np.linalg.svd((looks - mean).reshape(-1, looks.shape[-1]), full_matrices=False)[2][:_COMPONENTS].T
        axes /= ((looks - mean) @ axes).std()

        def keeps(arrays: Arrays) -> Arrays:
            components, seen = (arrays["vectors"][:, :, 1:] - mean) @ axes, arrays["where"][..., -1:]
            return {"where": np.concatenate([components, np.ones_like(seen)], axis=3) * seen}

        return keeps

    def _true_slots(self, samples: EpisodeSamples) -> Arrays:
        """The demonstration is simulated again, to have its masks."""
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
        return {"where": np.array([[where_of(truth[frame], len(names))] for frame in samples.frames])}

    def _policy(
        self, plan: Plan, variant: Variant, keeps: Callable[[Arrays], Arrays], world: World
    ) -> tuple[Policy, Callable[[], None]]:
        spec, policy = plan.manifest.require_policy(), self._pipeline.backend.load(plan.files, "policy")
        space = open_action_space(spec.action_space, spec.rate_hz)
        names, held = plan.manifest.perception.objects, list[tuple[RobotState, Prediction[Waypoint]]]()

        def predict(observation: Observation) -> Prediction[Waypoint]:
            (frame,), state = observation.frames.values(), observation.state
            assert state is not None
            if variant.only_at_keyframes and held and not _at_keyframe(state, *held[-1]):
                return held[-1][1]
            if variant.true_masks:
                given = {"where": where_of(world.camera.true_labels(names), len(names))}
            else:
                slots = self._pipeline.encode(frame.rgb, time=frame.time)
                given = keeps({"vectors": slots.vectors[None, None], "where": slots.where[None, None]})
            answer = outputs(policy, given | {"state": space.encode_state(state)})
            held[:] = [(state, decode(answer, state, spec, space))]
            return held[0][1]

        return predict, held.clear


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
