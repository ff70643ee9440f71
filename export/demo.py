"""`ocr-rt demo`: the whole chain in simulation."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ocr_rt.commands.run import run
from ocr_rt.control.meter import check_report_path
from ocr_rt.engines.graphs import graph_file
from ocr_rt.episodes.video import is_our_video
from ocr_rt.errors import PlanError, choose
from ocr_rt.plan.archive import Plan, editing, read_plan, write_archive
from ocr_rt.plan.build import built
from ocr_rt.sim.tasks import HUMAN_TASK, TASKS
from ocr_rt.storage.files import replacing
from ocr_rt.terminal.output import say
from ocr_rt.viewer.window import check_destination

from .models.describer import find_describer
from .pretrained_graphs import describer_graph

_WHAT = "clip-rn50"
_NOT_OURS = "was not made by the demo, which replaces only its own. Choose another --dir."


def demo(
    task: str, folder: Path, from_scratch: bool, episodes: int, seed: int, report: Path | None, view: bool = False
) -> None:
    choose("--task", task, TASKS)
    if view:
        check_destination(None)
    folder.mkdir(parents=True, exist_ok=True)
    if report:
        check_report_path(report)
    plan, video = folder / "sam_liv.plan", folder / "sam_liv.mp4"
    with editing(plan) as (old, save):
        if old and not old.manifest.made_by_demo:
            raise PlanError(f"{plan} {_NOT_OURS}")
        if video.exists() and not is_our_video(video):
            raise PlanError(f"{video} {_NOT_OURS}")
        say(f"The demo describes slots with {_WHAT}: LIV's architecture, with the weights that LIV started from.")
        shipped = _shipped_weights(task)
        save(_from_scratch(task) if from_scratch or not shipped.exists() else built(_completed(read_plan(shipped))))
    run(plan, episodes=episodes, seed=seed, report=report, view=view, video=video)
    say(f"Wrote {plan} and {video}. Run it again with: python -m ocr_rt.run --engine {plan}")


def _from_scratch(task: str) -> Plan:
    from .demo_lessons import learn_from_a_person, learn_from_the_expert

    with TemporaryDirectory() as folder:
        (learn_from_a_person if task == HUMAN_TASK else learn_from_the_expert)(
            task, draft := Path(folder) / "a.plan", _WHAT
        )
        plan = read_plan(draft)
        return Plan(plan.manifest.model_copy(update={"made_by_demo": True}), dict(plan.files))


def _shipped_weights(task: str) -> Path:
    return Path(__file__).with_name(f"{task}.weights")


def _completed(shipped: Plan) -> Plan:
    describer = describer_graph(find_describer(_WHAT), len(shipped.manifest.perception.objects))
    return Plan(shipped.manifest, {**shipped.files, **describer})


def ship(path: Path) -> None:
    """Stores what a demo's plan has learned as its task's shipped weights: the plan, less the describer."""
    plan = read_plan(path)
    if not (plan.manifest.made_by_demo and plan.manifest.rig and plan.manifest.rig.sim_task):
        raise PlanError(f"{path} was not made by the demo. Give the plan of `ocr-rt demo --from-scratch`.")
    learned = graph_file("student"), graph_file("policy"), "policy/", "clip/"
    files = {name: plan.files[name] for name in plan.files if name.startswith(learned)}
    with replacing(_shipped_weights(plan.manifest.rig.sim_task)) as partial:
        write_archive(partial, Plan(plan.manifest.model_copy(update={"engines": ()}), files))


if __name__ == "__main__":
    ship(Path(sys.argv[1]))
