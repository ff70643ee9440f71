"""The checks of `make accept`."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ocr_rt.files import write_bytes

Row = tuple[bool, str]
Checks = dict[str, Callable[[], list[Row]]]


def at_least(what: str, value: float, limit: float) -> Row:
    return value >= limit, f"{what} {value:.4g}, of at least {limit:.4g}"


def at_most(what: str, value: float, limit: float) -> Row:
    return value <= limit, f"{what} {value:.4g}, of at most {limit:.4g}"


@dataclass(frozen=True)
class Bench:
    """A folder with a cache of its own, so that no timed command gains from work done in another."""

    folder: Path

    def __truediv__(self, name: str) -> "Bench":
        return Bench(self.folder / name)

    def seconds(self, *arguments: object) -> float:
        began = time.monotonic()
        self._run(arguments)
        return time.monotonic() - began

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
        command, environment = (
            [sys.executable, "-m", *map(str, arguments)],
            {"OCR_RT_CACHE": str(self.folder / "cache")},
        )
        return subprocess.run(command, check=True, env=os.environ | environment, stdout=subprocess.PIPE).stdout
