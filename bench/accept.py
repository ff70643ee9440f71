"""`make accept`: the long checks, through the commands that users type. A check whose result is saved is not rerun."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt.errors import choose
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.program import main_of

from .checks import Bench, arm, data, environments, jetson, labs, newcomer, person, policies, public, real, simulated


def accept(
    clip: Annotated[Path | None, Option(help="Robo-Dopamine's episode_001/cam_high.mp4, to teach from.")] = None,
    other: Annotated[Path | None, Option(help="Its episode_002/cam_high.mp4, to judge on.")] = None,
    pusht: Annotated[Path | None, Option(help="PushT's demonstrations, as `bench.policies` takes them.")] = None,
    only: Annotated[list[str] | None, Option(help="A check to run, in place of all.")] = None,
    results: Annotated[Path, Option(help="Where results are kept. Delete it to start again.")] = Path("results"),
) -> None:
    """Check the figures that take too long for the tests."""
    checks = simulated.checks(Bench(results / "simulated"))
    plan = results / "simulated/shipped/sam_liv.plan"  # which the check `demo` leaves
    for group in arm, policies, data, environments, newcomer, jetson:
        checks |= group.checks(Bench(results / group.__name__.rpartition(".")[2]), plan)
    checks |= person.checks(Bench(results / "person"))
    checks |= public.checks(Bench(results / "public"), pusht)
    checks |= labs.checks(Bench(results / "labs"), Bench(results / "public"), pusht)
    if clip and other:
        checks |= real.checks(Bench(results / "real"), clip, other, results / "policies/sort-fruit/student.plan")
    outcomes = {}
    for name in only or checks:
        if not (saved := results / f"{choose('--only', name, checks)}.json").exists():
            write_bytes(saved, json.dumps(checks[name]()).encode())
        outcomes[name] = json.loads(saved.read_text())
    rows = [(name, *row) for name, outcome in outcomes.items() for row in outcome]
    for name, passed, figure in rows:
        print(f"{'pass' if passed else 'FAIL'}  {name}: {figure}")
    if not ((clip and other) or only):
        print("not run: the checks on real footage, which need CLIP=PATH OTHER=PATH")
    if not (pusht or only):
        print("not run: the checks on PushT, which need PUSHT=PATH")
    sys.exit(0 if all(passed for _, passed, _ in rows) else 1)


if __name__ == "__main__":
    main_of(accept)
