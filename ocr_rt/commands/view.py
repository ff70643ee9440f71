"""`ocr-rt view`: a flight log or a recording in Rerun."""

from pathlib import Path

from ocr_rt.control.loop import Tick
from ocr_rt.episodes.recording import ACTION, LATENCY, RAW_ACTION, states_of
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation, placed
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.terminal.output import progress
from ocr_rt.viewer.viewer import viewing
from ocr_rt.viewer.window import check_destination


def view(path: Path, engine: Path, file: Path | None = None) -> None:
    """States, targets and latencies are the log's own. Slots, points and attention are made again by the plan."""
    check_destination(file)
    manifest = (plan := read_plan(engine)).manifest
    source, names = open_source(path, manifest.perception.cameras), manifest.perception.cameras
    if not (setup := source.catalogue.setup):
        raise SourceError(f"{path} is no flight log or recording. Watch it with: ocr-rt run --camera SOURCE --view")
    pipeline, cameras = Pipeline(plan), setup.rig.with_cameras(source.cameras).cameras
    points = manifest.policy and manifest.policy.inputs == "points"
    with viewing(plan, pipeline, file) as viewer:
        for episode in progress(source.episodes.values(), "Replaying", len(source.episodes)):
            assert episode.columns is not None
            states = states_of(columns := episode.columns())
            films = (
                (each.with_depth if points else each.frames_at)(range(len(states))) for each in episode.views.values()
            )
            if not setup.flight_log:  # whose episodes run on from one another
                pipeline.reset()
            for number, (state, *frames) in enumerate(zip(states, *films, strict=True)):
                seen = {
                    n: placed(frame, camera, state) for n, frame, camera in zip(names, frames, cameras, strict=True)
                }
                observation = Observation(seen, state, episode.instruction)
                pipeline.act(observation) if manifest.can_act else pipeline.look(seen)
                action = columns.get(RAW_ACTION, columns[ACTION])[number]
                target = Waypoint(Pose.from_vector(action[:7]), bool(action[7]))
                latency = columns[LATENCY][number, 0] if LATENCY in columns else 0
                viewer.add(Tick(number, observation, target, None, latency, 0.0), wait=True)
