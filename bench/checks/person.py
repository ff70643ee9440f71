"""Learning from a simulated person: the time to train, success from both views, speed, and the paper's comparisons."""

import shutil
from functools import cache
from pathlib import Path

from . import LAYOUTS, Bench, Checks, Row, at_least, at_most

_TASK = "--task", "human-rubbish-in-bin"


def checks(bench: Bench) -> Checks:
    @cache
    def plan() -> Path:
        bench.seconds("ocr_rt", "demo", *_TASK, "--dir", bench.folder, "--episodes", 1)
        return bench.folder / "sam_liv.plan"

    def films() -> Path:
        return bench.recorded("films", *_TASK, "--episodes", 50)

    def success(view: str, least: int) -> list[Row]:
        report = bench.report(view, "--engine", plan(), "--camera", f"sim:{view}", *LAYOUTS)
        return [at_least("of 50 layouts", report["successes"], least)]

    def train() -> list[Row]:
        copy = shutil.copy(plan(), bench.folder / "trained.plan")
        return [at_most("seconds", bench.seconds("ocr_rt", "train", films(), "--engine", copy), 1800)]

    def speed() -> list[Row]:
        rows = bench.printed("speed", "bench.points", "--engine", plan(), "--json")
        return [at_least(f"gain in {key}", rows["stock"][key] / ours, 2) for key, ours in rows["ocr-rt"].items()]

    def ablation() -> list[Row]:
        rows = bench.printed("ablation", "bench.ablation", "--engine", plan(), "--demos", films(), *LAYOUTS, "--json")
        return [at_least("found by name, of 50 films", rows["enhanced prompt"]["successes"], 47.5)]

    return {
        "person-front": lambda: success("front", 40),
        "person-overhead": lambda: success("overhead", 30),
        "person-train": train,
        "person-speed": speed,
        "person-ablation": ablation,
    }
