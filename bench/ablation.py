"""`python -m bench.ablation`: each paper's comparisons, on its task."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.errors import choose
from ocr_rt.export.training.demonstrations import read_demonstrations
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.terminal.program import main_of

from .studies.person import PersonStudy
from .studies.slots import SlotStudy
from .table import table


def ablation(
    engine: cli.Engine,
    demos: Annotated[Path, Option(help="What `ocr-rt record` made for the plan's task, with the default seed.")],
    episodes: cli.Episodes = 50,
    seed: cli.Seed = 0,
    only: Annotated[list[str] | None, Option(help="A row to run, in place of all.")] = None,
    steps: cli.Steps = None,
    as_json: cli.Json = False,
) -> None:
    """Train a policy on each input, and score it on unseen layouts, with a 95% interval."""
    pipeline = Pipeline(plan := read_plan(engine), describes=True)
    demonstrations = read_demonstrations([demos], "", [], pipeline)
    study = (PersonStudy if demonstrations.of_a_person else SlotStudy)(plan, pipeline, demonstrations, steps)
    names = [choose("--only", name, study.rows) for name in only or study.rows]
    rows = {name: study.row(name, episodes, seed) for name in names}
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(ablation)
