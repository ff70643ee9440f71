"""`ocr-rt train`: from demonstrations to a plan that acts."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.errors import SourceError, UsageError, choose
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, updating
from ocr_rt.policy.inputs import INSTRUCTIONS, same_words
from ocr_rt.policy.spec import ACTIONS, PolicySpec
from ocr_rt.storage.arrays import pack_array
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import progress, say

from ..models.policies import POLICIES
from ..models.text import encode_text
from .curves import draw_curves
from .dataset import Encoder
from .demonstrations import Demonstrations, read_demonstrations
from .fit import STEPS, error, export_policy, fit, predict
from .habits import habits_of, views_of
from .targets import BY_HAND, Arrays, Lesson, join, lessons

_HOLD_BACK_EVERY = 10  # episodes
MAX_INSTRUCTIONS = 1000
PRE_GRASP = 0.08  # m
_HAND_RATE_HZ = 30.0  # a phone can film faster than a robot's camera


def train(
    paths: Sequence[Path],
    engine: Path,
    kind: str | None = None,
    exclude: str = "",
    steps: int | None = None,
    seed: int = 0,
    actions: str | None = None,
    declare: Sequence[str] = (),
    crop: bool = True,
    what: str | None = None,
    inputs: str | None = None,
    pre_grasp: bool = True,
) -> None:
    """By default a robot's demonstrations train attention on slots, and a person's diffusion on points."""
    choose("--policy", kind or POLICIES[0], POLICIES)
    choose("--inputs", inputs or "slots", ("slots", "points"))
    with updating(engine) as (plan, save):
        pipeline = Pipeline(Plan(plan.manifest.model_copy(update={"policy": None}), plan.files))
        demonstrations = read_demonstrations(paths, exclude, declare, pipeline)
        by_hand, actions = demonstrations.by_hand, _choose_actions(actions, demonstrations)
        if by_hand and inputs == "slots":
            raise UsageError(
                "A person's demonstrations need --inputs points: slots would tie them to the phone's view."
            )
        if by_hand or inputs == "points":
            from .clouds import CloudEncoder

            if actions in ("joints", "raw"):
                raise UsageError("--inputs points needs the tool's poses as its actions: keyframes or steps.")
            encode: Callable[[Lesson], Arrays] = CloudEncoder(pipeline, demonstrations.rig, by_hand)
        else:
            encode = Encoder(plan, pipeline, crop)
        kind = kind or ("diffusion" if by_hand else "attention")
        trained, curves = with_policy(plan, demonstrations, encode, kind, actions, steps, seed, what, pre_grasp)
        save(trained)
    write_bytes(picture := engine.with_name(f"{engine.name}.training.png"), curves)
    say(f"Wrote {engine}. {picture} shows how training went.")
    if not trained.manifest.has_working_policy:
        say(
            "THE POLICY IS NO BETTER THAN STANDING STILL, so it will not move a Franka. Record more demonstrations, or "
            f"train for more --steps. Any earlier policy is in {engine}.previous."
        )
    if trained.manifest.policy and (undeclared := trained.manifest.policy.undeclared):
        say(f"It will move no arm: {', '.join(undeclared)} are not declared. Give each as --declare KEY=VALUE.")


def with_policy(
    plan: Plan,
    demonstrations: Demonstrations,
    encode: Callable[[Lesson], Arrays],
    kind: str,
    actions: str,
    steps: int | None = None,
    seed: int = 0,
    what: str | None = None,
    pre_grasp: bool = True,
) -> tuple[Plan, bytes]:
    """The plan with a new policy, and a picture of its training."""
    perception, taught = plan.manifest.perception, lessons(demonstrations, actions)
    said = [lesson.demonstration.episode.instruction for lesson in taught]
    instructions = {same_words(each): each for each in reversed(said) if each}
    vectors = _instruction_vectors(instructions, said, what or perception.what)
    parts, random, by_hand = list[Arrays](), np.random.default_rng(seed), demonstrations.by_hand
    pre_grasp, actions = pre_grasp and actions in BY_HAND, "keyframes" if actions in BY_HAND else actions
    for lesson, words in progress(zip(taught, said, strict=True), "Encoding demonstrations", len(taught)):
        parts.append(lesson.arrays | encode(lesson))
        if kind == "diffusion":
            parts[-1]["noise"] = random.standard_normal(lesson.arrays["places"].shape, np.float32)
        if vectors is not None:
            vector = vectors[list(instructions).index(same_words(words))]
            parts[-1]["instruction"] = np.tile(vector, (len(lesson.frames), 1))
        if len(parts) == min(_HOLD_BACK_EVERY, len(taught)):
            _require_objects(join(parts), perception.objects)
    held = range(len(parts))[_HOLD_BACK_EVERY - 1 :: _HOLD_BACK_EVERY] or range(2, len(parts))[-1:]
    data = join([part for index, part in enumerate(parts) if index not in held])
    held_back = join([parts[index] for index in held]) if held else None

    fitted, unit, mean = fit(kind, actions, data, held_back, steps or STEPS, seed, by_hand), "mm", None
    unit = "in the data's units" if actions == "raw" else unit
    judged = held_back or data
    achieved, baseline = error(predict(fitted.policy, judged), judged, actions), _standing_still(judged, actions)
    if held_back:
        mean = float(f"{achieved:.3g}")
        beside = "" if baseline is None else f" Repeating the current state gives {baseline:.3g}."
        say(f"Mean error on {len(held)} held-back episodes: {mean:g} {unit}.{beside}")
    spec = PolicySpec(
        kind=kind,
        perception_id=perception.id,
        actions=actions,  # type: ignore[arg-type]
        rate_hz=min(demonstrations.fps, _HAND_RATE_HZ) if by_hand and actions == "keyframes" else demonstrations.fps,
        episodes=len(parts) - len(held),
        held_back_error=mean,
        beats_standing_still=baseline is None or achieved < baseline,
        instructions=tuple(instructions.values()),
        undeclared=demonstrations.conventions.undeclared if demonstrations.conventions else (),
        habits=None if actions == "raw" else habits_of(taught, parts, by_hand),
        inputs="points" if "points" in data else "slots",
        pre_grasp=PRE_GRASP * pre_grasp,
    )
    files: Files = {
        **{name: plan.files[name] for name in plan.files if not name.startswith("policy/") and "/policy." not in name},
        graph_file("policy"): export_policy(fitted.policy, data),
        **({} if by_hand else views_of(taught, perception.cameras)),
        **({} if vectors is None else {INSTRUCTIONS: pack_array(vectors)}),
    }
    engines = tuple(each for each in plan.manifest.engines if each.backend == "openvino")  # a GPU checks it anew
    update = {"policy": spec, "rig": demonstrations.rig, "engines": engines, "made_by_demo": False}
    return Plan(plan.manifest.model_copy(update=update), files), draw_curves(fitted.history, unit)


def _choose_actions(wanted: str | None, demonstrations: Demonstrations) -> str:
    if demonstrations.by_hand:
        return choose("For a person's demonstrations, --actions", wanted or BY_HAND[0], (*BY_HAND, "steps"))
    declared = demonstrations.conventions.declared if demonstrations.conventions else {}
    if demonstrations.raw and wanted:
        raise UsageError(f"--actions {wanted} needs to know what the data's numbers mean. Give --declare, or neither.")
    if wanted == "joints" and not all(each.states[0].joints.any() for each in demonstrations.episodes):
        raise UsageError("--actions joints needs the joints, which these demonstrations do not hold.")
    default = "raw" if demonstrations.raw else "joints" if declared.get("space") == "joints" else "keyframes"
    return choose("--actions", wanted, ACTIONS) if wanted else default


def _instruction_vectors(instructions: dict[str, str], said: Sequence[str], what: str) -> np.ndarray | None:
    if len(instructions) < 2:
        return None
    if not all(said) or len(instructions) > MAX_INSTRUCTIONS:
        raise SourceError(f"Each episode needs an instruction, and there may be {MAX_INSTRUCTIONS} different ones.")
    return encode_text(what, list(instructions.values()))


def _standing_still(arrays: Arrays, actions: str) -> float | None:
    """The error of repeating the current state; None where a state is not an action."""
    state, size = arrays["state"], arrays["places"].shape[2]
    if actions == "raw" and state.shape[1] != size:
        return None
    return error(state[:, None, :size], arrays, actions)


def _require_objects(data: Arrays, names: Sequence[str]) -> None:
    if (where := data.get("where", data.get("seen"))) is not None:
        for name, seen in zip(names, where[..., -1].max(axis=(0, 1)), strict=True):
            if not seen:
                raise SourceError(f"The plan does not find {name!r} in these demonstrations. Teach it from them first.")
