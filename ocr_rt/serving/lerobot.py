"""`ocr-rt export lerobot`: the folder that LeRobot's --policy.path takes."""

import json
from pathlib import Path

from ocr_rt.errors import PlanError
from ocr_rt.plan.archive import Plan, write_archive
from ocr_rt.plan.build import stripped
from ocr_rt.policy.columns import ACTION, STATE, TASK
from ocr_rt.serving.interface import Interface
from ocr_rt.storage.files import replacing, require_new_folder, write_bytes

PLAN = "task.plan"


def export_for_lerobot(plan: Plan, folder: Path) -> None:
    interface = Interface.of(plan.manifest)
    if lacking := [key for key in interface.keys if key not in (*interface.shapes, TASK)]:
        raise PlanError(f"The plan needs {', '.join(lacking)}, which LeRobot does not give. Train with --inputs slots.")
    require_new_folder(folder)
    inputs = {
        key: {"type": "STATE", "shape": shape} if key == STATE else {"type": "VISUAL", "shape": (3, *shape[:2])}
        for key, shape in interface.shapes.items()
    }
    config = {
        "type": "ocr_rt",
        "input_features": inputs,
        "output_features": {ACTION: {"type": "ACTION", "shape": [len(interface.names.action)]}},
        "action_feature_names": interface.names.action,
        "device": "cpu",  # of LeRobot's tensors; the plan takes its own back end
        "push_to_hub": False,
    }
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / PLAN) as partial:
        write_archive(partial, stripped(plan))
    write_bytes(folder / "config.json", json.dumps(config, indent=2).encode())
