"""`ocr-rt demo`: the whole chain in simulation."""

import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ocr_rt.commands.build import built
from ocr_rt.commands.record import RATE_HZ, record
from ocr_rt.commands.run import run
from ocr_rt.control.meter import check_report_path
from ocr_rt.episodes.recorder import Recorder
from ocr_rt.episodes.recording import Setup
from ocr_rt.episodes.video import is_our_video
from ocr_rt.errors import PlanError, choose
from ocr_rt.files import cache_folder, checksum, fingerprint, replacing
from ocr_rt.plan import Plan, editing, graph_file, read_plan, write_archive
from ocr_rt.sim.expert import point_at_objects
from ocr_rt.sim.tasks import TASKS
from ocr_rt.sim.world import DEMONSTRATION, World
from ocr_rt.terminal import say

from .models.describer import find_describer
from .pretrained_graphs import describer_graph

DEMONSTRATIONS = 100
_WHAT = "clip-rn50"
_NOT_OURS = "was not made by the demo, which replaces only its own. Choose another --dir."


def demo(task: str, folder: Path, from_scratch: bool, episodes: int, seed: int, report: Path | None) -> None:
    choose("--task", task, TASKS)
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
    run(plan, episodes=episodes, seed=seed, report=report, video=video)
    say(f"Wrote {plan} and {video}. Run it again with: python -m ocr_rt.run --engine {plan}")


def _from_scratch(task: str) -> Plan:
    """The recording is kept in the cache, like the labels, so that an interrupted run resumes."""
    from .teaching.teach import teach
    from .training.train import train

    with closing(World(task, with_depth=True)) as world:
        world.reset(DEMONSTRATION, seed=0, episode=0)
        objects, scene = point_at_objects(world), fingerprint(world.rig, checksum(world.camera.newest().rgb.tobytes()))
    demonstrations = cache_folder("demonstrations") / f"{task}.{scene}"
    recorded = Recorder(demonstrations, Setup(rig=world.rig, fps=RATE_HZ)).episodes
    record(demonstrations, task=task, episodes=max(0, DEMONSTRATIONS - recorded))
    with TemporaryDirectory() as folder:
        draft = Path(folder) / "draft.plan"
        teach([demonstrations], draft, objects, what=_WHAT, contact_sheet=False)
        train([demonstrations], draft)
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
