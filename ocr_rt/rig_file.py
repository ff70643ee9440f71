"""The rig file, which people edit."""

import configparser
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ocr_rt.errors import UsageError
from ocr_rt.rig import CameraSpec, Limits, Rig, Workspace
from ocr_rt.robots.kinematics import FRANKAS
from ocr_rt.schema import first_fault
from ocr_rt.storage.files import write_bytes
from ocr_rt.storage.locks import locked_file
from ocr_rt.typed_numbers import numbers, require_metres, require_unit

_FURTHEST = 5.0  # m
_MAX_BYTES = 1 << 16
_CAMERA = "camera "


def _point(text: str) -> tuple[float, ...]:
    require_metres(values := numbers(text, 3), _FURTHEST)
    return tuple(values)


def _pose(text: str) -> tuple[float, ...]:
    require_metres((values := numbers(text, 7))[:3], _FURTHEST)
    require_unit(values[3:])
    return tuple(values)


def _between(least: float, most: float, unit: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        if not least <= (value := numbers(text, 1)[0]) <= most:
            hint = " Is it in millimetres?" if unit.startswith("m") and abs(value) > max(most, 2) else ""
            raise ValueError(f"{value:g} is not from {least:g} to {most:g} {unit}.{hint}".rstrip("."))
        return value

    return read


def _one_of(choices: Sequence[str]) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"{text!r} is not one of: {', '.join(choices)}")
        return text.lower()

    return read


# By section and key: how it is read, whether it must be there, and its comment.
_KEYS: dict[str, dict[str, tuple[Callable[[str], Any], bool, str]]] = {
    "robot": {
        "model": (_one_of(FRANKAS), True, "fr3 or panda"),
        "tool": (_pose, True, "in the flange's frame, as set in Desk"),
        "home": (_pose, False, "where recordings start"),
        "payload": (_between(0, 3, "kg"), False, "kg, beyond the end effector that Desk knows"),
        "payload_centre": (_point, False, "in the flange's frame"),
        "grip_force": (_between(5, 70, "N"), False, "N"),
    },
    "limits": {
        "table_height": (_between(-1, 1, "m"), True, "of the tool when it touches the table"),
        "low": (_point, True, "the box that the tool stays in"),
        "high": (_point, True, ""),
        "speed": (_between(0.01, 0.5, "m/s"), False, "m/s"),
        "turn_rate": (_between(0.05, 2, "rad/s"), False, "rad/s"),
        "force": (_between(10, 60, "N"), False, "N with which the arm pushes against what blocks it"),
    },
    "camera": {
        "device": (str, True, "as --camera takes it"),
        "width": (_between(1, 4096, "pixels"), False, ""),
        "height": (_between(1, 4096, "pixels"), False, ""),
        "mount": (_one_of(("base", "tool")), False, "base or tool: what it is fixed to"),
        "pose": (_pose, False, "in its mount's frame, from `ocr-rt calibrate hand-eye`"),
    },
}


def read_rig(path: Path) -> Rig:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is not a rig file. Make one with `ocr-rt calibrate rig`.")
    parser = configparser.ConfigParser(inline_comment_prefixes="#", interpolation=None, default_section="\0")
    try:
        parser.read_string("\n".join(map(str.strip, path.read_text("utf-8-sig").splitlines())), str(path))
        sections = [(" ".join(name.split()), dict(parser[name])) for name in parser.sections()]
        cameras = [(name[len(_CAMERA) :], keys) for name, keys in sections if name.lower().startswith(_CAMERA)]
        others = {name.lower(): keys for name, keys in sections if not name.lower().startswith(_CAMERA)}
        if set(others) != {"robot", "limits"} or len(others) + len(cameras) < len(sections):
            raise ValueError(f"it has {list(parser.sections())}, and needs [robot], [limits] and any [camera NAME]")
        robot, limits = (_section(name, others[name]) for name in ("robot", "limits"))
        return _rig(robot, limits, {name: _section("camera", keys) for name, keys in cameras})
    except ValidationError as error:
        raise UsageError(f"{path} is not a valid rig file: {first_fault(error)}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (configparser.Error, ValueError) as error:
        raise UsageError(f"{path} is not a valid rig file: {' '.join(str(error).split()).rstrip('.')}.") from error


def _section(name: str, given: dict[str, str]) -> dict[str, Any]:
    keys, values = _KEYS[name], {}
    if unknown := [key for key in given if key not in keys]:
        raise ValueError(f"[{name}] has no {unknown[0]!r}. It has: {', '.join(keys)}")
    for key, (read, needed, _) in keys.items():
        try:
            if text := given.get(key, "").strip("\"'"):
                values[key] = read(text)
            elif needed:
                raise ValueError("it is missing")
        except ValueError as error:
            raise ValueError(f"{key} in [{name}]: {error}") from error
    return values


def _rig(robot: dict[str, Any], limits: dict[str, Any], cameras: dict[str, dict[str, Any]]) -> Rig:
    (*corner, floor), table = limits.pop("low"), limits.pop("table_height")
    workspace = Workspace(low=(*corner, max(floor, table)), high=limits.pop("high"))
    specs = [
        CameraSpec.model_validate(
            {"name": name, "width": 640, "height": 480, "mount_from_camera": keys.pop("pose", None)} | keys
        )
        for name, keys in cameras.items()
    ]
    named = {"robot": robot.pop("model"), "flange_from_tool": robot.pop("tool"), "table_height": table}
    return Rig(limits=Limits(workspace=workspace, **limits), cameras=tuple(specs), **named, **robot)


def write_rig(path: Path, rig: Rig) -> None:
    """The file that was there, with any comments of its own, is kept as NAME.previous."""
    robot = rig.model_dump() | {"model": rig.robot, "tool": rig.flange_from_tool}
    limits = rig.limits.model_dump() | rig.limits.workspace.model_dump() | {"table_height": rig.table_height}
    cameras = {_CAMERA + each.name: each.model_dump() | {"pose": each.mount_from_camera} for each in rig.cameras}
    lines = ["# Metres, in the base's frame unless said otherwise. A pose is x y z qx qy qz qw."]
    for section, values in ({"robot": robot, "limits": limits} | cameras).items():
        lines += ["", f"[{section}]"]
        for key, (_, _, comment) in _KEYS[section.split()[0]].items():
            if (value := values[key]) is not None:
                parts: Sequence[Any] = value if isinstance(value, tuple) else [value]
                text = " ".join(part if isinstance(part, str) else f"{round(part, 6) + 0:g}" for part in parts)
                lines.append(f"{key} = {text}" + f"  # {comment}" * bool(comment))
    with locked_file(path):
        if path.exists():
            shutil.copyfile(path, path.with_name(f"{path.name}.previous"))
        write_bytes(path, "\n".join([*lines, ""]).encode())
