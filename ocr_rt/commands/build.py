"""`ocr-rt build`: engines for this machine."""

from pathlib import Path

from ocr_rt.plan.archive import updating
from ocr_rt.plan.build import built
from ocr_rt.terminal.output import say


def build(engine: Path, backend: str | None = None, precision: str | None = None, reuse: bool = True) -> None:
    with updating(engine) as (plan, save):
        save(built(plan, backend, precision, reuse))
    say(f"Wrote {engine}.")
