"""`ocr-rt teach`: from pointing at objects to a plan that finds and describes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.episodes.cluster import Cluster, open_cluster
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import Source, number_episodes, open_source
from ocr_rt.errors import UsageError, choose
from ocr_rt.observation import Frame
from ocr_rt.perception.spec import LOCATORS, MAX_CAMERAS, PerceptionSpec, require_view
from ocr_rt.plan.archive import Plan, editing
from ocr_rt.plan.build import built
from ocr_rt.plan.clip import pack_clip
from ocr_rt.plan.manifest import Manifest
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import say

from ..models.describer import find_describer, normalisation
from ..models.sam import find_sam
from ..picker.server import pick
from ..pretrained_graphs import describer_graph
from .distil import distil
from .fixes import Fixed, merge_fixes, place_fixes
from .labelling import Example, shrunk
from .looks import Lesson
from .named import find_named
from .prompts import Prompt, prompts_by_camera
from .review import Review, hold_back
from .schedule import FRAMES, bursts, labelled
from .teacher import Teacher

OnPicked = Callable[[Sequence[str], int], None]  # is told the objects that the user picked, and in which frame


@dataclass(frozen=True)
class TeachOptions:
    objects: Sequence[str] = ()  # as --object takes them; with none, the user picks them
    frame: int = 0  # that they are pointed at in, of the first episode of the first source
    cameras: Sequence[str] = ()
    locator: str = "distilled"
    what: str = "liv"
    sam: str = "vit-b"
    detector: str = "grounding-dino"
    distractors: Sequence[str] = ()
    fixes: Sequence[str] = ()
    forget_fixes: bool = False
    labels: int | None = None
    steps: int | None = None
    seed: int = 0
    ray: str | None = None
    contact_sheet: bool = True

    def __post_init__(self) -> None:
        choose("--locator", self.locator, LOCATORS)
        most = MAX_CAMERAS if self.has_student else 1
        if len(set(self.cameras)) < len(self.cameras) or len(self.cameras) > most:
            raise UsageError(f"Give --camera for up to {MAX_CAMERAS} different cameras; with detect or track, for one.")

    @property
    def has_student(self) -> bool:
        return self.locator == "distilled"


@dataclass(frozen=True)
class _Videos:
    by_camera: Mapping[str, Sequence[Footage]]
    by_name: Mapping[str, Footage]  # that --fix gives each

    @classmethod
    def of(cls, sources: Sequence[Source]) -> "_Videos":
        by_camera, by_name = {camera: list[Footage]() for camera in sources[0].cameras}, {}
        for number, (_, episode) in number_episodes(sources).items():
            for camera, video in zip(by_camera, episode.views.values(), strict=True):
                by_camera[camera].append(video)
                by_name[str(number) if camera == sources[0].cameras[0] else f"{camera}:{number}"] = video
        return cls(by_camera, by_name)

    @property
    def firsts(self) -> dict[str, Footage]:
        return {camera: videos[0] for camera, videos in self.by_camera.items()}


@dataclass(frozen=True)
class _Locator:
    files: Files
    examples: Sequence[Example] = ()  # that a student was shown
    review: Review | None = None


def teach(paths: Sequence[Path], output: Path, options: TeachOptions, on_picked: OnPicked | None = None) -> None:
    with editing(output) as (old, save), open_cluster(options.ray) as cluster:
        sources = [open_source(path.absolute(), options.cameras) for path in paths]
        videos = _Videos.of(sources)
        options = _with_objects(options, videos, on_picked)
        prompts = prompts_by_camera(options.objects, videos.firsts, options.frame)
        names = tuple(prompt.name for prompt in prompts[sources[0].cameras[0]])
        kept_fixes = old.manifest.fixes if old and not options.forget_fixes else ()
        fixes = merge_fixes(kept_fixes, options.fixes, names, videos.by_name)
        fixed = place_fixes(fixes, names, list(videos.by_name.values()))
        describer, sam = find_describer(options.what), find_sam(options.sam)
        perception = _perception(options, names, describer, videos)

        files = dict(describer_graph(describer, len(names)))
        lesson = Lesson(dict(files), perception.what_normalisation, list(videos.by_name.values()))
        locator = _teach_locator(options, videos, prompts, fixed, sam, lesson, cluster)
        files |= locator.files
        identity = fingerprint(names, [checksum(files[name]) for name in sorted(files)], *perception.cameras[1:])
        files |= _clip(videos.by_camera[perception.cameras[0]], locator.examples, len(names))

        setup = sources[0].catalogue.setup
        manifest = Manifest(
            perception=perception.model_copy(update={"id": identity}),
            rig=setup.rig.with_cameras(perception.cameras) if setup else None,
            fixes=fixes,
            provenance={
                "objects": " ".join(options.objects),
                "frame": str(options.frame),
                "sam": Path(options.sam).name,
            },
        )
        plan = _with_old_policy(Plan(manifest, files), old)
        save(built(plan, "openvino", only_loop=True))
    say(f"Wrote {output}." + (" Its policy must be trained again." if plan.manifest.policy_is_stale else ""))
    if locator.review:
        _show_review(locator.review, videos, output, options.contact_sheet)


def _with_objects(options: TeachOptions, videos: _Videos, on_picked: OnPicked | None) -> TeachOptions:
    first = next(iter(videos.firsts.values()))
    if not 0 <= options.frame < first.frames:
        raise UsageError(
            f"--frame {options.frame} is not in {first.path}, whose frames run from 0 to {first.frames - 1}."
        )
    if options.objects:
        return options
    find_describer(options.what)  # so that no picking is wasted
    objects, frame = pick(videos.firsts, options.frame, find_sam(options.sam))
    if on_picked:
        on_picked(objects, frame)
    return replace(options, objects=objects, frame=frame)


def _perception(options: TeachOptions, names: tuple[str, ...], describer: Path, videos: _Videos) -> PerceptionSpec:
    """As yet with no id."""
    (_, first), *others = videos.firsts.items()
    spec = PerceptionSpec(
        id="",
        objects=names,
        locator=options.locator,  # type: ignore[arg-type]
        what=Path(options.what).name,
        has_looks=options.has_student,
        what_normalisation=normalisation(describer),
        cameras=tuple(videos.by_camera),
        width=first.width,
        height=first.height,
        other_sizes={camera: (video.width, video.height) for camera, video in others},
    )
    for camera, own in videos.by_camera.items():
        for video in own:
            require_view(spec, camera, video.width, video.height, str(video.path))
    return spec


def _teach_locator(
    options: TeachOptions,
    videos: _Videos,
    prompts: Mapping[str, Sequence[Prompt]],
    fixed: Fixed,
    sam: Path,
    lesson: Lesson,
    cluster: Cluster,
) -> _Locator:
    labels_each = max(2, (options.labels or FRAMES) // len(videos.by_camera))

    def teacher(camera: str) -> Teacher:
        """It is not kept, since its models take gigabytes."""
        own = videos.by_camera[camera]
        own_fixed = {(video, frame): some for (video, frame), some in fixed.items() if video in own}
        first, *others = labelled(own, labels_each)
        starts = [(first, options.frame), *((video, 0) for video in others)]
        pointed, found = find_named(
            prompts[camera], starts, own_fixed, videos.by_name, options.detector, options.distractors
        )
        return Teacher(own, pointed, own_fixed, sam, found)

    first_camera = next(iter(videos.by_camera))
    if not options.has_student:
        return _Locator(teacher(first_camera).files(options.locator))
    names = [prompt.name for prompt in prompts[first_camera]]
    examples = [example for camera in videos.by_camera for example in teacher(camera).label(labels_each, cluster)]
    _report_labels(examples, names)
    taught, held_back = hold_back(examples)
    files = distil(taught, len(names), options.steps, options.seed, lesson)
    return _Locator(files, examples, Review(files, names, held_back, [example for example in taught if example.fixed]))


def _report_labels(examples: Sequence[Example], names: Sequence[str]) -> None:
    counts = np.sum([example.shows(len(names)) for example in examples], axis=0)
    for name, count in zip(names, counts, strict=True):
        if count == 0:
            raise UsageError(
                f"SAM could not follow {name!r} in any frame. Point at it where it is larger, with --frame."
            )
        say(f"  {name}: labelled in {count} of {len(examples)} frames")


def _clip(videos: Sequence[Footage], examples: Sequence[Example], objects: int) -> Files:
    """Frames for the plan's checks, from the last video in which the least seen object is seen most often: a check
    says little of one that is hidden. A locator with no student gains nothing from reuse, and one frame checks the
    rest."""

    def least_seen(video: Footage) -> float:
        shown = [example.shows(objects) for example in examples if example.video == video]
        return np.mean(shown, axis=0).min() if shown else 0.0

    video = max(reversed(videos), key=least_seen)
    stretches = bursts(video) if examples else [range(1)]
    numbers = (number for stretch in stretches for number in stretch)
    frames = (Frame(shrunk(frame.rgb), time=frame.time) for frame in video.frames_at(numbers))
    return pack_clip([[next(frames) for _ in stretch] for stretch in stretches])


def _with_old_policy(plan: Plan, old: Plan | None) -> Plan:
    """A policy is kept, and not deleted. It says which perception it was trained on, and `run` checks that."""
    if old is None or old.manifest.policy is None:
        return plan
    members = {name: old.files[name] for name in old.files if name.startswith((graph_file("policy"), "policy/"))}
    still_fits = old.manifest.policy.perception_id == plan.manifest.perception.id
    rig = plan.manifest.rig or (old.manifest.rig if still_fits else None)
    return Plan(plan.manifest.model_copy(update={"policy": old.manifest.policy, "rig": rig}), {**plan.files, **members})


def _show_review(review: Review, videos: _Videos, output: Path, with_contact_sheet: bool) -> None:
    say(review.verdict(videos.by_name))
    if with_contact_sheet:
        sheet = output.with_name(f"{output.name}.review.jpg")
        write_bytes(sheet, review.contact_sheet(videos.by_name))
        say(f"{sheet} shows the worst frames. To correct one, repeat this command with --fix NAME=X,Y@EPISODE:FRAME.")
