"""Each task goes through the commands that users type, with the same options. A step that is done is not run again."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.errors import UsageError
from ocr_rt.export.demo import WHAT
from ocr_rt.export.demo_lessons import FEW_LABELS, FEW_STEPS
from ocr_rt.terminal.program import main_of

from ..checks import Bench
from ..table import table
from .tasks import CORTEXBENCH, MetaWorld, PushT, Task


def measure(task: Task, bench: Bench, seed: int) -> dict[str, float]:
    demonstrations, plan = task.demonstrations(bench), bench.folder / "task.plan"
    objects = [f"--object={each}" for each in task.objects(demonstrations)]
    teaching = "teach", demonstrations, "-o", plan, "--what", WHAT, "--labels", FEW_LABELS, "--steps", FEW_STEPS
    teach_seconds = bench.seconds_once("teach", "ocr_rt", *teaching, *objects)
    training = "train", demonstrations, "--engine", plan, "--appearance", "none"
    train_seconds = bench.seconds_once("train", "ocr_rt", *training)

    layouts = "--robot", task.robot, "--episodes", task.episodes, "--seed", seed
    return {
        "successes": bench.report(f"run {seed}", "--engine", plan, *layouts)["successes"],
        "blind replay": bench.printed(f"replay {seed}", "bench.policies.replay", demonstrations, *layouts),
        "of": task.episodes,
        "teach s": teach_seconds,
        "train s": train_seconds,
    }


def policies(
    only: Annotated[list[str] | None, Option(help="pusht or a Meta-World task, in place of all.")] = None,
    pusht: Annotated[Path | None, Option(help="PushT's demonstrations, as an .npz.")] = None,
    seed: cli.Seed = 11,
    results: Annotated[Path, Option(help="Where results are kept. Delete it to start again.")] = Path("results"),
    as_json: cli.Json = False,
) -> None:
    """Record, teach, train and score CortexBench's five Meta-World tasks, and PushT."""
    rows = {}
    for name in only or [*CORTEXBENCH, *(["pusht"] if pusht else [])]:
        if name != "pusht":
            task: Task = MetaWorld(name)
        elif pusht:
            task = PushT(pusht)
        else:
            raise UsageError("PushT needs its demonstrations: give --pusht FILE.")
        rows[name] = measure(task, Bench(results / "public" / name), seed)
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(policies)
