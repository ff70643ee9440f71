"""What a newcomer meets: the help, the manual's commands, each way of installing, and the tests that CI leaves out."""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .. import manual
from . import Bench, Checks, Row, at_most, borrowing_venv

_IN_ORDER = "README.md", "docs/your-own-task.md", "docs/speed.md", "docs/human-video.md", "docs/deployment.md"
_NEEDS_MORE = {"franka:172.16.0.2", "films"}


def checks(bench: Bench, plan: Path) -> Checks:
    def succeeds(where: Path, *words: object) -> bool:
        return not subprocess.run(list(map(str, words)), cwd=where, env=bench.environment).returncode

    def quick_help() -> list[Row]:
        return [at_most("seconds", statistics.median(bench.seconds("ocr_rt", "--help") for _ in range(9)), 0.3)]

    def manuals_commands() -> list[Row]:
        """The tests parse the rest, which need a robot, a person at the picker or their own films."""
        shutil.rmtree(folder := bench.folder / "manual", ignore_errors=True)
        folder.mkdir(parents=True)
        lines = (manual.arguments(words) for page in _IN_ORDER for words in manual.commands(manual.ROOT / page))
        rows = [
            (succeeds(folder, sys.executable, "-m", "ocr_rt", *words), " ".join(words))
            for words in lines
            if words and not _NEEDS_MORE & set(words) and (words[0] != "teach" or "--object" in words)
        ]
        program = "".join(manual.blocks(manual.ROOT / "docs/python.md", "python"))
        return [*rows, (succeeds(folder, sys.executable, "-c", program), "the Python page")]

    def installs() -> list[Row]:
        with TemporaryDirectory() as temporary:
            folder, rows = Path(temporary), list[Row]()
            subprocess.run([sys.executable, "-m", "build", "--outdir", folder, manual.ROOT], check=True)
            (wheel,), (source,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
            for name, package in ("wheel", wheel), ("source", source), ("git", f"git+{manual.ROOT.as_uri()}"):
                python = borrowing_venv(folder / name, ["--no-deps", "--ignore-installed", package])
                rows.append(
                    (succeeds(folder, python.with_name("ocr-rt"), "demo", "--episodes", 1), f"{name}: the demo")
                )
            subprocess.run([sys.executable, "-m", "venv", base := folder / "base"], check=True)
            subprocess.run([python := base / "bin/python", "-m", "pip", "install", "--quiet", wheel], check=True)
            ran = succeeds(folder, python, "-m", "ocr_rt.run", "--engine", plan.absolute(), "--camera", "sam_liv.mp4")
            return [
                *rows,
                (
                    ran and not any(base.glob("lib/*/site-packages/torch")),
                    "the base install runs a plan, with no torch",
                ),
                at_most("its MB", sum(each.lstat().st_size for each in base.rglob("*")) / 1e6, 1000),
            ]

    def long_tests() -> list[Row]:
        return [(succeeds(manual.ROOT, sys.executable, "-m", "pytest", "-m", "long"), "pytest -m long")]

    return {"help": quick_help, "manual": manuals_commands, "installs": installs, "long-tests": long_tests}
