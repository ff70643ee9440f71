"""The rig file, which people edit."""

import configparser
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.rig import LEAST_GRIP_FORCE, CameraSpec, Limits, PoseVector, Rig, Workspace
from ocr_rt.rig.kinematics import FRANKAS, in_reach
from ocr_rt.storage.files import write_bytes
from ocr_rt.storage.locks import locked_file
from ocr_rt.storage.schema import first_fault
from ocr_rt.storage.typed_numbers import numbers, require_metres, require_unit
from ocr_rt.terminal.output import say

_FURTHEST, _ON_THE_HAND = 5.0, 0.5  # m: from the base, and from the flange or the tool
_MAX_BYTES = 1 << 16
_CAMERA = "camera "
_MAY_BE_BLANK = "home", "pose"  # which have no default, so a blank can only mean that there is none
_SECTION = re.compile(r"\s*\[([^\]]*)\](.*)", re.DOTALL)


def _point(text: str, furthest: float = _FURTHEST) -> tuple[float, ...]:
    values = numbers(text, 3)
    require_metres(values, furthest)
    return tuple(values)


def _pose(text: str, furthest: float = _FURTHEST) -> tuple[float, ...]:
    values = numbers(text, 7)
    require_metres(values[:3], furthest)
    require_unit(values[3:])
    return tuple(values)


