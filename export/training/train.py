"""`ocr-rt train`: from demonstrations to a plan that acts."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ocr_rt.episodes.recording import Setup
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError, UsageError, choose
from ocr_rt.manifest import Manifest, PolicySpec
from ocr_rt.pipeline import Pipeline, require_view
from ocr_rt.plan import Plan, graph_file, updating
from ocr_rt.rig import Workspace
from ocr_rt.terminal import progress, say

from ..models.policies import POLICIES
from .dataset import Arrays, Demonstration, examples, join
from .fit import STEPS, errors_mm, export_policy, fit
from .keyframes import find_strokes, waypoint_count

_HOLD_BACK_EVERY = 10  # episodes
_WORKSPACE_MARGIN = 0.05  # m


def train(
    paths: Sequence[Path],
    engine: Path,
    kind: str = "attention",
    exclude: str = "",
    steps: int | None = None,
    seed: int = 0,
) -> None:
    choose("--policy", kind, POLICIES)
    with updating(engine) as (plan, save):
        demonstrations, setup = _read_demonstrations(paths, exclude, plan.manifest)
        pipeline, waypoints = Pipeline(plan), waypoint_count([each.strokes for each in demonstrations])
        parts = []
        for demonstration in progress(demonstrations, "Encoding demonstrations", len(demonstrations)):
            parts.append(examples(demonstration, pipeline, waypoints))
            if len(parts) == min(_HOLD_BACK_EVERY, len(demonstrations)):
                _require_objects(join(parts), plan.manifest.perception.objects)
        held_back = parts[_HOLD_BACK_EVERY - 1 :: _HOLD_BACK_EVERY]
        del parts[_HOLD_BACK_EVERY - 1 :: _HOLD_BACK_EVERY]

        data = join(parts)
        policy, error = fit(kind, data, steps or STEPS, seed), None
        if held_back:
            error = round(float(errors_mm(policy, join(held_back)).mean()), 1)
            say(f"Mean waypoint error on {len(held_back)} held-back episodes: {error} mm.")
        positions = np.array([state.base_from_tool.position for each in demonstrations for state in each.states])
        spec = PolicySpec(
            kind=kind,
            perception_id=plan.manifest.perception.id,
            rate_hz=setup.fps,
            workspace=Workspace(
                low=tuple(positions.min(axis=0) - _WORKSPACE_MARGIN),
                high=tuple(positions.max(axis=0) + _WORKSPACE_MARGIN),
            ),
            episodes=len(parts),
            held_back_error_mm=error,
        )
        files = {name: plan.files[name] for name in plan.files if not name.startswith("engines/policy.")}
        files[graph_file("policy")] = export_policy(policy, data)
        save(Plan(plan.manifest.model_copy(update={"policy": spec, "rig": setup.rig, "made_by_demo": False}), files))
    say(f"Wrote {engine}.")


def _read_demonstrations(paths: Sequence[Path], exclude: str, manifest: Manifest) -> tuple[list[Demonstration], Setup]:
    """Episodes are numbered on from one recording to the next."""
    sources = [open_source(path) for path in paths]
    excluded = parse_episodes(exclude, sum(source.recording.episodes for source in sources if source.recording))
    demonstrations, setups, offset = [], [], 0
    for source in sources:
        if (recording := source.recording) is None:
            raise SourceError(f"{source.path} is a video, with no robot states to learn from. Use `ocr-rt record`.")
        setups.append(recording.setup)
        require_view(manifest.perception, source.first.width, source.first.height, str(source.path))
        rig, expected = recording.setup.rig, manifest.rig or setups[0].rig
        if differing := [
            key
            for key in ("robot", "sim_task", "flange_from_tool", "camera")
            if getattr(rig, key) != getattr(expected, key)
        ]:
            raise SourceError(
                f"{source.path} was recorded with another {' and '.join(differing)} than the plan was made for. "
                "Teach a plan from these demonstrations."
            )
        for index, video in source.episodes.items():
            if offset + index in excluded:
                continue
            try:
                states = recording.states(index)
                if len(states) != video.frames:
                    raise SourceError(f"Its video has {video.frames} frames, and its table {len(states)} rows.")
                if not (strokes := find_strokes(states)):
                    raise SourceError("The arm does nothing in it.")
                demonstrations.append(Demonstration(offset + index, video, states, strokes))
            except SourceError as error:
                say(f"Leaving out episode {index} of {source.path}. {error}")
        offset += recording.episodes
    if not demonstrations:
        raise SourceError("No episode is left to train on. Record some, or exclude fewer.")
    return demonstrations, setups[0]


def parse_episodes(text: str, total: int) -> set[int]:
    episodes: set[int] = set()
    for part in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < total:
            raise UsageError(f"--exclude {part!r} is not among episodes 0 to {total - 1}. Write them as 3,7,10-12.")
        episodes.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return episodes


def _require_objects(data: Arrays, names: Sequence[str]) -> None:
    for name, visible in zip(names, data["where"][..., -1].T, strict=True):
        if not visible.any():
            raise SourceError(f"The plan does not find {name!r} in these demonstrations. Teach it from them first.")
