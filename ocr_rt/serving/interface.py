"""What a plan takes and gives, for a program that cannot ask it."""

from dataclasses import dataclass

from ocr_rt.errors import PlanError
from ocr_rt.plan.manifest import Manifest
from ocr_rt.policy.columns import IMAGES, STATE, VectorNames
from ocr_rt.policy.lerobot_keys import ObservationReader


@dataclass(frozen=True)
class Interface:
    keys: tuple[str, ...]  # of an observation
    shapes: dict[str, tuple[int, ...]]  # of its images, as they were taught, and of its state
    names: VectorNames
    rate_hz: float
    tasks: tuple[str, ...]

    @classmethod
    def of(cls, manifest: Manifest) -> "Interface":
        policy, seen = manifest.require_policy(), manifest.perception
        if (names := policy.action_space.names) is None:
            raise PlanError(
                "The plan does not hold the form of its data. Run `ocr-rt train DEMOS --engine PLAN` again."
            )
        keys = ObservationReader(policy, seen.cameras, manifest.rig.cameras if manifest.rig else ()).keys
        shapes: dict[str, tuple[int, ...]] = {
            IMAGES + camera: (*seen.size_of(camera)[::-1], 3) for camera in seen.cameras
        }
        return cls(tuple(keys), shapes | {STATE: (len(names.state),)}, names, policy.rate_hz, policy.instructions)
