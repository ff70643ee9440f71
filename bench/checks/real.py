"""Speed, fidelity and memory on real footage: taught on one episode of clean-table, and judged on another."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ocr_rt.episodes.source import evenly
from ocr_rt.episodes.video import PREVIEW, Video, write_video
from ocr_rt.plan.archive import Plan, read_plan, write_archive

from . import Bench, Checks, Row, at_least, at_most, with_lerobot

THREE = "can=215,200", "basket=110,170", "carton=70,320"
TEN = (
    *THREE,
    *("bin=465,150", "holder=307,150", "red=245,360", "black=300,320", "white=353,300"),
    *("tissue=356,236,510,294", "ball=500,338"),
)
THREE_IN_OTHER = "can=30,210,145,355", "basket=130,170", "carton=208,182,262,295"
OURS, STOCK, PAPER = "ocr-rt", "best stock stack", "the paper's pipeline"
DESCRIBED, ACT = "ocr-rt, describer", "ACT, one decision"


def checks(bench: Bench, clip: Path, other: Path, sorter: Path) -> Checks:
    """`sorter` is a plan for three objects, whose policy reads the student's looks."""
    three = "--engine", bench.folder / "three.plan"

    def acting() -> tuple[object, ...]:
        bench.seconds_once("borrow", "bench.borrowed", sorter, *three, "-o", plan := bench.folder / "acting.plan")
        return "--engine", plan

    def stripped() -> tuple[object, ...]:
        bench.seconds_once("strip", "ocr_rt", "build", *acting(), "--strip", "-o", plan := bench.folder / "small.plan")
        return "--engine", plan

    def teach(where: Bench, name: str, sources: Sequence[Path], objects: Sequence[str], *options: object) -> float:
        output = "-o", where.folder / f"{name}.plan", "--what", "clip-rn50"
        return where.seconds("ocr_rt", "teach", *sources, *output, *_objects(objects), *options)

    def taught(name: str, objects: Sequence[str], *options: object) -> tuple[object, ...]:
        if not (plan := bench.folder / f"{name}.plan").exists():
            teach(bench, name, [clip], objects, *options)
        return "--engine", plan

    def compared(name: str, *options: object) -> Any:
        with_lerobot(bench).seconds_once("act", "bench.policies.act_graph", act := bench.folder / "act.onnx")
        return bench.printed(name, "bench.compare", *acting(), "--source", other, "--act", act, "--json", *options)

    def fixed() -> Any:
        return compared("fixed", "--fp32", *_objects(THREE_IN_OTHER))

    def against_stock(rows: Any, described_limit: float) -> list[Row]:
        limits = (STOCK, OURS, 10), (ACT, OURS, 8), (STOCK, DESCRIBED, described_limit)
        gains = [
            at_least(f"{ours} against {rival}, gain in {k}", rows[rival][k] / rows[ours][k], limit)
            for rival, ours, limit in limits
            for k in ("mean ms", "median ms")
        ]
        return [*gains, at_least("the describer's fidelity", rows[DESCRIBED]["fidelity"], 0.8)]

    def against_paper() -> list[Row]:
        rows = fixed()
        ious = [[float(each) for each in rows[name]["IoU"].split(",")] for name in ("detect", PAPER)]
        found, stock = ({slot for slot, iou in enumerate(some) if iou >= 0.5} for some in ious)
        return [
            at_least("gain", rows[PAPER]["mean ms"] / rows[OURS]["mean ms"], 1000),
            at_least("detect's gain", rows[PAPER]["mean ms"] / rows["detect"]["mean ms"], 10),
            at_most("objects that only stock SAM found", len(stock - found), 0),
        ]

    def loop() -> list[Row]:
        rate = 4000 / fixed()[STOCK]["median ms"]
        twice = "--engine", _with_two_cameras(three[1], bench.folder / "two cameras.plan")
        return [
            keeps_up("one camera", rate, *acting(), "--camera", other),
            keeps_up("two cameras", rate / 2, *twice, "--camera", other, "--camera", clip),
        ]

    def keeps_up(name: str, rate: float, *options: object) -> Row:
        report = bench.report(name, *options, "--rate", rate)
        return at_most(f"share missed at {rate:.1f} Hz, {name}", report["missed_deadlines"] / report["frames"], 0.01)

    def soaked(name: str, *options: object) -> Any:
        return bench.printed(name, "bench.soak", *three, "--source", other, *options)

    def soak() -> list[Row]:
        resident, missed = (report := soaked("soak"))["resident_mb"], report["missed_deadlines"]
        growth = max(resident) / resident[0] - 1
        return [at_most("growth", growth, 0.02), at_most("share missed at 15 Hz", missed / report["frames"], 0.01)]

    def busy() -> list[Row]:
        report = soaked("busy", "--busy", "--minutes", 1)
        return [at_most(f"{report['missed_deadlines']} missed; oldest frame, ms", report["age_ms"]["max"], 500)]

    def ten() -> list[Row]:
        plans = {"latency-ten": taught("ten", TEN, "--labels", 80), "latency": three}
        many, few = (bench.printed(n, "bench.latency", *p, "--source", other, "--json") for n, p in plans.items())
        return [at_most("time over three's", many["mean_ms"] / few["mean_ms"], 2)]

    def encode() -> list[Row]:
        bench.seconds_once("build", "ocr_rt", "build", *three)  # which checks the describer's shortcuts
        with TemporaryDirectory() as folder:
            seconds = bench.seconds("ocr_rt", "encode", other, *three, "-o", folder)
            report = json.loads((Path(folder) / "report.json").read_text())
        return [at_most("time over the loop's", 1000 * seconds / report["frames"] / report["mean_ms"], 1.5)]

    def memory(name: str, *engine: object) -> tuple[Any, Row]:
        report = bench.printed(name, "bench.memory", *engine, "--source", other)
        resident = report["resident_mb"]
        return report, at_most("growth over 1,000 frames", max(resident[5:]) / max(resident[:5]) - 1, 0.02)

    def footprint() -> list[Row]:
        report, flat = memory("memory", *stripped())
        return [
            flat,
            at_most("peak MB", report["peak_mb"], 300),
            at_most("start, s", report["first_answer_s"], 1),
            at_most("a stripped plan's MB", (bench.folder / "small.plan").stat().st_size / 1e6, 15),
        ]

    def fifty() -> list[Row]:
        with TemporaryDirectory() as folder:
            return [at_most("seconds", teach(bench / "fifty", "three", _cut(clip, Path(folder)), THREE), 1800)]

    return {
        "teach": lambda: [at_most("seconds", teach(bench, "three", [clip], THREE), 300)],
        "against-stock": lambda: against_stock(fixed(), 2),
        "against-paper": against_paper,
        "moving-camera": lambda: against_stock(compared("panned", "--pan"), 1.4),
        "loop": loop,
        "soak": soak,
        "busy-core": busy,
        "ten-objects": ten,
        "encode": encode,
        "memory": footprint,
        "track-memory": lambda: [memory("track", *taught("track", THREE[:1], "--locator", "track"))[1]],
        "teach-fifty": fifty,
    }


def _objects(texts: Sequence[str]) -> list[str]:
    return [f"--object={text}" for text in texts]


def _with_two_cameras(path: Path, output: Path) -> Path:
    """A copy of a plan, whose student also serves a second camera of the same size."""
    plan = read_plan(path)
    spec = plan.manifest.perception
    spec = spec.model_copy(update={"cameras": (*spec.cameras, "second")})
    write_archive(output, Plan(plan.manifest.model_copy(update={"perception": spec}), plan.files))
    return output


def _cut(clip: Path, folder: Path) -> list[Path]:
    """Fifty overlapping stretches of 20 s, each a file of its own."""
    video, paths = Video.open(clip), list[Path]()
    frames, length = list(video.read(range(video.frames))), round(20 * video.fps)
    for start in evenly(video.frames - length, 50):
        paths.append(folder / f"{start:05d}.mp4")
        with write_video(paths[-1], video.fps, PREVIEW) as writer:
            for frame in frames[start : start + length]:
                writer.add(frame)
    return paths
