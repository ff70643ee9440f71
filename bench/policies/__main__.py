"""Each task goes through the commands that users type, with their defaults."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.errors import UsageError, choose
from ocr_rt.terminal.program import main_of

from ..checks import SEED, Bench
from ..table import table
from .peers import TIME_GIVEN
from .scores import measure
from .tasks import CORTEXBENCH, OTHERS, MetaWorld, PushT, Task


def policies(
    only: Annotated[list[str] | None, Option(help="pusht or a Meta-World task, in place of all.")] = None,
    pusht: Annotated[Path | None, Option(help="PushT's demonstrations, as an .npz.")] = None,
    peers: Annotated[list[str] | None, Option("--peer", help="act or cnn, beside the blind replay.")] = None,
    changed: Annotated[bool, Option(help="Also with another table, other light and strange objects.")] = False,
    seed: cli.Seed = SEED,
    results: Annotated[Path, Option(help="Where results are kept. Delete it to start again.")] = Path("results"),
    as_json: cli.Json = False,
) -> None:
    """Record, teach, train and score CortexBench's five Meta-World tasks, five others, and PushT."""
    rows, peers = {}, ["replay", *(choose("--peer", peer, TIME_GIVEN) for peer in peers or ())]
    for name in only or [*CORTEXBENCH, *OTHERS, *(["pusht"] if pusht else [])]:
        if name != "pusht":
            task: Task = MetaWorld(name)
        elif pusht:
            task = PushT(pusht)
        else:
            raise UsageError("PushT needs its demonstrations: give --pusht FILE.")
        rows[name] = measure(task, Bench(results / "public" / name), seed, peers, changed)
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(policies)
