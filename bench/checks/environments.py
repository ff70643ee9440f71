"""Somebody else's simulator, by the manual's commands alone."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from .. import manual
from . import Bench, Checks, Row, at_least


def checks(bench: Bench, plan: Path) -> Checks:
    def drawer() -> list[Row]:
        shutil.rmtree(bench.folder, ignore_errors=True)
        bench.folder.mkdir(parents=True)
        for line in manual.commands(manual.ROOT / "docs/environments.md"):
            words = manual.arguments(line)
            if words and not any(word.startswith("gym:") for word in words):
                command = sys.executable, "-m", "ocr_rt", *words
                subprocess.run(command, cwd=bench.folder, env=bench.environment, check=True)
        return [at_least("of 50 layouts", json.loads((bench.folder / "drawer.json").read_text())["successes"], 45)]

    return {"drawer-open": drawer}
