"""`python -m bench.borrowed`: a plan for footage that has no demonstrations, with another task's trained policy.

What it commands means nothing. It takes the time and the memory that a policy of its own would.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ocr_rt import cli
from ocr_rt.engines.graphs import graph_file
from ocr_rt.errors import UsageError
from ocr_rt.plan.archive import Plan, editing, read_plan
from ocr_rt.terminal.program import main_of


def with_policy_of(path: Path, plan: Plan) -> Plan:
    lender, perception = read_plan(path), plan.manifest.perception
    policy, theirs = lender.manifest.require_policy(), lender.manifest.perception
    if (len(theirs.objects), len(theirs.cameras)) != (len(perception.objects), len(perception.cameras)):
        raise UsageError(f"The policy of {path} is for another number of objects or of cameras.")
    update = {"policy": policy.model_copy(update={"perception_id": perception.id})}
    files = {**plan.files, graph_file("policy"): lender.files[graph_file("policy")]}
    return Plan(plan.manifest.model_copy(update=update), files)


def borrow(
    policy: Annotated[Path, Argument(help="A trained plan, for as many objects and cameras.")],
    engine: cli.Engine,
    output: Annotated[Path, Option("-o", "--output", help="The plan to write.")],
) -> None:
    """Give a plan another's policy, for timing."""
    with editing(output) as (_, save):
        save(with_policy_of(policy, read_plan(engine)))


if __name__ == "__main__":
    main_of(borrow)
