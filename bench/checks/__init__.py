"""The checks of `make accept`."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ocr_rt.storage.files import write_bytes

Row = tuple[bool, str]
Checks = dict[str, Callable[[], list[Row]]]
LEROBOT = "0.7.1"
_ACT_NEEDS = ["--no-deps", f"lerobot=={LEROBOT}"], ["draccus", "einops", "termcolor", "requests"]
SEED = 11  # of layouts on which nothing was tuned
LAYOUTS = "--episodes", 50, "--seed", SEED


def at_least(what: str, value: float, limit: float) -> Row:
    return bool(value >= limit), f"{what} {value:.4g}, of at least {limit:.4g}"


def at_most(what: str, value: float, limit: float) -> Row:
    return bool(value <= limit), f"{what} {value:.4g}, of at most {limit:.4g}"


def borrowing_venv(folder: Path, *installs: Sequence[object], with_checkout: bool = False) -> Path:
    """The Python of a new environment that falls back on this one's packages, which are too large to install twice.
    An editable install is borrowed only `with_checkout`."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    ours = sysconfig.get_path("purelib")
    line = f"import site; site.addsitedir({ours!r})" if with_checkout else ours
    (next(folder.glob("lib/*/site-packages")) / "ours.pth").write_text(line)
    for words in installs:
        subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-compile", *map(str, words)], check=True)
    return folder / "bin/python"


def conda_python(prefix: Path, version: str, platform: str = "linux-64") -> Path:
    """Makes it at that prefix, which it returns."""
    if not prefix.exists():
        options = "-qy", "--platform", platform, "-p", str(prefix), "-c", "conda-forge"
        subprocess.run(["micromamba", "create", *options, f"python={version}", "pip"], check=True, stdout=sys.stderr)
    return prefix


@dataclass(frozen=True)
class Bench:
    """A folder with a cache of its own, so that no timed command gains from work done in another."""

    folder: Path
    python: Path = Path(sys.executable)
    variables: tuple[tuple[str, str], ...] = ()

    def __truediv__(self, name: str) -> "Bench":
        return replace(self, folder=self.folder / name)

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | dict(self.variables) | {"OCR_RT_CACHE": str(self.folder.absolute() / "cache")}

    def recorded(self, name: str, *options: object) -> Path:
        """A recording, which is kept under `name`."""
        if not (folder := self.folder / name).exists():
            shutil.rmtree(partial := self.folder / f"{name}.partial", ignore_errors=True)
            self._run(("ocr_rt", "record", "-o", partial, *options))
            partial.rename(folder)
        return folder

    def seconds(self, *arguments: object) -> float:
        began = time.monotonic()
        self._run(arguments)
        return time.monotonic() - began

    def seconds_once(self, name: str, *arguments: object) -> float:
        """The time is kept under `name`, and the command is then not run again."""
        if not (path := self.folder / f"{name}.seconds").exists():
            write_bytes(path, str(self.seconds(*arguments)).encode())
        return float(path.read_text())

    def printed(self, name: str, *arguments: object) -> Any:
        """The JSON that a command prints, which is kept under `name` for other checks."""
        if not (path := self.folder / f"{name}.json").exists():
            write_bytes(path, self._run(arguments))
        return json.loads(path.read_bytes())

    def report(self, name: str, *arguments: object) -> Any:
        """Likewise, the report of `ocr_rt.run`."""
        if not (path := self.folder / f"{name}.json").exists():
            self._run(("ocr_rt.run", *arguments, "--report", partial := path.with_suffix(".partial.json")))
            partial.replace(path)
        return json.loads(path.read_bytes())

    def _run(self, arguments: tuple[object, ...]) -> bytes:
        self.folder.mkdir(parents=True, exist_ok=True)
        command = str(self.python), "-m", *map(str, arguments)
        return subprocess.run(command, check=True, env=self.environment, stdout=subprocess.PIPE).stdout


def with_lerobot(bench: Bench) -> Bench:
    """For ACT, beside the bench's folder. It borrows our torch, so that the times compare."""
    folder = bench.folder.parent.absolute() / "lerobot"
    if not (folder / "installed").exists():
        borrowing_venv(folder, *_ACT_NEEDS, with_checkout=True)
        (folder / "installed").touch()
    return replace(bench, python=folder / "bin/python")
