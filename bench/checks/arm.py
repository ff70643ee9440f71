"""The Franka driver, over libfranka's protocol: the demo's task, the fault table, and streamed targets. And hand-eye
calibration."""

import math
from itertools import product
from pathlib import Path

from ocr_rt.rig import COLLISION_MARGIN

from . import Bench, Checks, Row, at_least, at_most


def checks(bench: Bench, plan: Path) -> Checks:
    def served() -> list[Row]:
        rows = bench.printed(
            "conditions", "bench.arm.conditions", "--engine", plan, "--episodes", 10, "--seed", 11, "--json"
        )
        return [at_least(f"{name}: of 10 layouts", row["successes"], 9) for name, row in rows.items()]

    def faults() -> list[Row]:
        rows = bench.printed("faults", "bench.arm.faults", "--engine", plan, "--json")
        timed = [
            at_most(f"{name}: ms to the stop", row["ms"], 100) for name, row in rows.items() if row["ms"] is not None
        ]
        return [*((row["safe"], f"{name}: stopped, and named") for name, row in rows.items()), *timed]

    def hand_eye() -> list[Row]:
        rows, checked = bench.printed("hand-eye", "bench.hand_eye", "--seed", 7, "--json"), list[Row]()
        for (name, row), (unit, limit) in product(rows.items(), {"mm": 3, "deg": 0.5}.items()):
            most = min(row[f"OpenCV's {unit}"], limit if "15 views" in name else math.inf)
            checked.append(at_most(f"{name}: median {unit}", row[f"median {unit}"], most))
            checked.append(at_least(f"{name}: share within its {unit}", row[f"share within its {unit}"], 0.9))
        return checked

    def stream() -> list[Row]:
        measured = bench.printed("stream", "bench.arm.stream")
        limits = {"speed": "speed", "turn rate": "turn_rate", "steady force": "force"}
        return [
            at_most("reflexes", len(measured["reflexes"]), 0),
            at_most("impact force", measured["impact force"], measured["limits"]["force"] + COLLISION_MARGIN),
            at_least("times blocked", measured["blocked"], 1),
            *(at_most(name, measured[name], measured["limits"][limit]) for name, limit in limits.items()),
        ]

    return {"hand-eye": hand_eye, "served": served, "faults": faults, "stream": stream}
