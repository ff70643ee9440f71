"""`make accept`: the long checks, through the commands that users type. A check whose result is saved is not rerun."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.files import write_bytes

Result = tuple[bool, str]
_CLIP_OBJECTS = "can=215,200", "basket=110,170", "carton=70,320"


def _timed(folder: Path, *arguments: object) -> float:
    """Seconds for `python -m ...`. Each folder has its own cache, so no check gains from another's work."""
    began, environment = time.monotonic(), os.environ | {"OCR_RT_CACHE": str(folder / "cache")}
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, env=environment)
    return time.monotonic() - began


def _demo(folder: Path, limit: float, *options: str) -> Result:
    seconds = _timed(folder, "ocr_rt", "demo", "--dir", folder, *options)
    return seconds <= limit, f"{seconds:.0f} s, of at most {limit:.0f}"


def _success(folder: Path) -> Result:
    _timed(
        folder,
        "ocr_rt.run",
        "--engine",
        folder / "sam_liv.plan",
        "--episodes",
        50,
        "--report",
        folder / "run.json",
    )
    successes = json.loads((folder / "run.json").read_text())["successes"]
    return successes >= 40, f"{successes} of 50 layouts, of at least 40"


def _teach(folder: Path, clip: Path) -> Result:
    folder.mkdir(parents=True, exist_ok=True)
    objects = [f"--object={text}" for text in _CLIP_OBJECTS]
    seconds = _timed(folder, "ocr_rt", "teach", clip, "-o", folder / "clip.plan", "--what", "clip-rn50", *objects)
    return seconds <= 600, f"{seconds:.0f} s, of at most 600"


def _against_stock(folder: Path, clip: Path) -> Result:
    from .latency import measure

    report = measure(folder / "clip.plan", clip, 100, stock=True)
    ours, stock = report["latency_ms"]["p50"], report["stock_ms"]
    return ours <= stock, f"{ours:.1f} ms a frame; the stock stack takes {stock:.1f}"


def accept(
    clip: Annotated[
        Path | None, Option(help="Robo-Dopamine's clean-table video, for the checks on real input.")
    ] = None,
    results: Annotated[Path, Option(help="Where results are kept. Delete it to start again.")] = Path("results"),
) -> None:
    """Check the figures that take too long for the tests."""
    checks: dict[str, Callable[[], Result]] = {
        "demo": partial(_demo, results / "shipped", 180),
        "shipped-success": partial(_success, results / "shipped"),
        "from-scratch": partial(_demo, results / "scratch", 1800, "--from-scratch"),
        "from-scratch-success": partial(_success, results / "scratch"),
    }
    if clip:
        checks["teach-real"] = partial(_teach, results / "real", clip)
        checks["against-stock"] = partial(_against_stock, results / "real", clip)
    outcomes = {}
    for name, check in checks.items():
        if not (saved := results / f"{name}.json").exists():
            write_bytes(saved, json.dumps(check()).encode())
        outcomes[name] = json.loads(saved.read_text())
    for name, (passed, figure) in outcomes.items():
        print(f"{'pass' if passed else 'FAIL'}  {name}: {figure}")
    if not clip:
        print("not run: the checks on real input, which need CLIP=PATH")
    sys.exit(0 if all(passed for passed, _ in outcomes.values()) else 1)


if __name__ == "__main__":
    cli.main_of(accept)
