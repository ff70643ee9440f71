"""Benchmarks that others wrote, as `bench.policies` runs them."""

from pathlib import Path

import numpy as np

from ..policies.scores import measure
from ..policies.tasks import CHANGED, CORTEXBENCH, OTHERS, MetaWorld, PushT, Task
from . import SEED, Bench, Checks, Row, at_least, at_most


def checks(bench: Bench, pusht: Path | None) -> Checks:
    def mean(names: tuple[str, ...], least: float) -> list[Row]:
        rows = [measure(MetaWorld(name), bench / name, SEED) for name in names]
        return [at_least("mean share of layouts", float(np.mean([row["ocr-rt"] / row["of"] for row in rows])), least)]

    def against_act(task: Task, name: str) -> list[Row]:
        row = measure(task, bench / name, SEED, ["act"])
        return [at_most("failures", row["of"] - row["ocr-rt"], (row["of"] - row["act"]) / 2)]

    def changed() -> list[Row]:
        rows = {name: measure(MetaWorld(name), bench / name, SEED, changed=True) for name in CHANGED}
        return [at_least(name, row["ocr-rt, changed"], 0.9 * row["ocr-rt"]) for name, row in rows.items()]

    found: Checks = {
        "cortexbench": lambda: mean(CORTEXBENCH, 0.96),
        "other-metaworld": lambda: mean(OTHERS, 0.85),
        "changed-scene": changed,
        "assembly-against-act": lambda: against_act(MetaWorld("assembly"), "assembly"),
    }
    if pusht:
        found["pusht"] = lambda: [at_least("of 200", measure(PushT(pusht), bench / "pusht", SEED)["ocr-rt"], 150)]
        found["pusht-against-act"] = lambda: against_act(PushT(pusht), "pusht")
    return found
