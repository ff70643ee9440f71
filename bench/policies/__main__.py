"""Each task goes through the commands that users type, with their defaults. A step that is done is not run again."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.errors import UsageError
from ocr_rt.plan.archive import read_plan
from ocr_rt.terminal.program import main_of

from ..checks import Bench, with_lerobot
from ..table import table
from .tasks import CORTEXBENCH, MetaWorld, PushT, Task, trained

_PEERS_TIME = 3  # times our `teach` and `train`


def measure(task: Task, bench: Bench, seed: int, peers: Sequence[str], changed: bool) -> dict[str, float]:
    demonstrations, plan = task.demonstrations(bench), trained(task, bench)
    teach_seconds, train_seconds = bench.seconds_once("teach"), bench.seconds_once("train")
    row = {"teach s": teach_seconds, "train s": train_seconds, "of": task.episodes}
    row["reads looks"] = read_plan(plan).manifest.require_policy().appearance != "none"

    scenes = {"": task.robot}
    if changed and isinstance(task, MetaWorld):
        scenes[", changed"] = task.changed_robot
    for scene, robot in scenes.items():
        layouts = "--robot", robot, "--episodes", task.episodes, "--seed", seed
        row[f"ocr-rt{scene}"] = bench.report(f"run {seed}{scene}", "--engine", plan, *layouts)["successes"]
        for peer in peers if scene else ["replay", *peers]:
            budget = (
                "--seconds",
                _PEERS_TIME * (teach_seconds + train_seconds),
                "--weights",
                bench.folder / f"{peer}.pt",
            )
            command = "bench.policies.peers", peer, demonstrations, *layouts, *budget
            row[f"{peer}{scene}"] = (with_lerobot(bench) if peer == "act" else bench).printed(
                f"{peer} {seed}{scene}", *command
            )
    return row


def policies(
    only: Annotated[list[str] | None, Option(help="pusht or a Meta-World task, in place of all.")] = None,
    pusht: Annotated[Path | None, Option(help="PushT's demonstrations, as an .npz.")] = None,
    peers: Annotated[list[str] | None, Option("--peer", help="act or cnn, beside the blind replay.")] = None,
    changed: Annotated[bool, Option(help="Also with another table, other light and strange objects.")] = False,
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
        rows[name] = measure(task, Bench(results / "public" / name), seed, peers or (), changed)
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(policies)
