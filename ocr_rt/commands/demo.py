"""`ocr-rt demo`: the whole chain in simulation."""

from dataclasses import replace
from pathlib import Path

from ocr_rt.commands.run import Outputs, run
from ocr_rt.control.environment import RunOptions
from ocr_rt.episodes.video import is_our_video
from ocr_rt.errors import PlanError, choose
from ocr_rt.export.demo import METAWORLD, WHAT, demo_plan
from ocr_rt.plan.archive import editing
from ocr_rt.sim.tasks import TASKS
from ocr_rt.terminal.output import say

_NOT_OURS = "was not made by the demo, which replaces only its own. Choose another --dir."


def demo(folder: Path, options: RunOptions, from_scratch: bool, report: Path | None = None, view: bool = False) -> None:
    if options.task.startswith(METAWORLD):
        options = replace(options, robot=options.task)
    else:
        choose("--task", options.task, [*TASKS, f"{METAWORLD}TASK-v3"])
    folder.mkdir(parents=True, exist_ok=True)
    plan, video = folder / "sam_liv.plan", folder / "sam_liv.mp4"
    if video.exists() and not is_our_video(video):
        raise PlanError(f"{video} {_NOT_OURS}")
    outputs = Outputs(report=report, video=video, view=view)
    outputs.check()
    with editing(plan) as (old, save):
        if old and not old.manifest.made_by_demo:
            raise PlanError(f"{plan} {_NOT_OURS}")
        say(f"The demo describes slots with {WHAT}: LIV's architecture, with the weights that LIV started from.")
        save(demo_plan(options.task, from_scratch))
    run(plan, options, outputs)
    say(f"Wrote {plan} and {video}. Run it again with: python -m ocr_rt.run --engine {plan}")
