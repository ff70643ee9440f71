"""What each part of learning from a person is worth: the cloud, the kind of action, the pre-grasp and the prompt."""

from contextlib import closing
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torchvision.ops import box_iou

from ocr_rt.control.environment import RunOptions
from ocr_rt.errors import UsageError
from ocr_rt.export.teaching.naming import Namer, sightings
from ocr_rt.export.training.clouds import CloudEncoder
from ocr_rt.export.training.demonstrations import Demonstrations
from ocr_rt.export.training.options import TrainOptions
from ocr_rt.export.training.samples import Arrays, EpisodeSamples
from ocr_rt.export.training.slots import SlotEncoder
from ocr_rt.export.training.train import with_policy
from ocr_rt.observation import Observation, placed
from ocr_rt.perception.slots import measure
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.action_space import open_action_space
from ocr_rt.policy.decoding import decode
from ocr_rt.policy.inference import Policy
from ocr_rt.policy.spec import ACTIONS_OUTPUT
from ocr_rt.policy.waypoints import Prediction, Waypoint
from ocr_rt.sim.human.film import first_look
from ocr_rt.sim.human.scene import OTHER_WORDS, WORDS
from ocr_rt.sim.world import World
from ocr_rt.terminal.output import progress

from .scoring import outputs, score, share


@dataclass(frozen=True)
class Variant:
    actions: str = "two-step"
    flat: bool = False
    pre_grasp: bool = True
    view: str = "front"


VARIANTS = {
    "point cloud, two-step": Variant(),
    "the same, from overhead": Variant(view="overhead"),
    "a flat image vector": Variant(flat=True),
    "one-step": Variant("one-step"),
    "per-frame": Variant("steps"),
    "no pre-grasp": Variant(pre_grasp=False),
}
PROMPTS = {"plain prompt": (), "enhanced prompt": OTHER_WORDS}


class PersonStudy:
    rows = *VARIANTS, *PROMPTS

    def __init__(self, plan: Plan, pipeline: Pipeline, demonstrations: Demonstrations, steps: int | None) -> None:
        if not (task := demonstrations.rig.sim_task):
            raise UsageError("--demos must be a simulated task's.")
        self._plan, self._task, self._demonstrations, self._steps = plan, task, demonstrations, steps
        self._clouds, self._slots = (
            CloudEncoder(pipeline, demonstrations),
            SlotEncoder(plan, pipeline, "describer", False),
        )
        self._pipeline, self._trained, self._namer = pipeline, cache(self._train), Namer("owl-vit")

    def row(self, name: str, episodes: int, seed: int) -> dict[str, object]:
        if name in PROMPTS:
            return self._named(name, episodes, seed)
        plan = self._trained((variant := VARIANTS[name]).actions, variant.flat)
        policy = plan.manifest.require_policy()
        policy = policy.model_copy(update={"pre_grasp": policy.pre_grasp * variant.pre_grasp})
        plan = Plan(plan.manifest.model_copy(update={"policy": policy}), plan.files)
        pipeline = self._pipeline if variant.flat else Pipeline(plan)
        with closing(World(self._task, [variant.view], with_depth=True)) as world:
            flat = self._flat_policy(plan, world) if variant.flat else None
            return score(plan, pipeline, world, RunOptions(episodes=episodes, seed=seed), flat)

    def _flat_policy(self, plan: Plan, world: World) -> Policy:
        spec, policy = plan.manifest.require_policy(), self._pipeline.backend.load(plan.files, "policy")
        space = open_action_space(spec.action_space, spec.rate_hz)
        noise = np.random.default_rng(0).standard_normal(policy.inputs["noise"].host.shape)

        def predict(observation: Observation) -> Prediction[Waypoint]:
            (frame,), state = observation.frames.values(), observation.state
            camera = placed(frame, world.camera.spec, state).base_from_camera
            assert camera is not None
            seen, scene = space.encode_state(state), self._pipeline.encode(frame.rgb, time=frame.time).scene
            seen[:3] = camera.undo(seen[:3])
            answer = outputs(policy, {"vectors": scene, "state": seen, "noise": noise})
            answer[ACTIONS_OUTPUT][:, :3] = camera.apply(answer[ACTIONS_OUTPUT][:, :3])
            return decode(answer, state, spec, space)

        return predict

    def _train(self, actions: str, flat: bool) -> Plan:
        if actions == "two-step" and not flat and self._plan.manifest.can_act:
            return self._plan
        encode = self._flat if flat else self._clouds
        return with_policy(
            self._plan, self._demonstrations, encode, TrainOptions("diffusion", actions, steps=self._steps)
        ).plan

    def _flat(self, samples: EpisodeSamples) -> Arrays:
        """As in the paper: the scene's vector, with positions in the camera's frame."""
        arrays = {name: samples.arrays[name].copy() for name in ("state", "actions")}
        for row, frame in enumerate(samples.demonstration.episode.first.with_depth(samples.frames)):
            assert frame.base_from_camera is not None
            for values in arrays.values():
                values[row, ..., :3] = frame.base_from_camera.undo(values[row, ..., :3])
        return arrays | dict.fromkeys(("vectors", "cropped"), self._slots(samples)["vectors"][:, :, :1])

    def _named(self, name: str, episodes: int, seed: int) -> dict[str, object]:
        """The share of new films in whose first frame both objects are found."""
        looks, words = [first_look(seed, episode) for episode in range(episodes)], list(WORDS.values())
        frames = (self._namer.candidates(rgb, words) for rgb, _ in progress(looks, name, episodes))
        right, sure = [], []
        for found, (_, truth) in zip(sightings(frames, words, PROMPTS[name])[0], looks, strict=True):
            boxes = torch.tensor([each.box for each in found]), torch.tensor(measure(truth, len(words))[0])
            right.append((box_iou(*boxes).diagonal() > 0.5).tolist())
            sure.append([each.sure for each in found])
        asked, unnoticed = (int(each.any(axis=1).sum()) for each in (~np.array(sure), np.greater(sure, right)))
        return share(int(np.all(right, axis=1).sum()), episodes) | {
            "asks for a point": asked,
            "wrong, unasked": unnoticed,
        }
