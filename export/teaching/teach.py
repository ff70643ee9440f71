"""`ocr-rt teach`: from pointing at objects to a plan that finds and describes them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ocr_rt.engines.select import open_backend
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.video import Video
from ocr_rt.errors import UsageError, choose
from ocr_rt.files import checksum, file_checksum, fingerprint
from ocr_rt.manifest import LOCATORS, Manifest, PerceptionSpec
from ocr_rt.perception import sam2
from ocr_rt.perception.image import Image
from ocr_rt.perception.slots import measure
from ocr_rt.perception.track import Track
from ocr_rt.pipeline import require_view
from ocr_rt.plan import Files, Plan, editing, graph_file
from ocr_rt.terminal import say

from ..models.describer import CLIP, find_describer
from ..models.sam import find_sam
from ..models.weights import download
from ..pretrained_graphs import describer_graph, dino_graph, sam_graphs
from .distil import STEPS, distil
from .labelling import Example, label
from .prompts import parse_prompts
from .reference import make_detector
from .schedule import FRAMES, schedule, spread

_TRACKER = "facebook/sam2.1-hiera-tiny"
_BACKGROUND_FRAMES = 7


def teach(
    paths: Sequence[Path],
    output: Path,
    objects: Sequence[str],
    frame: int = 0,
    locator: str = "distilled",
    what: str = "liv",
    sam: str = "vit-b",
    labels: int | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> None:
    """`frame` counts in the first episode of the first source."""
    choose("--locator", locator, LOCATORS)
    with editing(output) as (old, save):
        sources = [open_source(path) for path in paths]
        videos = [video for source in sources for video in source.episodes.values()]
        first, height, width = videos[0], videos[0].height, videos[0].width
        prompts = parse_prompts(objects, width, height)
        if not 0 <= frame < first.frames:
            raise UsageError(f"--frame {frame} is not in {first.path}, whose frames run from 0 to {first.frames - 1}.")
        describer, sam_weights = find_describer(what), find_sam(sam)
        spec = PerceptionSpec(
            id="",
            objects=tuple(prompt.name for prompt in prompts),
            locator=locator,  # type: ignore[arg-type]
            what=Path(what).name,
            what_normalisation=CLIP,
            camera=sources[0].camera,
            width=width,
            height=height,
        )
        for video in videos:
            require_view(spec, video.width, video.height, str(video.path))
        files = dict(describer_graph(describer, len(prompts)))

        say("Finding the objects in the reference frame.")
        finder = {**sam_graphs(sam_weights, height, width), **dino_graph(height, width)}
        image, rgb = Image(open_backend("openvino"), height, width), next(first.read([frame]))
        detect, reference = make_detector(finder, image, rgb, prompts, _sample_frames(videos))
        for name, box in zip(spec.objects, measure(reference, len(prompts))[0], strict=True):
            say(f"  {name}: x {box[0]:.0f} to {box[2]:.0f}, y {box[1]:.0f} to {box[3]:.0f}")

        if locator == "distilled":
            key = fingerprint([p.pixels for p in prompts], checksum(rgb.tobytes()), file_checksum(sam_weights))
            runs = schedule(videos, frame, labels or FRAMES)
            examples = label(runs, image, lambda: Track(_tracker_files(), detect), reference, key)
            _report_labels(examples, spec.objects)
            own = distil(examples, len(prompts), steps or STEPS, seed)
        else:
            own = {**finder, **detect.references.pack(), **(_tracker_files() if locator == "track" else {})}
        files |= own
        identity = fingerprint(spec.objects, file_checksum(describer), [checksum(own[name]) for name in sorted(own)])

        # A policy is kept, not deleted; it says which perception it was trained on, and `run` checks that.
        policy = old.manifest.policy if old else None
        if old and policy:
            files[graph_file("policy")] = old.files[graph_file("policy")]
        manifest = Manifest(
            perception=spec.model_copy(update={"id": identity}),
            policy=policy,
            rig=sources[0].recording.setup.rig if sources[0].recording else None,
            provenance={"objects": " ".join(objects), "frame": str(frame), "sam": Path(sam).name},
        )
        save(Plan(manifest, files))
    say(f"Wrote {output}." + (" Its policy must be trained again." if manifest.policy_is_stale else ""))


def _tracker_files() -> Files:
    return {
        sam2.CONFIG: download(_TRACKER, "config.json").read_bytes(),
        sam2.WEIGHTS: download(_TRACKER).read_bytes(),
    }


def _sample_frames(videos: Sequence[Video]) -> list[np.ndarray]:
    """Frames at even steps through all the videos, end to end."""
    ends = np.cumsum([video.frames for video in videos])
    picks, frames = np.array(spread(ends[-1], _BACKGROUND_FRAMES)), list[np.ndarray]()
    for video, end in zip(videos, ends, strict=True):
        start = end - video.frames
        frames += video.read(picks[(start <= picks) & (picks < end)] - start)
    return frames


def _report_labels(examples: Sequence[Example], names: Sequence[str]) -> None:
    counts = sum(measure(example.labels, len(names))[2] > 0 for example in examples)
    for name, count in zip(names, np.asarray(counts), strict=True):
        if count == 0:
            raise UsageError(
                f"SAM could not follow {name!r} in any frame. Point at it where it is larger, with --frame."
            )
        say(f"  {name}: labelled in {count} of {len(examples)} frames")
