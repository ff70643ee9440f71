"""One task's row of results. A step that is done is not run again."""

from collections.abc import Sequence

from ocr_rt.plan.archive import read_plan

from ..checks import Bench, with_lerobot
from .peers import TIME_GIVEN
from .tasks import MetaWorld, Task, trained


def measure(task: Task, bench: Bench, seed: int, peers: Sequence[str] = (), changed: bool = False) -> dict[str, float]:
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
        for peer in (each for each in peers if not (scene and each == "replay")):
            seconds = TIME_GIVEN[peer] * (teach_seconds + train_seconds)
            budget = "--seconds", seconds, "--weights", bench.folder / f"{peer}.pt"
            command = "bench.policies.peers", peer, demonstrations, *layouts, *budget
            row[f"{peer}{scene}"] = (with_lerobot(bench) if peer == "act" else bench).printed(
                f"{peer} {seed}{scene}", *command
            )
    return row
