"""`ocr-rt build`: engines for this machine."""

from pathlib import Path

from ocr_rt.errors import UsageError
from ocr_rt.plan.archive import editing, read_plan
from ocr_rt.plan.build import built, stripped
from ocr_rt.terminal.output import say


def build(
    engine: Path,
    backend: str | None = None,
    precision: str | None = None,
    reuse: bool = True,
    strip: bool = False,
    output: Path | None = None,
) -> None:
    output = output or engine
    in_place = output.resolve() == engine.resolve()
    if strip and in_place:
        raise UsageError("--strip leaves parts out for good, so it writes a copy. Give -o with another file's name.")
    with editing(output, must_exist=in_place) as (old, save):
        plan = old if old and in_place else read_plan(engine)
        save(built(stripped(plan) if strip else plan, backend, precision, reuse))
    say(f"Wrote {output}, of {output.stat().st_size / 1e6:.1f} MB.")