def _grip_force(text: str) -> float:
    force = _between(0, 70, "N")(text)
    if force < LEAST_GRIP_FORCE:
        say(f"The rig's grip_force is {force:g} N, but the Franka Hand never grips with under {LEAST_GRIP_FORCE:g} N.")
    return max(force, LEAST_GRIP_FORCE)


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
        "tool": (partial(_pose, furthest=_ON_THE_HAND), True, "in the flange's frame, as set in Desk"),
        "home": (_pose, False, "where recordings start"),
        "payload": (_between(0, 3, "kg"), False, "kg, beyond the end effector that Desk knows"),
        "payload_centre": (partial(_point, furthest=_ON_THE_HAND), False, "in the flange's frame"),
        "grip_force": (_grip_force, False, "N, from 30 to 70"),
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
    try:
        sections = _sections(path.read_text("utf-8-sig").splitlines(), str(path))
        cameras = {name[len(_CAMERA) :]: keys for name, keys in sections.items() if name.startswith(_CAMERA)}
        if {name for name in sections if not name.startswith(_CAMERA)} != {"robot", "limits"}:
            raise ValueError(f"it has {list(sections)}, and needs [robot], [limits] and any [camera NAME]")
        robot, limits = (_section(name, sections[name]) for name in ("robot", "limits"))
        rig = _rig(robot, limits, {name: _section("camera", keys) for name, keys in cameras.items()})
        _require_possible(rig)
        return rig
    except ValidationError as error:
        raise UsageError(f"{path} is not a valid rig file: {first_fault(error)}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (configparser.Error, ValueError) as error:
        raise UsageError(f"{path} is not a valid rig file: {' '.join(str(error).split()).rstrip('.')}.") from error


def _section_name(heading: str) -> str:
    """With one space between words, and in lower case but for a camera's own name."""
    kind, _, name = " ".join(heading.split()).partition(" ")
    return f"{kind.lower()} {name}".strip()


def _sections(lines: Sequence[str], file_name: str) -> dict[str, dict[str, str]]:
    seen = set()
    for line_number, line in enumerate(lines, 1):
        if heading := _SECTION.match(line):
            if heading[2].partition("#")[0].strip():  # which configparser would drop
                raise ValueError(f"line {line_number} goes on after [{heading[1]}]. Put each key on a line of its own")
            name = _section_name(heading[1]).casefold()
            if name in seen:
                raise ValueError(f"line {line_number}: [{heading[1]}] is there twice. Give each a name of its own")
            seen.add(name)
    parser = configparser.ConfigParser(inline_comment_prefixes="#", interpolation=None, default_section="\0")
    parser.read_string("\n".join(map(str.strip, lines)), file_name)
    return {_section_name(heading): dict(parser[heading]) for heading in parser.sections()}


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
            elif key in given and key not in _MAY_BE_BLANK:
                raise ValueError("it is blank. Give a value, or delete the line to take the default")
        except ValueError as error:
            raise ValueError(f"{key} in [{name}]: {error}") from error
    return values


def _require_possible(rig: Rig) -> None:
    for camera in rig.cameras:
        if camera.mount == "tool" and camera.mount_from_camera:
            distance = math.hypot(*camera.mount_from_camera[:3])
            if distance > _ON_THE_HAND:
                raise ValueError(
                    f"[camera {camera.name}] is on the tool, and {distance:.2f} m from it. Check its mount"
                )
    if rig.home:
        home = Pose.from_vector(rig.home)
        if not in_reach(home, Pose.from_vector(rig.flange_from_tool)):
            raise ValueError(f"home in [robot]: the arm cannot reach {list(rig.home[:3])}")
        start = rig.limits.workspace.nearest(home)
        if home.distance(start) > 0.001:
            say(f"The rig's home is outside its workspace, so the start is {start.position.round(3).tolist()}.")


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
    robot = rig.model_dump() | {"model": rig.robot, "tool": rig.flange_from_tool}
    limits = rig.limits.model_dump() | rig.limits.workspace.model_dump() | {"table_height": rig.table_height}
    cameras = {_CAMERA + each.name: each.model_dump() | {"pose": each.mount_from_camera} for each in rig.cameras}
    lines = ["# Metres, in the base's frame unless said otherwise. A pose is x y z qx qy qz qw."]
    for section, values in ({"robot": robot, "limits": limits} | cameras).items():
        lines += ["", f"[{section}]"]
        for key, (_, _, comment) in _KEYS[section.split()[0]].items():
            if (value := values[key]) is not None:
                lines.append(f"{key} = {_as_text(value)}  # {comment}" if comment else f"{key} = {_as_text(value)}")
    _save(path, "\n".join([*lines, ""]))


def store_camera_pose(path: Path, camera: str, mount: str, pose: PoseVector) -> None:
    """Changes those two values, and leaves every other line and every comment as it is."""
    lines = path.read_bytes().decode("utf-8-sig").splitlines(keepends=True)
    line_end = "\r\n" if lines[0].endswith("\r\n") else "\n"
    headings = {index: found[1] for index, line in enumerate(lines) if (found := _SECTION.match(line))}
    start = next((index for index, name in headings.items() if _section_name(name) == _CAMERA + camera), None)
    if start is None:
        raise UsageError(f"{path} no longer has [camera {camera}]. Put it back, and run this again.")
    end = min([index for index in headings if index > start], default=len(lines))
    section = "".join(lines[start + 1 : end])
    for key, value in ("pose", _as_text(pose)), ("mount", mount):
        pattern = rf"(?im)^([ \t]*{key}[ \t]*[=:])[^#\r\n]*?(?=[ \t]*(#|\r?$))"
        section, replaced = re.subn(pattern, rf"\g<1> {value}", section)
        if not replaced:
            section = f"{key} = {value}{line_end}{section}"
    _save(path, "".join([*lines[: start + 1], section, *lines[end:]]))


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    parts = value if isinstance(value, tuple) else (value,)
    return " ".join(f"{round(part, 6) + 0:g}" for part in parts)  # adding 0 turns -0 into 0


def _save(path: Path, text: str) -> None:
    """The file that was there is kept as NAME.previous, and earlier ones as NAME.previous.1 and so on."""
    path = path.resolve()
    previous = path.with_name(f"{path.name}.previous")
    with locked_file(path):
        if path.exists():
            if previous.exists():
                names = (previous.with_name(f"{previous.name}.{number}") for number in count(1))
                previous.rename(next(name for name in names if not name.exists()))
            write_bytes(previous, path.read_bytes())
        write_bytes(path, text.encode())
