"""The demo's plans: those that are shipped, and learning one again. `python -m ocr_rt.export.demo PLAN` ships one."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ocr_rt.engines.graphs import graph_file
from ocr_rt.errors import PlanError
from ocr_rt.plan.archive import Plan, read_plan, write_archive
from ocr_rt.plan.build import built
from ocr_rt.sim.tasks import HUMAN_TASK
from ocr_rt.storage.files import replacing

from .models.describer import find_describer
from .pretrained_graphs import describer_graph

WHAT = "clip-rn50"
METAWORLD = "metaworld:"  # and the name of one of its tasks


def demo_plan(task: str, from_scratch: bool) -> Plan:
    if from_scratch or not shipped_weights(task).exists():
        return _from_scratch(task)
    return built(_completed(read_plan(shipped_weights(task))), only_loop=True)


def _from_scratch(task: str) -> Plan:
    from .demo_lessons import learn_from_a_person, learn_from_the_expert, learn_in_metaworld

    with TemporaryDirectory() as folder:
        draft = Path(folder) / "a.plan"
        if task.startswith(METAWORLD):
            learn_in_metaworld(task, draft, WHAT)
        elif task == HUMAN_TASK:
            learn_from_a_person(task, draft, WHAT)
        else:
            learn_from_the_expert(task, draft, WHAT)
        plan = read_plan(draft)
        return Plan(plan.manifest.model_copy(update={"made_by_demo": True}), dict(plan.files))


def shipped_weights(task: str) -> Path:
    return Path(__file__).with_name(f"{task}.weights")


def _completed(shipped: Plan) -> Plan:
    describer = describer_graph(find_describer(WHAT), len(shipped.manifest.perception.objects))
    return Plan(shipped.manifest, {**shipped.files, **describer})


def ship(path: Path) -> None:
    """Stores what a demo's plan has learned as its task's shipped weights: the plan, less the describer."""
    plan = read_plan(path)
    if not (plan.manifest.made_by_demo and plan.manifest.rig and plan.manifest.rig.sim_task):
        raise PlanError(f"{path} was not made by the demo. Give the plan of `ocr-rt demo --from-scratch`.")
    learned = graph_file("student"), graph_file("student", "int8"), graph_file("policy"), "policy/", "clip/"
    files = {name: plan.files[name] for name in plan.files if name.startswith(learned)}
    with replacing(shipped_weights(plan.manifest.rig.sim_task)) as partial:
        write_archive(partial, Plan(plan.manifest.model_copy(update={"engines": ()}), files))


if __name__ == "__main__":
    ship(Path(sys.argv[1]))
