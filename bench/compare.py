"""`python -m bench.compare`: ocr-rt beside its rivals on one clip, from pixels to slots and action, with accuracy."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from typer import Option

from ocr_rt import cli
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.select import open_backend
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import UsageError
from ocr_rt.export.onnx_export import to_onnx
from ocr_rt.export.teaching.labelling import Example
from ocr_rt.export.teaching.review import agreement
from ocr_rt.observation import Frame
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image
from ocr_rt.perception.sam2 import Sam2
from ocr_rt.perception.slots import Slots, masks_of, where_of
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, read_plan
from ocr_rt.plan.measures import fidelity
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

from .accuracy import Scores, open_teacher
from .gpu.networks import CARTESIAN, random_policy
from .latency import STATE, answer
from .stock import PaperLocator, StockAct, StockDescriber
from .studies.scoring import outputs
from .table import table
from .timing import Stopwatch

OURS, DESCRIBED, STOCK, ACT = "ocr-rt", "ocr-rt, describer", "best stock stack", "ACT, one decision"
_TURN = 30  # frames that one stack takes before the next, so that all see the same drift in the machine's speed
_SAMPLE = 3  # one frame in this many is judged, and timed for the stock stack, whose time does not vary


def compare(
    engine: cli.Engine,
    source: Annotated[Path, Option(help="A video or a recording; best one that the plan was not taught from.")],
    objects: Annotated[
        list[str] | None, Option("--object", help="As for teach, on the first frame. Adds the slow rivals, and IoU.")
    ] = None,
    start: Annotated[int, Option(min=0, help="The first frame to time.")] = 0,
    frames: Annotated[int, Option(min=2, help="How many, one after another.")] = 450,
    pan: Annotated[bool, Option("--pan", help="Keep the view moving, as a camera in a hand would.")] = False,
    fp32: Annotated[bool, Option("--fp32", help="Add ocr-rt with every network in FP32.")] = False,
    act: Annotated[Path | None, Option(help="LeRobot's ACT, as `bench.policies.act_graph` writes it.")] = None,
    as_json: cli.Json = False,
) -> None:
    """Time ocr-rt and its rivals side by side."""
    plan, video = read_plan(engine), open_source(source).first
    if start >= video.frames - 1:
        raise UsageError(f"--start {start} leaves nothing to time: {source} has {video.frames} frames.")
    if plan.manifest.perception.what != "clip-rn50":
        raise UsageError("The rivals describe slots with clip-rn50. Teach the plan with `--what clip-rn50`.")
    if not plan.manifest.can_act:
        raise UsageError("The plan has no policy to time. Train one, or see `python -m bench.borrowed --help`.")
    numbers = range(start, min(start + frames, video.frames))
    contest = Contest(plan, fp32, act)
    rows = contest.fast(map(_panned, video.frames_at(numbers)) if pan else video.frames_at(numbers), len(numbers))
    if objects:
        rows = contest.slow(video, objects, rows)
    for row in rows.values():
        row["times ocr-rt's"] = row["mean ms"] / rows[OURS]["mean ms"]
    print(json.dumps(rows, indent=2) if as_json else table(rows))


@dataclass
class Stack:
    work: Callable[[Frame], Slots | None]  # from pixels to action; and the slots, if their vectors are to be judged
    locate: Callable[[np.ndarray], np.ndarray] | None = None
    every: int = 1
    watch: Stopwatch = field(default_factory=Stopwatch)
    judged: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)

    def timed(self, frame: Frame) -> Slots | None:
        with self.watch.lap():
            return self.work(frame)


class Contest:
    """The stacks that describe end in the same untrained policy. The stock stack's nano segmenter is played by our
    student, which takes no longer than YOLO11n-seg and so finds the same objects at no more cost."""

    def __init__(self, plan: Plan, fp32: bool, act: Path | None) -> None:
        self._spec = spec = plan.manifest.perception
        self._stock, self._image = StockDescriber(len(spec.objects)), Image(open_backend("openvino"), 1, 1)
        self._exact = Describer(plan.files, self._image, spec.what_normalisation)
        policy = to_onnx(*random_policy(len(spec.objects), "describer"))
        self._policy = self._image.backend.load({graph_file("policy"): policy}, "policy")
        ours, describing = Pipeline(plan, "openvino"), Pipeline(plan, "openvino", describes=True)
        self._stacks = {STOCK: Stack(partial(self._stock_work, ours.locate), ours.locate, _SAMPLE)}
        if act:
            self._stacks[ACT] = Stack(StockAct(act), every=_SAMPLE)
        self._stacks[DESCRIBED] = Stack(lambda frame: self._acted(describing.encode(frame.rgb, time=frame.time)))
        if fp32:
            exact = Pipeline(plan, "openvino", exact=True)
            self._stacks[f"{OURS}, FP32"] = Stack(partial(answer, exact), exact.locate)
        self._stacks[OURS] = Stack(partial(answer, ours), ours.locate)

    def fast(self, frames: Iterator[Frame], count: int) -> dict[str, Scores]:
        for _ in progress(range(0, count, _TURN), "Timing", -(-count // _TURN)):
            turn, exact = list(islice(frames, _TURN)), dict[tuple[int, bytes], np.ndarray]()
            for stack in self._stacks.values():
                results = {index: stack.timed(turn[index]) for index in range(0, len(turn), stack.every)}
                for index in range(0, len(turn), _SAMPLE):
                    if (slots := results[index]) is None:
                        break
                    if (key := (index, slots.labels.tobytes())) not in exact:
                        exact[key] = self._exact.slots(slots.names, turn[index].rgb, slots.labels).vectors
                    stack.judged.append((slots.vectors, exact[key], slots.visible))
        rows = {name: stack.watch.summary() for name, stack in self._stacks.items()}
        for name, stack in self._stacks.items():
            if stack.judged:
                rows[name]["fidelity"] = fidelity(*map(np.array, zip(*stack.judged, strict=True)))
        return rows

    def slow(self, video: Footage, objects: Sequence[str], fast: dict[str, Scores]) -> dict[str, Scores]:
        """Masks are judged by `teach`'s verified labels, which come from SAM 2.1 and so favour it."""
        teacher, count = open_teacher(video, self._spec.objects, objects), len(self._spec.objects)
        examples, image = teacher.label(40), teacher.detect.image
        complete = [example for example in examples[1:] if example.shows(count).all()] or examples
        middle, tracker = [complete[len(complete) // 2]], Sam2(teacher.files("track"))
        given = dict(enumerate(masks_of(examples[0].labels, count)))

        def track() -> None:
            logits = np.stack(list(tracker.step(image.rgb.host, given).values()))
            given.clear()
            scores = image.backend.buffer((len(logits) + 1, *logits.shape[1:]), np.float32)
            scores.host[1:] = logits
            image.paint(scores)

        rivals = {
            "the paper's pipeline": (PaperLocator(teacher.detect).locate, middle),
            "detect": (teacher.detect.locate, middle),
            "SAM 2.1 tracking": (track, examples),
        }
        rows = {name: self._slow_row(name, image, *rival) for name, rival in rivals.items()}
        for name, stack in self._stacks.items():
            iou = self._iou([stack.locate(example.rgb) for example in examples], examples) if stack.locate else {}
            rows[name] = fast[name] | iou
        return rows

    def _slow_row(self, name: str, image: Image, find: Callable[[], None], examples: Sequence[Example]) -> Scores:
        watch, found = Stopwatch(), []
        for example in progress(examples, name, len(examples)):
            with watch.lap():
                found.append(self._stock_work(partial(image.labelled, locate=find), Frame(example.rgb)).labels)
        return watch.summary() | self._iou(found, examples)

    def _iou(self, found: Sequence[np.ndarray], examples: Sequence[Example]) -> Scores:
        means = np.nanmean(agreement(found, examples, len(self._spec.objects)), axis=0)
        return {"IoU": ", ".join(f"{mean:.2f}" for mean in means)}

    def _acted(self, slots: Slots) -> Slots:
        outputs(self._policy, {"vectors": slots.vectors, "where": slots.where, "state": CARTESIAN.encode_state(STATE)})
        return slots

    def _stock_work(self, locate: Callable[[np.ndarray], np.ndarray], frame: Frame) -> Slots:
        names, labels = self._spec.objects, locate(frame.rgb)
        vectors = self._stock(frame.rgb, masks_of(labels, len(names)))
        return self._acted(Slots(names, labels, where_of(labels, len(names)), vectors))


def _panned(frame: Frame) -> Frame:
    """On a circle, once in two seconds, at about 0.1 of the width a second; and rolling by up to 2 degrees."""
    (height, width), phase = frame.rgb.shape[:2], np.pi * (frame.time or 0.0)
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), 2 * np.sin(0.7 * phase), 1.0)
    warp[:, 2] += 0.03 * width * np.array([np.cos(phase), np.sin(phase)])
    return Frame(cv2.warpAffine(frame.rgb, warp, (width, height), borderMode=cv2.BORDER_REPLICATE), time=frame.time)


if __name__ == "__main__":
    main_of(compare)
