"""Where episodes take place. `--robot KIND[:WHICH]` is the module KIND of `kinds`, which has:

- `open_environment(stack, options, plan)`, which returns an Environment;
- `record(folder, options)`, if it has a demonstrator, which returns how many episodes the folder then holds;
- `has_devices(options, plan)`, if it can have any. They are opened before the plan's networks are loaded, so that a
  missing one is known at once. A simulator is opened after them: see ocr_rt.sim.
"""

from pathlib import Path
from types import ModuleType

from ocr_rt.cameras.devices import kind_of
from ocr_rt.control.environment import RunOptions
from ocr_rt.errors import UsageError
from ocr_rt.kinds import Kinds
from ocr_rt.plan.manifest import Manifest
from ocr_rt.storage.locks import locked_folder

ENVIRONMENTS = Kinds("ocr_rt.environments.kinds", "ocr_rt_environment_")


def find_kind(robot: str | None) -> ModuleType:
    return ENVIRONMENTS.load((robot or "").partition(":")[0], "The kind of --robot")


def default_robot(manifest: Manifest, options: RunOptions) -> str:
    """Our own simulator's, for a policy that was made there. Any other must be asked for."""
    is_simulated = manifest.rig and manifest.rig.sim_task and all(kind_of(each) == "sim" for each in options.cameras)
    return "sim" if manifest.policy and is_simulated else "none"


def record(folder: Path, options: RunOptions) -> int:
    """Adds demonstrations to the recording in `folder`, and returns how many it then holds."""
    kind = find_kind(options.robot)
    if not hasattr(kind, "record"):
        raise UsageError(f"--robot {options.robot} has no demonstrator. Give franka:HOST, sim or metaworld:TASK.")
    with locked_folder(folder):
        return kind.record(folder, options)
