"""The three tasks' success, with clumsy demonstrations and a target that moves, and the paper's comparisons."""

import shutil
from pathlib import Path
from typing import Any

from . import LAYOUTS, Bench, Checks, Row, at_least, at_most


def checks(bench: Bench, plan: Path) -> Checks:
    """`plan` is the demo's, for Rubbish in Bin."""

    def task(name: str, least: int) -> list[Row]:
        bench.seconds("ocr_rt", "demo", "--task", name, "--dir", folder := bench.folder / name, "--episodes", 1)
        return [
            at_least(
                "of 50 layouts", bench.report(name, "--engine", folder / "sam_liv.plan", *LAYOUTS)["successes"], least
            )
        ]

    def clumsy() -> list[Row]:
        demonstrations = bench.recorded("clumsy", "--clumsy", "--episodes", 50)
        bench.seconds(
            "ocr_rt", "train", demonstrations, "--engine", copy := shutil.copy(plan, bench.folder / "clumsy.plan")
        )
        return [
            at_least(
                "of 50 layouts",
                bench.report("clumsy", "--engine", copy, "--episodes", 50, "--seed", 14)["successes"],
                40,
            )
        ]

    def ablation() -> list[Row]:
        rows: dict[str, Any] = bench.printed(
            "ablation", "bench.ablation", "--engine", plan, "--demos", bench.recorded("clean"), *LAYOUTS, "--json"
        )
        won = {name: row["successes"] for name, row in rows.items()}
        return [
            at_least("ours, of 50 layouts", won["our slots"], 47.5),
            at_least("disturbed, of 50 layouts", won["disturbed"], 42.5),
            at_most("layouts behind true masks", won["true masks"] - won["our slots"], 2.5),
            at_most("failures", 50 - won["our slots"], (50 - won["the scene vector alone"]) / 2),
        ]

    return {
        "pick-up-cup": lambda: task("pick-up-cup", 48),
        "fruit-in-pot": lambda: task("fruit-in-pot", 45),
        "clumsy": clumsy,
        "ablation": ablation,
    }
