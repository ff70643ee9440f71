"""`ocr-rt train`: from demonstrations to a plan that acts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, updating
from ocr_rt.policy.action_space import ActionSpace
from ocr_rt.policy.instructions import INSTRUCTIONS, same_words
from ocr_rt.policy.spec import PolicySpec
from ocr_rt.storage.arrays import pack_array
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import progress, say

from ..models.action_scale import ActionForm
from ..models.cue_reader import CueReader
from ..models.policy import PolicyNetwork
from ..models.text import encode_text
from .cues import find_cues
from .curves import draw_training
from .demonstrations import Demonstrations, read_demonstrations
from .fit import Recipe, export_policy, fit, mean_error, predict
from .options import TrainOptions
from .samples import PERSONS_KEYFRAMES, Arrays, EpisodeSamples, join, sample_episodes
from .slots import SlotEncoder
from .statistics import statistics_of, views_of, visibility
from .targets import choose_targets

MAX_INSTRUCTIONS = 1000
PRE_GRASP = 0.08  # m
_HOLD_BACK_EVERY = 10  # episodes
_MOST_LOCATED, _MOST_DESCRIBED = 30_000, 4000  # frames that steps are learned from; a cloud counts as described
_RENEWAL = 0.1  # s, or a sixth of a chunk if that is less

Encode = Callable[[EpisodeSamples], Arrays]  # gives what a policy observes in each sample


@dataclass(frozen=True)
class Trained:
    plan: Plan
    curves: bytes  # a picture of its training


def train(paths: Sequence[Path], engine: Path, options: TrainOptions) -> None:
    """By default a robot's demonstrations train attention on slots, and a person's diffusion on points."""
    with updating(engine) as (plan, save):
        pipeline = Pipeline(Plan(plan.manifest.model_copy(update={"policy": None}), plan.files), describes=False)
        demonstrations = read_demonstrations(paths, options.exclude, options.declare, pipeline)
        options = replace(options, appearance=_appearance(plan, demonstrations, options))
        trained = with_policy(plan, demonstrations, _encoder(plan, pipeline, demonstrations, options), options)
        save(trained.plan)
    picture = engine.with_name(f"{engine.name}.training.png")
    write_bytes(picture, trained.curves)
    say(f"Wrote {engine}. {picture} shows how training went.")
    policy = trained.plan.manifest.require_policy()
    if not policy.beats_standing_still:
        say(
            "THE POLICY IS NO BETTER THAN STANDING STILL, so it will not move a Franka. Record more demonstrations, or "
            f"train for more --steps. Any earlier policy is in {engine}.previous."
        )
    if policy.undeclared:
        say(
            "Its actions are in the data's own units, for `select_action` or the environment that they came from. To "
            f"move a Franka by them, give --declare KEY=VALUE for each of: {', '.join(policy.undeclared)}."
        )


def with_policy(plan: Plan, demonstrations: Demonstrations, encode: Encode, options: TrainOptions) -> Trained:
    perception, of_a_person = plan.manifest.perception, demonstrations.of_a_person
    targets, space = choose_targets(options.actions, demonstrations)
    if options.inputs == "points" and not space.begins_with_position:
        raise UsageError("--inputs points needs the tool's poses as its actions: keyframes or steps.")
    only_locates = options.appearance != "describer" and options.inputs != "points" and not of_a_person
    most = _MOST_LOCATED if only_locates else _MOST_DESCRIBED
    episodes = sample_episodes(demonstrations, targets, space, most)
    instructions = _Instructions.of(episodes, options.what or perception.what)
    parts = _encode_all(episodes, encode, instructions, perception.objects)

    held = validation_indices(len(parts))
    cues = _with_cues(parts, held, perception.objects)
    data = join([part for index, part in enumerate(parts) if index not in held], but="looks")
    held_back = join([parts[index] for index in held], but="looks") if held else None
    head = options.head or ("diffusion" if of_a_person else "attention")
    form = ActionForm(is_keyframes=targets != "steps", origin=space.origin())
    fitted = fit(Recipe(head, form, space.error, options.steps, options.seed, of_a_person), data, held_back)

    error, baseline = _errors(fitted.network, held_back or data, space)
    if held_back:
        say(f"Mean error on {len(held)} held-back episodes: {error:.3g} {space.unit}.")
        say(f"Standing still gives {baseline:.3g}.")
    tool = space.spec.tool
    policy = PolicySpec(
        kind=head,
        perception_id=perception.id,
        actions="keyframes" if form.is_keyframes else "steps",
        action_space=space.spec,
        rate_hz=space.rate_hz,
        renewal=_renewal(data, space),
        episodes=len(parts) - len(held),
        held_back_error=float(f"{error:.3g}") if held_back else None,
        beats_standing_still=error < baseline,
        instructions=instructions.texts,
        undeclared=demonstrations.conventions.undeclared if demonstrations.conventions else (),
        inputs="points" if "points" in data else "slots",
        appearance="describer" if "vectors" in data else "student" if cues else "none",
        pre_grasp=PRE_GRASP if options.pre_grasp and targets in PERSONS_KEYFRAMES else 0.0,
        habits=statistics_of(demonstrations, episodes, parts, tool) if tool else None,
    )
    files = {graph_file("policy"): export_policy(fitted.network, parts[0], cues), **instructions.files}
    if not of_a_person:
        files |= views_of(episodes, perception.cameras)
    picture = draw_training(fitted.history, space, episodes, form.is_keyframes)
    return Trained(_replace_policy(plan, policy, files, demonstrations), picture)


def _with_cues(parts: Sequence[Arrays], held: range, objects: Sequence[str]) -> CueReader | None:
    """Adds to each episode the cues that those which are not held back show, if there are any."""
    if "looks" not in parts[0]:
        return None
    cues = find_cues([part for index, part in enumerate(parts) if index not in held])
    if cues is None:
        if "vectors" not in parts[0]:
            say("No object's looks decide how these demonstrations go, so the policy reads only where objects are.")
        return None
    say(f"The looks of {', '.join(objects[each] for each in cues.objects)} decide how the demonstrations go.")
    for part in parts:
        part["cues"] = cues.of(part)
    return cues.reader


def _renewal(data: Arrays, space: ActionSpace[Any]) -> float | None:
    """Seconds from one chunk to the next: a whole number of steps. Only a policy with a memory is asked so often; and
    not one whose gripper is a switch, which each new chunk would put off again."""
    if "last_seen" not in data or space.reads_poses:
        return None
    return max(1, min(round(_RENEWAL * space.rate_hz), data["actions"].shape[1] // 6)) / space.rate_hz


def validation_indices(episodes: int) -> range:
    """Every tenth; or the last, of three to nine."""
    if 3 <= episodes < _HOLD_BACK_EVERY:
        return range(episodes - 1, episodes)
    return range(_HOLD_BACK_EVERY - 1, episodes, _HOLD_BACK_EVERY)


def _appearance(plan: Plan, demonstrations: Demonstrations, options: TrainOptions) -> str:
    """By default the student's, or for a locator with no head for it the describer's. Points have none."""
    if demonstrations.of_a_person and (options.inputs == "slots" or options.appearance not in (None, "none")):
        raise UsageError("A person's demonstrations need --inputs points: slots would tie them to the phone's view.")
    if demonstrations.of_a_person or options.inputs == "points":
        return "none"
    has_looks = plan.manifest.perception.has_looks
    if options.appearance == "student" and not has_looks:
        raise UsageError(
            "The plan has no student that gives looks. Teach it again with the default --locator, or choose "
            "--appearance describer or none."
        )
    return options.appearance or ("student" if has_looks else "describer")


def _encoder(plan: Plan, pipeline: Pipeline, demonstrations: Demonstrations, options: TrainOptions) -> Encode:
    if demonstrations.of_a_person or options.inputs == "points":
        from .clouds import CloudEncoder  # numba takes half a second to import

        return CloudEncoder(pipeline, demonstrations)
    if options.appearance == "describer":
        pipeline.load_describer()
    return SlotEncoder(plan, pipeline, options.appearance or "none", options.crop)


@dataclass(frozen=True)
class _Instructions:
    texts: tuple[str, ...]
    vectors: np.ndarray | None = None  # (n, D), where there are several

    @classmethod
    def of(cls, episodes: Sequence[EpisodeSamples], describer: str) -> "_Instructions":
        said = [each.demonstration.episode.instruction for each in episodes]
        instructions = cls(tuple({same_words(text): text for text in reversed(said) if text}.values()))
        if len(instructions.texts) < 2:
            return instructions
        if not all(said) or len(instructions.texts) > MAX_INSTRUCTIONS:
            raise SourceError(f"Each episode needs an instruction, and there may be {MAX_INSTRUCTIONS} different ones.")
        return replace(instructions, vectors=encode_text(describer, list(instructions.texts)))

    def arrays(self, samples: EpisodeSamples) -> Arrays:
        if self.vectors is None:
            return {}
        index = list(map(same_words, self.texts)).index(same_words(samples.demonstration.episode.instruction))
        return {"instruction": np.tile(self.vectors[index], (len(samples.frames), 1))}

    @property
    def files(self) -> Files:
        return {} if self.vectors is None else {INSTRUCTIONS: pack_array(self.vectors)}


def _encode_all(
    episodes: Sequence[EpisodeSamples], encode: Encode, instructions: _Instructions, objects: Sequence[str]
) -> list[Arrays]:
    """It gives up early, if the plan does not find an object in the first few."""
    parts = list[Arrays]()
    for samples in progress(episodes, "Encoding demonstrations", len(episodes)):
        parts.append(samples.arrays | encode(samples) | instructions.arrays(samples))
        if len(parts) == min(_HOLD_BACK_EVERY, len(episodes)):
            _require_objects(visibility(join(parts)), objects)
    return parts


def _require_objects(visible: np.ndarray | None, names: Sequence[str]) -> None:
    for index, name in enumerate(names):
        if visible is not None and not visible[:, index].any():
            raise SourceError(f"The plan does not find {name!r} in these demonstrations. Teach it from them first.")


def _errors(network: PolicyNetwork, arrays: Arrays, space: ActionSpace[Any]) -> tuple[float, float]:
    """The policy's, and that of standing still. For a value that is no position, that is to give its mean."""
    origin = space.origin()
    still = np.where(origin.any(axis=0), arrays["state"] @ origin, arrays["actions"].mean(axis=(0, 1)))
    return mean_error(predict(network, arrays), arrays, space.error), mean_error(still[:, None], arrays, space.error)


def _replace_policy(plan: Plan, policy: PolicySpec, files: Files, demonstrations: Demonstrations) -> Plan:
    kept = {name: plan.files[name] for name in plan.files if not name.startswith("policy/") and "/policy." not in name}
    engines = tuple(each for each in plan.manifest.engines if each.backend == "openvino")  # a GPU checks it anew
    update = {"policy": policy, "rig": demonstrations.rig, "engines": engines, "made_by_demo": False}
    return Plan(plan.manifest.model_copy(update=update), {**kept, **files})
