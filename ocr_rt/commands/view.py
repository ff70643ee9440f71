"""`ocr-rt view`: a flight log or a recording in Rerun."""

from collections.abc import Iterator
from pathlib import Path

from ocr_rt.control.loop import Tick
from ocr_rt.episodes.catalogue import Episode
from ocr_rt.episodes.recording import LATENCY, RAW_ACTION, Setup
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError
from ocr_rt.observation import Observation, RobotState, placed
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.plan.manifest import Manifest
from ocr_rt.policy.columns import ACTION, action_of, states_of
from ocr_rt.terminal.output import progress
from ocr_rt.viewer.viewer import viewing
from ocr_rt.viewer.window import check_destination


def view(path: Path, engine: Path, file: Path | None = None) -> None:
    """States, targets and latencies are the log's own. Slots, points and attention are made again by the plan."""
    check_destination(file)
    plan = read_plan(engine)
    manifest, source = plan.manifest, open_source(path, plan.manifest.perception.cameras)
    setup = source.catalogue.setup
    if setup is None:
        raise SourceError(f"{path} is no flight log or recording. Watch it with: ocr-rt run --camera SOURCE --view")
    pipeline, gives_poses = Pipeline(plan), manifest.can_act and not manifest.require_policy().undeclared
    with viewing(plan, file) as viewer:
        for episode in progress(source.episodes.values(), "Replaying", len(source.episodes)):
            if not setup.flight_log:  # whose episodes run on from one another
                pipeline.reset()
            for tick in _ticks(episode, setup, manifest):
                if gives_poses and isinstance(tick.observation.state, RobotState):
                    pipeline.act(tick.observation)
                else:
                    pipeline.look(tick.observation.frames)
                viewer.add(tick, pipeline.trace(), wait=True)


def _ticks(episode: Episode, setup: Setup, manifest: Manifest) -> Iterator[Tick]:
    """A robot's own vectors have no place in the picture, so they are left out."""
    assert episode.columns is not None
    columns, names = episode.columns(), manifest.perception.cameras
    actions = columns.get(RAW_ACTION, columns[ACTION])
    states = None if setup.vectors else states_of(columns)
    specs = setup.rig.with_cameras(list(episode.views)).cameras
    needs_depth = manifest.policy is not None and manifest.policy.inputs == "points"
    numbers = range(len(actions))
    videos = [
        video.with_depth(numbers) if needs_depth else video.frames_at(numbers) for video in episode.views.values()
    ]
    for number, *frames in zip(numbers, *videos, strict=True):
        state = target = None
        if states:
            state, target = states[number], action_of(actions[number])
            frames = [placed(frame, spec, state) for frame, spec in zip(frames, specs, strict=True)]
        observation = Observation(dict(zip(names, frames, strict=True)), state, episode.instruction)
        yield Tick(number, observation, target, None, columns[LATENCY][number, 0] if LATENCY in columns else 0.0, 0.0)
