"""The tasks' success, with clumsy and fluent demonstrations and a target that moves, and the paper's comparisons."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.sim.expert import point_at_objects
from ocr_rt.sim.world import World

from . import LAYOUTS, SEED, Bench, Checks, Row, at_least, at_most

_WHAT = "--what", "clip-rn50"


def checks(bench: Bench, plan: Path) -> Checks:
    """`plan` is the demo's, for Rubbish in Bin."""

    def task(name: str, least: int) -> list[Row]:
        bench.seconds("ocr_rt", "demo", "--task", name, "--dir", folder := bench.folder / name, "--episodes", 1)
        return [
            at_least(
                "of 50 layouts", bench.report(name, "--engine", folder / "sam_liv.plan", *LAYOUTS)["successes"], least
            )
        ]

    def sorting(name: str) -> list[Row]:
        """Guessing gets 25 of 50, and over 33 once in a hundred tries."""
        place, won = bench / name, {}
        demonstrations = place.recorded("demos", "--task", name)
        with closing(World(name)) as world:
            world.reset(DEMONSTRATION, 0, 0)
            objects = [f"--object={each}" for each in point_at_objects(world)]
        place.seconds_once("teach", "ocr_rt", "teach", demonstrations, "-o", place.folder / "a.plan", *objects, *_WHAT)
        for appearance in "student", "describer", "none":
            copy = _trained_copy(place, appearance, place.folder / "a.plan", demonstrations, "--appearance", appearance)
            won[appearance] = place.report(appearance, "--engine", copy, "--episodes", 50, "--seed", 12)["successes"]
        rows = [at_least(f"{each}, of 50 layouts", won[each], 45) for each in ("student", "describer")]
        return [*rows, at_most("none, of 50 layouts", won["none"], 33)]

    def shown_by(demonstrator: str, episodes: int) -> Path:
        """The demo's plan, trained on that one's demonstrations."""
        demonstrations = bench.recorded(demonstrator, f"--{demonstrator}", "--episodes", episodes)
        return _trained_copy(bench, demonstrator, plan, demonstrations)

    def clumsy() -> list[Row]:
        report = bench.report("clumsy", "--engine", shown_by("clumsy", 50), "--episodes", 50, "--seed", 14)
        return [at_least("of 50 layouts", report["successes"], 40)]

    def fluent() -> list[Row]:
        report = bench.report("fluent", "--engine", shown_by("fluent", 100), *LAYOUTS)
        return [at_least("of 50 layouts", report["successes"], 45)]

    def fluent_served() -> list[Row]:
        options = "--engine", shown_by("fluent", 100), "--only", "ideal", "--episodes", 10, "--seed", SEED, "--json"
        row = bench.printed("fluent served", "bench.arm.conditions", *options)["ideal"]
        return [at_least("of 10 layouts", row["successes"], 8)]

    def ablation() -> list[Row]:
        rows: dict[str, Any] = bench.printed(
            "ablation", "bench.ablation", "--engine", plan, "--demos", bench.recorded("clean"), *LAYOUTS, "--json"
        )
        won = {name: row["successes"] for name, row in rows.items()}
        return [
            at_least("ours, of 50 layouts", won["our slots"], 47.5),
            at_least("ours, beside where alone", won["our slots"], won["where alone"]),
            at_least("disturbed, of 50 layouts", won["disturbed"], 42.5),
            at_most("layouts behind true masks", won["true masks"] - won["our slots"], 2.5),
            at_most("failures", 50 - won["our slots"], (50 - won["the scene vector alone"]) / 2),
        ]

    return {
        "pick-up-cup": lambda: task("pick-up-cup", 48),
        "fruit-in-pot": lambda: task("fruit-in-pot", 45),
        "sort-fruit": lambda: sorting("sort-fruit"),
        "sort-dice": lambda: sorting("sort-dice"),
        "clumsy": clumsy,
        "fluent": fluent,
        "fluent-served": fluent_served,
        "ablation": ablation,
    }


def _trained_copy(bench: Bench, name: str, plan: Path, demonstrations: Path, *options: str) -> Path:
    if not (copy := bench.folder / f"{name}.plan").exists():
        shutil.copy(plan, copy)
    bench.seconds_once(name, "ocr_rt", "train", demonstrations, "--engine", copy, *options)
    return copy
