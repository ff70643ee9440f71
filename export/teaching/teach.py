"""`ocr-rt teach`: from pointing at objects to a plan that finds and describes them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ocr_rt.commands.build import built
from ocr_rt.episodes.source import number_episodes, open_source
from ocr_rt.episodes.video import Video
from ocr_rt.errors import UsageError, choose
from ocr_rt.files import checksum, fingerprint, write_bytes
from ocr_rt.manifest import LOCATORS, Manifest, PerceptionSpec
from ocr_rt.observation import Frame
from ocr_rt.pipeline import require_view
from ocr_rt.plan import Files, Plan, editing, graph_file
from ocr_rt.shortcuts.clip import pack_clip
from ocr_rt.terminal import say

from ..models.describer import CLIP, find_describer
from ..models.sam import find_sam
from ..pretrained_graphs import describer_graph
from .distil import STEPS, distil
from .fixes import merge_fixes, place_fixes
from .labelling import Example, shrunk
from .prompts import parse_prompts
from .review import Review, hold_back
from .schedule import FRAMES, bursts
from .teacher import Teacher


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
    fixes: Sequence[str] = (),
    forget_fixes: bool = False,
    contact_sheet: bool = True,
) -> None:
    """`frame` counts in the first episode of the first source."""
    choose("--locator", locator, LOCATORS)
    with editing(output) as (old, save):
        sources = [open_source(path) for path in paths]
        episodes = number_episodes(sources)
        videos = list(episodes.values())
        first, prompts = videos[0], parse_prompts(objects, videos[0].width, videos[0].height)
        names = tuple(prompt.name for prompt in prompts)
        if not 0 <= frame < first.frames:
            raise UsageError(f"--frame {frame} is not in {first.path}, whose frames run from 0 to {first.frames - 1}.")
        all_fixes = merge_fixes(old.manifest.fixes if old and not forget_fixes else (), fixes, names, episodes)
        spec = PerceptionSpec(
            id="",
            objects=names,
            locator=locator,  # type: ignore[arg-type]
            what=Path(what).name,
            what_normalisation=CLIP,
            camera=sources[0].camera,
            width=first.width,
            height=first.height,
        )
        for video in videos:
            require_view(spec, video.width, video.height, str(video.path))
        describer, sam_weights = find_describer(what), find_sam(sam)
        files, review = dict(describer_graph(describer, len(names))), None

        teacher = Teacher(videos, frame, prompts, place_fixes(all_fixes, names, videos), sam_weights)
        if locator == "distilled":
            examples = teacher.label(labels or FRAMES)
            _report_labels(examples, names)
            taught, held_back = hold_back(examples)
            files |= distil(taught, len(names), steps or STEPS, seed)
            review = Review(files, names, held_back, [example for example in taught if example.fixed])
        else:
            files |= teacher.files(locator)
        del teacher  # its models take gigabytes
        identity = fingerprint(names, [checksum(files[name]) for name in sorted(files)])
        files |= _clip(videos[-1], moving=locator == "distilled")

        # A policy is kept, not deleted; it says which perception it was trained on, and `run` checks that.
        policy = old.manifest.policy if old else None
        if old and policy:
            files[graph_file("policy")] = old.files[graph_file("policy")]
        manifest = Manifest(
            perception=spec.model_copy(update={"id": identity}),
            policy=policy,
            rig=sources[0].recording.setup.rig if sources[0].recording else None,
            fixes=all_fixes,
            provenance={"objects": " ".join(objects), "frame": str(frame), "sam": Path(sam).name},
        )
        save(built(Plan(manifest, files), "openvino"))
    say(f"Wrote {output}." + (" Its policy must be trained again." if manifest.policy_is_stale else ""))
    if review:
        say(review.verdict())
    if review and contact_sheet:
        write_bytes(sheet := output.with_name(f"{output.name}.review.jpg"), review.contact_sheet(episodes))
        say(f"{sheet} shows the worst frames. To correct one, repeat this command with --fix NAME=X,Y@EPISODE:FRAME.")


def _clip(video: Video, moving: bool) -> Files:
    """A locator that takes seconds a frame gains nothing from reuse, and one frame checks the rest."""
    numbers = bursts(video) if moving else [range(1)]
    frames = (Frame(shrunk(frame.rgb), time=frame.time) for frame in video.frames_at(n for b in numbers for n in b))
    return pack_clip([[next(frames) for _ in burst] for burst in numbers])


def _report_labels(examples: Sequence[Example], names: Sequence[str]) -> None:
    for name, count in zip(names, np.sum([example.shows(len(names)) for example in examples], axis=0), strict=True):
        if count == 0:
            raise UsageError(
                f"SAM could not follow {name!r} in any frame. Point at it where it is larger, with --frame."
            )
        say(f"  {name}: labelled in {count} of {len(examples)} frames")
