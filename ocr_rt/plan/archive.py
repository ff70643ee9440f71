"""The plan: one zip file with a manifest, ONNX graphs, references and built engines."""

import json
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from ocr_rt.engines.graphs import Files
from ocr_rt.errors import PlanError
from ocr_rt.plan.manifest import FORMAT, Manifest
from ocr_rt.plan.migration import migrated
from ocr_rt.storage.checksums import checksum
from ocr_rt.storage.files import ZIP_DAMAGE, replacing, require_unprotected
from ocr_rt.storage.locks import locked_file
from ocr_rt.storage.schema import first_fault

_MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 1 << 20
_MAX_UNPACKED_BYTES = 8 << 30
_TENSORRT_MAGIC = (b"ptrt", b"ftrt")
_REMEDY = "Copy it again, or make one with `ocr-rt teach` or `ocr-rt demo`."


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    files: Files

    @property
    def graphs(self) -> list[str]:
        return [Path(name).stem for name in self.files if name.startswith("graphs/")]


class _Archive(Mapping[str, bytes]):
    """Reads and verifies a member when it is asked for. The open file stays valid if the plan is replaced."""

    def __init__(self, archive: zipfile.ZipFile, checksums: Mapping[str, str]) -> None:
        self._archive, self._checksums = archive, checksums

    def __getitem__(self, name: str) -> bytes:
        try:
            if checksum(data := self._archive.read(name)) == self._checksums[name]:
                return data
        except ZIP_DAMAGE:
            pass
        raise PlanError(f"{self._archive.filename} is damaged: {name} is missing or fails its checksum. {_REMEDY}")

    def __contains__(self, name: object) -> bool:
        return name in self._checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self._checksums)

    def __len__(self) -> int:
        return len(self._checksums)


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def looks_like_plan(path: Path) -> bool:
    """Whether it was meant as one, sound or not."""
    return path.suffix.lower() == ".plan" or (path.is_file() and _magic(path).startswith(b"PK"))


def read_plan(path: Path) -> Plan:
    if not path.is_file():
        cause = "is a folder, not a plan" if path.is_dir() else "does not exist"
        raise PlanError(f"{path} {cause}. Make a plan with `ocr-rt teach` or `ocr-rt demo`.")
    if (magic := _magic(path)) in _TENSORRT_MAGIC:
        raise PlanError(
            f"{path} is a bare TensorRT engine, not a plan: a plan also holds the objects, graphs and limits. "
            "Make one with `ocr-rt teach`."
        )
    try:
        archive = zipfile.ZipFile(path)
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise PlanError(f"{path} unpacks to over {_MAX_UNPACKED_BYTES >> 30} GiB, which is the limit for a plan.")
        with archive.open(_MANIFEST) as member:
            content = json.loads(member.read(_MAX_MANIFEST_BYTES))
        version = content["format"]
    except (*ZIP_DAMAGE, ValueError, TypeError) as error:
        cut_short = magic.startswith(b"PK") and not zipfile.is_zipfile(path)
        raise PlanError(f"{path} is {'truncated' if cut_short else 'not an ocr-rt plan'}. {_REMEDY}") from error
    if isinstance(version, int) and version > FORMAT:
        raise PlanError(f"{path} has format {version}, and this ocr-rt reads up to {FORMAT}. Upgrade ocr-rt.")
    try:
        manifest = Manifest.model_validate(migrated(content))
    except (LookupError, TypeError, AttributeError) as error:
        raise PlanError(f"{path} has a damaged manifest ({error!r}). {_REMEDY}") from error
    except ValidationError as error:
        raise PlanError(f"{path} has a damaged manifest ({first_fault(error)}). {_REMEDY}") from error
    return Plan(manifest, _Archive(archive, manifest.files))


def write_archive(path: Path, plan: Plan) -> None:
    with zipfile.ZipFile(path, "w") as archive:  # not compressed: weights do not shrink, and this loads faster
        checksums = {}
        for name in sorted(plan.files):
            archive.writestr(zipfile.ZipInfo(name), data := plan.files[name])
            checksums[name] = checksum(data)
        manifest = plan.manifest.model_copy(update={"files": checksums})
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest.model_dump_json(indent=2))


@contextmanager
def editing(path: Path, must_exist: bool = False) -> Iterator[tuple[Plan | None, Callable[[Plan], None]]]:
    """Checks and locks a destination before any work is done.

    Yields the plan that is there, if any, and a function that replaces it atomically, keeping the old one
    as NAME.previous.
    """
    path = path.resolve()
    previous = path.with_name(f"{path.name}.previous")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise PlanError(f"{path.parent} is not a folder that can be written. Create it, or choose another.")

    def save(plan: Plan) -> None:
        with replacing(path) as partial:
            write_archive(partial, plan)
            if path.exists() and _is_worth_keeping(read_plan(path), read_plan(partial), _plan_at(previous)):
                with replacing(previous) as copy:
                    shutil.copy(path, copy)

    with locked_file(path):
        require_unprotected(previous)
        _plan_at(previous)
        yield read_plan(path) if must_exist else _plan_at(path), save


def _is_worth_keeping(outgoing: Plan, new: Plan, previous: Plan | None) -> bool:
    """Whether the outgoing plan should take the place of the previous one.

    It does not if the new plan has all that it had learned, as after `build`. Nor does a plan with no working policy
    displace one that has one, as `teach` and then `train` would make it.
    """
    if previous is None:
        return True
    if _learned(outgoing) == _learned(new):
        return False
    return outgoing.manifest.has_working_policy or not previous.manifest.has_working_policy


def _learned(plan: Plan) -> dict[str, str]:
    """The checksums of all but what can be built again."""
    return {name: value for name, value in plan.manifest.files.items() if not name.startswith(("engines/", "int8/"))}


@contextmanager
def updating(path: Path) -> Iterator[tuple[Plan, Callable[[Plan], None]]]:
    """Like `editing`, for a plan that must be there."""
    with editing(path, must_exist=True) as (plan, save):
        yield cast(Plan, plan), save


def _plan_at(path: Path) -> Plan | None:
    try:
        return read_plan(path) if path.exists() else None
    except PlanError as error:
        raise PlanError(f"{error}\nIt will not be replaced: move it away, or choose another name.") from error
