"""`ocr-rt teach`: from pointing at objects to a plan that finds and describes them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.episodes.cluster import open_cluster
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import Source, number_episodes, open_source
from ocr_rt.errors import UsageError, choose
from ocr_rt.observation import Frame
from ocr_rt.perception.spec import LOCATORS, MAX_CAMERAS, PerceptionSpec, require_view
from ocr_rt.plan.archive import Plan, editing
from ocr_rt.plan.build import built
from ocr_rt.plan.clip import pack_clip
from ocr_rt.plan.manifest import Manifest
from ocr_rt.rig import Rig
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import say

from ..models.describer import find_describer, normalisation
from ..models.sam import find_sam
from ..picker.server import pick
from ..pretrained_graphs import describer_graph
from .distil import STEPS, distil
from .fixes import merge_fixes, place_fixes
from .labelling import Example, shrunk
from .named import find_named
from .prompts import prompts_by_camera
from .review import Review, hold_back
from .schedule import FRAMES, bursts, labelled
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
    cameras: Sequence[str] = (),
    ray: str | None = None,
    detector: str = "grounding-dino",
    distractors: Sequence[str] = (),
    on_picked: Callable[[Sequence[str], int], None] | None = None,
) -> None:
    """`frame` counts in the first episode of the first source. With no `objects`, the user picks them."""
    choose("--locator", locator, LOCATORS)
    if len(set(cameras)) < len(cameras) or len(cameras) > (MAX_CAMERAS if locator == "distilled" else 1):
        raise UsageError(f"Give --camera for up to {MAX_CAMERAS} different cameras; with detect or track, for one.")
    with editing(output) as (old, save), open_cluster(ray) as cluster:
        sources = [open_source(path.absolute(), cameras) for path in paths]
        footage, episodes = _footage(sources)
        first, firsts = sources[0].first, {camera: videos[0] for camera, videos in footage.items()}
        if not 0 <= frame < first.frames:
            raise UsageError(f"--frame {frame} is not in {first.path}, whose frames run from 0 to {first.frames - 1}.")
        if not objects and len(firsts) == 1:
            find_describer(what)  # so that no picking is wasted
            objects, frame = pick(first, frame, find_sam(sam))
            if on_picked:
                on_picked(objects, frame)
        prompts = prompts_by_camera(objects, firsts)
        names = tuple(prompt.name for prompt in prompts[sources[0].cameras[0]])
        all_fixes = merge_fixes(old.manifest.fixes if old and not forget_fixes else (), fixes, names, episodes)
        placed = place_fixes(all_fixes, names, list(episodes.values()))
        describer, sam_weights = find_describer(what), find_sam(sam)
        spec = PerceptionSpec(
            id="",
            objects=names,
            locator=locator,  # type: ignore[arg-type]
            what=Path(what).name,
            what_normalisation=normalisation(describer),
            cameras=sources[0].cameras,
            width=first.width,
            height=first.height,
        )
        for video in episodes.values():
            require_view(spec, video.width, video.height, str(video.path))
        files, examples, review = dict(describer_graph(describer, len(names))), list[Example](), None

        for camera, videos in footage.items():
            fixed = {place: some for place, some in placed.items() if place[0] in videos}
            count = max(2, (labels or FRAMES) // len(footage))
            starts = [(video, 0 if index else frame) for index, video in enumerate(labelled(videos, count))]
            pointed, found = find_named(prompts[camera], starts, fixed, episodes, detector, distractors)
            teacher = Teacher(videos, frame, pointed, fixed, sam_weights, found)
            if locator == "distilled":
                examples += teacher.label(count, cluster)
            else:
                files |= teacher.files(locator)
            del teacher  # its models take gigabytes
        if examples:
            _report_labels(examples, names)
            taught, held_back = hold_back(examples)
            files |= distil(taught, len(names), steps or STEPS, seed)
            review = Review(files, names, held_back, [example for example in taught if example.fixed])
        identity = fingerprint(names, [checksum(files[name]) for name in sorted(files)], *spec.cameras[1:])
        files |= _clip(_fullest(footage[spec.cameras[0]], examples, len(names)), moving=locator == "distilled")

        # A policy is kept, not deleted; it says which perception it was trained on, and `run` checks that.
        policy = old.manifest.policy if old else None
        if old and policy:
            files |= {name: old.files[name] for name in old.files if name.startswith((graph_file("policy"), "policy/"))}
        manifest = Manifest(
            perception=spec.model_copy(update={"id": identity}),
            policy=policy,
            rig=_rig(sources[0]) or (old.manifest.rig if old and policy and policy.perception_id == identity else None),
            fixes=all_fixes,
            provenance={"objects": " ".join(objects), "frame": str(frame), "sam": Path(sam).name},
        )
        save(built(Plan(manifest, files), "openvino"))
    say(f"Wrote {output}." + (" Its policy must be trained again." if manifest.policy_is_stale else ""))
    if review:
        say(review.verdict(episodes))
    if review and contact_sheet:
        write_bytes(sheet := output.with_name(f"{output.name}.review.jpg"), review.contact_sheet(episodes))
        say(f"{sheet} shows the worst frames. To correct one, repeat this command with --fix NAME=X,Y@EPISODE:FRAME.")


def _footage(sources: Sequence[Source]) -> tuple[dict[str, list[Footage]], dict[str, Footage]]:
    """By camera; and by the name that --fix gives each."""
    footage, named = {camera: list[Footage]() for camera in sources[0].cameras}, {}
    for number, (_, episode) in number_episodes(sources).items():
        for index, (camera, video) in enumerate(zip(footage, episode.views.values(), strict=True)):
            footage[camera].append(video)
            named[f"{camera}:" * bool(index) + str(number)] = video
    return footage, named


def _rig(source: Source) -> Rig | None:
    return source.catalogue.setup.rig.with_cameras(source.cameras) if source.catalogue.setup else None


def _fullest(videos: Sequence[Footage], examples: Sequence[Example], objects: int) -> Footage:
    """The last in which the least seen object is seen most often: a check says little of one that is hidden."""

    def seen(video: Footage) -> float:
        shown = [example.shows(objects) for example in examples if example.video == video]
        return np.mean(shown, axis=0).min() if shown else 0.0

    return max(reversed(videos), key=seen)


def _clip(video: Footage, moving: bool) -> Files:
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
