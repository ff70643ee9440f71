"""Making sure, before an arm moves by them, that the cameras are where the policy believes."""

from collections.abc import Mapping, Sequence

from ocr_rt.cameras.camera import Camera
from ocr_rt.control import view_check
from ocr_rt.control.table_check import table_drift
from ocr_rt.engines.graphs import Files
from ocr_rt.errors import CameraError
from ocr_rt.observation import Frame, placed
from ocr_rt.rig import CameraSpec, Rig
from ocr_rt.robots.robot import Robot
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.checksums import fingerprint
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.operator import ENTER, Operator


class CameraCheck:
    def __init__(self, cameras: Mapping[str, Camera], specs: Sequence[CameraSpec], rig: Rig, robot: Robot) -> None:
        self._cameras, self._specs, self._rig, self._robot = cameras, specs, rig, robot
        self._vouched_for: set[str] = set()

    def require(self, operator: Operator, plan_files: Files, by_table: bool) -> bool:
        """Each fixed camera against the plan's view of it; or, where it has none, `by_table` in its depth.

        Returns whether the operator was sent to a camera, and so may now be within the arm's reach.
        """
        was_sent = False
        for spec in self._specs:
            stored = view_check.view_file(spec.name)
            view = plan_files[stored] if spec.mount == "base" and stored in plan_files else None
            while frame := self._cameras[spec.name].newest():
                if view and not view_check.can_judge(view):
                    was_sent |= self._ask_to_vouch(operator, spec, view, frame)
                    break
                fault = self._view_fault(spec, view, frame) if view else by_table and self._table_fault(spec, frame)
                if not fault:
                    break
                if not operator.present or operator.ask(fault, {ENTER: "look again", "q": "quit"}) == "q":
                    raise CameraError(fault)
                was_sent = True
        return was_sent

    def _view_fault(self, spec: CameraSpec, view: bytes, frame: Frame) -> str:
        drift = view_check.drift(view, frame.rgb)
        if not drift:
            return ""
        return f"The view of {spec.name!r} has drifted: {drift}. {_overlay(spec, view, frame)} Move it until they meet."

    def _table_fault(self, spec: CameraSpec, frame: Frame) -> str:
        drift = table_drift(placed(frame, spec, self._robot.state()), self._rig)
        if not drift:
            return ""
        return (
            f"The camera {spec.name!r} has drifted from its calibration: {drift}. Clear the table, or put the camera "
            "back, or run `ocr-rt calibrate hand-eye` again."
        )

    def _ask_to_vouch(self, operator: Operator, spec: CameraSpec, view: bytes, frame: Frame) -> bool:
        """Once in a run."""
        if spec.name in self._vouched_for:
            return False
        message = (
            f"The view of {spec.name!r} has too few edges to be checked for drift, so a person must compare it. "
            f"{_overlay(spec, view, frame)} To have it checked, record with a few marks fixed in view."
        )
        if not operator.present or operator.ask(f"{message} Has it stayed put?", {"y": "yes", "n": "no"}) == "n":
            raise CameraError(message)
        self._vouched_for.add(spec.name)
        return True


def _overlay(spec: CameraSpec, view: bytes, frame: Frame) -> str:
    path = cache_folder("views") / f"{fingerprint(spec.name)}.png"
    write_bytes(path, view_check.overlay(view, frame.rgb))
    return f"{path} shows it in green, and the demonstrations' in magenta."
